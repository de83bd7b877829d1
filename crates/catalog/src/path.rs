//! The way from a value to one of its parts.

use std::fmt::Write;

/// One step into a value.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// A field or a map's key.
    Key(String),
    /// A list's item, from 0.
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

/// A path as people write it: `spec.containers[0].image`, or `metadata.labels["example.com/tier"]`.
pub fn display_path(path: &[Step]) -> String {
    let is_word = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-$".contains(c));
    let mut text = String::new();
    for step in path {
        // Writing to a String cannot fail.
        let _ = match step {
            Step::Index(index) => write!(text, "[{index}]"),
            Step::Key(key) if !is_word(key) => write!(text, "[{key:?}]"),
            Step::Key(key) if text.is_empty() => write!(text, "{key}"),
            Step::Key(key) => write!(text, ".{key}"),
        };
    }
    text
}

/// Reads what [`display_path`] writes. The quotes in brackets may be left out, since shells remove them.
pub fn parse_path(text: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix('[') {
            let (key, after) = inside.split_once(']')?;
            let quoted = key.strip_prefix('"').and_then(|key| key.strip_suffix('"'));
            steps.push(quoted.map_or_else(|| key.parse().map_or_else(|_| key.into(), Step::Index), Step::from));
            rest = after;
        } else {
            let word = if steps.is_empty() { rest.strip_prefix('.').unwrap_or(rest) } else { rest.strip_prefix('.')? };
            let (key, after) = word.split_at(word.find(['.', '[']).unwrap_or(word.len()));
            if key.is_empty() {
                return None;
            }
            steps.push(key.into());
            rest = after;
        }
    }
    Some(steps)
}
