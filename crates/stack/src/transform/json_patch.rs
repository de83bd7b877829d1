//! JSON patches (RFC 6902).

use serde_json::Value;

use super::Seals;

/// Each operation, with the key that it needs beside `path`.
const OPERATIONS: [(&str, &str); 6] =
    [("add", "value"), ("replace", "value"), ("test", "value"), ("remove", "path"), ("move", "from"), ("copy", "from")];

/// Checks the form of an operation, before there is an object to try it on.
pub(super) fn check(operation: &Value) -> Result<(), String> {
    let known = OPERATIONS.iter().find(|(name, _)| operation["op"] == *name);
    let (name, needed) =
        known.ok_or("each item of a JSON patch needs an `op`: add, remove, replace, move, copy or test")?;
    match (operation["path"].as_str(), operation.get(needed)) {
        (Some(path), Some(_)) if path.starts_with('/') => Ok(()),
        (Some(_), None) => Err(format!("`{name}` needs `{needed}`")),
        _ => Err(format!("`{name}` needs a `path` that starts with `/`, such as /spec/replicas")),
    }
}

pub(super) fn apply(object: &mut Value, operation: &Value, seals: &Seals) -> Result<(), String> {
    let [name, path, from] = ["op", "path", "from"].map(|key| seals.text(&operation[key]));
    let value = operation["value"].clone();
    let done = match name {
        "add" => add(object, path, value),
        "remove" => remove(object, path).map(drop),
        // kustomize lets `replace` set a field that is not there yet.
        "replace" if split(object, path).is_some_and(|(parent, _)| parent.is_object()) => add(object, path, value),
        "replace" => object.pointer_mut(path).map(|old| *old = value),
        "move" => remove(object, from).and_then(|value| add(object, path, value)),
        "copy" => object.pointer(from).cloned().and_then(|value| add(object, path, value)),
        _ => {
            let found = object.pointer(path).cloned().unwrap_or_default();
            let is_equal = seals.open(found).value == seals.open(value).value;
            return is_equal.then_some(()).ok_or(format!("the test of {path} fails"));
        }
    };
    done.ok_or_else(|| match from {
        "" => format!("`{name}` does not find {path}"),
        _ => format!("`{name}` does not find {from} or {path}"),
    })
}

/// The value that holds what a pointer names, and its key or index there.
fn split<'v>(object: &'v mut Value, pointer: &str) -> Option<(&'v mut Value, String)> {
    let (parent, last) = pointer.rsplit_once('/')?;
    Some((object.pointer_mut(parent)?, last.replace("~1", "/").replace("~0", "~")))
}

fn add(object: &mut Value, pointer: &str, value: Value) -> Option<()> {
    match split(object, pointer)? {
        (Value::Object(map), key) => drop(map.insert(key, value)),
        (Value::Array(items), end) if end == "-" => items.push(value),
        (Value::Array(items), index) => {
            let index = index.parse().ok().filter(|index| *index <= items.len())?;
            items.insert(index, value);
        }
        _ => return None,
    }
    Some(())
}

fn remove(object: &mut Value, pointer: &str) -> Option<Value> {
    match split(object, pointer)? {
        (Value::Object(map), key) => map.shift_remove(&key),
        (Value::Array(items), index) => {
            let index = index.parse().ok().filter(|index| *index < items.len())?;
            Some(items.remove(index))
        }
        _ => None,
    }
}
