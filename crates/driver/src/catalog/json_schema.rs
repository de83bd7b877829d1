//! Kinds as JSON Schema (draft 7), for editors.

use serde_json::{Map, Value, json};
use windlass_catalog::{Bounds, Family, KindRef, Location, Node, OperationRef, Shape};

/// Any value may be written as an expression. A pattern binds only strings, so it can sit beside another type.
const EXPRESSION: &str = r"\$\{\{";

/// Builds schemas that share one set of definitions.
#[derive(Default)]
pub(super) struct Writer {
    definitions: Map<String, Value>,
}

impl Writer {
    /// Makes a whole schema of one that this writer built.
    pub fn finish(self, mut schema: Value) -> Value {
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        schema["definitions"] = self.definitions.into();
        schema
    }

    /// A document of this kind, as it is written in a file.
    pub fn document(&mut self, kind: KindRef<'_>) -> Value {
        let mut schema = match kind.api.family() {
            Family::Kubernetes => self.inline(kind.schema()),
            Family::Google => self.google_document(kind),
        };
        schema["title"] = kind.gvk.to_string().into();
        schema["properties"]["apiVersion"] = json!({"const": kind.gvk.api_version()});
        schema["properties"]["kind"] = json!({"const": kind.gvk.kind});
        schema
    }

    fn google_document(&mut self, kind: KindRef<'_>) -> Value {
        let method = |operation: &OperationRef| {
            let (resource, method) = operation.id.rsplit_once('.')?;
            resource.ends_with(&format!(".{}", kind.plural)).then(|| method.to_owned())
        };
        let text = json!({"type": "string"});
        let metadata =
            json!({"name": text, "parent": text, "project": {"type": ["string", "integer"]}, "location": text});
        let mut properties = json!({
            "metadata": {"type": "object", "required": ["name"], "properties": metadata},
            // An enrolled resource's `spec` holds only what the file manages.
            "spec": without_required(self.inline(kind.schema())),
            "options": {"type": ["object", "null"], "properties": {}},
        });
        for operation in kind.api.operations() {
            match (method(&operation).as_deref(), operation.body_schema()) {
                (Some("enroll"), Some(body)) => properties["enroll"] = without_required(self.inline(body)),
                (Some("create" | "patch" | "delete" | "unenroll"), _) => {
                    let is_ours = |name: &str| {
                        name.ends_with("Id")
                            || ["allowMissing", "etag", "force", "updateMask", "validateOnly"].contains(&name)
                    };
                    for option in
                        operation.parameters.iter().filter(|it| it.location == Location::Query && !is_ours(&it.name))
                    {
                        let one = self.inline(Node::new(kind.api, &option.schema));
                        properties["options"]["properties"][&option.name] = if option.repeated {
                            json!({"anyOf": [{"type": "array", "items": one}, one]})
                        } else {
                            one
                        };
                    }
                }
                _ => {}
            }
        }
        json!({"type": "object", "required": ["metadata"], "additionalProperties": false, "properties": properties})
    }

    fn schema(&mut self, node: Node<'_>) -> Value {
        let Some(name) = node.name() else { return self.inline(node) };
        let key = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
        if !self.definitions.contains_key(&key) {
            // A type may contain itself.
            self.definitions.insert(key.clone(), Value::Null);
            let definition = self.inline(node);
            self.definitions.insert(key.clone(), definition);
        }
        json!({"$ref": format!("#/definitions/{key}")})
    }

    fn inline(&mut self, node: Node<'_>) -> Value {
        let or_expression = |name: &str| json!({"type": [name, "null", "string"], "pattern": EXPRESSION});
        let mut schema = match node.shape() {
            Shape::Any | Shape::Ref(_) => json!({}),
            Shape::Boolean => or_expression("boolean"),
            Shape::Integer => or_expression("integer"),
            Shape::Number => or_expression("number"),
            Shape::String => json!({"type": ["string", "null"]}),
            Shape::Int64String => {
                json!({"type": ["integer", "null", "string"], "pattern": format!(r"^-?[0-9]+$|{EXPRESSION}")})
            }
            Shape::IntOrString => json!({"type": ["integer", "string", "null"]}),
            Shape::Quantity => json!({"type": ["string", "number", "null"]}),
            Shape::List(_) => or_expression("array"),
            Shape::Object(_) => or_expression("object"),
        };
        if let Some(items) = node.list().and(node.items()) {
            schema["items"] = self.schema(items);
        }
        if let Some(object) = node.object() {
            schema["properties"] = node.fields().map(|(name, field)| (name, self.schema(field))).collect();
            schema["additionalProperties"] =
                node.values().map_or(object.preserve_unknown.into(), |values| self.schema(values));
            let must_be_given =
                |name: &&String| node.field(name).is_some_and(|it| it.default_value().is_none() && !it.read_only());
            schema["required"] = object.required.iter().filter(must_be_given).cloned().collect();
        }
        if *node.shape() == Shape::String && !node.schema().choices.is_empty() {
            // Editors complete from the first alternative.
            schema["anyOf"] = json!([{"enum": node.schema().choices}, {"pattern": format!("^$|{EXPRESSION}")}]);
        }
        if let Some(bounds) = &node.schema().bounds {
            add_range(&mut schema, bounds);
        }
        if let Some(description) = node.description() {
            schema["description"] = description.into();
        }
        schema
    }
}

fn without_required(mut schema: Value) -> Value {
    schema["required"] = json!([]);
    schema
}

/// Patterns and lengths are left to `validate`: they would also bind the text of an expression.
fn add_range(schema: &mut Value, bounds: &Bounds) {
    if let Some(least) = bounds.minimum {
        schema[if bounds.exclusive_minimum { "exclusiveMinimum" } else { "minimum" }] = least.into();
    }
    if let Some(most) = bounds.maximum {
        schema[if bounds.exclusive_maximum { "exclusiveMaximum" } else { "maximum" }] = most.into();
    }
}
