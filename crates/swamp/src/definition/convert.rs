//! Turns a definition's arguments into a GKE On-Prem document.

use serde_json::{Map, Value, json};
use windlass_catalog::{Node, builtin};
use windlass_model::{FieldPath, Marked};
use windlass_stack::GKE_GROUP;
use windlass_stack::expr::{graft, part};

use super::identity::id_key;
use super::{ENROLL, Identity};

/// Arguments that say how to reach the API.
pub(crate) const CONNECTION: [&str; 5] = ["accessToken", "credentialsJson", "scopes", "quotaProject", "apiEndpoint"];
/// Arguments that say which resource, or which version of it.
pub(super) const IDENTITY: [&str; 5] = ["name", "parent", "project", "location", "etag"];

/// The document for an expanded definition.
pub(crate) fn to_document(definition: &Marked, identity: &Identity) -> Marked {
    let Identity { kind, name, parent, project, location } = identity;
    let metadata = [("name", name), ("parent", parent), ("project", project), ("location", location)];
    let metadata: Value = metadata.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?))).collect();
    let mut document =
        Marked::from(json!({"apiVersion": format!("{GKE_GROUP}/v1"), "kind": kind, "metadata": metadata, "spec": {}}));

    let id_key = id_key(kind);
    for (key, mut argument) in entries(definition, &["globalArguments"]) {
        let section = match key {
            _ if key == id_key || IDENTITY.contains(&key) || CONNECTION.contains(&key) => continue,
            "allowPreflightFailure" | "skipValidations" => "options",
            _ => "spec",
        };
        if section == "options" && argument.unknown.is_empty() {
            argument.value = option(key, argument.value);
        }
        if section == "spec" || !argument.value.is_null() {
            document.value[section][key] = graft(&mut document, &FieldPath::keys([section, key]), argument);
        }
    }
    if definition.value["methods"].get(ENROLL).is_some() {
        document.value[ENROLL] = Map::new().into();
        for (key, argument) in entries(definition, &["methods", ENROLL, "arguments"]) {
            if key != id_key && key != "waitForReady" {
                document.value[ENROLL][key] = graft(&mut document, &FieldPath::keys([ENROLL, key]), argument);
            }
        }
    }
    if let Some(schema) = builtin::gke_on_prem().schema(kind) {
        drop_output_only(&mut document.value["spec"], schema);
    }
    let Marked { value, secret, unknown } = &mut document;
    for marks in [secret, unknown] {
        marks.retain(|mark| mark.get(value).is_some());
    }
    document
}

fn entries<'a>(definition: &'a Marked, keys: &[&str]) -> impl Iterator<Item = (&'a str, Marked)> + use<'a> {
    let path = FieldPath::keys(keys.iter().copied());
    let map = path.get(&definition.value).and_then(Value::as_object);
    map.into_iter().flat_map(Map::keys).map(move |key| (key.as_str(), part(definition, &path.join(key.as_str()))))
}

/// swamp writes request parameters as text. One that asks for nothing becomes null.
fn option(key: &str, value: Value) -> Value {
    match (key, value.as_str().map(str::trim)) {
        (_, Some("")) | ("allowPreflightFailure", Some("false")) => Value::Null,
        ("allowPreflightFailure", Some("true")) => true.into(),
        ("skipValidations", Some(names)) => names.split(',').map(str::trim).collect(),
        _ => value,
    }
}

fn drop_output_only(value: &mut Value, schema: Node) {
    match (value, schema.items()) {
        (Value::Object(map), _) => map.retain(|key, value| match schema.field(key) {
            Some(field) if field.read_only() => false,
            Some(field) => {
                drop_output_only(value, field);
                true
            }
            None => true,
        }),
        (Value::Array(items), Some(schema)) => items.iter_mut().for_each(|item| drop_output_only(item, schema)),
        _ => {}
    }
}
