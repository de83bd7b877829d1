//! An HTTP request, read as a call of one of the API's methods.

use std::time::Duration;

use axum::http::{Method, Uri};
use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_catalog::{Location, Node, OperationRef, Shape, builtin};

use super::fields::Fields;
use super::kinds::Kind;
use super::message;
use super::name::Name;
use super::status::{Code, Status};

/// Parameters that every Google API takes, and that change nothing here.
const SYSTEM_PARAMETERS: [&str; 6] = ["alt", "fields", "key", "prettyPrint", "quotaUser", ".xgafv"];

pub(super) struct Call {
    /// The Discovery id, such as `gkeonprem.projects.locations.vmwareClusters.create`.
    pub method: String,
    /// The id's last part but one.
    pub collection: String,
    /// The id's last part.
    pub verb: String,
    /// The resource in the path, which for `create` or `list` is the parent.
    pub name: Name,
    /// The query's parameters, decoded as the fields of one message.
    pub query: Value,
    /// The decoded body, with no output-only fields.
    pub body: Value,
    /// From the query or the body, where it may be output only. Empty if there is none.
    pub etag: String,
    pub response_schema: String,
    pub now: Timestamp,
    pub operation_time: Duration,
}

impl Call {
    pub fn parse(method: &Method, uri: &Uri, body: &[u8], operation_time: Duration) -> Result<Self, Status> {
        let route = windlass_catalog::Method::parse(method.as_str())
            .and_then(|method| builtin::gke_on_prem().route(method, uri.path()))
            .ok_or_else(|| Status::new(Code::NotFound, format!("the API has no method at {method} {}", uri.path())))?;
        let operation = route.operation;
        let query = read_query(operation, uri.query().unwrap_or_default())?;
        let (body, sent) = match operation.body_schema() {
            Some(schema) if !body.is_empty() => {
                let sent = serde_json::from_slice(body).map_err(|error| Status::invalid("body", error.to_string()))?;
                (message::decode(schema, &sent, "")?, sent)
            }
            _ => (json!({}), Value::Null),
        };
        let mut parts = operation.id.rsplit('.').map(str::to_owned);
        Ok(Self {
            method: operation.id.clone(),
            verb: parts.next().unwrap_or_default(),
            collection: parts.next().unwrap_or_default(),
            name: Name::new(route.parameters.into_values().next().unwrap_or_default()),
            etag: if query.has("etag") { &query } else { &sent }.text("etag").to_owned(),
            query,
            body,
            response_schema: operation.response_schema().and_then(Node::name).unwrap_or_default().to_owned(),
            now: Timestamp::now(),
            operation_time,
        })
    }

    pub fn kind(&self) -> Result<&'static Kind, Status> {
        Kind::in_collection(&self.collection).ok_or_else(|| {
            Status::new(Code::Unimplemented, format!("the emulator has no rules for {}", self.collection))
        })
    }

    pub fn validate_only(&self) -> bool {
        self.query.flag("validateOnly") || self.body.flag("validateOnly")
    }

    /// The body of a `create` or a `patch`, less the fields that only say which resource is meant.
    pub fn settable_fields(&self) -> Value {
        let mut fields = self.body.clone();
        fields.put("name", Value::Null);
        fields.put("etag", Value::Null);
        fields
    }
}

fn read_query(operation: OperationRef, text: &str) -> Result<Value, Status> {
    let mut query = json!({});
    for (key, text) in url::form_urlencoded::parse(text.as_bytes()) {
        if SYSTEM_PARAMETERS.contains(&key.trim_start_matches('$')) {
            continue;
        }
        let parameter = operation.operation.parameter(&key).filter(|parameter| parameter.location == Location::Query);
        let parameter = parameter.ok_or_else(|| Status::invalid(&key, "there is no such query parameter"))?;
        if text.is_empty() {
            continue;
        }
        let node = Node::new(operation.api, &parameter.schema);
        // gcloud spells booleans as Python does.
        let text = if *node.shape() == Shape::Boolean { text.to_lowercase().into() } else { text };
        let mut value = message::decode(node, &node.value_from_text(&text), &key)?;
        if parameter.repeated {
            value = query.list(&parameter.name).iter().cloned().chain([value]).collect();
        }
        query.put(&parameter.name, value);
    }
    Ok(query)
}
