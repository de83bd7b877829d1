//! Edits by dotted path. A path that meets a value of the wrong type changes nothing.

use serde_json::{Map, Value};

/// The value at `path`, or null.
pub fn get<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(object, |value, key| &value[key])
}

pub fn get_mut<'a>(object: &'a mut Value, path: &str) -> Option<&'a mut Value> {
    path.split('.').try_fold(object, |value, key| value.get_mut(key))
}

/// The items of the list at `path`.
pub fn items<'a>(object: &'a mut Value, path: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    get_mut(object, path).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Whether the server would treat a value as left out.
pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Removes the field at `path`, and gives its value unless that is null.
pub fn take(object: &mut Value, path: &str) -> Option<Value> {
    let (parent, key) = match path.rsplit_once('.') {
        Some((parent, key)) => (get_mut(object, parent)?, key),
        None => (object, path),
    };
    parent.as_object_mut()?.shift_remove(key).filter(|value| !value.is_null())
}

/// Sets the field at `path` if it is unset, and says whether it did.
pub fn fill(object: &mut Value, path: &str, value: impl Into<Value>) -> bool {
    let slot = path.split('.').try_fold(object, |parent, key| {
        if parent.is_null() {
            *parent = Map::new().into();
        }
        Some(parent.as_object_mut()?.entry(key).or_insert(Value::Null))
    });
    slot.filter(|slot| is_unset(slot)).map(|slot| *slot = value.into()).is_some()
}

/// Moves a field, and says whether it did. If both are set both stay, for the schema check to refuse the old one.
pub fn relocate(object: &mut Value, from: &str, to: &str) -> bool {
    let Some(value) = take(object, from) else { return false };
    let moved = fill(object, to, value.clone());
    if !moved {
        fill(object, from, value);
    }
    moved
}
