//! Edits of JSON documents that are safe whatever shape the document has.

use serde_json::{Map, Value};
use windlass_catalog::formats::quantity;

/// The value below a run of keys, or null.
pub(crate) fn at<'v>(root: &'v Value, keys: &[&str]) -> &'v Value {
    keys.iter().fold(root, |value, key| &value[key])
}

/// The value below a run of keys, to change.
pub(crate) fn at_mut<'v>(root: &'v mut Value, keys: &[&str]) -> Option<&'v mut Value> {
    keys.iter().try_fold(root, |value, key| value.get_mut(key))
}

/// The items of a list, and none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Sets a field, making the maps above it. Does nothing if something other than a map is in the way.
pub(crate) fn set(root: &mut Value, keys: &[&str], value: impl Into<Value>) {
    let place = keys.iter().try_fold(root, |parent, key| {
        if parent.is_null() {
            *parent = Value::Object(Map::new());
        }
        Some(parent.as_object_mut()?.entry(*key).or_insert(Value::Null))
    });
    if let Some(place) = place {
        *place = value.into();
    }
}

/// Removes a field, keeping the order of the others.
pub(crate) fn remove(root: &mut Value, keys: &[&str]) -> Option<Value> {
    let (last, parents) = keys.split_last()?;
    at_mut(root, parents)?.as_object_mut()?.shift_remove(*last)
}

/// The size of an amount such as `500m` or `0.5`.
pub(crate) fn amount(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| quantity(value.as_str()?))
}

/// Whether a value is null, or a map or list with nothing in it.
pub(crate) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Object(map) => map.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// The JSON merge patch that turns one value into another.
pub(crate) fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Value::Object(from), Value::Object(to)) = (from, to) else { return to.clone() };
    let removed = from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = to.iter().filter(|(key, value)| from.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| (key.clone(), merge_patch(from.get(key).unwrap_or(&Value::Null), value)));
    removed.chain(changed).collect::<Map<_, _>>().into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn setting_makes_maps_but_never_overwrites_another_shape() {
        let mut document = json!({"a": null, "b": "text"});
        set(&mut document, &["a", "x", "y"], 1);
        set(&mut document, &["b", "x"], 1);
        assert_eq!(document, json!({"a": {"x": {"y": 1}}, "b": "text"}));
    }

    #[test]
    fn a_merge_patch_names_only_what_differs() {
        let from = json!({"same": 1, "gone": 2, "map": {"a": 1, "b": [1]}});
        let to = json!({"same": 1, "map": {"a": 1, "b": [2]}, "new": {"c": 3}});
        assert_eq!(merge_patch(&from, &to), json!({"gone": null, "map": {"b": [2]}, "new": {"c": 3}}));
    }
}
