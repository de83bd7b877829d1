//! What is not ready before a run writes, so that the run is not blamed for it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use windlass_kube_client::ApiResource;
use windlass_model::{Address, Resource};

use crate::Cluster;
use crate::desired::scoped;
use crate::kinds::GroupKind;
use crate::survey::api_of;

/// An object that is not ready.
pub struct Unready {
    /// As the files have it.
    pub address: Address,
    /// Whether its present version has worked. If not, this may be a rollout that is stuck.
    pub has_worked: bool,
}

/// How a revision names an object.
pub fn object_key(address: &Address) -> String {
    format!("{}/{}/{}", GroupKind::of(address), address.scope.as_deref().unwrap_or_default(), address.name)
}

/// How a revision names a resource that it adopted.
pub fn adoption_key(address: &Address) -> String {
    windlass_model::digest(&object_key(address).into()).chars().take(10).collect()
}

impl Cluster {
    /// It costs one list for each kind that can be unready. What cannot be read counts as ready, which excuses nothing.
    pub async fn unready(&self, resources: &[Arc<Resource>]) -> Vec<Unready> {
        let Ok(discovery) = self.discovery().await else { return Vec::new() };
        let (mut kinds, mut addresses) = (HashSet::new(), HashMap::new());
        for resource in resources {
            let api = api_of(&discovery, &GroupKind::of(&resource.address)).ok().flatten();
            if let Some(api) = api.filter(|api| self.waiter.needs_wait(api, &resource.body.value)) {
                kinds.insert(api);
                let key = scoped(&resource.address, api, &self.settings.namespace);
                addresses.insert((api, key.scope.unwrap_or_default(), key.name), &resource.address);
            }
        }
        let kinds: Vec<&ApiResource> = kinds.into_iter().collect();
        let namespaces =
            addresses.keys().map(|(_, namespace, _)| namespace.clone()).filter(|it| !it.is_empty()).collect();
        let lists = join_all(kinds.iter().map(|api| self.list_whole(api, &namespaces)).collect::<Vec<_>>()).await;
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut unready = Vec::new();
        for (api, (objects, _)) in kinds.into_iter().zip(lists) {
            for object in objects {
                let key = (api, text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
                if let Some(&address) = addresses.get(&key)
                    && !self.waiter.is_ready(api, &object).await
                {
                    unready
                        .push(Unready { address: address.clone(), has_worked: crate::readiness::has_worked(&object) });
                }
            }
        }
        unready
    }
}
