//! Proof that secret values are the same as when a plan was saved, from which they cannot practically be guessed.

use std::num::NonZeroU32;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::pbkdf2;
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_model::{Problem, digest};

/// OWASP's figure for PBKDF2-HMAC-SHA256. It is part of the format of saved plans.
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).expect("not zero");

/// One slow, salted hash over all of a plan's hidden values together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Seal {
    salt: String,
    hash: String,
}

impl Seal {
    pub fn new(hidden: &Value) -> Result<Self, Problem> {
        let salt: [u8; 16] =
            generate(&SystemRandom::new()).map_err(|_| Problem::error("the system gave no random numbers"))?.expose();
        let salt = STANDARD.encode(salt);
        Ok(Self { hash: hash(&salt, hidden), salt })
    }

    pub fn matches(&self, hidden: &Value) -> bool {
        hash(&self.salt, hidden) == self.hash
    }
}

fn hash(salt: &str, hidden: &Value) -> String {
    let mut hash = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt.as_bytes(), digest(hidden).as_bytes(), &mut hash);
    STANDARD.encode(hash)
}
