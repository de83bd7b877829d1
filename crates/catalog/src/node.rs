//! Reading a schema with its references followed.

use std::sync::LazyLock;

use serde_json::Value;
use windlass_model::{FieldPath, Step};

use crate::api::{Api, Family};
use crate::builtin;
use crate::import::is_kubernetes_type;
use crate::names::nearest;
use crate::schema::{List, Object, Schema, Shape};
use crate::served::KubeVersion;

/// Kubernetes' own schemas, which a CustomResourceDefinition relies on without containing them.
pub(crate) const META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.";

/// References that lead only to references may be a loop.
const LONGEST_REFERENCE_CHAIN: usize = 8;

static ANYTHING: LazyLock<Schema> = LazyLock::new(Schema::default);

/// A place in a schema. A reference that leads nowhere reads as "anything".
#[derive(Debug, Clone, Copy)]
pub struct Node<'a> {
    api: &'a Api,
    written: &'a Schema,
    resolved: &'a Schema,
    name: Option<&'a str>,
}

/// A path names a field that the schema lacks.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown field `{path}`")]
pub struct WalkError {
    /// The path, up to and including the step that failed.
    pub path: FieldPath,
    /// The nearest field that exists.
    pub suggestion: Option<String>,
}

impl<'a> Node<'a> {
    /// Opens a schema whose references point into `api`.
    pub fn new(api: &'a Api, schema: &'a Schema) -> Self {
        let mut node = Self { api, written: schema, resolved: schema, name: None };
        for _ in 0..LONGEST_REFERENCE_CHAIN {
            let Shape::Ref(name) = &node.resolved.shape else { return node };
            node = node.follow(name);
        }
        Self { resolved: &ANYTHING, ..node }
    }

    pub(crate) fn named(api: &'a Api, name: &str) -> Self {
        let found = Self::new(api, &ANYTHING).follow(name);
        let node = Self::new(found.api, found.resolved);
        Self { name: node.name.or(found.name), ..node }
    }

