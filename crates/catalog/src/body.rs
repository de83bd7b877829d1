//! Putting a request's body together.

use serde_json::{Map, Value};
use windlass_model::{FieldPath, Step};

use crate::api::{Family, OperationRef};
use crate::arguments::{ArgumentError, Arguments};
use crate::check::{Fault, Finding};
use crate::model::Method;
use crate::node::Node;
use crate::schema::Shape;

const JSON: &str = "application/json";
const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";
const APPLY_PATCH: &str = "application/apply-patch+yaml";

/// The most steps in a field's path, which is as deep as JSON is read.
const DEEPEST_FIELD: usize = 128;

/// The body and its content type, if there is one.
pub(crate) fn assemble(
    operation: OperationRef<'_>,
    arguments: &Arguments,
) -> Result<Option<(Value, String)>, ArgumentError> {
    if arguments.body.is_none() && arguments.fields.is_empty() {
        return Ok(None);
    }
    let schema = operation.body_schema().ok_or_else(|| ArgumentError::invalid("body", "is not taken here"))?;
    let mut body = arguments.body.clone().unwrap_or_default();
    for (path, text) in &arguments.fields {
        let invalid = |reason| ArgumentError::invalid(&format!("body{path}"), reason);
        let steps = FieldPath::parse(path).map(|path| path.0).filter(|steps| steps.len() <= DEEPEST_FIELD);
        let steps = steps.ok_or_else(|| invalid("is not a path like `body.spec.ports[0].name`"))?;
        set_field(&mut body, Some(schema), &steps, text).map_err(invalid)?;
    }
    let content_type = content_type(operation, arguments, &body)?;
    if operation.method != Method::Patch || content_type == APPLY_PATCH {
        add_type(operation, schema, &mut body);
    }
    if !arguments.unchecked_body && content_type != JSON_PATCH {
        let mut findings = schema.check(&body);
        findings.retain(|finding| is_refused(finding, content_type == STRATEGIC_PATCH));
        if !findings.is_empty() {
            return Err(ArgumentError::Body(findings));
        }
    }
    Ok(Some((body, content_type)))
}

/// Only what every server refuses: bodies may be partial, and servers default an empty choice.
fn is_refused(finding: &Finding, has_directives: bool) -> bool {
    let is_directive = |step: &Step| matches!(step, Step::Key(key) if key.starts_with('$'));
    match finding.fault {
        Fault::UnknownField => !(has_directives && finding.path.0.iter().any(is_directive)),
        Fault::WrongType | Fault::BadFormat => true,
        Fault::NotAChoice => finding.suggestion.is_some(),
        Fault::Missing | Fault::OutOfBounds | Fault::DuplicateItem | Fault::ReadOnly => false,
    }
}

fn content_type(operation: OperationRef<'_>, arguments: &Arguments, body: &Value) -> Result<String, ArgumentError> {
    let takes = |wanted: &str| operation.consumes.iter().any(|offered| offered == wanted);
    let patches = operation.api.family() == Family::Kubernetes && operation.method == Method::Patch;
    let chosen = match arguments.content_type.as_deref() {
        Some(chosen) if chosen == JSON && !patches || takes(chosen) => chosen,
        Some(_) => {
            let reason = format!("can only be sent as `{}`", operation.consumes.join("`, `"));
            return Err(ArgumentError::invalid("body", reason));
        }
        None if !patches => JSON,
        None if body.is_array() => JSON_PATCH,
        None if takes(STRATEGIC_PATCH) => STRATEGIC_PATCH,
        None => MERGE_PATCH,
    };
    Ok(chosen.to_owned())
}

/// Fills in `apiVersion` and `kind`, which the operation already implies.
fn add_type(operation: OperationRef<'_>, schema: Node<'_>, body: &mut Value) {
    let has_type = operation.method != Method::Delete && schema.field("apiVersion").is_some();
    if let (Some(gvk), Some(body), true) = (&operation.gvk, body.as_object_mut(), has_type) {
        body.entry("apiVersion").or_insert_with(|| gvk.api_version().into());
        body.entry("kind").or_insert_with(|| gvk.kind.as_str().into());
    }
}

fn set_field(target: &mut Value, node: Option<Node<'_>>, path: &[Step], text: &str) -> Result<(), &'static str> {
    let Some((step, rest)) = path.split_first() else {
        *target = node.map_or_else(|| text.into(), |node| node.value_from_text(text));
        return Ok(());
    };
    let is_list = target.is_array() || node.is_some_and(|node| node.list().is_some());
    let index = match step {
        Step::Index(index) => Some(*index),
        Step::Key(key) => key.parse().ok().filter(|_| is_list),
    };
    if target.is_null() {
        *target = if index.is_some() { Value::Array(Vec::new()) } else { Value::Object(Map::new()) };
    }
    match (target, index, step) {
        (Value::Array(items), Some(index), _) => {
            if index == items.len() {
                items.push(Value::Null);
            }
            let item = items.get_mut(index).ok_or("skips an item: number them from 0")?;
            set_field(item, node.and_then(Node::items), rest, text)
        }
        (Value::Object(entries), None, Step::Key(key)) => {
            let (key, rest) = dotted_key(node, path).map_or((key.clone(), rest), |key| (key, &[][..]));
            let field = node.and_then(|node| node.field(&key));
            set_field(entries.entry(key).or_insert(Value::Null), field, rest, text)
        }
        _ => Err("leads into a value of another type"),
    }
}

/// Nothing is below a map of strings, so the dots in `labels.app.kubernetes.io/name` are part of one key.
fn dotted_key(node: Option<Node<'_>>, path: &[Step]) -> Option<String> {
    if !matches!(node?.values()?.shape(), Shape::String | Shape::Quantity) {
        return None;
    }
    let keys = path.iter().map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None });
    Some(keys.collect::<Option<Vec<_>>>()?.join("."))
}
