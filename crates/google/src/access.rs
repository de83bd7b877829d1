//! What `doctor` asks of Google: whether the token is good, the APIs are on, and the account has its permissions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::json;
use windlass_model::{Problem, Resource};
use windlass_transport::{self as transport, Method, Request};

use crate::client::{Client, ON_PREM, items};
use crate::document::Document;
use crate::error::{ApiError, enable};
use crate::gateway::RESOURCE_MANAGER;
use crate::kind::{KINDS, Kind, Tier};
use crate::name::{Name, url_path};

const SERVICE_USAGE: &str = "https://serviceusage.googleapis.com/";
const GATEWAY_APIS: [&str; 2] = ["connectgateway.googleapis.com", "gkehub.googleapis.com"];
const GATEWAY_PERMISSIONS: [&str; 2] = ["gkehub.gateway.get", "gkehub.gateway.generateCredentials"];

/// Why GKE On-Prem cannot be used in a project.
#[derive(Debug)]
pub enum Obstacle {
    /// There is no token, or the service does not accept it.
    Credentials(Problem),
    /// The API is off or out of reach.
    Api(Problem),
    /// The account may not list clusters.
    Permission(Problem),
}

impl Client {
    /// Makes the first request that a plan would.
    pub async fn check_access(&self, project: &str) -> Result<(), Obstacle> {
        let listed = self.list(&format!("projects/{project}/locations/-/vmwareClusters"), &[]).await;
        listed.map(drop).map_err(|error| match &error {
            ApiError::Transport(transport::Error::Credentials(_)) | ApiError::Refused { status: 401, .. } => {
                Obstacle::Credentials(error.into())
            }
            ApiError::Refused { status: 403, .. } if error.disabled_api().is_none() => {
                Obstacle::Permission(error.into())
            }
            _ => Obstacle::Api(error.into()),
        })
    }

    /// An error for each API that Connect Gateway needs and that is off, and a warning if that cannot be asked.
    pub async fn check_gateway_apis(&self, project: &str) -> Vec<Problem> {
        let ask = async |api: &str| {
            let request = Request::get(url_path("v1", &format!("projects/{project}/services/{api}")));
            match self.send(SERVICE_USAGE, request).await {
                Ok(service) if service["state"] == "DISABLED" => {
                    Some(Problem::error(format!("{api} is not enabled")).hint(enable(api)))
                }
                Ok(_) => None,
                Err(error) => Some(
                    Problem::warning(format!("cannot tell whether {api} is enabled: {error}"))
                        .hint("`gcloud services list` shows it; asking needs serviceusage.services.get"),
                ),
            }
        };
        join_all(GATEWAY_APIS.map(ask)).await.into_iter().flatten().collect()
    }

    /// Asks for the IAM permissions that planning, applying and destroying these resources need in one project.
    pub async fn check_permissions(
        &self,
        project: &str,
        declared: &[Arc<Resource>],
        uses_gateway: bool,
    ) -> Option<Problem> {
        let needs = needs(project, declared, uses_gateway);
        let granted = match self.granted(RESOURCE_MANAGER, &format!("projects/{project}"), needs.keys()).await {
            Ok(granted) => granted,
            Err(error) => {
                let warning = Problem::warning(format!("the account's permissions cannot be read: {error}"));
                return Some(warning.hint(enable("cloudresourcemanager.googleapis.com")));
            }
        };
        let mut missing = Vec::new();
        for (permission, resources) in needs.iter().filter(|(permission, _)| !granted.contains(*permission)) {
            // A role can also be granted on single clusters.
            let on = async |name: &Name| {
                self.granted(ON_PREM, &name.to_string(), [permission]).await.is_ok_and(|it| it.contains(permission))
            };
            if resources.is_empty() || join_all(resources.iter().map(on)).await.contains(&false) {
                missing.push(permission.as_str());
            }
        }
        (!missing.is_empty()).then(|| {
            Problem::error(format!("the account lacks {}", missing.join(", ")))
                .hint("grant it roles/gkeonprem.admin, and for Connect Gateway roles/gkehub.gatewayEditor, or a role with these permissions")
        })
    }

    async fn granted(
        &self,
        root: &str,
        name: &str,
        permissions: impl IntoIterator<Item = &String>,
    ) -> Result<BTreeSet<String>, ApiError> {
        let request = Request::new(Method::POST, url_path("v1", &name) + ":testIamPermissions");
        let question = json!({"permissions": Vec::from_iter(permissions)});
        let reply = self.send(root, request.json(&question).repeatable(true)).await?;
        Ok(items(&reply["permissions"]).filter_map(|it| it.as_str().map(str::to_owned)).collect())
    }
}

/// Each permission, with the resources on which it would do. One with none is needed on the project.
fn needs(project: &str, declared: &[Arc<Resource>], uses_gateway: bool) -> BTreeMap<String, Vec<Name>> {
    let permission = |kind: &Kind, verb: &str| format!("gkeonprem.{}.{verb}", kind.collection);
    let mut on_project = vec!["gkeonprem.operations.get".to_owned()];
    on_project.extend(KINDS.iter().map(|kind| permission(kind, "list")));
    on_project.extend(GATEWAY_PERMISSIONS.iter().filter(|_| uses_gateway).map(ToString::to_string));
    let mut needs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let named = declared.iter().filter_map(|resource| Document::named(resource).ok());
    for (document, name) in named.filter(|(_, name)| name.place.project == project) {
        let enrolls = document.enroll().is_some();
        on_project.push(permission(name.kind, if enrolls { "enroll" } else { "create" }));
        let removal = if enrolls || name.kind.tier == Tier::Admin { "unenroll" } else { "delete" };
        for verb in ["get", "update", removal] {
            needs.entry(permission(name.kind, verb)).or_default().push(name.clone());
        }
    }
    needs.extend(on_project.into_iter().map(|permission| (permission, Vec::new())));
    needs
}
