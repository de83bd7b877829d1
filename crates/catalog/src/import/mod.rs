//! Turning publishers' documents into the model.

mod corrections;
mod crd;
mod discovery;
mod openapi;
mod schema;

use serde_json::Value;

pub(crate) use self::corrections::is_kubernetes_type;
use crate::api::Api;

/// Why a document describes no API.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ImportError {
    /// It is none of the sorts that can be imported.
    #[error("this is not a CustomResourceDefinition, an OpenAPI document or a Google Discovery document")]
    Unrecognised,
    /// It lacks something that its sort must have.
    #[error("the {sort} has no valid `{field}`")]
    Incomplete {
        /// The sort of document.
        sort: &'static str,
        /// What it lacks.
        field: &'static str,
    },
}

impl Api {
    /// Imports a CustomResourceDefinition (v1 or v1beta1), an OpenAPI v2 or v3 document, or a Google Discovery
    /// document, with its prose.
    pub fn import(document: &Value) -> Result<Self, ImportError> {
        let api = if document["kind"] == "CustomResourceDefinition" {
            crd::import(document)?
        } else if document["kind"] == "discovery#restDescription" || document["discoveryVersion"].is_string() {
            discovery::import(document)?
        } else if !document["swagger"].is_null() || !document["openapi"].is_null() {
            openapi::import(document)
        } else {
            return Err(ImportError::Unrecognised);
        };
        Ok(api.sorted())
    }
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn strings(value: &Value) -> Vec<String> {
    items(value).filter_map(Value::as_str).map(str::to_owned).collect()
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}
