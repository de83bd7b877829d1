//! A changed CustomResourceDefinition, summed up by its versions and fields. Most of its text is descriptions.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_model::{FieldChange, Step};

use super::line::{Block, Ink, Line, Role};
use crate::view::count;

const MOST_LINES: usize = 7;

pub fn is_definition(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
        && object["apiVersion"].as_str().is_some_and(|version| version.starts_with("apiextensions.k8s.io/"))
}

/// Whether the summary stands for this field: it is a whole version, or part of a schema.
pub fn covers(field: &FieldChange) -> bool {
    let is = |position: usize, key: &str| matches!(field.at.0.get(position), Some(Step::Key(own)) if own == key);
    is(0, "spec") && (is(1, "validation") || (is(1, "versions") && (field.at.0.len() == 3 || is(3, "schema"))))
}

/// A block for each version that comes, goes or has another schema.
pub fn summary(before: &Value, after: &Value) -> Vec<Block> {
    let (old, new) = (versions(before), versions(after));
    let heading = |name: &str| Line::field(&format!("version {name}"));
    let mut blocks = Vec::new();
    for (name, version) in &new {
        match old.iter().find(|(other, _)| other == name) {
            Some((_, was)) => blocks.extend(schema(heading(name), &was["schema"], &version["schema"])),
            None => {
                let stored = if version["storage"] == true { "added, and objects are stored in it" } else { "added" };
                blocks.push(heading(name).word(Ink::New, stored).into());
            }
        }
    }
    let gone = old.iter().filter(|(name, _)| new.iter().all(|(other, _)| other != name));
    blocks.extend(gone.map(|(name, _)| Block::from(heading(name).word(Ink::Old, "removed"))));
    // In v1beta1 one schema may serve all versions.
    blocks.extend(schema(Line::field("every version"), &before["spec"]["validation"], &after["spec"]["validation"]));
    blocks
}

fn versions(definition: &Value) -> Vec<(&str, &Value)> {
    let versions = definition["spec"]["versions"].as_array().into_iter().flatten();
    versions.filter_map(|version| Some((version["name"].as_str()?, version))).collect()
}

fn schema(heading: Line, old: &Value, new: &Value) -> Option<Block> {
    if old == new {
        return None;
    }
    let mut lines = Vec::new();
    compare(&old["openAPIV3Schema"], &new["openAPIV3Schema"], "", &mut lines);
    // What can break existing objects comes first.
    let order = [(Role::Removed, "removed"), (Role::Changed, "changed"), (Role::Added, "added")];
    lines.sort_by_key(|line| order.iter().position(|(role, _)| *role == line.role));
    let tally = order.iter().map(|(role, word)| (lines.iter().filter(|line| line.role == *role).count(), word));
    let tally: Vec<_> =
        tally.filter(|(n, _)| *n > 0).map(|(n, word)| format!("{} {word}", count(n, "field"))).collect();
    let tally = if tally.is_empty() { "only descriptions change".into() } else { tally.join(", ") };
    lines.insert(0, heading.word(Ink::Plain, &tally));
    Some(Block { lines, brief: MOST_LINES })
}

/// Adds a line for each field that comes, goes or has other rules. The fields below a new one are not listed.
fn compare(old: &Value, new: &Value, path: &str, lines: &mut Vec<Line>) {
    if old == new {
        return;
    }
    let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
    let mut rules = Vec::new();
    for keyword in keys(old, new) {
        let (old, new) = (&old[keyword], &new[keyword]);
        match keyword {
            "description" => {}
            "properties" => {
                for name in keys(old, new) {
                    match (old.get(name), new.get(name)) {
                        (Some(old), Some(new)) => compare(old, new, &below(name), lines),
                        (Some(_), None) => lines.push(Line::new(Role::Removed, &below(name))),
                        (None, _) => lines.push(Line::new(Role::Added, &below(name))),
                    }
                }
            }
            "items" if old.is_object() && new.is_object() => compare(old, new, &format!("{path}[]"), lines),
            "additionalProperties" if old.is_object() && new.is_object() => compare(old, new, &below("*"), lines),
            _ if old != new => rules.push(keyword),
            _ => {}
        }
    }
    if !rules.is_empty() {
        let name = if path.is_empty() { "(top level)" } else { path };
        lines.push(Line::new(Role::Changed, name).word(Ink::Faint, &format!("({})", rules.join(", "))));
    }
}

fn keys<'v>(old: &'v Value, new: &'v Value) -> BTreeSet<&'v str> {
    [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).map(String::as_str).collect()
}
