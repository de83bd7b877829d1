//! The workloads whose count of replicas is an autoscaler's, whoever made the autoscaler.

use std::collections::HashSet;

use serde_json::Value;
use windlass_kube_client::ApiResource;
use windlass_kube_convert::canonical_group;
use windlass_model::Address;

use super::View;
use crate::Cluster;

impl Cluster {
    /// It costs one list, the first time. A user who may not make it sees only the autoscalers in the files.
    pub(crate) async fn autoscaled<'v>(&self, view: &'v View) -> &'v HashSet<Address> {
        let find = async || {
            let api = ApiResource::new("autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true);
            let (live, _) = self.list_across::<Value>(&api, &self.namespaces_of(view), None, false).await;
            // Of the stack's own, the files say what will be.
            let is_foreign = |scaler: &&Value| {
                let [namespace, name] = ["namespace", "name"].map(|field| scaler["metadata"][field].as_str());
                let address = Address::new(&api.group, &api.kind, namespace, name.unwrap_or_default());
                !view.is_ours(&self.here(address), &self.inventory.id)
            };
            let declared = view.declared.resources.values().map(|resource| &resource.body.value);
            live.iter().filter(is_foreign).chain(declared).filter_map(target).map(|it| self.here(it)).collect()
        };
        view.autoscaled.get_or_init(find).await
    }
}

/// KEDA's ScaledObject has the same field as the built-in autoscaler, and makes its kind optional.
fn target(autoscaler: &Value) -> Option<Address> {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    let (name, kind) = (target["name"].as_str()?, target["kind"].as_str().unwrap_or("Deployment"));
    let group = target["apiVersion"].as_str().unwrap_or("apps/v1").split_once('/').map_or("", |(group, _)| group);
    Some(Address::new(canonical_group(group, kind), kind, autoscaler["metadata"]["namespace"].as_str(), name))
}
