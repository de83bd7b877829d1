//! Opens the small age file that holds a data key, as age-encryption.org/v1 describes it.
//!
//! The `age` crate would bring some ninety others, a translation framework among them, for these few steps.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use ed25519_compact::x25519::{PublicKey, SecretKey};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::{digest, hkdf, hmac};

const VERSION: &str = "age-encryption.org/v1";
/// The nonce of a payload's first chunk when it is also the last.
const ONLY_CHUNK: [u8; 12] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1];

/// A private key.
pub(super) struct Identity {
    secret: [u8; 32],
    /// For an SSH key, its public half in SSH's encoding.
    ssh: Option<Vec<u8>>,
}

impl Identity {
    /// From `AGE-SECRET-KEY-1…`.
    pub fn from_age(word: &str) -> Option<Self> {
        let (prefix, bytes) = bech32::decode(word).ok()?;
        (prefix.to_lowercase() == "age-secret-key-").then_some(Self { secret: bytes.try_into().ok()?, ssh: None })
    }

    /// From an Ed25519 key in OpenSSH's format, with no passphrase.
    pub fn from_ssh(text: &str) -> Option<Self> {
        fn field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
            let length = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
            rest.split_off(..length as usize)
        }
        let bytes = unarmour(text, "OPENSSH PRIVATE KEY")?;
        let rest = &mut bytes.strip_prefix(b"openssh-key-v1\0")?;
        let (cipher, _kdf, _options, _count) = (field(rest)?, field(rest)?, field(rest)?, rest.split_off(..4)?);
        let (public, private) = (field(rest)?, &mut field(rest)?.get(8..)?);
        let (kind, _public, pair) = (field(private)?, field(private)?, field(private)?);
        let secret = *digest::digest(&digest::SHA512, pair.get(..32)?).as_ref().first_chunk()?;
        (cipher == b"none" && kind == b"ssh-ed25519").then(|| Self { secret, ssh: Some(public.to_vec()) })
    }

    /// The content of an armoured file that was encrypted for this key.
    pub fn decrypt(&self, armoured: &str) -> Option<Vec<u8>> {
        let file = unarmour(armoured, "AGE ENCRYPTED FILE")?;
        let (header, rest) = file.split_at(file.windows(5).position(|bytes| bytes == b"\n--- ")? + "\n---".len());
        let (mac, payload) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')?);
        let stanzas = std::str::from_utf8(header).ok()?.strip_prefix(VERSION)?.strip_suffix("\n---")?;
        let file_key = stanzas.split("\n-> ").find_map(|stanza| self.unwrap_file_key(stanza))?;

        let mac_key = hmac::Key::new(hmac::HMAC_SHA256, &derive(&file_key, &[], "header")?);
        hmac::verify(&mac_key, header, &STANDARD_NO_PAD.decode(mac.trim_ascii()).ok()?).ok()?;
        let (salt, chunk) = payload[1..].split_at_checked(16)?;
        open(&derive(&file_key, salt, "payload")?, ONLY_CHUNK, chunk)
    }

    fn unwrap_file_key(&self, stanza: &str) -> Option<Vec<u8>> {
        let (arguments, body) = stanza.split_once('\n')?;
        let (kind, share) = match (arguments.split(' ').collect::<Vec<_>>().as_slice(), &self.ssh) {
            (&[kind @ "X25519", share], None) | (&[kind @ "ssh-ed25519", _, share], Some(_)) => (kind, share),
            _ => return None,
        };
        let label = format!("{VERSION}/{kind}");
        let share: [u8; 32] = STANDARD_NO_PAD.decode(share).ok()?.try_into().ok()?;
        let mut shared = x25519(self.secret, share)?;
        if let Some(public) = &self.ssh {
            shared = x25519(derive(&[], public, &label)?, shared)?;
        }
        let salt = [share, x25519(self.secret, *PublicKey::base_point())?].concat();
        open(&derive(&shared, &salt, &label)?, [0; 12], &STANDARD_NO_PAD.decode(body).ok()?)
    }
}

/// Refuses a point of low order, which would give the same result for every key.
fn x25519(secret: [u8; 32], point: [u8; 32]) -> Option<[u8; 32]> {
    PublicKey::new(point).dh(&SecretKey::new(secret)).ok().map(|shared| *shared)
}

fn unarmour(text: &str, label: &str) -> Option<Vec<u8>> {
    let (_, rest) = text.split_once(&format!("-----BEGIN {label}-----"))?;
    let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
    STANDARD.decode(body.split_whitespace().collect::<String>()).ok()
}

fn derive(secret: &[u8], salt: &[u8], label: &str) -> Option<[u8; 32]> {
    let (mut key, info) = ([0; 32], [label.as_bytes()]);
    let extracted = hkdf::Salt::new(hkdf::HKDF_SHA256, salt).extract(secret);
    extracted.expand(&info, hkdf::HKDF_SHA256).ok()?.fill(&mut key).ok()?;
    Some(key)
}

fn open(key: &[u8; 32], nonce: [u8; 12], sealed: &[u8]) -> Option<Vec<u8>> {
    let (key, mut bytes) = (LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key).ok()?), sealed.to_vec());
    Some(key.open_in_place(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes).ok()?.to_vec())
}
