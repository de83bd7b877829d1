//! `ignore:`, and the patterns by which it names fields.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diff::{ITEM_KEYS, label};
use crate::{Address, FieldPath, Selector, Step};

/// Fields that are set when a resource is created, and then left to others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ignore {
    /// The resources.
    pub target: Selector,
    /// Their fields.
    pub fields: Vec<FieldPattern>,
}

/// A field as a plan prints it, such as `spec.containers[web].image`, in which `*` stands for every key or item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldPattern(Vec<Option<String>>);

/// Text that is not a field.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a field: write it as a plan does, such as spec.replicas or spec.containers[web].image")]
pub struct BadPattern(String);

impl FromStr for FieldPattern {
    type Err = BadPattern;

    fn from_str(text: &str) -> Result<Self, BadPattern> {
        let bad = || BadPattern(text.to_owned());
        let (mut steps, mut rest) = (Vec::new(), text.trim());
        if rest.is_empty() || rest.starts_with(['/', '$']) {
            return Err(bad());
        }
        while !rest.is_empty() {
            let (name, after) = if let Some(inside) = rest.strip_prefix('[') {
                inside.split_once(']').ok_or_else(bad)?
            } else {
                let key = rest.strip_prefix('.').unwrap_or(rest);
                key.split_at(key.find(['.', '[']).unwrap_or(key.len()))
            };
            if name.is_empty() || name.contains([']', '[']) || name.starts_with('?') {
                return Err(bad());
            }
            steps.push((name != "*").then(|| name.trim_matches(['"', '\'']).to_owned()));
            rest = after;
        }
        Ok(Self(steps))
    }
}

impl FieldPattern {
    /// Every place of a document that this names, in the document's order.
    pub fn find(&self, document: &Value) -> Vec<FieldPath> {
        let mut found = Vec::new();
        find(&self.0, document, FieldPath::default(), &mut found);
        found
    }

    /// Takes these fields out of a document where the live resource lacks them. A list item that is new keeps its own.
    pub fn drop_where_absent(&self, live: &Value, document: &mut Value) {
        // From the back, so that no removal moves an item that is still to be looked at.
        for path in self.find(document).into_iter().rev() {
            let is_live = path.carried(document, live).is_some_and(|path| path.get(live).is_some());
            let is_in_new_item = FieldPath(path.0[..path.0.len() - 1].to_vec()).carried(document, live).is_none();
            if !is_live && !is_in_new_item {
                path.remove(document);
            }
        }
    }

    /// Makes these fields of a document what they are in the live resource.
    pub fn restore(&self, live: &Value, document: &mut Value) {
        self.drop_where_absent(live, document);
        self.find(live).iter().for_each(|path| path.copy(live, document));
    }

    /// Whether it could name what identifies a resource, or all that the resource has.
    pub fn covers_identity(&self) -> bool {
        let identity = serde_json::json!({"apiVersion": "", "kind": "", "metadata": {"name": "", "namespace": ""}});
        !self.find(&identity).is_empty()
    }
}

fn find(steps: &[Option<String>], value: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
    let Some((step, rest)) = steps.split_first() else { return found.push(path) };
    match value {
        Value::Object(map) => {
            // People leave the quotes off a key that has dots in it, as in `data.tls.crt`.
            let dotted = steps.iter().map(Option::as_deref).collect::<Option<Vec<_>>>().map(|names| names.join("."));
            for (key, part) in map {
                if step.as_ref().is_none_or(|name| name == key) {
                    find(rest, part, path.join(key.as_str()), found);
                } else if dotted.as_ref() == Some(key) {
                    found.push(path.join(key.as_str()));
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let is_named = |name: &String| {
                    *name == index.to_string() || ITEM_KEYS.iter().any(|key| label(&item[key]).as_ref() == Some(name))
                };
                if step.as_ref().is_none_or(is_named) {
                    find(rest, item, path.join(index), found);
                }
            }
        }
        _ => {}
    }
}

impl Ignore {
    /// The fields that some rows leave alone in one resource.
    pub fn fields_of(rows: &[Self], address: &Address) -> Vec<FieldPattern> {
        let rows = rows.iter().filter(|row| row.target.matches_in_any_scope(address));
        rows.flat_map(|row| row.fields.iter().cloned()).collect()
    }
}

impl FieldPath {
    /// Copies the value here to another document, unless that lacks a list item which holds it.
    pub fn copy(&self, from: &Value, to: &mut Value) {
        let Some(value) = self.get(from).cloned() else { return };
        if let Some(place) = self.carried(from, to) {
            return place.set(to, value);
        }
        if let Some((Step::Index(_), list)) = self.0.split_last()
            && let Some(list) = FieldPath(list.to_vec()).carried(from, to)
        {
            let others = list.get(to).and_then(Value::as_array).into_iter().flatten().cloned();
            let items = others.chain([value]).collect();
            list.set(to, items);
        }
    }

    /// This place of one document in another, whose lists may be in another order. `None` if the other lacks a list
    /// item on the way.
    pub fn carried(&self, from: &Value, to: &Value) -> Option<FieldPath> {
        let (mut from, mut to, mut path) = (from, to, FieldPath::default());
        for step in &self.0 {
            match step {
                Step::Key(key) => {
                    (from, to) = (&from[key], &to[key]);
                    path.0.push(step.clone());
                }
                Step::Index(index) => {
                    let (item, others) = (&from[index], to.as_array()?);
                    let position = match ITEM_KEYS.iter().find(|key| label(&item[key]).is_some()) {
                        Some(key) => others.iter().position(|other| other[key] == item[key])?,
                        None if item.is_object() => (*index < others.len()).then_some(*index)?,
                        None => others.iter().position(|other| other == item)?,
                    };
                    (from, to) = (item, &others[position]);
                    path.0.push(position.into());
                }
            }
        }
        Some(path)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(pattern: &str) -> Vec<String> {
        let containers = json!([{"name": "db", "image": "a"}, {"name": "web", "image": "b"}]);
        let document = json!({"data": {"tls.crt": "", "mode": ""}, "spec": {"containers": containers}});
        pattern.parse::<FieldPattern>().unwrap().find(&document).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_field_is_found_however_people_write_it() {
        for pattern in [r#"data["tls.crt"]"#, "data['tls.crt']", "data[tls.crt]", "data.tls.crt", ".data.tls.crt"] {
            assert_eq!(found(pattern), [r#"data["tls.crt"]"#], "{pattern}");
        }
        assert_eq!(found("spec.containers[web].image"), ["spec.containers[1].image"]);
        assert_eq!(found("spec.containers[*].image"), ["spec.containers[0].image", "spec.containers[1].image"]);
        assert_eq!(found("data.*").len(), 2);
        assert_eq!(found("spec.replicas"), [""; 0]);
    }

    #[test]
    fn other_tools_notations_are_refused() {
        for pattern in ["", "/spec/replicas", "$.spec", "spec..a", "spec[a", "spec.a[?(@.name=='b')]", "spec."] {
            assert!(pattern.parse::<FieldPattern>().is_err(), "{pattern}");
        }
    }

    #[test]
    fn a_place_follows_its_item() {
        let (from, to) = (json!([{"name": "a"}, {"name": "b"}]), json!([{"name": "b"}]));
        let image = |index: usize| FieldPath(vec![index.into(), "image".into()]);
        assert_eq!((image(1).carried(&from, &to), image(0).carried(&from, &to)), (Some(image(0)), None));
    }
}
