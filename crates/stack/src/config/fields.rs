//! Reads typed settings out of `windlass.yaml` and other files, noting each problem and carrying on.

use std::str::FromStr;

use serde_json::Value;
use windlass_catalog::nearest;
use windlass_model::{BadAddress, Code, Location, Problem, Reach, Reference};

use crate::expr::{Scope, expand_now, type_name};
use crate::limits::PROBLEMS_PER_FILE;
use crate::yaml::Place;

/// A setting, which may be absent.
#[derive(Clone)]
pub struct Field {
    /// What it says, or null.
    pub value: Value,
    /// Where it is written.
    pub place: Place,
    /// What messages call it.
    pub name: String,
}

impl Field {
    /// The setting below this one.
    pub fn get(&self, key: &str) -> Self {
        Self { value: self.value[key].clone(), place: self.place.join(key), name: key.to_owned() }
    }

    /// Whether it is left out or null.
    pub fn is_absent(&self) -> bool {
        self.value.is_null()
    }

    /// An error at its value.
    pub fn error(&self, message: impl std::fmt::Display, hint: impl std::fmt::Display) -> Problem {
        Problem::error(message).code(Code::InvalidSetting).hint(hint).at(self.place.value())
    }

    /// An error that says what it should have been.
    pub fn wrong_type(&self, wanted: &str, hint: &str) -> Problem {
        self.error(format!("`{}` must be {wanted}, not {}", self.name, type_name(&self.value)), hint)
    }

    /// The entries of a map whose keys are the user's own.
    pub fn entries(&self, example: &str, problems: &mut Vec<Problem>) -> Vec<Self> {
        match &self.value {
            Value::Object(map) => return map.keys().map(|key| self.get(key)).collect(),
            Value::Null => {}
            _ => problems.push(self.wrong_type("a map", &format!("for example, `{example}`"))),
        }
        Vec::new()
    }

    /// Checks that this is a map with no key but these.
    pub fn allow(&self, keys: &[&str], example: &str, problems: &mut Vec<Problem>) {
        for entry in self.entries(example, problems).iter().filter(|entry| !keys.contains(&entry.name.as_str())) {
            let hint = match nearest(&entry.name, keys.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the keys here are {}", keys.join(", ")),
            };
            problems.push(
                Problem::error(format!("unknown key `{}` in {}", entry.name, self.name))
                    .code(Code::InvalidSetting)
                    .hint(hint)
                    .at(entry.place.key()),
            );
        }
    }

    /// The items of a list, or a single value as a list of one.
    pub fn items(&self) -> Vec<Self> {
        let item = |(index, value): (usize, &Value)| Self {
            value: value.clone(),
            place: self.place.join(index),
            name: self.name.clone(),
        };
        match &self.value {
            Value::Array(items) => items.iter().enumerate().map(item).collect(),
            Value::Null => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// The setting with its expressions replaced, or an absent one if they fail.
    pub fn expanded(&self, scope: &Scope, problems: &mut Vec<Problem>) -> Self {
        let expansion = expand_now(&self.value, scope);
        problems.extend(expansion.problems(&self.place));
        if expansion.faults.is_empty() && !expansion.body.unknown.is_empty() {
            problems.push(
                self.error(format!("`{}` uses a variable that has no value", self.name), "correct that variable"),
            );
        } else if expansion.faults.is_empty() && !expansion.body.secret.is_empty() {
            let hint = "use secret() in the resource that needs the value";
            problems.push(self.error(format!("`{}` cannot hold a secret", self.name), hint));
        }
        let is_usable = expansion.body.unknown.is_empty() && expansion.body.secret.is_empty();
        Self {
            value: if is_usable { expansion.body.value } else { Value::Null },
            place: self.place.clone(),
            name: self.name.clone(),
        }
    }

    /// Text that is not empty.
    pub fn text(&self, problems: &mut Vec<Problem>) -> Option<String> {
        match &self.value {
            Value::String(text) if !text.trim().is_empty() => return Some(text.clone()),
            Value::String(_) => {
                problems.push(self.error(format!("`{}` is empty", self.name), "give it a value, or remove it"))
            }
            Value::Null => {}
            Value::Number(_) | Value::Bool(_) => problems.push(self.wrong_type("text", "put it in quotes")),
            _ => problems.push(self.wrong_type("text", "give one value")),
        }
        None
    }

    /// Text that passes a check, which gives a hint if it does not.
    pub fn checked(&self, check: fn(&str) -> Result<(), String>, problems: &mut Vec<Problem>) -> Option<String> {
        let text = self.text(problems)?;
        check(&text)
            .map_err(|hint| problems.push(self.error(format!("`{text}` is not a valid {}", self.name), hint)))
            .ok()?;
        Some(text)
    }

    /// A key that is true or false, if it is there. Nothing else counts as false, since a source that is off is pruned.
    pub fn flag(&self, key: &str, scope: &Scope, problems: &mut Vec<Problem>) -> Option<bool> {
        self.value.get(key)?;
        let known = problems.len();
        let field = self.get(key).expanded(scope, problems);
        if !field.value.is_boolean() && problems.len() == known {
            let hint = format!("write `{key}: true`, or an expression that compares");
            problems.push(field.wrong_type("true or false", &hint));
        }
        field.value.as_bool()
    }

    /// Addresses, as a list or separated by commas or spaces.
    pub fn references(&self, problems: &mut Vec<Problem>) -> Vec<Reference> {
        let reference = |(selector, location)| Reference { selector, reach: Reach::Stack, location };
        self.words(problems).into_iter().map(reference).collect()
    }

    /// The same for anything that is written like an address, each with its place.
    pub fn words<T: FromStr<Err = BadAddress>>(&self, problems: &mut Vec<Problem>) -> Vec<(T, Option<Location>)> {
        let mut read = Vec::new();
        for item in self.items().iter().filter(|item| item.value != "") {
            let (text, mut is_in_braces) = (item.text(problems).unwrap_or_default(), false);
            let words = text.split(|c: char| {
                is_in_braces = c == '{' || (is_in_braces && c != '}');
                (c == ',' && !is_in_braces) || c.is_whitespace()
            });
            for (number, word) in words.filter(|word| !word.is_empty()).enumerate() {
                // Finding a word means searching the whole text, so the later ones of thousands point at its start.
                let piece = if number < PROBLEMS_PER_FILE { word } else { "" };
                let location = Some(item.place.piece(&Default::default(), piece));
                match word.parse::<T>() {
                    Ok(parsed) => read.push((parsed, location)),
                    Err(error) => {
                        problems.push(Problem::error(error).hint("for example, Deployment/ops/operator").at(location))
                    }
                }
            }
        }
        read
    }
}
