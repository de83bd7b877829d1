//! Checking a value against a schema.

mod fit;

use std::collections::HashSet;
use std::fmt;

use serde_json::{Map, Value};
use windlass_model::{FieldPath, Step};

use self::fit::{type_of, type_suggestion, unmet_bound, unmet_format, unmet_type};
use crate::names::nearest;
use crate::node::Node;
use crate::schema::{List, ListType, Object, Shape};

/// The sort of thing that is wrong. How much each matters is the caller's to decide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The schema has no such field.
    UnknownField,
    /// A required field is absent or null. The path ends with its name.
    Missing,
    /// The value has another type.
    WrongType,
    /// The value is not among the choices.
    NotAChoice,
    /// The value is not a quantity, base64 or whatever else its format is.
    BadFormat,
    /// The value is too small or too large, or does not match a pattern.
    OutOfBounds,
    /// An earlier item of the list has the same key.
    DuplicateItem,
    /// Only the server sets this field, and it ignores what it is sent.
    ReadOnly,
}

/// One thing that is wrong with a value. Its text never quotes the value, which may be a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// Where, from the value that was checked.
    pub path: FieldPath,
    /// The sort of thing that is wrong.
    pub fault: Fault,
    /// What is wrong, naming the field.
    pub message: String,
    /// What to do, such as "did you mean `replicas`?".
    pub suggestion: Option<String>,
    /// Whether it is close to a name that the schema has, and so is likelier a slip than something newer.
    pub is_misspelt: bool,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.suggestion.iter().try_for_each(|suggestion| write!(f, " ({suggestion})"))
    }
}

impl Node<'_> {
    /// Everything that is wrong with `value`. A null counts as a field left out, as it does for the server.
    pub fn check(self, value: &Value) -> Vec<Finding> {
        let mut checker = Checker { path: Vec::new(), findings: Vec::new() };
        checker.value(self, value);
        checker.findings
    }
}

/// A [`Step`] that borrows, since nearly every path is dropped unreported.
enum Place<'v> {
    Key(&'v str),
    Index(usize),
}

struct Checker<'v> {
    path: Vec<Place<'v>>,
    findings: Vec<Finding>,
}

impl<'v> Checker<'v> {
    fn steps(&self) -> FieldPath {
        let own = |place: &Place| match place {
            Place::Key(key) => Step::from(*key),
            Place::Index(index) => Step::Index(*index),
        };
        FieldPath(self.path.iter().map(own).collect())
    }

    /// Reports that the current value `predicate`, as in "must be a string".
    fn report(&mut self, fault: Fault, predicate: &str, suggestion: Option<String>) {
        let path = self.steps();
        let subject = if path.0.is_empty() { "the value".to_owned() } else { format!("`{path}`") };
        let is_misspelt = fault == Fault::NotAChoice && suggestion.is_some();
        self.findings.push(Finding { path, fault, message: format!("{subject} {predicate}"), suggestion, is_misspelt });
    }

    fn value(&mut self, node: Node<'_>, value: &'v Value) {
        if value.is_null() {
            return;
        }
        if node.read_only() {
            return self.report(Fault::ReadOnly, "is set by the server", Some("remove it".to_owned()));
        }
        if let Some(expected) = unmet_type(node.shape(), value) {
            let predicate = format!("must be {expected}, but is {}", type_of(value));
            return self.report(Fault::WrongType, &predicate, type_suggestion(node, value));
        }
        self.choices(&node.schema().choices, value);
        if let Some((expected, example)) = unmet_format(node, value) {
            self.report(Fault::BadFormat, &format!("must be {expected}"), Some(example.to_owned()));
        }
        if let Some(predicate) = node.schema().bounds.as_deref().and_then(|bounds| unmet_bound(bounds, value)) {
            self.report(Fault::OutOfBounds, &predicate, None);
        }
        match (node.shape(), value) {
            (Shape::Object(object), Value::Object(entries)) => self.object(node, object, entries),
            (Shape::List(list), Value::Array(items)) => self.list(node, list, items),
            _ => {}
        }
    }

