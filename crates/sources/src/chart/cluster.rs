//! The cluster that a copy of a chart goes to.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::try_join_all;
use parking_lot::Mutex;
use serde_json::Value;
use windlass_catalog::KubeVersion;
use windlass_kube_client::Client;
use windlass_model::Problem;
use windlass_transport::Request;

use super::Capabilities;
use super::object::Object;

/// What a chart may know of its cluster.
#[derive(Clone)]
pub struct Cluster {
    pub(super) capabilities: Capabilities,
    /// Nothing for a cluster that is empty: one that is still to be built, or none at all.
    connection: Option<Arc<Connection>>,
}

struct Connection {
    client: Client,
    /// Every render of a run sees the same objects, or it would take their changes for made-up values.
    read: Mutex<HashMap<String, Option<Value>>>,
}

impl Cluster {
    /// One with no objects, and the built-in APIs of a version.
    pub fn empty(version: KubeVersion) -> Self {
        Self { capabilities: Capabilities::built_in(version), connection: None }
    }

    /// A live one.
    pub async fn live(client: Client) -> Result<Self, windlass_kube_client::Error> {
        let capabilities = Capabilities::discover(&client).await?;
        Ok(Self { capabilities, connection: Some(Arc::new(Connection { client, read: Mutex::default() })) })
    }

    pub(super) fn with(&self, capabilities: Capabilities) -> Self {
        Self { capabilities, connection: self.connection.clone() }
    }

    /// Its address, unless it is empty.
    pub(super) fn server(&self) -> Option<&str> {
        self.connection.as_ref().map(|connection| connection.client.server())
    }

    /// What a path of the API holds.
    pub(super) async fn get(&self, path: &str) -> Result<Option<Value>, windlass_kube_client::Error> {
        let Some(connection) = &self.connection else { return Ok(None) };
        if let Some(known) = connection.read.lock().get(path) {
            return Ok(known.clone());
        }
        let found = match connection.client.fetch(Request::get(path)).await {
            // For a kind that this run is about to add, the reply is no `Status`.
            Err(error) if error.code() == Some(404) => None,
            found => Some(found?),
        };
        Ok(connection.read.lock().entry(path.to_owned()).or_insert(found).clone())
    }

    /// The live form of a rendered object.
    pub(super) async fn twin_of(&self, object: &Object) -> Result<Option<Value>, Problem> {
        let (api_version, kind) = (object.value()["apiVersion"].as_str().unwrap_or_default(), object.kind());
        let Some(path) = self.capabilities.path(api_version, kind, object.namespace(), object.name()) else {
            return Ok(None);
        };
        self.get(&path).await.map_err(|error| Problem::error(format!("cannot read {kind}/{}: {error}", object.name())))
    }

    /// Whether a release is installed: whether any of its objects exists, but for those that outlive releases.
    pub(super) async fn has_any(&self, objects: &[Object]) -> Result<bool, Problem> {
        let counts = |object: &&Object| {
            !["Namespace", "CustomResourceDefinition"].contains(&object.kind())
                && !object.is_hook()
                && object.annotation("helm.sh/resource-policy") != Some("keep")
        };
        let objects: Vec<_> = objects.iter().filter(counts).collect();
        // Most runs find the first one.
        for objects in <[_; 2]>::from(objects.split_at(objects.len().min(1))) {
            if try_join_all(objects.iter().map(|object| self.twin_of(object))).await?.iter().any(Option::is_some) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a Namespace is surely not there.
    pub(super) async fn lacks_namespace(&self, name: &str) -> bool {
        matches!(self.get(&format!("/api/v1/namespaces/{name}")).await, Ok(None))
    }
}
