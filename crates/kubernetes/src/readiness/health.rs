//! How an object is doing right now, for `status`.

use serde_json::Value;
use windlass_engine::{Condition, Health};
use windlass_kube_client::ApiResource;
use windlass_model::Address;

use super::diagnosis::troubled_pod;
use super::follower::Subject;
use super::verdict::{Verdict, condition, items};
use super::waiter::Waiter;

impl Waiter {
    /// The health of an object that was just read. Only one that is not ready may cost a request.
    pub async fn health(&self, address: &Address, resource: &ApiResource, live: Option<&Value>) -> Health {
        let (condition, detail) = match live {
            None => (Condition::Missing, String::new()),
            Some(object) => match self.judge(resource, object).await {
                Verdict::Ready(detail) => (Condition::Healthy, detail),
                Verdict::Unreported => (Condition::Healthy, String::new()),
                Verdict::Pending(detail) => match self.fault(address, resource, object).await {
                    Some(fault) => (Condition::Unhealthy, format!("{detail}; {fault}")),
                    None if has_lost_its_pods(object) => (Condition::Unhealthy, detail),
                    None => (Condition::Progressing, detail),
                },
                Verdict::Stalled(detail) | Verdict::Failed(detail) => (Condition::Unhealthy, detail),
            },
        };
        let detail = Some(detail).filter(|detail| !detail.is_empty());
        Health { address: address.clone(), condition, detail, version: live.and_then(images), operation: None }
    }

    /// Whether a wait for an object that was just read would end at once.
    pub async fn is_ready(&self, resource: &ApiResource, object: &Value) -> bool {
        matches!(self.judge(resource, object).await, Verdict::Ready(_) | Verdict::Unreported)
    }

    /// Why a Pod of the workload cannot start. The workload itself says so only after its deadline, if ever.
    async fn fault(&self, address: &Address, resource: &ApiResource, object: &Value) -> Option<String> {
        let (namespace, name) = (address.scope.as_deref(), address.name.as_str());
        let subject = Subject { resource, namespace, name, uid: None, resource_version: None };
        troubled_pod(&self.client, subject, object).await.filter(|pod| pod.at_fault).map(|pod| pod.reason)
    }
}

/// A Deployment's deadline runs only during a rollout, so one that fails afterwards never says that it is stuck.
fn has_lost_its_pods(object: &Value) -> bool {
    let rolled_out =
        condition(object, "Progressing", "True").is_some_and(|it| it["reason"] == "NewReplicaSetAvailable");
    rolled_out && condition(object, "Available", "False").is_some()
}

fn images(object: &Value) -> Option<String> {
    let pod = windlass_catalog::pod_template(object).map_or(object, |(_, template)| template);
    let containers = &pod["spec"]["containers"];
    let images: Vec<_> = items(containers).filter_map(|container| container["image"].as_str()).collect();
    (!images.is_empty()).then(|| images.join(", "))
}
