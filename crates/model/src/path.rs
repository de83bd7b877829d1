//! A place inside a JSON value.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One step into a map or a list.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    /// A list item.
    Index(usize),
    /// A map entry.
    Key(String),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// The steps from a document's root to one of its values. The empty path is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FieldPath(pub Vec<Step>);

impl FieldPath {
    /// A path of map keys.
    pub fn keys<'a>(keys: impl IntoIterator<Item = &'a str>) -> Self {
        Self(keys.into_iter().map(Step::from).collect())
    }

    /// Reads a path as it is printed. The quotes in brackets may be left out, since shells remove them.
    pub fn parse(text: &str) -> Option<Self> {
        let mut steps = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let (key, after) = inside.split_once(']')?;
                let quoted = key.strip_prefix('"').and_then(|key| key.strip_suffix('"'));
                steps.push(quoted.map_or_else(|| key.parse().map_or_else(|_| key.into(), Step::Index), Step::from));
                rest = after;
            } else {
                let word =
                    if steps.is_empty() { rest.strip_prefix('.').unwrap_or(rest) } else { rest.strip_prefix('.')? };
                let (key, after) = word.split_at(word.find(['.', '[']).unwrap_or(word.len()));
                if key.is_empty() {
                    return None;
                }
                steps.push(key.into());
                rest = after;
            }
        }
        Some(Self(steps))
    }

    /// This path, one step further.
    pub fn join(&self, step: impl Into<Step>) -> Self {
        Self(self.0.iter().cloned().chain([step.into()]).collect())
    }

    /// Whether `other` is this path or lies below it.
    pub fn covers(&self, other: &FieldPath) -> bool {
        other.0.starts_with(&self.0)
    }

    /// Whether either path covers the other.
    pub fn overlaps(&self, other: &FieldPath) -> bool {
        self.covers(other) || other.covers(self)
    }

    /// The value here.
    pub fn get<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.get(index),
        })
    }

    /// The value here, to change.
    pub fn get_mut<'v>(&self, root: &'v mut Value) -> Option<&'v mut Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.get_mut(index),
        })
    }

    /// Sets the value here, making the maps above it. Does nothing if a list item on the way is missing.
    pub fn set(&self, root: &mut Value, value: Value) {
        let place = self.0.iter().try_fold(root, |parent, step| match step {
            Step::Index(index) => parent.get_mut(index),
            Step::Key(key) => (parent.is_null() || parent.is_object()).then(|| &mut parent[key]),
        });
        if let Some(place) = place {
            *place = value;
        }
    }

    /// Removes the field or the list item here.
    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        let (last, above) = self.0.split_last()?;
        match (last, Self(above.to_vec()).get_mut(root)?) {
            (Step::Key(key), Value::Object(map)) => map.shift_remove(key),
            (Step::Index(index), Value::Array(items)) if *index < items.len() => Some(items.remove(*index)),
            _ => None,
        }
    }
}

/// Visits each text in a value, with its path.
///
/// Building the paths is the slow part, so it is skipped if no text is `of_interest`.
pub(crate) fn each_text(value: &Value, of_interest: impl Fn(&str) -> bool, visit: &mut impl FnMut(&FieldPath, &str)) {
    fn any(value: &Value, test: &impl Fn(&str) -> bool) -> bool {
        match value {
            Value::Object(map) => map.values().any(|part| any(part, test)),
            Value::Array(items) => items.iter().any(|item| any(item, test)),
            Value::String(text) => test(text),
            _ => false,
        }
    }
    fn walk(value: &Value, path: &mut FieldPath, visit: &mut impl FnMut(&FieldPath, &str)) {
        let mut below = |step: Step, part: &Value| {
            path.0.push(step);
            walk(part, path, visit);
            path.0.pop();
        };
        match value {
            Value::Object(map) => map.iter().for_each(|(key, part)| below(key.as_str().into(), part)),
            Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| below(index.into(), item)),
            Value::String(text) => visit(path, text),
            _ => {}
        }
    }
    if any(value, &of_interest) {
        walk(value, &mut FieldPath::default(), visit);
    }
}

/// Appends a key to a printed path, quoting one that would read as several steps.
pub(crate) fn push_key(text: &mut String, key: &str) {
    if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-')) {
        text.push_str(&format!("[{}]", Value::from(key)));
    } else {
        if !text.is_empty() {
            text.push('.');
        }
        text.push_str(key);
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for step in &self.0 {
            match step {
                Step::Key(key) => push_key(&mut text, key),
                Step::Index(index) => text.push_str(&format!("[{index}]")),
            }
        }
        f.write_str(&text)
    }
}
