//! Google Discovery documents.

use serde_json::Value;

use super::schema::{self, Dialect};
use super::{ImportError, entries, text};
use crate::api::{Api, Family};
use crate::model::{Gvk, Kind, Location, Method, Operation, Parameter};

pub(super) fn import(document: &Value) -> Result<Api, ImportError> {
    let required = |field| text(&document[field]).ok_or(ImportError::Incomplete { sort: "Discovery document", field });
    let mut api = Api::new(&required("name")?, &required("version")?, Family::Google);
    api.root_url = Some(required("rootUrl")?);
    for (name, source) in entries(&document["schemas"]) {
        api.add_schema(name, schema::import(source, Dialect::Discovery));
    }
    add_resource(&mut api, document["servicePath"].as_str().unwrap_or_default(), "", document);
    Ok(api)
}

fn add_resource(api: &mut Api, service_path: &str, name: &str, resource: &Value) {
    for (_, method) in entries(&resource["methods"]) {
        if let Some(operation) = operation(service_path, method) {
            api.add_operation(operation);
        }
    }
    let creates = ["create", "insert"].iter().find_map(|verb| text(&resource["methods"][verb]["request"]["$ref"]));
    // Some APIs wrap the resource in a request message, so what `get` returns has the last word.
    if let Some(kind) = creates.map(|sent| text(&resource["methods"]["get"]["response"]["$ref"]).unwrap_or(sent)) {
        let gvk =
            Gvk { group: format!("{}.googleapis.com", api.name), version: api.version.clone(), kind: kind.clone() };
        api.kinds.push(Kind { gvk, plural: name.to_owned(), namespaced: false, schema_name: kind });
    }
    for (name, child) in entries(&resource["resources"]) {
        add_resource(api, service_path, name, child);
    }
}

fn operation(service_path: &str, source: &Value) -> Option<Operation> {
    let payload = |key: &str| source.get(key).map(|payload| schema::import(payload, Dialect::Discovery));
    let json_if = |key: &str| source.get(key).map(|_| "application/json".to_owned()).into_iter().collect();
    let path = format!("{service_path}{}", source["path"].as_str()?);
    Some(Operation {
        id: text(&source["id"])?,
        method: Method::parse(source["httpMethod"].as_str()?)?,
        path: format!("/{}", path.trim_start_matches('/')),
        parameters: entries(&source["parameters"]).map(|(name, source)| parameter(name, source)).collect(),
        body: payload("request"),
        body_required: false,
        response: payload("response"),
        consumes: json_if("request"),
        produces: json_if("response"),
        action: None,
        gvk: None,
        deprecated: source["deprecated"] == true,
        description: text(&source["description"]),
    })
}

fn parameter(name: &str, source: &Value) -> Parameter {
    let mut schema = schema::import(source, Dialect::Discovery);
    // A patch's `name` borrows the prose of the resource's field, which may say "Output only".
    schema.read_only = false;
    Parameter {
        name: name.to_owned(),
        location: if source["location"] == "path" { Location::Path } else { Location::Query },
        required: source["required"] == true,
        repeated: source["repeated"] == true,
        schema,
    }
}
