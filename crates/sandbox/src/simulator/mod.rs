//! Stands in for machines: kubelets, a storage provisioner and a load balancer. No container runs.

mod addresses;
mod nodes;
mod pods;
mod volumes;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::time::Duration;

use futures::TryStreamExt;
pub use nodes::Node;
use serde_json::{Value, json};

use crate::Error;
use crate::control_plane::Api;

/// The machines and addresses of a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Infrastructure {
    /// The machines.
    pub nodes: Vec<Node>,
    /// The address of every Ingress, if the user chose one.
    pub ingress_address: Option<String>,
    /// Where LoadBalancer Services get their addresses first.
    pub address_pools: Vec<RangeInclusive<Ipv4Addr>>,
}

impl Infrastructure {
    /// The site of a cluster that has no pools: three roomy Nodes.
    pub fn standard() -> Self {
        let node = |number| Node {
            name: format!("node-{number}"),
            cpus: 16,
            memory_mib: 65_536,
            labels: BTreeMap::new(),
            taints: Vec::new(),
            address: format!("172.16.0.{number}"),
        };
        Self { nodes: (1..=3).map(node).collect(), ..Self::default() }
    }
}

/// Makes the cluster's Nodes those of `site`, and adds the StorageClasses.
pub async fn prepare(api: &Api, infrastructure: &Infrastructure) -> Result<(), Error> {
    volumes::add_storage_classes(api).await?;
    nodes::set_nodes(api, &infrastructure.nodes).await
}

/// Runs Pods, provisions volumes and gives out addresses, until the future is dropped.
///
/// It only watches, so it costs nothing while nothing changes.
pub async fn run(api: &Api, infrastructure: &Infrastructure) -> Infallible {
    let balancer = addresses::LoadBalancer::new(api, infrastructure);
    let (never, ..) = tokio::join!(
        follow(api, "/api/v1/pods", |pod| pods::advance(api, infrastructure, pod)),
        follow(api, "/api/v1/persistentvolumeclaims", |claim| volumes::provision(api, claim)),
        follow(api, "/api/v1/persistentvolumes", |volume| volumes::reclaim(api, volume)),
        follow(api, "/api/v1/services", |service| balancer.expose_service(service)),
        follow(api, "/apis/networking.k8s.io/v1/ingresses", |ingress| balancer.expose_ingress(ingress)),
    );
    never
}

/// Shows `react` each object of a collection whenever it changes, and all of them again after a failure.
async fn follow<F>(api: &Api, path: &str, react: impl Fn(Value) -> F) -> Infallible
where
    F: Future<Output = Result<(), Error>>,
{
    loop {
        if let Ok(objects) = api.watch(path).await {
            let _ = objects.try_for_each_concurrent(16, |object| unless_refused(react(object))).await;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// A refusal means that the object has changed or gone, which brings an event of its own, or that repeating is futile.
async fn unless_refused(reaction: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    match reaction.await {
        Err(Error::Refused { status: 400..429, .. }) => Ok(()),
        result => result,
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The path of a namespaced object, such as a Pod under the root `/api/v1`.
fn path_of(root: &str, resource: &str, object: &Value) -> String {
    let metadata = &object["metadata"];
    format!("{root}/namespaces/{}/{resource}/{}", text(&metadata["namespace"]), text(&metadata["name"]))
}

/// Writes an object's status, unless the object has changed since it was seen.
async fn report(api: &Api, path: &str, seen: &Value, status: Value) -> Result<(), Error> {
    let patch = json!({"metadata": {"resourceVersion": seen["metadata"]["resourceVersion"]}, "status": status});
    api.patch(&format!("{path}/status"), &patch).await.map(drop)
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
