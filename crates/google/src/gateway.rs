//! Reaching a cluster's Kubernetes API through Connect Gateway.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;
use windlass_model::{Problem, Selector};
use windlass_transport::{Connections, Credentials, Request};

use crate::client::Client;
use crate::error::ApiError;
use crate::kind::Tier;
use crate::live::Live;
use crate::name::{Defaults, Membership, Name, is_project_number, url_path};

pub(crate) const RESOURCE_MANAGER: &str = "https://cloudresourcemanager.googleapis.com/";
/// How long a list of clusters saves reading one of them.
const LISTED_FOR: Duration = Duration::from_secs(60);

/// The way into one cluster.
#[derive(Clone)]
pub struct Gateway {
    /// The URL of its Kubernetes API, with a path prefix.
    pub endpoint: String,
    /// Our Google token, which all clusters share.
    pub credentials: Credentials,
    /// They share these too, or a fleet would need a socket for each.
    pub connections: Connections,
}

/// What the ways into all clusters have in common.
#[derive(Default)]
pub(crate) struct Gateways {
    connections: Connections,
    project_numbers: Mutex<HashMap<String, Arc<OnceCell<Option<String>>>>>,
    /// Each cluster's membership, as it was just listed. It serves once, so that a second attempt reads the cluster.
    listed: Mutex<HashMap<Name, (Instant, Value)>>,
}

impl Gateways {
    /// Takes note of a new list of clusters, in place of the last.
    pub fn note<'a>(&self, clusters: impl Iterator<Item = (&'a Name, &'a Value)>) {
        let members = clusters.filter(|(_, cluster)| Membership::of(&cluster["fleet"]["membership"]).is_some());
        let note =
            |(name, cluster): (&Name, &Value)| (name.clone(), (Instant::now(), cluster["fleet"]["membership"].clone()));
        *self.listed.lock() = members.map(note).collect();
    }

    /// For a cluster that is about to be written, and may go or get another membership.
    pub fn forget(&self, cluster: &Name) {
        self.listed.lock().remove(cluster);
    }

    fn take(&self, cluster: &Name) -> Option<Value> {
        self.listed.lock().remove(cluster).filter(|(at, _)| at.elapsed() < LISTED_FOR).map(|(_, membership)| membership)
    }
}

impl Client {
    /// The way into a cluster; `None` if the cluster surely does not exist.
    pub async fn gateway(&self, cluster: &Selector, defaults: &Defaults) -> Result<Option<Gateway>, Problem> {
        let name = Name::selected(cluster, defaults)?;
        let found = self.gateway_to(&name).await;
        found.map_err(|problem| problem.about(&name.address()))
    }

    async fn gateway_to(&self, name: &Name) -> Result<Option<Gateway>, Problem> {
        if name.kind.tier == Tier::Pool {
            return Err(Problem::error("a node pool has no Kubernetes API").hint("name its cluster instead"));
        }
        let cluster = match self.gateways().take(name) {
            Some(membership) => Some(serde_json::json!({"fleet": {"membership": membership}})),
            None => self.get(name).await?,
        };
        let Some(cluster) = cluster else { return Ok(None) };
        let membership = Membership::of(&cluster["fleet"]["membership"]).ok_or_else(|| {
            Problem::error(format!("it is not in a fleet yet; its state is {}", Live(&cluster).state()))
                .hint("wait until it is RUNNING, or reach it directly with `context` on its entry of `clusters`")
        })?;
        let root = match membership.location {
            "global" => "https://connectgateway.googleapis.com/".to_owned(),
            region => format!("https://{region}-connectgateway.googleapis.com/"),
        };
        let project = self.project_number(membership.project).await;
        let full_name = format!("projects/{project}/locations/{}/memberships/{}", membership.location, membership.id);
        let reply = self.send(&root, Request::get(url_path("v1", &full_name) + ":generateCredentials")).await;
        let reply = reply.map_err(|error| {
            Problem::error(format!("Connect Gateway cannot be used: {error}")).hint(
                "enable connectgateway.googleapis.com, grant this account gkehub.gateway.get and \
                 gkehub.gateway.generateCredentials, and list it in the cluster's `adminUsers`; or set `context` on its entry of `clusters`",
            )
        })?;
        let endpoint = reply["endpoint"].as_str().unwrap_or_default();
        let endpoint = if endpoint.contains("://") { endpoint.to_owned() } else { format!("https://{endpoint}") };
        if !self.may_receive_token(&endpoint) {
            return Err(Problem::error(format!(
                "Connect Gateway named {endpoint}, which may not have our Google token"
            ))
            .hint("check --google-endpoint, or set `context` on the cluster's entry of `clusters`"));
        }
        let credentials = self.account().map_err(ApiError::from)?.credentials.clone();
        Ok(Some(Gateway { endpoint, credentials, connections: self.gateways().connections.clone() }))
    }

    /// gcloud sends the gateway a project's number. Someone who may not look it up can still try with the id.
    async fn project_number(&self, project: &str) -> String {
        if is_project_number(project) {
            return project.to_owned();
        }
        let look_up = async || {
            let reply = self.send(RESOURCE_MANAGER, Request::get(url_path("v1", &format!("projects/{project}")))).await;
            reply.unwrap_or_default()["projectNumber"].as_str().map(str::to_owned)
        };
        let numbers = &self.gateways().project_numbers;
        let shared = numbers.lock().entry(project.to_owned()).or_default().clone();
        shared.get_or_init(look_up).await.clone().unwrap_or_else(|| {
            // Those who waited share the failure, and whoever comes later asks again.
            numbers.lock().remove(project);
            project.to_owned()
        })
    }
}
