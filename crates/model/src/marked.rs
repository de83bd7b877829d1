//! A value whose parts may be secret or not known yet.

use std::fmt;

use serde_json::Value;

use crate::FieldPath;
use crate::path::each_text;
use crate::secrecy::{Secrets, url};

/// What is shown in place of a secret value.
pub const SECRET: &str = "(secret)";
/// What is shown in place of a value that does not exist yet.
pub const UNKNOWN: &str = "(known after apply)";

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

    /// The parts that [`Marked::masked`] hides something in: the secret ones, and texts with a URL's password.
    pub fn hidden(&self) -> Vec<FieldPath> {
        let mut hidden = self.secret.clone();
        each_text(&self.value, |text| text.contains("://"), &mut |path, text| {
            if !url::passwords(text).is_empty() && !self.has_secret_at(path) && !self.has_unknown_at(path) {
                hidden.push(path.clone());
            }
        });
        hidden
    }

    /// A copy that is safe to show and to store.
    pub fn masked(&self) -> Value {
        let mut copy = self.without_marked_parts();
        mask_urls(&mut copy);
        copy
    }

    /// A copy with [`SECRET`] and [`UNKNOWN`] in place of the marked parts. It still has the passwords of its URLs.
    pub fn without_marked_parts(&self) -> Value {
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
        Secrets::of(self).scrub(text)
    }
}

fn mask_urls(value: &mut Value) {
    match value {
        Value::Object(map) => map.values_mut().for_each(mask_urls),
        Value::Array(items) => items.iter_mut().for_each(mask_urls),
        Value::String(text) if text.contains("://") => *text = url::masked(text).into_owned(),
        _ => {}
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
    fn a_urls_password_is_hidden_with_no_mark() {
        let body = Marked::from(json!({"urls": ["http://a", "http://ops:otter@b"]}));
        assert_eq!(body.masked(), json!({"urls": ["http://a", "http://ops:(secret)@b"]}));
        assert_eq!(body.hidden(), [FieldPath::keys(["urls"]).join(1)]);
    }
}
