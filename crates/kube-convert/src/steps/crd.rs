//! CustomResourceDefinitions.

use serde_json::{Value, json};

use super::Findings;
use super::edit::{fill, get, get_mut, is_unset, items, relocate, take};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const STRUCTURAL: &str = "make the schema structural: give every field a type, outside any allOf, anyOf, oneOf or not";

/// What used to be said once for all versions, and its name within each.
const SHARED: [(&str, &str); 3] = [
    ("spec.validation", "schema"),
    ("spec.subresources", "subresources"),
    ("spec.additionalPrinterColumns", "additionalPrinterColumns"),
];

pub fn definition(object: &mut Value, findings: &mut Findings) {
    findings.keep_default(object, "spec.scope", "Namespaced");
    require_approval(object, findings);
    check_schemas(object, findings);
    if let Some(name) = take(object, "spec.version") {
        fill(object, "spec.versions", json!([{"name": name, "served": true, "storage": true}]));
        findings.note("spec.version is now in spec.versions");
    }
    for (old, new) in SHARED {
        let Some(shared) = take(object, old) else { continue };
        for version in items(object, "spec.versions") {
            fill(version, new, shared.clone());
        }
        findings.note(format!("{old} is now each version's {new}"));
    }
    let keeps_unknown = take(object, "spec.preserveUnknownFields").is_none_or(|keeps| keeps != false);
    for version in items(object, "spec.versions") {
        fill(version, "served", false);
        fill(version, "storage", false);
        for column in items(version, "additionalPrinterColumns") {
            relocate(column, "JSONPath", "jsonPath");
        }
        // A custom object is always a map, so saying so changes nothing.
        fill(version, "schema.openAPIV3Schema.type", "object");
        if let Some(schema) = get_mut(version, "schema.openAPIV3Schema").filter(|_| keeps_unknown) {
            keep_unknown_fields(schema, true);
            findings.note(format!("unknown fields are still kept, by {PRESERVE}"));
        }
    }
    findings.rename(object, "spec.conversion.webhookClientConfig", "spec.conversion.webhook.clientConfig");
    let review_versions = "spec.conversion.webhook.conversionReviewVersions";
    findings.rename(object, "spec.conversion.conversionReviewVersions", review_versions);
    if get(object, "spec.conversion.strategy") == "Webhook" {
        findings.keep_default(object, review_versions, json!(["v1beta1"]));
    }
}

fn require_approval(object: &Value, findings: &mut Findings) {
    let group = format!(".{}", get(object, "spec.group").as_str().unwrap_or_default());
    let protected = group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io");
    if protected && is_unset(&get(object, "metadata.annotations")["api-approved.kubernetes.io"]) {
        findings.refuse(
            "spec.group",
            "a group under k8s.io or kubernetes.io now needs approval",
            "add the annotation api-approved.kubernetes.io, with the approval's URL or a text that starts with `unapproved`",
        );
    }
}

/// Pruning starts again at every object that has a schema, so each needs the mark. A resource's metadata may not have it.
fn keep_unknown_fields(schema: &mut Value, is_root: bool) {
    let is_resource = is_root || schema["x-kubernetes-embedded-resource"] == true;
    if schema["type"] == "object" && !schema["additionalProperties"].is_object() {
        fill(schema, PRESERVE, true);
    }
    for (name, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if !(is_resource && name == "metadata") {
            keep_unknown_fields(property, false);
        }
    }
    for key in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(key) {
            keep_unknown_fields(inner, false);
        }
    }
}

fn check_schemas(object: &Value, findings: &mut Findings) {
    let shared = "spec.validation.openAPIV3Schema";
    check_root(get(object, shared), shared, findings);
    for (index, version) in get(object, "spec.versions").as_array().into_iter().flatten().enumerate() {
        let path = format!("spec.versions[{index}].schema.openAPIV3Schema");
        check_root(get(version, "schema.openAPIV3Schema"), &path, findings);
    }
}

fn check_root(schema: &Value, path: &str, findings: &mut Findings) {
    let mut constrained = get(schema, "properties.metadata.properties").as_object().into_iter().flatten();
    if constrained.any(|(name, _)| name != "name" && name != "generateName") {
        let hint = "keep only name and generateName in the schema of metadata";
        findings.refuse(format!("{path}.properties.metadata"), "a structural schema may not constrain metadata", hint);
    }
    check_structure(schema, path, findings);
}

fn check_structure(schema: &Value, path: &str, findings: &mut Findings) {
    if schema["type"] == "array" && schema["items"].is_null() {
        findings.refuse(path, format!("the schema is not structural, as {path} has no items"), STRUCTURAL);
    }
    if schema[INT_OR_STRING] != true && alternatives(schema).any(declares_structure) {
        let reason = format!("the schema is not structural, as {path} declares a type or a default in an alternative");
        findings.refuse(path, reason, STRUCTURAL);
    }
    for (name, inner) in children(schema) {
        let path = format!("{path}.{name}");
        if is_unset(&inner["type"]) && inner[PRESERVE] != true && inner[INT_OR_STRING] != true {
            findings.refuse(&path, format!("the schema is not structural, as {path} has no type"), STRUCTURAL);
        }
        check_structure(inner, &path, findings);
    }
}

fn declares_structure(schema: &Value) -> bool {
    ["type", "default", "additionalProperties"].iter().any(|key| !schema[key].is_null())
        || children(schema).any(|(_, inner)| declares_structure(inner))
        || alternatives(schema).any(declares_structure)
}

fn children(schema: &Value) -> impl Iterator<Item = (String, &Value)> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let others = ["items", "additionalProperties"].map(|key| (key.to_owned(), &schema[key]));
    properties
        .map(|(name, inner)| (format!("properties.{name}"), inner))
        .chain(others)
        .filter(|(_, inner)| inner.is_object())
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten().chain(schema.get("not"))
}
