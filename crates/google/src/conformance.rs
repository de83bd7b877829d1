//! Comparing the service's replies with its Discovery document.
//!
//! What is found is meant for a bug report, so it holds only the API's own words: no value, and no key of a map.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_catalog::{Method, Node, Shape, builtin};

/// A line for each way in which a reply to a request for this path departs from the description.
pub(crate) fn misfits(path: &str, reply: &Value) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    let route = [Method::Get, Method::Post].into_iter().find_map(|method| builtin::gke_on_prem().route(method, path));
    if let Some((method, schema)) =
        route.and_then(|it| Some((&it.operation.operation.id, it.operation.response_schema()?)))
    {
        compare(schema, reply, &format!("{method}: reply"), &mut found);
    }
    found
}

fn compare(node: Node, value: &Value, path: &str, found: &mut BTreeSet<String>) {
    match (node.shape(), value) {
        (Shape::Any, _) | (_, Value::Null) | (Shape::Boolean, Value::Bool(_)) => {}
        (Shape::Integer | Shape::Number | Shape::Int64String, Value::Number(_)) => {}
        (Shape::Int64String, Value::String(text)) if text.parse::<i64>().is_ok() => {}
        (Shape::String, Value::String(text)) => {
            let choices = &node.schema().choices;
            if !choices.is_empty() && !choices.contains(text) {
                let shown = word(text, |c| c.is_ascii_uppercase() || c == '_');
                found.insert(format!("{path} is {shown}, which is not among its choices"));
            }
        }
        (Shape::List(_), Value::Array(items)) => {
            let Some(node) = node.items() else { return };
            items.iter().for_each(|item| compare(node, item, &format!("{path}[]"), found));
        }
        (Shape::Object(_), Value::Object(fields)) => {
            for (key, value) in fields {
                let name = if node.values().is_some() { "*" } else { word(key, |c| c.is_ascii_alphanumeric()) };
                match node.field(key) {
                    Some(field) => compare(field, value, &format!("{path}.{name}"), found),
                    None => drop(found.insert(format!("{path}.{name} is not a known field"))),
                }
            }
        }
        _ => drop(found.insert(format!("{path} is {}, and is described as {}", type_of(value), node.type_name()))),
    }
}

/// The text, if it is spelt as the API spells its own names.
fn word(text: &str, is_allowed: fn(char) -> bool) -> &str {
    if text.len() <= 64 && text.chars().all(is_allowed) { text } else { "(not shown)" }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_misfit_names_its_field_and_nothing_of_the_users() {
        let reply = json!({
            "description": "private", "state": "PAUSED", "newField": "private", "annotations": {"private": 1},
            "status": {"conditions": [{"state": "private"}]}, "controlPlaneNode": {"cpus": "4"},
        });
        let found = misfits("/v1/projects/private/locations/l/vmwareClusters/private", &reply);
        let found: Vec<_> = found.iter().map(|line| line.split_once("vmwareClusters.get: ").unwrap().1).collect();
        let expected = [
            "reply.annotations.* is a number, and is described as string",
            "reply.newField is not a known field",
            "reply.state is PAUSED, which is not among its choices",
            "reply.status.conditions[].state is (not shown), which is not among its choices",
        ];
        assert_eq!(found, expected);
    }
}
