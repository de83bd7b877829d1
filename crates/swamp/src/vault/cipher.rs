//! The format of a secret's file: AES-256-GCM, under a key that PBKDF2 makes of the vault's key and the file's salt.

use std::collections::HashMap;
use std::num::NonZeroU32;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::pbkdf2::{PBKDF2_HMAC_SHA256, derive};
use serde_json::{Value, json};
use windlass_model::Problem;
use windlass_stack::Text;

use crate::files::random;

const ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).expect("it is not zero");
const FORMAT: u32 = 2;

#[derive(Debug, PartialEq)]
pub(super) enum Unopened {
    Damaged,
    /// A changed ciphertext looks the same.
    WrongKey,
}

/// Remembers the keys that it has derived, which is slow on purpose. Each step of a workflow reads its secrets again.
#[derive(Default)]
pub(super) struct Cipher(Mutex<HashMap<[Vec<u8>; 2], [u8; 32]>>);

impl Cipher {
    pub fn open(&self, file: &[u8], material: &[u8]) -> Result<String, Unopened> {
        let file: Option<Value> = Text::decode("", file).ok().and_then(|text| serde_json::from_str(&text.content).ok());
        let field = |name| STANDARD.decode(file.as_ref()?[name].as_str()?).ok();
        let [Some(salt), Some(nonce), Some(mut data)] = ["salt", "iv", "data"].map(field) else {
            return Err(Unopened::Damaged);
        };
        let nonce = Nonce::try_assume_unique_for_key(&nonce).map_err(|_| Unopened::Damaged)?;
        let plain = self.key(material, &salt).open_in_place(nonce, Aad::empty(), &mut data);
        String::from_utf8(plain.map_err(|_| Unopened::WrongKey)?.to_vec()).map_err(|_| Unopened::Damaged)
    }

    pub fn seal(&self, value: &str, material: &[u8]) -> Result<Vec<u8>, Problem> {
        let (salt, nonce, mut data) = (random::<16>()?, random::<12>()?, value.as_bytes().to_vec());
        self.key(material, &salt)
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut data)
            .map_err(|_| Problem::error("the secret is too long to encrypt"))?;
        let [nonce, data, salt] = [&nonce[..], &data, &salt].map(|bytes| STANDARD.encode(bytes));
        Ok(format!("{:#}", json!({"iv": nonce, "data": data, "salt": salt, "version": FORMAT})).into())
    }

    fn key(&self, material: &[u8], salt: &[u8]) -> LessSafeKey {
        let key = *self.0.lock().entry([material.to_vec(), salt.to_vec()]).or_insert_with(|| {
            let mut key = [0; 32];
            derive(PBKDF2_HMAC_SHA256, ROUNDS, salt, material, &mut key);
            key
        });
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key).expect("the key has 256 bits"))
    }
}
