//! The target that reads what windlass stores on live resources.

use std::io::Read;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzEncoder;
use serde_json::Value;
use windlass_model::Marked;

/// A live resource in JSON: a marked object, an inventory, a page of receipts, a Lease, or a GKE On-Prem cluster.
///
/// Marks are JSON inside text, some of it gzipped, and few mutations would survive that. So the input may hold them as
/// plain JSON, which is encoded here.
pub fn marks(input: &[u8]) -> bool {
    let Ok(mut live) = serde_json::from_slice::<Value>(input) else { return false };
    for map in ["/metadata/annotations", "/annotations", "/data"] {
        encode(&mut live, map, Value::to_string);
    }
    encode(&mut live, "/binaryData", gzipped);
    let in_kubernetes = windlass_kubernetes::read_marks(&live);
    let secret = windlass_google::secret_parts(&live);
    let in_google = !secret.is_empty();
    drop(Marked { value: live, secret, unknown: Vec::new() }.masked());
    in_kubernetes || in_google
}

/// Turns each value of a map into text, unless it is text already.
fn encode(live: &mut Value, map: &str, to_text: fn(&Value) -> String) {
    let entries = live.pointer_mut(map).and_then(Value::as_object_mut).into_iter().flatten();
    entries.filter(|(_, value)| !value.is_string()).for_each(|(_, value)| *value = to_text(value).into());
}

fn gzipped(value: &Value) -> String {
    let (text, mut packed) = (value.to_string(), Vec::new());
    GzEncoder::new(text.as_bytes(), Compression::none()).read_to_end(&mut packed).expect("memory can be read");
    STANDARD.encode(packed)
}
