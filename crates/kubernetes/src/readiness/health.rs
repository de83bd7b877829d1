//! How an object is doing right now, for `status`.

use serde_json::Value;
use windlass_engine::{Address, Condition, Health};
use windlass_kube_client::ApiResource;

use super::verdict::{Verdict, condition, items};
use super::waiter::Waiter;

impl Waiter {
    /// The health of an object that was just read. Only an unbound claim costs a request.
    pub async fn health(&self, address: &Address, resource: &ApiResource, live: Option<&Value>) -> Health {
        let (condition, detail) = match live {
            None => (Condition::Missing, String::new()),
            Some(object) => match self.judge(resource, object).await {
                Verdict::Ready(detail) => (Condition::Healthy, detail),
                Verdict::Pending(detail) if has_lost_its_pods(object) => (Condition::Unhealthy, detail),
                Verdict::Pending(detail) => (Condition::Progressing, detail),
                Verdict::Stalled(detail) | Verdict::Failed(detail) => (Condition::Unhealthy, detail),
            },
        };
        let detail = Some(detail).filter(|detail| !detail.is_empty());
        Health { address: address.clone(), condition, detail, version: live.and_then(images), operation: None }
    }
}

/// A Deployment's deadline runs only during a rollout, so one that fails afterwards never says that it is stuck.
fn has_lost_its_pods(object: &Value) -> bool {
    let rolled_out =
        condition(object, "Progressing", "True").is_some_and(|it| it["reason"] == "NewReplicaSetAvailable");
    rolled_out && condition(object, "Available", "False").is_some()
}

fn images(object: &Value) -> Option<String> {
    let places =
        ["/spec/containers", "/spec/template/spec/containers", "/spec/jobTemplate/spec/template/spec/containers"];
    let containers = places.into_iter().find_map(|pointer| object.pointer(pointer))?;
    let images: Vec<_> = items(containers).filter_map(|container| container["image"].as_str()).collect();
    (!images.is_empty()).then(|| images.join(", "))
}
