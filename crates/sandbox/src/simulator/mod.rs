//! Stands in for machines: kubelets, a storage provisioner and a load balancer. No container runs.

mod addresses;
mod nodes;
mod pods;
mod volumes;

use std::convert::Infallible;
use std::time::Duration;

use futures::TryStreamExt;
pub use nodes::{Node, Taint, set_nodes};
use serde_json::{Value, json};
pub use volumes::add_storage_classes;

use crate::Error;
use crate::control_plane::Api;

/// Runs Pods, provisions volumes and gives out addresses, until the future is dropped.
///
/// It only watches, so it costs nothing while nothing changes.
pub async fn run(api: Api) -> Infallible {
    let api = &api;
    let (never, ..) = tokio::join!(
        follow(api, "/api/v1/pods", |pod| pods::advance(api, pod)),
        follow(api, "/api/v1/persistentvolumeclaims", |claim| volumes::provision(api, claim)),
        follow(api, "/api/v1/persistentvolumes", |volume| volumes::reclaim(api, volume)),
        follow(api, "/api/v1/services", |service| addresses::expose_service(api, service)),
        follow(api, "/apis/networking.k8s.io/v1/ingresses", |ingress| addresses::expose_ingress(api, ingress)),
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
