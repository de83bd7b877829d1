//! Strategic merge patches, as kustomize applies them.

use serde_json::{Map, Value};
use windlass_catalog::Node;

use super::Seals;

const DIRECTIVE: &str = "$patch";

/// The patched value, or null if the patch deletes it.
pub(super) fn merge(original: Value, patch: &Value, schema: Option<Node>, seals: &Seals) -> Result<Value, String> {
    match patch {
        Value::Object(changes) => {
            let mut map = match (directive(patch, seals)?, original) {
                ("delete", _) => return Ok(Value::Null),
                ("merge", Value::Object(map)) => map,
                _ => Map::new(),
            };
            // kubectl writes these into the patches that it makes.
            let is_field =
                |key: &str| key != DIRECTIVE && key != "$retainKeys" && !key.starts_with("$setElementOrder/");
            for (key, change) in changes.iter().filter(|(key, _)| is_field(key)) {
                let before = map.get_mut(key).map(Value::take).unwrap_or_default();
                let schema = schema.and_then(|schema| schema.field(key));
                let after = match (before, change) {
                    // The one list of plain values that Kubernetes merges.
                    (Value::Array(before), Value::Array(added)) if key == "finalizers" && schema.is_some() => {
                        added.iter().cloned().chain(before.into_iter().filter(|it| !added.contains(it))).collect()
                    }
                    (before, _) => merge(before, change, schema, seals)?,
                };
                if after.is_null() {
                    map.shift_remove(key);
                } else {
                    map.insert(key.clone(), after);
                }
            }
            Ok(map.into())
        }
        Value::Array(changes) => merge_list(original, changes, schema, seals),
        // A name that only says which item is meant must not take on the marks of the patch.
        _ if seals.get(&original).is_none() && original == *seals.peek(patch) => Ok(original),
        _ => Ok(patch.clone()),
    }
}

/// A list whose items have a key is merged, with the patch's items first. Any other is replaced.
fn merge_list(original: Value, changes: &[Value], schema: Option<Node>, seals: &Seals) -> Result<Value, String> {
    let is_about_list = |item: &&Value| item.as_object().is_some_and(|it| it.len() == 1 && it.contains_key(DIRECTIVE));
    let (directives, changes): (Vec<_>, Vec<_>) = changes.iter().partition(is_about_list);
    let keys = schema.and_then(Node::list).map_or(&[][..], |list| &list.keys[..]);
    let mut rest = match (directives.first().map_or(Ok("merge"), |it| directive(it, seals))?, original) {
        ("delete", _) => return Ok(Value::Null),
        _ if keys.is_empty() => return Ok(changes.into_iter().cloned().collect()),
        ("merge", Value::Array(items)) => items,
        _ => Vec::new(),
    };
    let mut merged = Vec::new();
    for change in changes {
        if change.get(&keys[0]).is_none() {
            return Err(format!("an item of a list has no `{}`, which says which item it changes", keys[0]));
        }
        // A port's protocol is part of its key, and is usually left out.
        let agree = |item: &Value, key: &String| match (item.get(key), change.get(key)) {
            (Some(one), Some(other)) => seals.peek(one) == seals.peek(other),
            _ => *key != keys[0],
        };
        let position = rest.iter().position(|item| keys.iter().all(|key| agree(item, key)));
        let before = position.map(|position| rest.remove(position)).unwrap_or_default();
        merged.push(merge(before, change, schema.and_then(Node::items), seals)?);
    }
    Ok(merged.into_iter().filter(|item| !item.is_null()).chain(rest).collect())
}

fn directive<'a>(patch: &'a Value, seals: &'a Seals) -> Result<&'a str, String> {
    match patch.get(DIRECTIVE).map_or("merge", |word| seals.text(word)) {
        word @ ("merge" | "replace" | "delete") => Ok(word),
        _ => Err(format!("`{DIRECTIVE}` must be merge, replace or delete")),
    }
}
