//! Finding known secrets in text that carries no marks, such as a server's error or a field's old value.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value;

use super::url;
use crate::{FieldChange, Marked, Problem, SECRET};

/// Shorter secrets are only hidden where they are quoted, since they also occur in ordinary words.
const SHORTEST_BARE: usize = 4;
/// A secret of several lines may be quoted in part. Shorter lines are mostly punctuation.
const SHORTEST_LINE: usize = 16;

/// Secret values, in each spelling that they may come back in: plain, escaped or in base64.
#[derive(Clone, Default)]
pub struct Secrets {
    /// By their first bytes, so that one pass over a text finds any of thousands.
    bare: HashMap<[u8; SHORTEST_BARE], BTreeSet<String>>,
    short: BTreeSet<String>,
}

impl Secrets {
    /// All of one value's secrets, to be looked for in what is said about it.
    pub fn of(value: &Marked) -> Self {
        let mut secrets = Self::default();
        secrets.add_marked(value);
        secrets
    }

    /// The secrets of many values, to be looked for anywhere. That leaves out the likes of `true` and `5432`, which
    /// Secrets hold too.
    pub fn distinctive<'a>(values: impl IntoIterator<Item = &'a Marked>) -> Self {
        let mut secrets = Self::default();
        values.into_iter().for_each(|value| secrets.add_distinctive(value));
        secrets
    }

    /// Adds to them as [`Secrets::distinctive`] does.
    pub fn add_distinctive(&mut self, value: &Marked) {
        self.add_parts(value, |text| text.len() > SHORTEST_BARE && text != "false");
    }

    /// Adds a value that is secret as a whole.
    pub fn add(&mut self, value: &Value) {
        self.add_below(value, |_| true);
    }

    /// Adds all of a value's secrets.
    pub fn add_marked(&mut self, value: &Marked) {
        self.add_parts(value, |_| true);
    }

    fn add_parts(&mut self, value: &Marked, counts: fn(&str) -> bool) {
        for part in value.secret.iter().filter_map(|mark| mark.get(&value.value)) {
            self.add_below(part, counts);
        }
    }

    fn add_below(&mut self, value: &Value, counts: fn(&str) -> bool) {
        let text = match value {
            Value::Object(map) => return map.values().for_each(|item| self.add_below(item, counts)),
            Value::Array(items) => return items.iter().for_each(|item| self.add_below(item, counts)),
            Value::Null | Value::Bool(_) => return,
            Value::Number(number) => number.to_string(),
            Value::String(text) => text.clone(),
        };
        let decoded = STANDARD.decode(&text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        for plain in decoded.into_iter().chain([text]).filter(|plain| counts(plain)) {
            let quoted = Value::from(plain.as_str()).to_string();
            let lines = plain.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE);
            let passwords = url::passwords(&plain).into_iter().map(|bytes| &plain[bytes]).filter(|it| counts(it));
            let whole = [plain.as_str(), plain.trim(), &quoted[1..quoted.len() - 1]];
            whole.into_iter().chain(lines).chain(passwords).for_each(|spelling| self.insert(spelling));
            self.insert(&STANDARD_NO_PAD.encode(&plain));
        }
    }

    fn insert(&mut self, spelling: &str) {
        let set = match spelling.as_bytes().first_chunk() {
            _ if spelling.is_empty() || spelling == SECRET => return,
            Some(start) => self.bare.entry(*start).or_default(),
            None => &mut self.short,
        };
        set.insert(spelling.to_owned());
    }

    /// Those that occur in a text.
    fn found_in(&self, text: &str) -> BTreeSet<&str> {
        let at = |start: usize| {
            let rest = &text.as_bytes()[start..];
            let candidates = rest.first_chunk().and_then(|first: &[u8; SHORTEST_BARE]| self.bare.get(first));
            candidates.into_iter().flatten().filter(move |spelling| rest.starts_with(spelling.as_bytes()))
        };
        (0..text.len()).flat_map(at).map(String::as_str).collect()
    }

    /// Whether `text` has a secret that `public`, which is shown anyway, does not have.
    pub(super) fn is_only_in(&self, text: &str, public: &str) -> bool {
        self.found_in(text).into_iter().any(|spelling| !public.contains(spelling))
    }

    /// The text with these secrets hidden, and the passwords of its URLs.
    pub fn scrub(&self, text: &str) -> String {
        let mut found = Vec::from_iter(self.found_in(text));
        found.sort_by_key(|spelling| Reverse(spelling.len()));
        let text = found.into_iter().fold(text.to_owned(), |text, spelling| {
            text.replace(&format!("{spelling}=="), SECRET).replace(spelling, SECRET)
        });
        let text = self.short.iter().fold(text, |text, spelling| text.replace(&format!("\"{spelling}\""), SECRET));
        url::masked(&text).into_owned()
    }

    /// Hides them in all of a problem's texts. An excerpt that has one is dropped, as its columns would be wrong.
    pub fn scrub_problem(&self, problem: &mut Problem) {
        problem.message = self.scrub(&problem.message);
        problem.hint = problem.hint.as_deref().map(|hint| self.scrub(hint));
        if let Some(location) = &mut problem.location {
            location.excerpt.take_if(|line| self.is_only_in(line, SECRET));
        }
    }

    /// Hides each text of a value that has a secret which `public`, shown anyway, does not have.
    pub fn hide_in(&self, value: &mut Value, public: &str) {
        match value {
            _ if self.bare.is_empty() => {}
            Value::Object(map) => map.values_mut().for_each(|part| self.hide_in(part, public)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item, public)),
            Value::String(text) if self.is_only_in(text, public) => *text = SECRET.into(),
            _ => {}
        }
    }

    /// Hides an old value that holds one of them. No mark says so when a password moves from a field into a Secret.
    pub fn hide_old_value(&self, field: &mut FieldChange) {
        if !self.bare.is_empty()
            && !field.before.is_null()
            && self.is_only_in(&field.before.to_string(), &format!("{} {} {SECRET}", field.path, field.after))
        {
            field.before = SECRET.into();
        }
    }
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secrets")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::FieldPath;

    fn secret(value: Value) -> Marked {
        Marked { value, secret: vec![FieldPath::default()], unknown: Vec::new() }
    }

    #[test]
    fn scrubbing_finds_each_spelling() {
        let secrets = Secrets::of(&secret(json!({"a": "aHVudGVyMg==", "b": 730194, "c": "two\nlines", "d": "db"})));
        let text = r#"db: hunter2 aHVudGVyMg== 730194 NzMwMTk0 two\nlines "db""#;
        assert_eq!(secrets.scrub(text), "db: (secret) (secret) (secret) (secret) (secret) (secret)");
    }

    #[test]
    fn a_part_of_a_secret_is_found_too() {
        let secrets =
            Secrets::of(&secret(json!(["-----BEGIN\nMIIEvQIBADANBgkqhkiG\n", "db://app:otter@db", "lynx\n"])));
        assert_eq!(secrets.scrub("MIIEvQIBADANBgkqhkiG, otter, lynx"), "(secret), (secret), (secret)");
    }

    #[test]
    fn ordinary_settings_are_not_looked_for_everywhere() {
        let secrets = Secrets::distinctive([&secret(json!(["true", "false", 5432, "otter"]))]);
        assert_eq!(secrets.scrub("true false 5432 otter"), "true false 5432 (secret)");
    }
}
