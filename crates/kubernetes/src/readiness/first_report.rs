//! How long a custom object with no status is given, in case a controller is about to report on it.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use windlass_kube_client::{ApiResource, Client};

use super::verdict::items;

/// From the write, where something goes ahead once the object is ready.
pub const FOR_A_PREREQUISITE: Duration = Duration::from_secs(30);
/// From the write, where only the run's own verdict rests on it.
const OTHERWISE: Duration = Duration::from_secs(1);

/// Until when an object's silence is not taken for readiness.
#[derive(Clone, Copy)]
pub struct FirstReport {
    pub(super) until: Instant,
    /// Whether it is worth a warning if none comes.
    pub is_expected: bool,
}

impl FirstReport {
    pub(super) fn time_left(&self) -> Duration {
        self.until.saturating_duration_since(Instant::now())
    }
}

/// Remembers which kinds have a status.
#[derive(Default)]
pub(super) struct Reporters(Mutex<HashMap<ApiResource, bool>>);

impl Reporters {
    /// The time for an object that was last changed `age` ago. Once that is up, this costs no request.
    pub async fn first_report(
        &self,
        client: &Client,
        resource: &ApiResource,
        age: Duration,
        is_prerequisite: bool,
    ) -> FirstReport {
        let is_expected = is_prerequisite && age < FOR_A_PREREQUISITE && self.has_status(client, resource).await;
        let time = if is_expected { FOR_A_PREREQUISITE } else { OTHERWISE };
        FirstReport { until: Instant::now() + time.saturating_sub(age), is_expected }
    }

    async fn has_status(&self, client: &Client, resource: &ApiResource) -> bool {
        let mut known = self.0.lock().await;
        if let Some(answer) = known.get(resource) {
            return *answer;
        }
        let definitions =
            ApiResource::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false);
        let name = format!("{}.{}", resource.plural, resource.group);
        // Where the CRD cannot be read, waiting is the safe guess.
        let definition = client.get::<Value>(definitions.object(None, &name)).await.ok().flatten();
        let answer = definition.is_none_or(|definition| defines_a_status(&definition, &resource.version));
        known.insert(resource.clone(), answer);
        answer
    }
}

fn defines_a_status(definition: &Value, version: &str) -> bool {
    let places = ["/subresources/status", "/schema/openAPIV3Schema/properties/status"];
    let mut versions = items(&definition["spec"]["versions"]).filter(|it| it["name"] == version);
    versions.any(|version| places.iter().any(|place| version.pointer(place).is_some()))
}
