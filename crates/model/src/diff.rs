//! Field-level differences between two values, with list items named by key and secrets masked.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::path::push_key;
use crate::secrecy::{reads_a_secret, url};
use crate::{FieldPath, Marked, SECRET, Step};

/// Fields that name a list item, in order of preference. One is used if it is present and unique in every item.
pub(crate) const ITEM_KEYS: &[&str] =
    &["name", "mountPath", "containerPort", "port", "nodeIp", "ip", "pool", "username", "host", "path", "key", "type"];

/// One field that changes. `null` stands for a field that is absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldChange {
    /// The field, such as `spec.containers[web].image`.
    pub path: String,
    /// The live value, masked.
    pub before: Value,
    /// The new value, masked.
    pub after: Value,
    /// The same field by position: in the new value, or in the old one if it is removed.
    #[serde(skip)]
    pub at: FieldPath,
}

impl PartialEq for FieldChange {
    fn eq(&self, other: &Self) -> bool {
        (&self.path, &self.before, &self.after) == (&other.path, &other.before, &other.after)
    }
}

/// Every difference between two values. A part that is secret on either side is masked on both, and an unknown part
/// always differs. A reordered list is reported as its keys before and after.
pub fn diff(before: &Marked, after: &Marked) -> Vec<FieldChange> {
    let mut differ = Differ { before, after, shown: (before.masked(), after.masked()), changes: Vec::new() };
    let root = Place::default();
    differ.compare(Some(&before.value), Some(&after.value), &root);
    differ.changes
}

/// A field's printed name, and its position on each side.
#[derive(Default)]
struct Place {
    name: String,
    before: FieldPath,
    after: FieldPath,
}

impl Place {
    fn key(&self, key: &str) -> Self {
        let mut name = self.name.clone();
        push_key(&mut name, key);
        Self { name, before: self.before.join(key), after: self.after.join(key) }
    }

    fn item(&self, label: &str, before: Option<usize>, after: Option<usize>) -> Self {
        let step = |index: Option<usize>| Step::Index(index.unwrap_or(usize::MAX));
        Self {
            name: format!("{}[{label}]", self.name),
            before: self.before.join(step(before)),
            after: self.after.join(step(after)),
        }
    }
}

struct Differ<'a> {
    before: &'a Marked,
    after: &'a Marked,
    shown: (Value, Value),
    changes: Vec<FieldChange>,
}

impl Differ<'_> {
    fn compare(&mut self, before: Option<&Value>, after: Option<&Value>, place: &Place) {
        if before == after && !self.after.has_unknown_at(&place.after) {
            return;
        }
        if self.is_secret(place) || self.after.unknown.contains(&place.after) {
            return self.record(before, after, place);
        }
        let nothing = serde_json::Map::new();
        match (before, after) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => self.compare_maps(old, new, place),
            // A map that comes or goes reads better field by field; a list item reads better whole.
            (None, Some(Value::Object(new))) if is_entry(place) && !new.is_empty() => {
                self.compare_maps(&nothing, new, place)
            }
            (Some(Value::Object(old)), None) if is_entry(place) && !old.is_empty() => {
                self.compare_maps(old, &nothing, place)
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => match self.item_key(old, new, place) {
                Some(key) => self.compare_keyed(old, new, key, place),
                None if old.len() == new.len() && old.iter().all(Value::is_object) => {
                    for (index, (old, new)) in old.iter().zip(new).enumerate() {
                        self.compare(Some(old), Some(new), &place.item(&index.to_string(), Some(index), Some(index)));
                    }
                }
                None => self.record(before, after, place),
            },
            _ => self.record(before, after, place),
        }
    }

    fn compare_maps(&mut self, old: &serde_json::Map<String, Value>, new: &serde_json::Map<String, Value>, at: &Place) {
        for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
            let known = self.changes.len();
            self.compare(old.get(key), new.get(key), &at.key(key));
            if key == "value" && old.contains_key(key) && reads_a_secret(new) {
                self.changes[known..].iter_mut().for_each(|change| change.before = SECRET.into());
            }
        }
    }

    fn compare_keyed(&mut self, old: &[Value], new: &[Value], key: &str, place: &Place) {
        let labels = |items: &[Value]| items.iter().filter_map(|item| label(&item[key])).collect::<Vec<_>>();
        let (old_labels, new_labels) = (labels(old), labels(new));
        for (index, name) in new_labels.iter().enumerate() {
            let was = old_labels.iter().position(|other| other == name);
            self.compare(was.map(|was| &old[was]), Some(&new[index]), &place.item(name, was, Some(index)));
        }
        for (index, name) in old_labels.iter().enumerate().filter(|(_, name)| !new_labels.contains(name)) {
            self.compare(Some(&old[index]), None, &place.item(name, Some(index), None));
        }
        let kept = |labels: &[String], others: &[String]| -> Vec<String> {
            labels.iter().filter(|name| others.contains(name)).cloned().collect()
        };
        if kept(&old_labels, &new_labels) != kept(&new_labels, &old_labels) {
            let (before, after) = (old_labels.into(), new_labels.into());
            self.changes.push(FieldChange { path: place.name.clone(), before, after, at: place.after.clone() });
        }
    }

    fn item_key(&self, old: &[Value], new: &[Value], place: &Place) -> Option<&'static str> {
        let names_all = |items: &[Value], side: &Marked, list: &FieldPath, key: &str| {
            let mut seen = HashSet::new();
            items.iter().enumerate().all(|(index, item)| {
                let marked = |path: FieldPath| side.has_secret_at(&path) || side.has_unknown_at(&path);
                label(&item[key]).is_some_and(|name| seen.insert(name)) && !marked(list.join(index).join(key))
            })
        };
        ITEM_KEYS.iter().copied().find(|key| {
            names_all(old, self.before, &place.before, key) && names_all(new, self.after, &place.after, key)
        })
    }

    fn is_secret(&self, place: &Place) -> bool {
        self.before.secret.iter().any(|mark| mark.covers(&place.before))
            || self.after.secret.iter().any(|mark| mark.covers(&place.after))
    }

    /// What is not known yet holds its expression, which tells whether it reads `secret()`, a Secret or a vault.
    fn may_become_secret(&self, path: &FieldPath) -> bool {
        let unknown = self.after.unknown.iter().filter(|mark| mark.overlaps(path));
        let mut expressions = unknown.filter_map(|mark| mark.get(&self.after.value)?.as_str());
        self.after.has_secret_at(path)
            || expressions.any(|text| text.to_lowercase().contains("secret") || text.contains("vault.get"))
    }

    fn record(&mut self, before: Option<&Value>, after: Option<&Value>, place: &Place) {
        let show = |value: Option<&Value>, shown: &Value, path: &FieldPath, hide: bool| match value {
            None => Value::Null,
            Some(_) if hide => SECRET.into(),
            Some(_) => path.get(shown).cloned().unwrap_or_else(|| SECRET.into()),
        };
        // The old side of a value that now holds a secret probably holds its predecessor, marked or not.
        let hide_before = self.is_secret(place) || self.may_become_secret(&place.after);
        let hide_after = self.is_secret(place) && !self.after.unknown.contains(&place.after);
        self.changes.push(FieldChange {
            path: place.name.clone(),
            before: show(before, &self.shown.0, &place.before, hide_before),
            after: show(after, &self.shown.1, &place.after, hide_after),
            at: if after.is_some() { place.after.clone() } else { place.before.clone() },
        });
    }
}

