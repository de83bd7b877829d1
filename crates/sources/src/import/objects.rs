//! Reads objects of any shape, and says with patches how one list of them differs from another.

use serde_json::{Value, json};

/// Text, or nothing for any other value.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Text that is not empty.
pub(super) fn given(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// A scalar as text, as Go's programs take `version: 6`.
pub(super) fn spelt(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        _ => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
    }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(super) fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == json!([]) || *value == json!({})
}

pub(super) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(super) fn group(object: &Value) -> &str {
    text(&object["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group)
}

/// The keys of a map that are set and not among `known`, each as a note.
pub(super) fn unknown_keys(map: &Value, prefix: &str, known: &[&str]) -> Vec<String> {
    let unknown =
        entries(map).filter(|(key, value)| !known.contains(&key.as_str()) && !is_empty(value) && **value != false);
    unknown.map(|(key, _)| format!("`{prefix}{key}` has no counterpart")).collect()
}

/// The values that Helm's `--set PATH=VALUE` gives. There are none if it names an item of a list.
pub(super) fn at_path(path: &str, value: Value) -> Option<Value> {
    let keys = path.replace("\\.", "\0");
    (!path.contains('[')).then(|| keys.rsplit('.').fold(value, |inner, key| json!({key.replace('\0', "."): inner})))
}

/// Text as `--set` reads it.
pub(super) fn as_set(text: &str) -> Value {
    match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
        Some(list) => list.split(',').map(as_set).collect(),
        None => {
            let is_typed = |value: &Value| value.is_boolean() || value.is_i64() || value.is_null();
            serde_json::from_str(text).ok().filter(is_typed).unwrap_or_else(|| text.replace("\\,", ",").into())
        }
    }
}

/// A `target` for this one object.
fn target(object: &Value) -> Value {
    // A dot would only match more, and no two names differ by that alone.
    let exactly = |text: &str| regex::escape(text).replace("\\-", "-").replace("\\.", ".");
    let mut target = json!({"kind": object["kind"], "name": exactly(name(object))});
    if let Some(namespace) = given(&object["metadata"]["namespace"]) {
        target["namespace"] = exactly(namespace).into();
    }
    target
}

/// A patch that leaves objects out of a source.
pub(super) fn deletion(target: Value) -> Value {
    json!({"target": target, "patch": {"$patch": "delete"}})
}

pub(super) fn deletion_of(object: &Value) -> Value {
    deletion(target(object))
}

/// A patch that makes one object into another, unless a source's `namespace` would do all of it.
pub(super) fn patch_between(before: &Value, after: &Value, namespace: Option<&str>) -> Option<Value> {
    let mut operations = Vec::new();
    differences(before, after, "", &mut operations);
    operations.retain(|it| *it != json!({"op": "add", "path": "/metadata/namespace", "value": namespace}));
    (!operations.is_empty()).then(|| json!({"target": target(before), "patch": operations}))
}

/// kustomize's transformers only add and replace.
fn differences(before: &Value, after: &Value, path: &str, operations: &mut Vec<Value>) {
    match (before, after) {
        (Value::Object(before), Value::Object(after)) => {
            for (key, value) in after {
                let path = format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"));
                match before.get(key) {
                    Some(old) => differences(old, value, &path, operations),
                    None => operations.push(json!({"op": "add", "path": path, "value": value})),
                }
            }
        }
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            for (index, (old, new)) in before.iter().zip(after).enumerate() {
                differences(old, new, &format!("{path}/{index}"), operations);
            }
        }
        _ if before == after => {}
        _ => operations.push(json!({"op": "replace", "path": path, "value": after})),
    }
}
