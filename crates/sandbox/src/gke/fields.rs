//! Reading and writing a message's fields by dotted path. As in proto3, an absent field reads as its zero value.

use serde_json::{Map, Value};

pub(super) trait Fields {
    /// The value at `path`, or null.
    fn at(&self, path: &str) -> &Value;

    /// Sets the field, creating the messages above it. Null clears it, along with each message that this empties.
    fn put(&mut self, path: &str, value: Value);

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    fn list(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, path: &str) -> impl Iterator<Item = &str> {
        self.list(path).iter().filter_map(Value::as_str)
    }

    fn flag(&self, path: &str) -> bool {
        self.at(path).as_bool().unwrap_or_default()
    }

    /// An int32, which JSON holds as a number, or an int64, which it holds as a string.
    fn integer(&self, path: &str) -> i64 {
        self.at(path).as_i64().or_else(|| self.text(path).parse().ok()).unwrap_or_default()
    }

    fn has(&self, path: &str) -> bool {
        !self.at(path).is_null()
    }

    /// The entries of a map of strings.
    fn entries(&self, path: &str) -> impl Iterator<Item = (&str, &str)> {
        let entries = self.at(path).as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), value.as_str().unwrap_or_default()))
    }
}

impl Fields for Value {
    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, |value, field| &value[field])
    }

    fn put(&mut self, path: &str, value: Value) {
        if value.is_null() && !self.has(path) {
            return;
        }
        if !self.is_object() {
            *self = Value::Object(Map::new());
        }
        let Value::Object(fields) = self else { return };
        match path.split_once('.') {
            None if value.is_null() => drop(fields.shift_remove(path)),
            None => drop(fields.insert(path.to_owned(), value)),
            Some((field, rest)) => {
                let inner = fields.entry(field).or_insert(Value::Null);
                inner.put(rest, value);
                if inner.as_object().is_some_and(Map::is_empty) {
                    fields.shift_remove(field);
                }
            }
        }
    }
}