fn is_entry(place: &Place) -> bool {
    matches!(place.after.0.last(), Some(Step::Key(_)))
}

pub(crate) fn label(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(url::masked(text).into_owned()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(before: impl Into<Marked>, after: impl Into<Marked>) -> Vec<String> {
        let changes = diff(&before.into(), &after.into());
        changes.iter().map(|change| format!("{}: {} -> {}", change.path, change.before, change.after)).collect()
    }

    #[test]
    fn list_items_are_named_by_key() {
        let before = json!({"env": [{"name": "A", "value": "1"}, {"name": "B"}]});
        let after = json!({"env": [{"name": "C"}, {"name": "A", "value": "2"}]});
        let expected =
            [r#"env[C]: null -> {"name":"C"}"#, r#"env[A].value: "1" -> "2""#, r#"env[B]: {"name":"B"} -> null"#];
        assert_eq!(lines(before, after), expected);
    }

    #[test]
    fn a_reordering_is_a_change() {
        let (a, b) = (json!({"name": "A"}), json!({"name": "B"}));
        assert_eq!(lines(json!({"env": [a, b]}), json!({"env": [b, a]})), [r#"env: ["A","B"] -> ["B","A"]"#]);
    }

    #[test]
    fn keys_with_dots_are_quoted() {
        assert_eq!(lines(json!({}), json!({"labels": {"a.b/c": "x"}})), [r#"labels["a.b/c"]: null -> "x""#]);
    }

    #[test]
    fn a_secret_on_one_side_hides_both() {
        let secret = vec![FieldPath::keys(["args"]).join(0), FieldPath::keys(["key"])];
        let after = Marked { value: json!({"args": ["new", "x"], "key": "new"}), secret, unknown: vec![] };
        let expected = [r#"args: "(secret)" -> ["(secret)","x"]"#, r#"key: "(secret)" -> "(secret)""#];
        assert_eq!(lines(json!({"args": ["old"], "key": "old"}), after), expected);
    }

    #[test]
    fn a_value_that_moves_into_a_secret_was_one() {
        let after = json!({"valueFrom": {"secretKeyRef": {"key": "a"}}});
        assert_eq!(lines(json!({"value": "otter"}), after)[1], r#"value: "(secret)" -> null"#);
        let value = json!({"a": "${{ ref('Secret/db').data.a }}"});
        let after = Marked { value, secret: vec![], unknown: vec![FieldPath::keys(["a"])] };
        assert_eq!(lines(json!({"a": "otter"}), after), [r#"a: "(secret)" -> "(known after apply)""#]);
    }

    #[test]
    fn an_unknown_value_always_differs() {
        let after = Marked { value: json!({"a": "x"}), secret: vec![], unknown: vec![FieldPath::keys(["a"])] };
        assert_eq!(lines(json!({"a": "x"}), after), [r#"a: "x" -> "(known after apply)""#]);
    }
}
