//! Finds what a build made of its secret inputs: all that differs in a build from other values.

use std::collections::HashSet;

use serde_json::Value;
use windlass_model::FieldPath;
use windlass_stack::Parsed;

/// The length of the hash that ends a generated object's name.
const HASH: usize = 10;

/// Marks each part of `documents` that is not the same in `others`. An object with no twin there, as when that build
/// failed, is secret in all but its identity.
pub(super) fn mark(documents: &mut [Parsed], others: &[Value]) {
    let twins: Vec<_> = documents.iter().map(|document| twin(&document.value, others)).collect();
    // A generated name changes with the content. It is the object's address, so whatever refers to it stays readable.
    let names =
        documents.iter().zip(&twins).filter_map(|(document, twin)| Some((name(&document.value), name((*twin)?))));
    let renamed: HashSet<_> = names.filter(|(a, b)| a != b).map(|(a, b)| (a.to_owned(), b.to_owned())).collect();
    for (Parsed { value, secret, .. }, twin) in documents.iter_mut().zip(twins) {
        compare(value, twin.unwrap_or(&Value::Null), FieldPath::default(), &renamed, secret);
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn twin<'a>(object: &Value, others: &'a [Value]) -> Option<&'a Value> {
    let is_alike = |other: &&Value| {
        ["/apiVersion", "/kind", "/metadata/namespace"].iter().all(|at| object.pointer(at) == other.pointer(at))
    };
    let stem = |object| name(object).rsplit_once('-').filter(|(_, hash)| hash.len() == HASH).map(|(stem, _)| stem);
    let alike = || others.iter().filter(is_alike);
    alike()
        .find(|other| name(other) == name(object))
        .or_else(|| alike().find(|other| stem(object).is_some() && stem(other) == stem(object)))
}

/// Only single values are marked, so that keys stay readable as they are in the encrypted file.
fn compare(
    real: &Value,
    other: &Value,
    path: FieldPath,
    renamed: &HashSet<(String, String)>,
    marks: &mut Vec<FieldPath>,
) {
    match (real, other) {
        _ if real == other => {}
        (Value::Object(map), _) => {
            map.iter().for_each(|(key, item)| compare(item, &other[key], path.join(key.as_str()), renamed, marks));
        }
        (Value::Array(items), _) => {
            items.iter().enumerate().for_each(|(at, item)| compare(item, &other[at], path.join(at), renamed, marks));
        }
        (Value::String(a), Value::String(b)) if renamed.contains(&(a.clone(), b.clone())) => {}
        _ => marks.push(path),
    }
}
