//! The objects that Helm prints, and how those of two renders differ.

use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use rayon::prelude::*;
use ring::digest;
use serde_json::Value;
use windlass_model::{FieldPath, Problem, Step};
use windlass_stack::{Parsed, Strictness, Text};

/// What Helm prints before each template's output.
const HEADING: &str = "---\n# Source: ";

/// One object of a render.
#[derive(Clone)]
pub(super) struct Object {
    pub document: Parsed,
    /// Its template, starting with the chart's name.
    pub template: PathBuf,
    /// The release's, for an object that names none.
    pub default_namespace: Arc<str>,
    /// The fields that differ in a second render, and the object as that had it.
    pub made_up: Vec<FieldPath>,
    pub twin: Option<Arc<Value>>,
}

impl Object {
    pub fn value(&self) -> &Value {
        &self.document.value
    }

    pub fn kind(&self) -> &str {
        self.value()["kind"].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.value()["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.value()["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()).unwrap_or(&self.default_namespace)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.value()["metadata"]["annotations"][key].as_str()
    }

    pub fn is_hook(&self) -> bool {
        self.annotation("helm.sh/hook").is_some()
    }

    /// Whether a live object is this one.
    pub fn is(&self, live: &Value) -> bool {
        let metadata = &live["metadata"];
        live["kind"] == self.kind() && metadata["name"] == self.name() && metadata["namespace"] == self.namespace()
    }
}

/// The objects in Helm's output. Each knows its template, and no line of it is ever quoted if it may hold a secret.
pub(super) fn parse(output: &str, namespace: &str, is_confidential: bool) -> Result<Vec<Object>, Problem> {
    let (budget, mut objects) = (crate::text::budget(), Vec::<Object>::new());
    let headings =
        output.match_indices(HEADING).map(|(at, _)| at).filter(|&at| at == 0 || output[..at].ends_with('\n'));
    let bounds: Vec<_> = headings.chain([output.len()]).collect();
    let read = |bounds: &[usize]| {
        let (template, content) = output[bounds[0] + HEADING.len()..bounds[1]].split_once('\n').unwrap_or_default();
        let name = format!("<{template}, rendered>");
        let text = Text { is_confidential, ..Text::decode(&name, content.as_bytes())? };
        let reading = windlass_stack::resources(&name, windlass_stack::parse(text, &budget), Strictness::Quiet);
        // The user can do nothing about the style of another's chart, so warnings are dropped.
        reading.problems.into_iter().find(Problem::is_error).map_or(Ok(()), Err)?;
        Ok::<_, Problem>((template, reading.documents))
    };
    // One template may be a megabyte of CRD, so each is a task of its own.
    for read in bounds.par_windows(2).with_max_len(1).map(read).collect::<Vec<_>>() {
        let (template, documents) = read?;
        for document in documents {
            let (template, default_namespace) = (template.into(), namespace.into());
            let object = Object { document, template, default_namespace, made_up: Vec::new(), twin: None };
            // A chart and its subchart may both have a CRD, and Helm installs the first.
            let is_same_crd = |other: &Object| other.kind() == object.kind() && other.name() == object.name();
            if object.kind() != "CustomResourceDefinition" || !objects.iter().any(is_same_crd) {
                objects.push(object);
            }
        }
    }
    Ok(objects)
}

/// For each object, the same one in another render. One whose name differs is known by its template and its position.
pub(super) fn pair<'a>(objects: &[Object], others: &'a [Object]) -> Vec<Option<&'a Object>> {
    let mut free: Vec<_> = others.iter().map(Some).collect();
    let mut pairs = vec![None; objects.len()];
    for by_name in [true, false] {
        for (object, pair) in objects.iter().zip(&mut pairs).filter(|(_, pair)| pair.is_none()) {
            let is_same = |other: &Object| {
                other.template == object.template
                    && other.kind() == object.kind()
                    && (!by_name || other.name() == object.name())
            };
            *pair = free.iter_mut().find(|other| other.is_some_and(is_same)).and_then(Option::take);
        }
    }
    pairs
}

/// The fields of `value` that are not the same in `other`.
pub(super) fn differences(value: &Value, other: &Value) -> Vec<FieldPath> {
    fn walk(value: &Value, other: Option<&Value>, path: FieldPath, found: &mut Vec<FieldPath>) {
        match (value, other) {
            _ if Some(value) == other => {}
            (Value::Object(map), Some(other @ Value::Object(_))) => {
                map.iter().for_each(|(key, field)| walk(field, other.get(key), path.join(key.as_str()), found));
            }
            (Value::Array(items), Some(Value::Array(others))) => {
                // An item that only moved is the same.
                for (index, item) in items.iter().enumerate().filter(|(_, item)| !others.contains(item)) {
                    walk(item, same_item(items, index, others), path.join(index), found);
                }
            }
            _ => found.push(path),
        }
    }
    let mut found = Vec::new();
    walk(value, Some(other), FieldPath::default(), &mut found);
    found
}

/// The field of `other` that stands where `path` does in `value`.
pub(super) fn counterpart<'a>(mut value: &Value, path: &FieldPath, mut other: &'a Value) -> Option<&'a Value> {
    for step in &path.0 {
        (value, other) = match step {
            Step::Key(key) => (value.get(key)?, other.get(key)?),
            Step::Index(index) => (value.get(index)?, same_item(value.as_array()?, *index, other.as_array()?)?),
        };
    }
    Some(other)
}

/// So that a value never lands in its neighbour's place, items are matched by name, and else among those that differ.
fn same_item<'a>(items: &[Value], index: usize, others: &'a [Value]) -> Option<&'a Value> {
    let item = &items[index];
    if let Some(name) = item.get("name") {
        return others.iter().find(|other| other["name"] == *name);
    }
    let flag =
        |item: &Value| item.as_str()?.split_once('=').map(|(flag, _)| flag.to_owned()).filter(|it| it.starts_with('-'));
    let is_rival = |candidate: &Value, rest: &[Value]| !rest.contains(candidate) && flag(candidate) == flag(item);
    let rank = items[..index].iter().filter(|earlier| is_rival(earlier, others)).count();
    others.iter().filter(|other| is_rival(other, items)).nth(rank)
}

/// The text that some base64 stands for, if it is text.
pub(super) fn decoded(text: &str) -> Option<String> {
    let inner = String::from_utf8(STANDARD.decode(text).ok()?).ok()?;
    (!inner.is_empty() && !inner.contains(|c: char| c.is_control() && !c.is_whitespace())).then_some(inner)
}

/// Whether a text looks like what `sha256sum` and its kin give, whole or cut short.
pub(super) fn is_digest(text: &str) -> bool {
    text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A digest of some byte strings, in hexadecimal.
pub(super) fn sha256<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut context = digest::Context::new(&digest::SHA256);
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The path of each text, number and boolean below `path`.
pub(super) fn leaves(value: &Value, path: &FieldPath) -> Vec<FieldPath> {
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, field)| leaves(field, &path.join(key.as_str()))).collect(),
        Value::Array(items) => items.iter().enumerate().flat_map(|(at, item)| leaves(item, &path.join(at))).collect(),
        Value::Null => Vec::new(),
        _ => vec![path.clone()],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_made_up_argument_finds_its_live_twin_when_others_come_and_change() {
        let fresh = json!(["--new=1", "--port=81", "--key=AAA"]);
        let [path] = &differences(&fresh, &json!(["--new=1", "--port=81", "--key=BBB"]))[..] else { panic!() };
        assert_eq!(counterpart(&fresh, path, &json!(["--key=OLD", "--port=80"])), Some(&json!("--key=OLD")));
    }
}
