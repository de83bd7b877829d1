//! OpenAPI v2 and v3, with Kubernetes' extensions.

use serde_json::Value;

use super::schema::{self, Dialect};
use super::{corrections, entries, items, strings, text};
use crate::api::{Api, Family};
use crate::model::{Gvk, Kind, Location, Method, Operation, Parameter};
use crate::schema::{Schema, Shape};

const GVK: &str = "x-kubernetes-group-version-kind";

pub(super) fn import(document: &Value) -> Api {
    let info = |key: &str| document["info"][key].as_str();
    let mut api = Api::new(info("title").unwrap_or("OpenAPI"), info("version").unwrap_or_default(), Family::Kubernetes);
    let mut typed = Vec::new();
    for (name, source) in entries(&document["definitions"]).chain(entries(&document["components"]["schemas"])) {
        let mut schema = schema::import(source, Dialect::OpenApi);
        corrections::apply(name, &mut schema);
        api.add_schema(name, schema);
        typed.extend(items(&source[GVK]).filter_map(gvk).map(|gvk| (gvk, name)));
    }
    let base = document["basePath"].as_str().unwrap_or_default().trim_matches('/');
    for (path, item) in entries(&document["paths"]) {
        let path = path.trim_start_matches('/');
        let path = if base.is_empty() { format!("/{path}") } else { format!("/{base}/{path}") };
        for (method, source) in entries(item) {
            let Some(method) = Method::parse(method) else { continue };
            let operation = operation(document, method, &path, item, source);
            api.kinds.extend(kind(&operation, &typed));
            api.add_operation(operation);
        }
    }
    // A namespaced kind is also listed across namespaces, and the first entry for a kind is the one that stays.
    api.kinds.sort_by_key(|kind| !kind.namespaced);
    api
}

fn gvk(source: &Value) -> Option<Gvk> {
    let group = source["group"].as_str().unwrap_or_default().to_owned();
    Some(Gvk { group, version: text(&source["version"])?, kind: text(&source["kind"])? })
}

/// The kind whose collection this operation lists or adds to.
fn kind(operation: &Operation, typed: &[(Gvk, &String)]) -> Option<Kind> {
    if !matches!(operation.action.as_deref(), Some("post" | "list")) || operation.path.contains("{name}") {
        return None;
    }
    let (gvk, schema_name) = typed.iter().find(|(gvk, _)| Some(gvk) == operation.gvk.as_ref())?;
    Some(Kind {
        gvk: gvk.clone(),
        plural: operation.path.rsplit('/').next()?.to_owned(),
        namespaced: operation.path.contains("{namespace}"),
        schema_name: (*schema_name).clone(),
    })
}

/// Follows a reference to a shared parameter, body or response.
fn shared<'d>(document: &'d Value, source: &'d Value) -> &'d Value {
    source["$ref"].as_str().and_then(|target| document.pointer(target.strip_prefix('#')?)).unwrap_or(source)
}

fn operation(document: &Value, method: Method, path: &str, item: &Value, source: &Value) -> Operation {
    let declared: Vec<_> =
        items(&source["parameters"]).chain(items(&item["parameters"])).map(|source| shared(document, source)).collect();
    let mut parameters: Vec<_> = declared.iter().filter_map(|source| parameter(source)).collect();
    // A proxy has `path` both in its path and in its query. One argument can mean only one of them.
    parameters.sort_by_key(|parameter| (parameter.name.clone(), parameter.location as u8));
    parameters.dedup_by(|a, b| a.name == b.name);

    let v2_body = declared.iter().copied().find(|source| source["in"] == "body");
    let body = v2_body.unwrap_or_else(|| shared(document, &source["requestBody"]));
    let success = entries(&source["responses"]).filter(|(status, _)| status.starts_with('2'));
    let response = success.min_by_key(|(status, _)| *status).map_or(&Value::Null, |(_, reply)| shared(document, reply));
    let content_types = |payload: &Value, v2_key: &str| {
        let mut types = strings(source.get(v2_key).unwrap_or(&document[v2_key]));
        types.extend(entries(&payload["content"]).map(|(name, _)| name.clone()));
        types.sort();
        types
    };
    let action = text(&source["x-kubernetes-action"]);
    let is_proxy = action.as_deref() == Some("connect");
    Operation {
        id: text(&source["operationId"]).unwrap_or_else(|| crate::snake_case(&format!("{method} {path}"))),
        method,
        path: if is_proxy { path.replace("{path}", "{+path}") } else { path.to_owned() },
        parameters,
        body: payload_schema(body),
        body_required: body["required"] == true && method != Method::Delete,
        response: payload_schema(response),
        consumes: content_types(body, "consumes"),
        produces: content_types(response, "produces"),
        deprecated: source["deprecated"] == true || action.as_deref().is_some_and(|action| action.starts_with("watch")),
        action,
        gvk: gvk(&source[GVK]),
        description: text(&source["description"]).or_else(|| text(&source["summary"])),
    }
}

fn payload_schema(payload: &Value) -> Option<Schema> {
    let content = &payload["content"];
    let holder = content.get("application/json").or_else(|| entries(content).next().map(|(_, first)| first));
    holder.unwrap_or(payload).get("schema").map(|source| schema::import(source, Dialect::OpenApi))
}

fn parameter(source: &Value) -> Option<Parameter> {
    let location = match source["in"].as_str()? {
        "path" => Location::Path,
        "query" => Location::Query,
        _ => return None,
    };
    let declared = schema::import(source.get("schema").unwrap_or(source), Dialect::OpenApi);
    let (repeated, schema) = match declared.shape {
        Shape::List(list) => (true, list.items),
        _ => (false, declared),
    };
    Some(Parameter {
        name: text(&source["name"])?,
        location,
        required: location == Location::Path || source["required"] == true,
        repeated,
        schema: Schema { description: text(&source["description"]), ..schema },
    })
}
