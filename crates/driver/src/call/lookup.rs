//! Finding the operation: in the catalogue, or else in the cluster's own description.

use futures::future::try_join_all;
use tokio::sync::OnceCell;
use windlass_catalog::{Api, ArgumentError, Arguments, Catalog, Family, Fault, OperationRef, Request};
use windlass_kube_client::Client;
use windlass_model::Problem;

use super::prepare::{refuse_upgrade, set_query};
use super::{Call, CallError, has_parameter};
use crate::Session;

/// The cluster that a call goes to, chosen only if it is needed.
pub(super) struct Cluster<'a> {
    session: &'a Session,
    client: OnceCell<Client>,
}

impl<'a> Cluster<'a> {
    pub fn new(session: &'a Session, client: Option<Client>) -> Self {
        Self { session, client: OnceCell::new_with(client) }
    }

    pub async fn client(&self) -> Result<&Client, Problem> {
        self.client.get_or_try_init(async || Ok(self.session.kubernetes(None).await?.client)).await
    }

    /// What the cluster says about the API versions that an operation of this name could belong to.
    async fn describe(&self, name: &str) -> Result<Option<Api>, CallError> {
        let Ok(client) = self.client().await else { return Ok(None) };
        let documents = match client.openapi_index().await? {
            Some(versions) => {
                let candidates = versions.iter().filter(|version| could_hold(version, name));
                try_join_all(candidates.map(|version| client.openapi_v3(version))).await?
            }
            None => vec![Some(client.openapi_v2().await?)],
        };
        let import = |document: Vec<u8>| Api::import(&serde_json::from_slice(&document).ok()?).ok();
        Ok(documents.into_iter().flatten().filter_map(import).reduce(Api::merge))
    }

    fn with_namespace(&self, operation: OperationRef<'_>, arguments: &Arguments) -> Arguments {
        let mut arguments = arguments.clone();
        if let Some(namespace) = &self.session.settings.namespace
            && has_parameter(operation, "namespace")
            // Two that differ are refused as one parameter given twice.
            && arguments.get("namespace").is_none_or(|given| given != namespace)
        {
            arguments.set("namespace", namespace.as_str());
        }
        arguments
    }
}

/// The operation and its request. A description fetched from the cluster is left in `described`.
pub(super) async fn request<'a>(
    catalog: &'a Catalog,
    cluster: &Cluster<'_>,
    call: &Call,
    described: &'a mut Option<Api>,
) -> Result<(OperationRef<'a>, Request), CallError> {
    let build = |operation: OperationRef<'a>| {
        operation.request(&cluster.with_namespace(operation, &call.arguments)).map(|request| (operation, request))
    };
    let known = catalog.operation(call.operation.trim());
    known.iter().try_for_each(|operation| refuse_upgrade(*operation))?;
    let (name, failure) = match known {
        Ok(operation) => match build(operation) {
            Err(error) if operation.api.family() == Family::Kubernetes && may_be_newer(&error) && !call.print => {
                (operation.operation.id.as_str(), CallError::from(error))
            }
            built => return Ok(built?),
        },
        Err(unknown) if unknown.name.contains('.') => return Err(Problem::error(&unknown).hint(unknown.hint()).into()),
        Err(unknown) => (call.operation.trim(), Problem::error(&unknown).hint(unknown.hint()).into()),
    };
    let api = match cluster.describe(name).await {
        Ok(Some(api)) => &*described.insert(api),
        Ok(None) => return in_removed_version(catalog, cluster, call).ok_or(failure),
        Err(unasked) => {
            let hint = failure.problem.hint.clone().unwrap_or_default();
            return Err(failure
                .problem
                .hint(format!("{hint} (the cluster could not be asked: {})", unasked.problem))
                .into());
        }
    };
    match (api.operation(name), catalog.operation(name)) {
        (Some(operation), _) => Ok(build(operation)?),
        (None, Ok(_)) => in_removed_version(catalog, cluster, call).ok_or(failure),
        (None, Err(unknown)) => {
            // The cluster's own operations may hold a nearer name.
            let mut wider = catalog.clone();
            wider.add(api.clone());
            let hint = wider.operation(name).err().unwrap_or(unknown).hint();
            Err(failure.problem.hint(hint).into())
        }
    }
}

/// The request of an operation that the cluster no longer has. Its successor may have fields that it lacked, so the server
/// is told to judge them.
fn in_removed_version<'a>(
    catalog: &'a Catalog,
    cluster: &Cluster<'_>,
    call: &Call,
) -> Option<(OperationRef<'a>, Request)> {
    let operation = catalog.operation(call.operation.trim()).ok().filter(|_| cluster.client.initialized())?;
    let mut arguments = cluster.with_namespace(operation, &call.arguments);
    arguments.skip_body_check();
    let mut request = operation.request(&arguments).ok()?;
    set_query(&mut request, "fieldValidation", "Strict");
    windlass_kube_convert::successors(&request.path).map(|_| (operation, request))
}

/// Whether the cluster may know a name that the catalogue does not. One that is near a known name is a slip.
fn may_be_newer(error: &ArgumentError) -> bool {
    match error {
        ArgumentError::Unknown { suggestion, .. } => suggestion.is_none(),
        ArgumentError::Body(findings) => {
            findings.iter().all(|finding| finding.fault == Fault::UnknownField && finding.suggestion.is_none())
        }
        _ => false,
    }
}

/// An operation's name spells out its group and version, though not always in the same order or case.
fn could_hold(api_version: &str, operation: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let (group, version) = api_version.split_once('/').unwrap_or(("core", api_version));
    let operation = letters(operation);
    group.trim_end_matches(".k8s.io").split('.').chain([version]).all(|word| operation.contains(&letters(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_documents_that_a_name_points_to_are_wanted() {
        assert!(could_hold("cert-manager.io/v1", "listCertManagerIoV1NamespacedCertificate"));
        assert!(could_hold("gateway.networking.k8s.io/v1", "read_gateway_networking_v1_gateway_class"));
        assert!(could_hold("v1", "createCoreV1Node"));
        assert!(!could_hold("apps/v1", "createCoreV1Node"));
    }
}
