//! Proto3's JSON mapping, by the catalogue's schemas.
//!
//! Either spelling of a field or a number is read. What comes out has names in camel case, int64 as strings, and no
//! field that holds its zero value.

use heck::ToLowerCamelCase;
use serde_json::{Map, Value, json};
use windlass_catalog::{Node, Shape, builtin};

use super::status::Status;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    /// Unknown fields are refused, and output-only ones dropped.
    Request,
    /// Unknown fields are dropped, so that one rendering serves several kinds.
    Reply,
}

fn schema(name: &str) -> Option<Node<'static>> {
    builtin::gke_on_prem().schema(name)
}

pub(super) fn join(path: &str, field: &str) -> String {
    if path.is_empty() { field.to_owned() } else { format!("{path}.{field}") }
}

/// Reads a request's body or one of its parameters, which is at `path`. A zero value becomes null.
pub(super) fn decode(node: Node, value: &Value, path: &str) -> Result<Value, Status> {
    let value = convert(node, value, path, Direction::Request)?;
    Ok(if is_zero(node, &value) { Value::Null } else { value })
}

/// Writes a reply as the schema of this name.
pub(super) fn encode(name: &str, value: &Value) -> Value {
    let encoded = schema(name).and_then(|node| convert(node, value, "", Direction::Reply).ok());
    debug_assert!(encoded.is_some(), "the emulator made something that is no {name}: {value}");
    encoded.unwrap_or_else(|| value.clone())
}

fn convert(node: Node, value: &Value, path: &str, direction: Direction) -> Result<Value, Status> {
    let wrong =
        |wanted: &str| Status::invalid(if path.is_empty() { "body" } else { path }, format!("must be {wanted}"));
    let integer = || value.as_i64().or_else(|| value.as_str()?.parse().ok());
    let choices = &node.schema().choices;
    match (node.shape(), value) {
        (Shape::Object(_), Value::Object(fields)) => convert_fields(node, fields, path, direction),
        (Shape::Object(_), _) => Err(wrong("an object")),
        (Shape::List(_), _) => {
            let (node, items) = node.items().zip(value.as_array()).ok_or_else(|| wrong("a list"))?;
            let item = |(index, item)| convert(node, item, &format!("{path}[{index}]"), direction);
            items.iter().enumerate().map(item).collect()
        }
        (Shape::Int64String, _) => integer().map(|n| json!(n.to_string())).ok_or_else(|| wrong("a 64-bit integer")),
        (Shape::Integer, _) => {
            integer().and_then(|n| i32::try_from(n).ok()).map(Value::from).ok_or_else(|| wrong("a 32-bit integer"))
        }
        (Shape::String, Value::String(text)) if choices.is_empty() || choices.contains(text) => Ok(value.clone()),
        (Shape::String, _) if choices.is_empty() => Err(wrong("a string")),
        (Shape::String, _) => Err(wrong(&format!("one of {}", choices.join(", ")))),
        (Shape::Boolean, _) if !value.is_boolean() => Err(wrong("true or false")),
        _ => Ok(value.clone()),
    }
}

fn convert_fields(node: Node, fields: &Map<String, Value>, path: &str, direction: Direction) -> Result<Value, Status> {
    let mut converted = Map::new();
    for (key, value) in fields {
        let path = join(path, key);
        if let Some(values) = node.values() {
            converted.insert(key.clone(), convert(values, value, &path, direction)?);
            continue;
        }
        match field(node, key) {
            None if direction == Direction::Request => return Err(Status::invalid(&path, "there is no such field")),
            Some((name, field)) if !value.is_null() => {
                let value = convert(field, value, &path, direction)?;
                let ignored = direction == Direction::Request && field.read_only();
                if !ignored && !is_zero(field, &value) {
                    converted.insert(name, value);
                }
            }
            _ => {}
        }
    }
    Ok(Value::Object(converted))
}

/// A message that is present and empty is not zero, where an empty map is.
fn is_zero(node: Node, value: &Value) -> bool {
    match value {
        Value::Object(entries) => entries.is_empty() && node.values().is_some(),
        Value::Array(items) => items.is_empty(),
        Value::String(text) if *node.shape() == Shape::Int64String => text == "0",
        Value::String(text) => text.is_empty() || node.schema().choices.first() == Some(text),
        other => *other == false || *other == 0,
    }
}

/// A message's field by its name in camel or snake case. A map has keys, and no fields.
fn field<'a>(message: Node<'a>, key: &str) -> Option<(String, Node<'a>)> {
    let name = if key.contains('_') { key.to_lower_camel_case() } else { key.to_owned() };
    let field = message.field(&name).filter(|_| message.values().is_none())?;
    Some((name, field))
}

pub(super) fn has_field(name: &str, key: &str) -> bool {
    schema(name).and_then(|node| field(node, key)).is_some()
}

/// A field mask's path in camel case, if the schema of this name has it.
pub(super) fn field_path(name: &str, path: &str) -> Option<String> {
    let step =
        |(path, node): (String, Node<'static>), key| field(node, key).map(|(name, node)| (join(&path, &name), node));
    path.split('.').try_fold((String::new(), schema(name)?), step).map(|(path, _)| path)
}

/// Checks that a decoded message, and each message in it, has its required fields.
pub(super) fn check_required(name: &str, message: &Value) -> Result<(), Status> {
    match schema(name).and_then(|node| first_missing(node, message, "")) {
        Some(path) => Err(Status::invalid(&path, "the field is required")),
        None => Ok(()),
    }
}

fn first_missing(node: Node, value: &Value, path: &str) -> Option<String> {
    match value {
        Value::Array(items) => {
            let node = node.items()?;
            items.iter().enumerate().find_map(|(index, item)| first_missing(node, item, &format!("{path}[{index}]")))
        }
        Value::Object(fields) => node.fields().find_map(|(name, field)| match fields.get(name) {
            Some(value) => first_missing(field, value, &join(path, name)),
            None => node.requires(name).then(|| join(path, name)),
        }),
        _ => None,
    }
}
