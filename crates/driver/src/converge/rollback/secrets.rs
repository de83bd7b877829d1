//! Fills in the secret values that history does not keep.

use base64::Engine as _;
use serde_json::Value;
use windlass_engine::{FieldPath, Marked, Step};

/// Fills each secret part from the live resource, or else from the files. Returns whether all were found.
pub(super) fn fill<'a>(body: &mut Marked, live: Option<&Value>, declared: impl Fn() -> Option<&'a Marked>) -> bool {
    let recorded = body.value.clone();
    body.secret.iter().all(|path| {
        let now = live.and_then(|live| counterpart(path, &recorded, live).cloned().or_else(|| decoded(path, live)));
        let in_files = || {
            let twin = declared().filter(|twin| !twin.has_unknown_at(path))?;
            counterpart(path, &recorded, &twin.value).cloned()
        };
        now.or_else(in_files).zip(path.get_mut(&mut body.value)).map(|(now, part)| *part = now).is_some()
    })
}

/// What a live Secret holds in `data` for a key that was written in `stringData`.
fn decoded(path: &FieldPath, live: &Value) -> Option<Value> {
    let [Step::Key(field), Step::Key(key)] = &path.0[..] else { return None };
    let encoded = live["data"][key].as_str().filter(|_| field == "stringData")?;
    String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?).ok().map(Value::from)
}

/// The same field in another version of the document. List items are matched by name, so that a value never lands in
/// its neighbour's place.
fn counterpart<'a>(path: &FieldPath, mut recorded: &Value, mut other: &'a Value) -> Option<&'a Value> {
    for step in &path.0 {
        (recorded, other) = match step {
            Step::Key(key) => (recorded.get(key)?, other.get(key)?),
            Step::Index(index) => {
                let (item, others) = (recorded.get(index)?, other.as_array()?);
                match item.get("name") {
                    Some(name) => (item, others.iter().find(|other| other["name"] == *name)?),
                    None if recorded.as_array()?.len() == others.len() => (item, &others[*index]),
                    None => return None,
                }
            }
        };
    }
    Some(other)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_follows_its_items_name_and_not_its_position() {
        let secret = vec![FieldPath::keys(["env"]).join(0).join("value")];
        let mut body = Marked { value: json!({"env": [{"name": "B", "value": "?"}]}), secret, unknown: Vec::new() };
        assert!(!fill(&mut body, Some(&json!({"env": [{"name": "A", "value": "a"}]})), || None));
        let live = json!({"env": [{"name": "A", "value": "a"}, {"name": "B", "value": "b"}]});
        assert!(fill(&mut body, Some(&live), || None));
        assert_eq!(body.value["env"][0]["value"], "b");
    }
}
