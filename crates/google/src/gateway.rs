//! Reaching a cluster's Kubernetes API through Connect Gateway.

use windlass_model::{Problem, Selector};
use windlass_transport::{Credentials, Request};

use crate::client::Client;
use crate::error::ApiError;
use crate::kind::Tier;
use crate::live::Live;
use crate::name::{Defaults, Membership, Name, is_project_number, url_path};

pub(crate) const RESOURCE_MANAGER: &str = "https://cloudresourcemanager.googleapis.com/";

/// The way into one cluster.
#[derive(Clone)]
pub struct Gateway {
    /// The URL of its Kubernetes API, with a path prefix.
    pub endpoint: String,
    /// Our Google token, which all clusters share.
    pub credentials: Credentials,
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
        let Some(cluster) = self.get(name).await? else { return Ok(None) };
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
        Ok(Some(Gateway { endpoint, credentials }))
    }

    /// gcloud sends the gateway a project's number. Someone who may not look it up can still try with the id.
    async fn project_number(&self, project: &str) -> String {
        if is_project_number(project) {
            return project.to_owned();
        }
        let reply = self.send(RESOURCE_MANAGER, Request::get(url_path("v1", &format!("projects/{project}")))).await;
        reply.unwrap_or_default()["projectNumber"].as_str().unwrap_or(project).to_owned()
    }
}
