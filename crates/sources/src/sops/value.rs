//! One encrypted value: `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`.

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use aes_gcm::aes::Aes256;
use aes_gcm::{AesGcm, Nonce};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

/// How every encrypted value begins.
pub(super) const PREFIX: &str = "ENC[AES256_GCM,data:";

/// The key of all the values in one file.
pub(super) type DataKey = [u8; 32];

/// The parts of an encrypted value.
pub(super) struct Ciphertext<'a> {
    data: &'a str,
    iv: &'a str,
    tag: &'a str,
    /// What the plaintext is: `str`, `int`, `float`, `bool`, `time`, `bytes` or `comment`.
    pub kind: &'a str,
}

impl<'a> Ciphertext<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (data, rest) = text.strip_prefix(PREFIX)?.strip_suffix(']')?.split_once(",iv:")?;
        let (iv, rest) = rest.split_once(",tag:")?;
        let (tag, kind) = rest.split_once(",type:")?;
        Some(Self { data, iv, tag, kind })
    }

    pub fn of(value: &'a Value) -> Option<Self> {
        Self::parse(value.as_str()?)
    }

    pub fn is_comment(&self) -> bool {
        self.kind == "comment"
    }

    /// The plaintext, unless the value was changed or was encrypted for another `place`.
    pub fn decrypt(&self, key: &DataKey, place: &str) -> Option<Vec<u8>> {
        let [data, iv, tag] = [self.data, self.iv, self.tag].map(|part| STANDARD.decode(part).ok());
        // sops uses a 32-byte nonce, which `ring` does not take.
        let nonce = Nonce::<U32>::try_from(iv?.as_slice()).ok()?;
        let cipher = AesGcm::<Aes256, U32>::new_from_slice(key).ok()?;
        cipher.decrypt(&nonce, Payload { msg: &[data?, tag?].concat(), aad: place.as_bytes() }).ok()
    }

    /// A plaintext as a value of this one's type.
    pub fn typed(&self, plaintext: &[u8]) -> Option<Value> {
        let text = std::str::from_utf8(plaintext).ok()?;
        match self.kind {
            "str" | "bytes" | "time" => Some(text.into()),
            "int" | "float" => serde_json::from_str(text).ok().filter(Value::is_number),
            "bool" => text.to_lowercase().parse::<bool>().ok().map(Value::from),
            _ => None,
        }
    }
}

/// A readable value as the MAC counts it.
pub(super) fn spelling(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// Another value of the same type and shape. What changes in a render when it replaces a secret derives from that
/// secret. It is as secret as the value itself.
pub fn decoy(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.wrapping_add(1).into(),
            None => (number.as_f64().unwrap_or_default() / 2.0).into(),
        },
        Value::String(text) => decoy_text(text).into(),
        other => other.clone(),
    }
}

/// Punctuation stays, so that whatever splits the text still can.
pub(super) fn decoy_text(text: &str) -> String {
    let next = |c: char| match c {
        'z' => 'a',
        'Z' => 'A',
        '9' => '1',
        _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        _ if c.is_ascii() => c,
        _ => 'x',
    };
    let changed: String = text.chars().map(next).collect();
    if changed == text { changed + "x" } else { changed }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_decoy_always_differs_and_keeps_its_type_and_its_punctuation() {
        for (value, other) in [
            (json!("db://z9:é@h"), json!("ec://a1:x@i")),
            (json!("!?"), json!("!?x")),
            (json!(true), json!(false)),
            (json!(3), json!(4)),
            (json!(0.5), json!(0.25)),
        ] {
            assert_eq!(decoy(&value), other);
        }
    }
}
