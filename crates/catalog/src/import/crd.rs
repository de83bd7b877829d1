//! CustomResourceDefinitions, with the operations that a server derives from one.

use heck::ToUpperCamelCase;
use serde_json::Value;

use super::schema::{self, Dialect};
use super::{ImportError, items, text};
use crate::api::{Api, Family};
use crate::builtin;
use crate::model::{Gvk, Kind, Operation};
use crate::schema::{Object, Schema, Shape};
use crate::served::KubeVersion;

pub(super) fn import(document: &Value) -> Result<Api, ImportError> {
    let spec = &document["spec"];
    let incomplete = |field| ImportError::Incomplete { sort: "CustomResourceDefinition", field };
    let word = |value: &Value, field| {
        let is_word = |word: &String| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.');
        text(value).filter(is_word).ok_or(incomplete(field))
    };
    let group = word(&spec["group"], "spec.group")?;
    let name = word(&spec["names"]["kind"], "spec.names.kind")?;
    let plural = word(&spec["names"]["plural"], "spec.names.plural")?;
    let is_beta = document["apiVersion"] == "apiextensions.k8s.io/v1beta1";
    let preserves = spec["preserveUnknownFields"].as_bool().unwrap_or(is_beta);
    let dialect = if preserves { Dialect::PreservingCrd } else { Dialect::PruningCrd };

    let mut versions: Vec<_> = items(&spec["versions"]).map(|version| (&version["name"], version)).collect();
    if versions.is_empty() {
        versions.push((&spec["version"], &Value::Null));
    }
    let mut api = Api::new(&format!("{plural}.{group}"), "", Family::Kubernetes);
    for (version, source) in versions.into_iter().filter(|(_, source)| source["served"] != false) {
        let gvk = Gvk { group: group.clone(), version: word(version, "spec.versions")?, kind: name.clone() };
        let schema_name = format!("{group}.{}.{name}", gvk.version);
        let root = source.get("schema").unwrap_or(&spec["validation"]);
        let deprecated = source["deprecated"] == true;
        api.add_schema(&schema_name, Schema { deprecated, ..root_schema(&root["openAPIV3Schema"], dialect) });
        let kind = Kind { gvk, plural: plural.clone(), namespaced: spec["scope"] != "Cluster", schema_name };
        for operation in operations(&kind, source.get("subresources").unwrap_or(&spec["subresources"])) {
            api.add_operation(operation);
        }
        api.kinds.push(kind);
    }
    Ok(api)
}

fn root_schema(source: &Value, dialect: Dialect) -> Schema {
    let schema = schema::import(source, dialect);
    let mut object = match schema.shape {
        Shape::Object(object) => object,
        _ => Box::new(Object { preserve_unknown: true, ..Object::default() }),
    };
    schema::add_resource_fields(&mut object);
    Schema { shape: Shape::Object(object), ..schema }
}

/// Every resource has the same operations, so a Deployment's serve as the pattern.
fn operations(kind: &Kind, subresources: &Value) -> Vec<Operation> {
    const PREFIX: &str = "/apis/apps/v1/";
    const NAMESPACE: &str = "namespaces/{namespace}/";
    let patterns = builtin::kubernetes(KubeVersion::NEWEST).operations.iter();
    let derived = patterns.filter(|entry| entry.path.starts_with(PREFIX)).filter_map(|entry| {
        let (scope, below) = entry.path[PREFIX.len()..].split_once("deployments")?;
        let subresource = below.strip_prefix("/{name}/");
        let scope = match scope {
            NAMESPACE if !kind.namespaced => "",
            NAMESPACE | "" if kind.namespaced => scope,
            _ => return None,
        };
        if subresource.is_some_and(|name| subresources[name].is_null()) {
            return None;
        }
        let mut operation = entry.operation.get().clone();
        operation.path = format!("/apis/{}/{scope}{}{below}", kind.gvk.api_version(), kind.plural);
        retarget(&mut operation, kind);
        Some(operation)
    });
    derived.collect()
}

fn retarget(operation: &mut Operation, kind: &Kind) {
    let Gvk { group, version, kind: name } = &kind.gvk;
    if !kind.namespaced {
        operation.id = operation.id.replace("Namespaced", "");
        operation.parameters.retain(|parameter| parameter.name != "namespace");
    }
    let group_version = group.trim_end_matches(".k8s.io").to_upper_camel_case() + &version.to_upper_camel_case();
    operation.id = operation.id.replace("Deployment", name).replacen("AppsV1", &group_version, 1);
    operation.consumes.retain(|content_type| !content_type.contains("strategic"));
    if let Some(gvk) = operation.gvk.as_mut().filter(|gvk| gvk.kind == "Deployment") {
        *gvk = kind.gvk.clone();
    }
    for schema in operation.body.iter_mut().chain(&mut operation.response) {
        match &schema.shape {
            Shape::Ref(target) if target.ends_with(".Deployment") => *schema = Schema::reference(&kind.schema_name),
            Shape::Ref(target) if target.ends_with(".DeploymentList") => *schema = Schema::default(),
            _ => {}
        }
    }
}
