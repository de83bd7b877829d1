//! What a kind, a field or an operation takes.

use serde::Serialize;
use serde_json::Value;
use windlass_catalog::{Bounds, Catalog, Family, ListType, Location, Node, OperationRef};
use windlass_model::{FieldPath, Problem, Step};

use super::kinds::{self, KindSummary};
use super::list::OperationSummary;

/// The answer to `explain`.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Explanation {
    /// For a kind, or a field of one.
    Kind(KindExplanation),
    /// For an operation.
    Operation(OperationExplanation),
}

/// A kind, or one of its fields.
#[derive(Debug, Serialize)]
pub struct KindExplanation {
    /// The kind.
    #[serde(flatten)]
    pub kind: KindSummary,
    /// Whether the catalogue's Kubernetes minor serves it by default, or it was added.
    pub served: bool,
    /// What was asked for, named by its path in a document, which is empty for the whole.
    #[serde(flatten)]
    pub field: Field,
}

/// An operation.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OperationExplanation {
    /// Its names and its route.
    #[serde(flatten)]
    pub summary: OperationSummary,
    /// The publisher's prose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Its path and query parameters.
    pub parameters: Vec<Field>,
    /// Its request's body.
    pub body: Option<Field>,
    /// The content types of the body.
    pub content_types: Vec<String>,
    /// The type of its reply.
    pub response: Option<String>,
}

/// A field or a parameter.
#[derive(Debug, Serialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Such as `string` or `[]Container`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Whether it must be given.
    pub required: bool,
    /// The only values allowed, if not empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// Other facts, a short phrase each, such as `set by the server`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The publisher's prose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The fields in it, or in each of its items.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
}

/// Explains an operation, or `KIND[.GROUP][.field…]`, with `depth` levels of the fields below it.
pub fn explain(catalog: &Catalog, name: &str, api_version: Option<&str>, depth: usize) -> Result<Explanation, Problem> {
    let unknown_operation = match catalog.operation(name) {
        Ok(operation) => return Ok(Explanation::Operation(explain_operation(catalog, operation, depth))),
        Err(unknown) => unknown,
    };
    let (kind, rest) = match kinds::find(catalog, name, api_version) {
        Err(_) if !unknown_operation.suggestions.is_empty() && name.starts_with(char::is_lowercase) => {
            return Err(Problem::error(&unknown_operation).hint(unknown_operation.hint()));
        }
        found => found?,
    };
    let FieldPath(mut path) = FieldPath::parse(rest).ok_or_else(|| {
        Problem::error(format!("`{name}` is not a path")).hint("write it like `Deployment.spec.replicas`")
    })?;
    // A Google resource's schema is its document's `spec`, which may be left out of the path.
    let is_google = kind.api.family() == Family::Google;
    let spec = Step::from("spec");
    if is_google && path.first() == Some(&spec) && kind.schema().field("spec").is_none() {
        path.remove(0);
    }
    let walk = |path: &[Step]| {
        kind.schema().walk(path).map_err(|error| {
            let mut above: Vec<_> = [kind.gvk.kind.as_str().into()].into_iter().chain(error.path.0.clone()).collect();
            above.pop();
            let listing = || format!("`windlass explain {}` lists the fields", FieldPath(above));
            let hint = error.suggestion.as_ref().map_or_else(listing, |close| format!("did you mean `{close}`?"));
            Problem::error(format!("{error} in {}", kind.gvk)).hint(hint)
        })
    };
    let node = walk(&path)?;
    let required = match path.split_last() {
        Some((Step::Key(key), above)) => innermost(walk(above)?).requires(key),
        _ => false,
    };
    let in_document: Vec<_> = is_google.then_some(spec).into_iter().chain(path).collect();
    let field = describe(&FieldPath(in_document).to_string(), node, required, depth, &mut Vec::new());
    Ok(Explanation::Kind(KindExplanation { served: kinds::is_current(catalog, kind), kind: kind.into(), field }))
}

