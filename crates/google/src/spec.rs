//! A REST body in the one form in which files and live resources are compared.

use serde_json::{Map, Value};
use windlass_catalog::{Node, OperationRef, Shape, builtin};

use crate::kind::{Kind, SERVER_FIELDS};

impl Kind {
    pub fn schema(&self) -> Node<'static> {
        builtin::gke_on_prem().schema(self.name).expect("the built-in description has every kind")
    }

    /// One of its methods, such as `patch`, if the API has it.
    pub fn method(&self, method: &str) -> Option<OperationRef<'static>> {
        builtin::gke_on_prem().operation(&self.method_id(method))
    }

    /// The fields of a body that a client may set, with no nulls, and with int64 values as numbers.
    pub fn settable(&self, body: &Value) -> Value {
        let mut body = settable(Some(self.schema()), body).unwrap_or_else(|| Map::new().into());
        if let Value::Object(fields) = &mut body {
            fields.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
        }
        body
    }
}

/// What the schema does not know, such as a newer field or an unresolved expression, is kept as it is.
fn settable(node: Option<Node>, value: &Value) -> Option<Value> {
    let Some(node) = node else { return Some(value.clone()) };
    let is_integer = matches!(node.shape(), Shape::Int64String | Shape::Integer);
    match value {
        _ if node.read_only() => None,
        Value::Null => None,
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| Some((key.clone(), settable(node.field(key), value)?));
            Some(Value::Object(fields.iter().filter_map(field).collect()))
        }
        Value::Array(items) => Some(items.iter().filter_map(|item| settable(node.items(), item)).collect()),
        Value::String(text) if text.ends_with("_UNSPECIFIED") && node.schema().choices.contains(text) => None,
        Value::String(text) if is_integer => Some(text.parse::<i64>().map_or_else(|_| value.clone(), Value::from)),
        Value::Number(number) if is_integer && number.is_f64() => number.as_f64().map(|whole| (whole as i64).into()),
        _ => Some(value.clone()),
    }
}

/// Whether proto3 leaves this value out of a message.
pub(crate) fn is_default(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Whether this is a map, whose entries count even when their values are empty.
pub(crate) fn is_map(node: Option<Node>) -> bool {
    node.and_then(Node::object).is_some_and(|object| object.values.is_some())
}

/// The value at a dotted path, or null.
pub(crate) fn at<'v>(value: &'v Value, dotted: &str) -> &'v Value {
    dotted.split('.').fold(value, |value, key| &value[key])
}

/// Sets the value at a dotted path, making the messages on the way. A value of another type on the way is left alone.
pub(crate) fn put(root: &mut Value, dotted: &str, value: Value) {
    let place = dotted.split('.').try_fold(root, |at, key| (at.is_null() || at.is_object()).then(|| &mut at[key]));
    if let Some(place) = place {
        *place = value;
    }
}

/// Removes the value at a dotted path.
pub(crate) fn take(root: &mut Value, dotted: &str) -> Option<Value> {
    let mut keys = dotted.split('.');
    let last = keys.next_back()?;
    keys.try_fold(root, |at, key| at.get_mut(key))?.as_object_mut()?.shift_remove(last)
}