    fn follow(self, name: &str) -> Self {
        let look_in = |api: &'a Api| {
            let (name, schema) = api.schemas.get_key_value(name)?;
            Some(Self { api, resolved: schema.get(), name: Some(name), ..self })
        };
        look_in(self.api)
            .or_else(|| name.starts_with(META).then(|| look_in(builtin::kubernetes(KubeVersion::NEWEST))).flatten())
            .unwrap_or(Self { resolved: &ANYTHING, ..self })
    }

    pub(crate) fn family(self) -> Family {
        self.api.family()
    }

    /// The schema that references lead to. Its shape is never [`Shape::Ref`].
    pub fn schema(self) -> &'a Schema {
        self.resolved
    }

    /// The type, which is never [`Shape::Ref`].
    pub fn shape(self) -> &'a Shape {
        &self.resolved.shape
    }

    /// The schema's name in its description, if it has one.
    pub fn name(self) -> Option<&'a str> {
        self.name
    }

    /// The short name, such as `Container`, if this is one of Kubernetes' own types.
    pub fn kubernetes_type(self) -> Option<&'a str> {
        self.name.filter(|name| is_kubernetes_type(name))?.rsplit('.').next()
    }

    /// Whether only the server sets this.
    pub fn read_only(self) -> bool {
        self.written.read_only || self.resolved.read_only
    }

    /// Whether the server accepts this but never returns it.
    pub fn input_only(self) -> bool {
        self.written.input_only
    }

    /// Whether this is declared as fixed after creation.
    pub fn immutable(self) -> bool {
        self.written.immutable
    }

    /// Whether the publisher advises against this.
    pub fn deprecated(self) -> bool {
        self.written.deprecated || self.resolved.deprecated
    }

    /// What the server fills in, as JSON.
    pub fn default_value(self) -> Option<&'a str> {
        self.written.default.as_deref().or(self.resolved.default.as_deref())
    }

    /// The publisher's prose about this field, else about its type.
    pub fn description(self) -> Option<&'a str> {
        self.written.description.as_deref().or(self.resolved.description.as_deref())
    }

    /// The fields, if this is an object or a map.
    pub fn object(self) -> Option<&'a Object> {
        if let Shape::Object(object) = self.shape() { Some(object) } else { None }
    }

    /// The list's type and keys, if this is a list.
    pub fn list(self) -> Option<&'a List> {
        if let Shape::List(list) = self.shape() { Some(list) } else { None }
    }

    /// The named fields, in alphabetical order.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let fields = self.object().into_iter().flat_map(|object| &object.fields);
        fields.map(move |(name, schema)| (name.as_str(), Self::new(self.api, schema)))
    }

    /// Whether the field of this name must be given.
    pub fn requires(self, field: &str) -> bool {
        self.object().is_some_and(|object| object.required.iter().any(|name| name == field))
    }

    /// What is under this key: a named field, a map's value, or "anything" where unknown keys are kept.
    pub fn field(self, key: &str) -> Option<Self> {
        let schema = match self.shape() {
            Shape::Object(object) => {
                let known = object.fields.get(key).or(object.values.as_ref());
                known.or_else(|| object.preserve_unknown.then(|| &*ANYTHING))?
            }
            Shape::Any => &ANYTHING,
            _ => return None,
        };
        Some(Self::new(self.api, schema))
    }

    /// A map's values.
    pub fn values(self) -> Option<Self> {
        self.object()?.values.as_ref().map(|schema| Self::new(self.api, schema))
    }

    /// A list's items.
    pub fn items(self) -> Option<Self> {
        match self.shape() {
            Shape::List(list) => Some(Self::new(self.api, &list.items)),
            Shape::Any => Some(Self::new(self.api, &ANYTHING)),
            _ => None,
        }
    }

    /// The schema at the end of a path. A key applied to a list looks in its items, so indexes may be left out.
    pub fn walk(self, path: &[Step]) -> Result<Self, WalkError> {
        path.iter().enumerate().try_fold(self, |node, (depth, step)| {
            let stuck = |suggestion| WalkError { path: FieldPath(path[..=depth].to_vec()), suggestion };
            match step {
                Step::Index(_) => node.items().ok_or_else(|| stuck(None)),
                Step::Key(key) => {
                    let node = node.list().and(node.items()).unwrap_or(node);
                    node.field(key).ok_or_else(|| stuck(node.nearest_field(key)))
                }
            }
        })
    }

    pub(crate) fn nearest_field(self, wrong: &str) -> Option<String> {
        nearest(wrong, self.object()?.fields.keys().map(String::as_str)).map(str::to_owned)
    }

    /// The value that text typed for this place stands for. A string stays exactly as typed; anything else is read
    /// as JSON. Text that does not fit stays a string, for [`Node::check`] to report.
    pub fn value_from_text(self, text: &str) -> Value {
        let parsed = serde_json::from_str::<Value>(text).ok().filter(|value| match self.shape() {
            Shape::String | Shape::Quantity | Shape::Int64String => false,
            Shape::IntOrString => value.is_i64(),
            _ => true,
        });
        parsed.unwrap_or_else(|| text.into())
    }

    /// The type in a word or two: `string`, `[]Container`, `map[string]quantity`.
    pub fn type_name(self) -> String {
        let mut prefix = String::new();
        let mut node = self;
        // A list may be of itself.
        for _ in 0..LONGEST_REFERENCE_CHAIN {
            let (wrapper, inner) = match node.shape() {
                Shape::List(_) => ("[]", node.items()),
                Shape::Object(object) if object.fields.is_empty() => ("map[string]", node.values()),
                _ => break,
            };
            let Some(inner) = inner else { break };
            prefix.push_str(wrapper);
            node = inner;
        }
        prefix
            + match node.shape() {
                Shape::Boolean => "boolean",
                Shape::Integer | Shape::Int64String => "integer",
                Shape::Number => "number",
                Shape::String => "string",
                Shape::IntOrString => "int-or-string",
                Shape::Quantity => "quantity",
                Shape::Object(_) => node.name.and_then(|name| name.rsplit('.').next()).unwrap_or("object"),
                Shape::Any | Shape::List(_) | Shape::Ref(_) => "any",
            }
    }
}
