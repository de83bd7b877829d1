//! Fills in the secret values that history does not keep.

use base64::Engine as _;
use serde_json::Value;
use windlass_model::secrecy::url;
use windlass_model::{FieldPath, Marked, SECRET, Step};

/// Fills each secret part from the live resource, or else from the files. Returns whether all were found.
pub(super) fn fill<'a>(body: &mut Marked, live: Option<&Value>, declared: impl Fn() -> Option<&'a Marked>) -> bool {
    let recorded = body.clone();
    let filled = recorded.secret.iter().all(|path| {
        // Of a text with a URL, only the password is missing.
        let complete = |now: Value| match text_with_urls(&recorded, path) {
            Some(text) => url::unmasked(text, now.as_str()?).map(Value::from),
            None => Some(now),
        };
        let in_live = |live| counterpart(path, &recorded, live, false).cloned().or_else(|| decoded(path, live));
        let now = live.and_then(in_live).and_then(complete);
        let in_files = || {
            let twin = declared().filter(|twin| !twin.has_unknown_at(path))?;
            counterpart(path, &recorded, &twin.value, twin.hidden().contains(path)).cloned().and_then(complete)
        };
        now.or_else(in_files).zip(path.get_mut(&mut body.value)).map(|(now, part)| *part = now).is_some()
    });
    if filled {
        body.secret.retain(|path| text_with_urls(&recorded, path).is_none());
    }
    filled
}

fn text_with_urls<'a>(recorded: &'a Marked, path: &FieldPath) -> Option<&'a str> {
    path.get(&recorded.value)?.as_str().filter(|text| *text != SECRET)
}

/// Adds the keys that later runs put into a Secret, as nothing could bring them back. Returns whether there are any.
///
/// Other people's keys stay anyway, and must not become ours.
pub(super) fn keep_later_keys(secret: &mut Marked, live: &Value) -> bool {
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let ours: Vec<_> = entries.filter(|entry| entry["manager"] == "windlass").collect();
    let is_later = |(key, _): &(&String, &Value)| {
        ours.iter().any(|entry| entry["fieldsV1"]["f:data"].get(format!("f:{key}")).is_some())
            && ["data", "stringData"].iter().all(|field| secret.value[field].get(key).is_none())
    };
    let later: Vec<_> = live["data"].as_object().into_iter().flatten().filter(is_later).collect();
    for &(key, value) in &later {
        secret.value["data"][key] = value.clone();
        secret.secret.push(FieldPath::keys(["data", key]));
    }
    !later.is_empty()
}

/// What a live Secret holds in `data` for a key that was written in `stringData`.
fn decoded(path: &FieldPath, live: &Value) -> Option<Value> {
    let [Step::Key(field), Step::Key(key)] = &path.0[..] else { return None };
    let encoded = live["data"][key].as_str().filter(|_| field == "stringData")?;
    String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?).ok().map(Value::from)
}

/// The same field in another version of the document. So that a value never lands in its neighbour's place, list items are
/// matched by name, and by position only if the rest of the list is the same or that position is known to be secret.
fn counterpart<'a>(path: &FieldPath, recorded: &Marked, mut other: &'a Value, is_secret: bool) -> Option<&'a Value> {
    for (depth, step) in path.0.iter().enumerate() {
        other = match step {
            Step::Key(key) => other.get(key)?,
            Step::Index(index) => {
                let list = FieldPath(path.0[..depth].to_vec());
                let (items, others) = (list.get(&recorded.value)?.as_array()?, other.as_array()?);
                let is_same = |at: usize| recorded.has_secret_at(&list.join(at)) || items[at] == others[at];
                match items.get(*index)?.get("name") {
                    Some(name) => others.iter().find(|other| other["name"] == *name)?,
                    None if items.len() == others.len() && (is_secret || (0..items.len()).all(is_same)) => {
                        &others[*index]
                    }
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
        let mut body = Marked { value: json!({"env": [{"name": "B", "value": SECRET}]}), secret, unknown: Vec::new() };
        assert!(!fill(&mut body, Some(&json!({"env": [{"name": "A", "value": "a"}]})), || None));
        let live = json!({"env": [{"name": "A", "value": "a"}, {"name": "B", "value": "b"}]});
        assert!(fill(&mut body, Some(&live), || None));
        assert_eq!(body.value["env"][0]["value"], "b");
    }

    #[test]
    fn an_argument_is_not_taken_from_a_list_that_has_changed() {
        let marked = |args: Value| Marked {
            value: json!({"args": args}),
            secret: vec![FieldPath::keys(["args"]).join(0)],
            unknown: Vec::new(),
        };
        let mut body = marked(json!([SECRET, "--port=80"]));
        assert!(!fill(&mut body, Some(&json!({"args": ["--port=81", "--key=new"]})), || None));
        let declared = marked(json!(["--key=new", "--port=81"]));
        assert!(fill(&mut body, Some(&declared.value), || Some(&declared)));
        assert_eq!(body.value["args"], json!(["--key=new", "--port=80"]));
    }
}
