//! The requests on a stack's Lease. Each names the version that it expects, so two runs never both succeed.

use std::time::Duration;

use serde_json::{Value, json};
use windlass_kube_client::{ApiResource, Client, DeleteOptions, Error, ObjectRef, PatchType, WriteOptions};

use super::holder::Holder;

const HOLDER: &str = "windlass/holder";

/// How long a Lease must go without renewal before it is free.
pub(super) const DURATION: Duration = Duration::from_secs(20);

/// A Lease as it was last seen.
#[derive(Clone, Debug)]
pub(crate) struct State {
    pub version: String,
    /// Who has it, in words. `None` if it is free.
    pub held_by: Option<String>,
    pub holder: Option<Holder>,
    pub duration: Duration,
    pub renewed: Option<jiff::Timestamp>,
}

impl State {
    pub fn of(lease: &Value) -> Self {
        let held_by = lease["spec"]["holderIdentity"].as_str().filter(|name| !name.is_empty());
        let holder = lease["metadata"]["annotations"][HOLDER].as_str().filter(|_| held_by.is_some());
        Self {
            version: lease["metadata"]["resourceVersion"].as_str().unwrap_or_default().into(),
            held_by: held_by.map(str::to_owned),
            holder: holder.and_then(|text| serde_json::from_str(text).ok()),
            duration: lease["spec"]["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs),
            renewed: lease["spec"]["renewTime"].as_str().and_then(|time| time.parse().ok()),
        }
    }
}

#[derive(Clone)]
pub(super) struct Lease {
    client: Client,
    api: ApiResource,
    name: String,
    namespace: String,
}

impl Lease {
    pub fn new(client: &Client, name: &str, namespace: &str) -> Self {
        let api = ApiResource::new("coordination.k8s.io/v1", "Lease", "leases", true);
        Self { client: client.urgent(), api, name: name.into(), namespace: namespace.into() }
    }

    pub async fn read(&self) -> Result<Option<State>, Error> {
        Ok(self.client.get::<Value>(self.object()).await?.as_ref().map(State::of))
    }

    /// Takes the Lease from the state that it was seen in.
    pub async fn take(&self, seen: Option<&State>, name: &str, holder: &Holder) -> Result<State, Error> {
        let mut lease = json!({
            "apiVersion": self.api.api_version(),
            "kind": self.api.kind,
            "metadata": {"name": self.name, "annotations": {HOLDER: json!(holder).to_string()}},
            "spec": {"holderIdentity": name, "leaseDurationSeconds": DURATION.as_secs(), "acquireTime": now(), "renewTime": now()},
        });
        match seen {
            Some(seen) => self.patch(&seen.version, lease.take()).await,
            None => {
                let created = self.client.create(&self.api, Some(&self.namespace), &lease, WriteOptions::default());
                Ok(State::of(&created.await?.object))
            }
        }
    }

    pub async fn renew(&self, version: &str) -> Result<State, Error> {
        self.patch(version, json!({"spec": {"renewTime": now()}})).await
    }

    /// Frees the Lease but keeps it, so that its version tells a planner whether any run has come between.
    pub async fn release(&self, version: &str) -> Result<State, Error> {
        self.patch(version, json!({"metadata": {"annotations": {HOLDER: null}}, "spec": {"holderIdentity": null}}))
            .await
    }

    pub async fn delete(&self, version: &str) -> Result<(), Error> {
        let options = DeleteOptions { resource_version: Some(version), ..DeleteOptions::default() };
        self.client.delete(self.object(), options).await.map(drop)
    }

    async fn patch(&self, version: &str, mut patch: Value) -> Result<State, Error> {
        patch["metadata"]["resourceVersion"] = version.into();
        let written = self.client.patch(self.object(), PatchType::Merge, &patch, WriteOptions::default()).await?;
        Ok(State::of(&written.object))
    }

    fn object(&self) -> ObjectRef<'_> {
        self.api.object(Some(&self.namespace), &self.name)
    }
}

impl std::fmt::Display for Lease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Lease/{}/{}", self.namespace, self.name)
    }
}

/// For people who look at the Lease. No decision rests on it, since clocks differ.
fn now() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