    fn choices(&mut self, choices: &[String], value: &Value) {
        let is_chosen = |choice: &String| match value {
            Value::String(text) => text == choice,
            Value::Number(number) => number.as_f64() == choice.parse().ok(),
            _ => serde_json::from_str::<Value>(choice).is_ok_and(|choice| choice == *value),
        };
        if !choices.is_empty() && !choices.iter().any(is_chosen) {
            let close = value.as_str().and_then(|text| nearest(text, choices.iter().map(String::as_str)));
            let predicate = format!("must be one of `{}`", choices.join("`, `"));
            self.report(Fault::NotAChoice, &predicate, close.map(did_you_mean));
        }
    }

    fn object(&mut self, node: Node<'_>, object: &Object, entries: &'v Map<String, Value>) {
        let mut misspelt = Vec::new();
        for (key, value) in entries {
            self.path.push(Place::Key(key));
            if let Some(field) = node.field(key) {
                self.value(field, value);
            } else {
                let close = node.nearest_field(key);
                let is_slip = close.as_ref().is_some_and(|name| name.len().abs_diff(key.len()) <= 2);
                let indent = if is_slip { None } else { misplaced(node, key) };
                let is_misspelt = indent.is_none() && close.is_some();
                let suggestion = indent.or_else(|| close.as_deref().map(did_you_mean));
                let message = format!("unknown field `{key}`");
                self.findings.push(Finding {
                    path: self.steps(),
                    fault: Fault::UnknownField,
                    message,
                    suggestion,
                    is_misspelt,
                });
                misspelt.extend(close);
            }
            self.path.pop();
        }
        // A misspelt required field is one mistake, not two.
        for name in object.required.iter().filter(|name| !misspelt.contains(name)) {
            let field = node.field(name);
            let is_given = |value: &Value| !value.is_null() || field.is_some_and(|field| field.schema().nullable);
            let is_filled_in = || field.is_some_and(|field| field.default_value().is_some() || field.read_only());
            if !entries.get(name).is_some_and(is_given) && !is_filled_in() {
                let path = self.steps().join(name.as_str());
                let message = format!("required field `{path}` is missing");
                let suggestion = field.map(|field| format!("add `{name}` ({})", field.type_name()));
                self.findings.push(Finding { path, fault: Fault::Missing, message, suggestion, is_misspelt: false });
            }
        }
    }

    fn list(&mut self, node: Node<'_>, list: &List, items: &'v [Value]) {
        let Some(item_node) = node.items() else { return };
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            self.path.push(Place::Index(index));
            self.value(item_node, item);
            if items.len() > 1 && identity(list, item_node, item).is_some_and(|identity| !seen.insert(identity)) {
                let predicate = match list.list_type {
                    ListType::Map => format!("has the same `{}` as an earlier item", list.keys.join("` and `")),
                    _ => "repeats an earlier item".to_owned(),
                };
                self.report(Fault::DuplicateItem, &predicate, Some("remove or change one of them".to_owned()));
            }
            self.path.pop();
        }
    }
}

/// What tells an item from the others, in a list whose items must differ.
fn identity(list: &List, node: Node<'_>, item: &Value) -> Option<Vec<Option<String>>> {
    let key = |name: &String| match item.get(name).filter(|value| !value.is_null()) {
        Some(value) => Some(value.to_string()),
        None => node.field(name)?.default_value().map(str::to_owned),
    };
    let parts: Vec<_> = match list.list_type {
        ListType::Atomic => return None,
        ListType::Set => vec![(!item.is_null()).then(|| item.to_string())],
        ListType::Map => list.keys.iter().map(key).collect(),
    };
    parts.iter().any(Option::is_some).then_some(parts)
}

fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}

/// A field that belongs one level further in was probably not indented enough.
fn misplaced(node: Node<'_>, key: &str) -> Option<String> {
    let has_key = |field: Node<'_>| {
        let inner = field.list().and(field.items()).unwrap_or(field);
        inner.object().is_some_and(|object| object.fields.contains_key(key))
    };
    let (parent, _) = node.fields().find(|(_, field)| has_key(*field))?;
    Some(format!("`{parent}` has a field of this name: check the indentation"))
}
