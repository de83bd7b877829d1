//! Variables that YAML reads as a number or a boolean which prints otherwise, such as `0123`, `1.10` and `NO`.
//!
//! As a whole value that is what its author meant, as in `mode: 0644`. Inside text it would be other characters.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Number, Value};
use windlass_model::FieldPath;

use super::Fault;
use crate::budget::Budget;
use crate::yaml::{self, Place, Text};

/// One such value, and the file or the flag that it is written in.
#[derive(Clone)]
pub(crate) struct Digits {
    pub read: Value,
    origin: Arc<str>,
}

impl Digits {
    /// The refusal to make text of it. The value may be a secret, so it is not quoted.
    pub fn fault(&self) -> Fault {
        let kind = if self.read.is_boolean() { "a boolean" } else { "a number" };
        Fault::new(
            format!("{} is read as {kind}, and would not keep its spelling inside text", self.origin),
            "put its value, or the default that it overrides, in quotes",
        )
    }
}

/// The respelt parts of a value, by path.
#[derive(Clone, Default)]
pub(crate) struct Respelt(HashMap<FieldPath, Digits>);

impl Respelt {
    pub fn get(&self, path: &FieldPath) -> Option<&Digits> {
        self.0.get(path)
    }

    pub fn insert(&mut self, path: FieldPath, digits: Digits) {
        self.0.insert(path, digits);
    }

    /// Takes over those of a part that is put at `path`.
    pub fn graft(&mut self, path: &FieldPath, part: Self) {
        self.0.extend(part.0.into_iter().map(|(below, digits)| (FieldPath([&path.0[..], &below.0].concat()), digits)));
    }

    /// Adds those of a variable that is written at `place`.
    pub fn note_written(&mut self, path: &FieldPath, value: &Value, place: &Place) {
        for (below, written) in place.numbers_and_booleans() {
            if let Some(read) = below.get(value).filter(|read| is_respelt(read, written)) {
                let path = FieldPath([&path.0[..], &below.0].concat());
                let origin = format!("`{path}` in {}", place.file()).into();
                self.insert(path, Digits { read: read.clone(), origin });
            }
        }
    }

    /// Adds those of a variable from the command line.
    pub fn note_flag(&mut self, name: &str, text: &str, value: &Value) {
        let Some(text) = Text::decode("--var", text.as_bytes()).ok().filter(|_| !value.is_string()) else { return };
        for document in yaml::read(text, &Budget::default()).documents {
            self.note_written(&FieldPath::keys([name]), value, &document.place);
        }
    }
}

fn is_respelt(read: &Value, written: &str) -> bool {
    match read {
        Value::Number(number) => as_text(number) != written,
        Value::Bool(flag) => !written.eq_ignore_ascii_case(&flag.to_string()),
        _ => false,
    }
}

/// As CEL's `string` has it, a whole decimal is `2` and not `2.0`.
pub(super) fn as_text(number: &Number) -> String {
    number.as_f64().filter(|_| number.is_f64()).map_or_else(|| number.to_string(), |it| it.to_string())
}
