//! A hash of a JSON value that does not depend on the order of its keys.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

/// The first 128 bits of the SHA-256 of the value's compact JSON with sorted keys, in unpadded base64url.
///
/// Digests are kept on live resources, so this definition cannot change. Never give it a secret: a weak one could be
/// guessed from the result.
pub fn digest(value: &Value) -> String {
    let mut text = Vec::with_capacity(1024);
    write_sorted(value, &mut text);
    URL_SAFE_NO_PAD.encode(&ring::digest::digest(&ring::digest::SHA256, &text).as_ref()[..16])
}

fn write_sorted(value: &Value, text: &mut Vec<u8>) {
    match value {
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_unstable_by_key(|(key, _)| *key);
            write_joined(b"{}", entries, text, |(key, item), text| {
                write_json(key, text);
                text.push(b':');
                write_sorted(item, text);
            });
        }
        Value::Array(items) => write_joined(b"[]", items, text, write_sorted),
        scalar => write_json(scalar, text),
    }
}

fn write_joined<T>(ends: &[u8; 2], items: impl IntoIterator<Item = T>, text: &mut Vec<u8>, write: fn(T, &mut Vec<u8>)) {
    text.push(ends[0]);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            text.push(b',');
        }
        write(item, text);
    }
    text.push(ends[1]);
}

fn write_json(value: &impl serde::Serialize, text: &mut Vec<u8>) {
    serde_json::to_writer(text, value).expect("a scalar always serialises into memory");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_digest_is_stable_and_ignores_key_order() {
        assert_eq!(super::digest(&json!({"b": [1, "x"], "a": null})), "wiy3sDU3cOKzgJSvZBFD6w");
    }
}