fn explain_operation(catalog: &Catalog, operation: OperationRef<'_>, depth: usize) -> OperationExplanation {
    let parameters = operation.parameters.iter().map(|parameter| {
        let node = Node::new(operation.api, &parameter.schema);
        let mut field = describe(&parameter.name, node, parameter.required, 0, &mut Vec::new());
        field.notes.extend((parameter.location == Location::Path).then(|| "in the path".to_owned()));
        field.notes.extend(parameter.repeated.then(|| "may be repeated".to_owned()));
        field
    });
    let body =
        operation.body_schema().map(|node| describe("body", node, operation.body_required, depth, &mut Vec::new()));
    OperationExplanation {
        summary: OperationSummary::of(catalog, operation),
        description: operation.description.clone(),
        parameters: parameters.collect(),
        content_types: if body.is_some() { operation.consumes.clone() } else { Vec::new() },
        body,
        response: operation.response_schema().map(Node::type_name),
    }
}

/// A list's items or a map's values, which is where its fields are.
fn innermost(node: Node<'_>) -> Node<'_> {
    let node = node.values().filter(|_| node.fields().next().is_none()).unwrap_or(node);
    node.list().and(node.items()).unwrap_or(node)
}

/// `enclosing` holds the types that we are inside, since a type may contain itself.
fn describe<'a>(
    name: &str,
    node: Node<'a>,
    required: bool,
    depth: usize,
    enclosing: &mut Vec<Option<&'a str>>,
) -> Field {
    let inner = innermost(node);
    let mut fields = Vec::new();
    if depth > 0 && (inner.name().is_none() || !enclosing.contains(&inner.name())) {
        enclosing.push(inner.name());
        fields.extend(
            inner.fields().map(|(name, field)| describe(name, field, inner.requires(name), depth - 1, enclosing)),
        );
        enclosing.pop();
    }
    Field {
        name: name.to_owned(),
        type_name: node.type_name(),
        required,
        values: inner.schema().choices.iter().filter(|choice| !choice.is_empty()).cloned().collect(),
        notes: notes(node),
        description: node.description().map(str::to_owned),
        fields,
    }
}

/// The facts about a place in a schema, besides its type and its choices.
pub(super) fn notes(node: Node<'_>) -> Vec<String> {
    let flags = [
        (node.read_only(), "set by the server"),
        (node.input_only(), "never returned"),
        (node.immutable(), "cannot change"),
        (node.deprecated(), "deprecated"),
        (node.object().is_some_and(|object| object.preserve_unknown), "keeps unknown fields"),
        (node.list().is_some_and(|list| list.list_type == ListType::Set), "no repeats"),
    ];
    let mut notes: Vec<_> = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, note)| (*note).to_owned()).collect();
    let keyed = node.list().filter(|list| list.list_type == ListType::Map);
    notes.extend(keyed.map(|list| format!("keyed by {}", list.keys.join(" and "))));
    let default = node.default_value().and_then(|text| serde_json::from_str::<Value>(text).ok());
    notes.extend(default.map(|value| format!("default {value}")));
    notes.extend(node.schema().bounds.as_deref().into_iter().flat_map(bound_notes));
    notes
}

fn bound_notes(bounds: &Bounds) -> impl Iterator<Item = String> {
    let notes = [
        bounds
            .minimum
            .map(|least| format!("{} {least}", if bounds.exclusive_minimum { "more than" } else { "at least" })),
        bounds.maximum.map(|most| format!("{} {most}", if bounds.exclusive_maximum { "less than" } else { "at most" })),
        bounds.min_size.map(|least| format!("length at least {least}")),
        bounds.max_size.map(|most| format!("length at most {most}")),
        bounds.pattern.as_ref().map(|pattern| format!("matches {}", pattern.as_str())),
    ];
    notes.into_iter().flatten()
}
