//! Schemas, which all three sorts of document write in dialects of JSON Schema.

use serde_json::Value;

use super::{entries, items, strings, text};
use crate::node::META;
use crate::schema::{Bounds, Format, List, ListType, Object, Pattern, Schema, Shape};

/// Where the dialects disagree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// An object with no properties takes anything.
    OpenApi,
    /// Whatever a schema does not name is unknown.
    PruningCrd,
    /// A v1beta1 definition that keeps unknown fields at every level.
    PreservingCrd,
    /// Flags are the first words of the prose.
    Discovery,
}

pub(super) fn import(source: &Value, dialect: Dialect) -> Schema {
    let description = text(&source["description"]);
    let says = |flag| dialect == Dialect::Discovery && has_prose_flag(source, flag);
    let is_deprecated = |prose: &str| prose.get(..10).is_some_and(|start| start.eq_ignore_ascii_case("deprecated"));
    let is_custom = matches!(dialect, Dialect::PruningCrd | Dialect::PreservingCrd);
    let spell = |choice: &Value| choice.as_str().map_or_else(|| choice.to_string(), str::to_owned);
    Schema {
        shape: shape(source, dialect),
        // A server holds every integer of a custom object in 64 bits.
        format: format(source).filter(|format| *format != Format::Int32 || !is_custom),
        choices: items(&source["enum"]).filter(|choice| !choice.is_null()).map(spell).collect(),
        bounds: Some(bounds(source)).filter(|bounds| *bounds != Bounds::default()).map(Box::new),
        read_only: source["readOnly"] == true || says("Output only"),
        input_only: source["writeOnly"] == true || says("Input only"),
        immutable: says("Immutable"),
        deprecated: source["deprecated"] == true || description.as_deref().is_some_and(is_deprecated),
        nullable: source["nullable"] == true,
        default: default(source, dialect),
        description,
    }
}

/// Google's prose opens with flags, as in "Required. Immutable. The name…".
fn has_prose_flag(source: &Value, flag: &str) -> bool {
    const FLAGS: [&str; 6] = ["Required", "Optional", "Output only", "Input only", "Immutable", "Identifier"];
    let sentences = source["description"].as_str().unwrap_or_default().split('.').map(str::trim);
    sentences.take_while(|sentence| FLAGS.contains(sentence)).any(|sentence| sentence == flag)
}

/// Kubernetes' OpenAPI v3 gives Go's zero value as the default of every required field, which fills nothing in.
fn default(source: &Value, dialect: Dialect) -> Option<String> {
    let default = source.get("default")?.to_string();
    let is_zero = matches!(default.as_str(), "\"\"" | "0" | "{}" | "false");
    (dialect != Dialect::OpenApi || !is_zero).then_some(default)
}

fn shape(source: &Value, dialect: Dialect) -> Shape {
    // OpenAPI v3 wraps a reference in `allOf` to give it siblings.
    let wrapped = source["allOf"].as_array().filter(|all| all.len() == 1).map(|all| &all[0]);
    if let Some(target) = source["$ref"].as_str().or_else(|| wrapped?["$ref"].as_str()) {
        return Shape::Ref(target.rsplit('/').next().unwrap_or(target).to_owned());
    }
    if source["x-kubernetes-int-or-string"] == true || source["format"] == "int-or-string" {
        return Shape::IntOrString;
    }
    match source["type"].as_str() {
        Some("boolean") => Shape::Boolean,
        Some("integer") => Shape::Integer,
        Some("number") => Shape::Number,
        Some("string")
            if dialect == Dialect::Discovery && (source["format"] == "int64" || source["format"] == "uint64") =>
        {
            Shape::Int64String
        }
        Some("string") => Shape::String,
        Some("array") => Shape::List(Box::new(list(source, dialect))),
        Some("object") => Shape::Object(Box::new(object(source, dialect))),
        None if source["properties"].is_object() => Shape::Object(Box::new(object(source, dialect))),
        _ => Shape::Any,
    }
}

fn format(source: &Value) -> Option<Format> {
    Some(match source["format"].as_str()? {
        "int32" => Format::Int32,
        "int64" => Format::Int64,
        "byte" => Format::Byte,
        "date-time" | "google-datetime" => Format::DateTime,
        "google-fieldmask" => Format::FieldMask,
        "ipv4" => Format::Ipv4,
        "ipv6" => Format::Ipv6,
        "cidr" => Format::Cidr,
        _ => return None,
    })
}

fn bounds(source: &Value) -> Bounds {
    // Discovery writes its limits as strings.
    let number = |key: &str| source[key].as_f64().or_else(|| source[key].as_str()?.parse().ok());
    let size = |keys: [&str; 3]| keys.iter().find_map(|key| source[key].as_u64());
    Bounds {
        minimum: number("minimum"),
        exclusive_minimum: source["exclusiveMinimum"] == true,
        maximum: number("maximum"),
        exclusive_maximum: source["exclusiveMaximum"] == true,
        min_size: size(["minLength", "minItems", "minProperties"]),
        max_size: size(["maxLength", "maxItems", "maxProperties"]),
        pattern: source["pattern"].as_str().map(Pattern::new),
    }
}

fn list(source: &Value, dialect: Dialect) -> List {
    let mut keys = strings(&source["x-kubernetes-list-map-keys"]);
    if keys.is_empty() {
        keys.extend(text(&source["x-kubernetes-patch-merge-key"]));
    }
    let list_type = match source["x-kubernetes-list-type"].as_str() {
        Some("set") => ListType::Set,
        Some("map") | None if !keys.is_empty() => ListType::Map,
        _ => ListType::Atomic,
    };
    let mut items = import(&source["items"], dialect);
    // On a list, the marker applies to the items.
    if let Shape::Object(object) = &mut items.shape {
        object.preserve_unknown |= source["x-kubernetes-preserve-unknown-fields"] == true;
    }
    List { items, list_type, keys }
}

fn object(source: &Value, dialect: Dialect) -> Object {
    let properties = || entries(&source["properties"]);
    let others = &source["additionalProperties"];
    let mut required = strings(&source["required"]);
    if dialect == Dialect::Discovery {
        required
            .extend(properties().filter(|(_, field)| has_prose_flag(field, "Required")).map(|(name, _)| name.clone()));
    }
    required.sort();
    let is_open = match dialect {
        Dialect::OpenApi => properties().next().is_none() || source["allOf"].is_array(),
        Dialect::PreservingCrd => true,
        Dialect::PruningCrd | Dialect::Discovery => false,
    };
    let mut object = Object {
        fields: properties().map(|(name, field)| (name.clone(), import(field, dialect))).collect(),
        required,
        values: others.is_object().then(|| import(others, dialect)),
        preserve_unknown: is_open || *others == true || source["x-kubernetes-preserve-unknown-fields"] == true,
        embedded_resource: source["x-kubernetes-embedded-resource"] == true,
    };
    if object.embedded_resource {
        add_resource_fields(&mut object);
    }
    object
}

/// The fields that every Kubernetes object has, whatever its schema says.
pub(super) fn add_resource_fields(object: &mut Object) {
    for name in ["apiVersion", "kind"] {
        object.fields.entry(name.to_owned()).or_insert_with(|| Shape::String.into());
    }
    object.fields.insert("metadata".to_owned(), Schema::reference(&format!("{META}ObjectMeta")));
}
