//! Telling which new objects the server is bound to judge alike, so that one dry-run answers for all.

use serde_json::Value;

use crate::desired::Desired;
use crate::kinds;

/// The object with its name and namespace blanked wherever they occur as words, and with the pattern of their
/// letters, digits and punctuation, which is all that validation sees of a name. `None` if it needs its own dry-run.
pub(super) fn shape(desired: &Desired) -> Option<String> {
    let (name, namespace) = (desired.key.name.as_str(), desired.key.scope.as_deref()?);
    // A CRD can have rules about particular values.
    if !kinds::is_built_in(&desired.key) || !desired.body.unknown.is_empty() {
        return None;
    }
    let mut shape = format!("{} {} ", pattern(name), pattern(namespace));
    let body = &desired.body.value;
    let is_opaque = kinds::is_secret(&desired.key) && body["type"].as_str().is_none_or(|kind| kind == "Opaque");
    for (key, part) in body.as_object()? {
        shape.push_str(key);
        match part {
            Value::Object(values) if is_opaque && key == "data" => {
                shape
                    .extend(values.iter().map(|(key, value)| format!("{key:?}{}", value.as_str().map_or(0, str::len))));
            }
            _ => shape.push_str(&blank(&blank(&part.to_string(), namespace, '\u{1}'), name, '\u{2}')),
        }
    }
    Some(shape)
}

fn pattern(name: &str) -> String {
    let class = |c: char| match c {
        'a'..='z' => 'a',
        '0'..='9' => '0',
        other => other,
    };
    name.chars().map(class).collect()
}

/// Blanks a word in the values of some JSON, and not in its keys. JSON escapes the control character that stands in.
fn blank(json: &str, word: &str, stand_in: char) -> String {
    let (mut blanked, mut copied) = (String::with_capacity(json.len()), 0);
    for (start, _) in json.match_indices(word) {
        let (before, after) = (&json[..start], &json[start + word.len()..]);
        let is_whole = !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
        let is_bare_or_key = before.ends_with([':', ',', '[']) || after.starts_with("\":");
        if is_whole && !is_bare_or_key {
            blanked.push_str(&json[copied..start]);
            blanked.push(stand_in);
            copied = start + word.len();
        }
    }
    blanked + &json[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_in_values_are_blanked() {
        let json = r#"{"port":"port.example.com","ports":"export","port":80}"#;
        assert_eq!(blank(json, "port", '_'), r#"{"port":"_.example.com","ports":"export","port":80}"#);
        assert_eq!(blank(json, "80", '_'), json);
    }

    #[test]
    fn a_name_that_could_be_invalid_has_another_pattern() {
        assert_eq!(pattern("web-1"), pattern("api-2"));
        for other in ["Web-1", "web_1", "1eb-1", "web-12"] {
            assert_ne!(pattern("web-1"), pattern(other));
        }
    }
}
