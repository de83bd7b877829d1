//! Nodes that report themselves ready, with no machine behind them.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::{now, path_of, text};
use crate::Error;
use crate::control_plane::Api;
use crate::gke::Taint;

/// Marks our Nodes, so that those which users make are left alone.
const SIMULATED: &str = "sandbox.windlass/simulated";

/// A simulated machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// The Node's name.
    pub name: String,
    /// Processors that Pods may request.
    pub cpus: u64,
    /// Memory that Pods may request, in MiB.
    pub memory_mib: u64,
    /// Labels beside the well-known ones.
    pub labels: BTreeMap<String, String>,
    /// Taints.
    pub taints: Vec<Taint>,
    /// Its IP address.
    pub address: String,
}

impl Node {
    fn manifest(&self) -> Value {
        let mut labels = json!({
            "kubernetes.io/arch": "amd64",
            "kubernetes.io/hostname": self.name,
            "kubernetes.io/os": "linux",
        });
        for (key, value) in &self.labels {
            labels[key] = json!(value);
        }
        labels[SIMULATED] = json!("true");
        let taint = |Taint { key, value, effect }: &Taint| json!({"key": key, "value": value, "effect": effect});
        json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": labels},
            "spec": {"taints": self.taints.iter().map(taint).collect::<Vec<_>>()},
        })
    }

    fn status(&self, version: &Value) -> Value {
        let resources = json!({
            "cpu": self.cpus.to_string(),
            "memory": format!("{}Mi", self.memory_mib),
            "ephemeral-storage": "100Gi",
            "pods": "250",
        });
        json!({
            "capacity": resources,
            "allocatable": resources,
            "addresses": [{"type": "InternalIP", "address": self.address}, {"type": "Hostname", "address": self.name}],
            "conditions": [{
                "type": "Ready",
                "status": "True",
                "reason": "KubeletReady",
                "message": "simulated by the windlass sandbox; no container runs",
                "lastHeartbeatTime": now(),
                "lastTransitionTime": now(),
            }],
            "nodeInfo": {
                "architecture": "amd64",
                "operatingSystem": "linux",
                "osImage": "windlass sandbox",
                "containerRuntimeVersion": "simulated://0",
                "kubeletVersion": version,
            },
        })
    }
}

/// Makes the cluster's simulated Nodes exactly these. The Pods of a Node that goes are deleted with it.
pub(super) async fn set_nodes(api: &Api, nodes: &[Node]) -> Result<(), Error> {
    let version = &api.get("/version").await?["gitVersion"];
    let register = async |node: &Node| {
        let path = format!("/api/v1/nodes/{}", node.name);
        api.apply(&path, &node.manifest()).await?;
        api.patch(&format!("{path}/status"), &json!({"status": node.status(version)})).await.map(drop)
    };
    let registrations: Vec<_> = nodes.iter().map(register).collect();
    futures::stream::iter(registrations).buffer_unordered(8).try_collect::<()>().await?;

    for existing in api.list(&format!("/api/v1/nodes?labelSelector={SIMULATED}")).await? {
        let name = text(&existing["metadata"]["name"]);
        if !nodes.iter().any(|node| node.name == name) {
            api.delete(&format!("/api/v1/nodes/{name}"), &existing).await?;
            // The garbage collector would take a minute over these.
            for pod in api.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{name}")).await? {
                api.delete(&path_of("/api/v1", "pods", &pod), &pod).await?;
            }
        }
    }
    Ok(())
}
