//! A value whose parts may be secret or not known yet.

use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value;

use crate::FieldPath;

/// What is shown in place of a secret value.
pub const SECRET: &str = "(secret)";
/// What is shown in place of a value that does not exist yet.
pub const UNKNOWN: &str = "(known after apply)";

/// Shorter secrets are only hidden where they are quoted, since they also occur in ordinary words.
const SHORTEST_BARE_SECRET: usize = 4;

/// JSON with marks. A mark covers everything below its path. It cannot be serialised, and prints masked.
#[derive(Clone, Default, PartialEq)]
pub struct Marked {
    /// The real value. An unknown part holds the text of its expression.
    pub value: Value,
    /// Parts that must never be shown or stored.
    pub secret: Vec<FieldPath>,
    /// Parts that depend on something that does not exist yet.
    pub unknown: Vec<FieldPath>,
}

impl From<Value> for Marked {
    fn from(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}

impl Marked {
    /// A value of which nothing is known.
    pub fn wholly_unknown() -> Self {
        Self { unknown: vec![FieldPath::default()], ..Self::default() }
    }

    /// Whether anything at or below the path is secret.
    pub fn has_secret_at(&self, path: &FieldPath) -> bool {
        self.secret.iter().any(|mark| mark.overlaps(path))
    }

    /// Whether anything at or below the path is unknown.
    pub fn has_unknown_at(&self, path: &FieldPath) -> bool {
        self.unknown.iter().any(|mark| mark.overlaps(path))
    }

    /// A copy that is safe to show, with [`SECRET`] and [`UNKNOWN`] in place of the marked parts.
    pub fn masked(&self) -> Value {
        let mut copy = self.value.clone();
        for (marks, word) in [(&self.secret, SECRET), (&self.unknown, UNKNOWN)] {
            for mark in marks {
                if let Some(part) = mark.get_mut(&mut copy) {
                    *part = word.into();
                }
            }
        }
        copy
    }

    /// Hides this value's secrets, plain or in base64, in text from elsewhere, such as a server's error.
    pub fn scrub(&self, text: &str) -> String {
        let mut spellings = Vec::new();
        for part in self.secret.iter().filter_map(|mark| mark.get(&self.value)) {
            collect_spellings(part, &mut spellings);
        }
        spellings.retain(|spelling| !spelling.is_empty());
        spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        spellings.iter().fold(text.to_owned(), |text, spelling| match spelling.len() {
            SHORTEST_BARE_SECRET.. => text.replace(spelling, SECRET),
            _ => text.replace(&format!("\"{spelling}\""), SECRET),
        })
    }
}

fn collect_spellings(value: &Value, spellings: &mut Vec<String>) {
    let text = match value {
        Value::Object(map) => return map.values().for_each(|item| collect_spellings(item, spellings)),
        Value::Array(items) => return items.iter().for_each(|item| collect_spellings(item, spellings)),
        Value::Null | Value::Bool(_) => return,
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
    };
    let decoded = STANDARD.decode(&text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    for plain in decoded.into_iter().chain([text]) {
        let quoted = Value::from(plain.as_str()).to_string();
        spellings.extend([quoted[1..quoted.len() - 1].to_owned(), STANDARD_NO_PAD.encode(&plain), plain]);
    }
}

impl fmt::Debug for Marked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Marked({})", self.masked())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_secret(value: Value) -> Marked {
        Marked { value: json!({"name": "db", "data": value}), secret: vec![FieldPath::keys(["data"])], unknown: vec![] }
    }

    #[test]
    fn debug_output_is_masked() {
        assert_eq!(format!("{:?}", with_secret(json!("hunter2"))), r#"Marked({"name":"db","data":"(secret)"})"#);
    }

    #[test]
    fn scrubbing_finds_each_spelling() {
        let body = with_secret(json!({"a": "aHVudGVyMg==", "b": 730194, "c": "two\nlines", "d": "db"}));
        let text = r#"db: hunter2 aHVudGVyMg== 730194 NzMwMTk0 two\nlines "db""#;
        assert_eq!(body.scrub(text), "db: (secret) (secret) (secret) (secret) (secret) (secret)");
    }
}
