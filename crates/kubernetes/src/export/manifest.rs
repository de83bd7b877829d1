//! One live object as a manifest.

use serde_json::Value;
use windlass_model::Address;

use super::{authorship, defaults};
use crate::observe::OWNER_MARKS;
use crate::{json, marks};

/// Annotations that controllers keep, by the start of their key.
const CONTROLLER_ANNOTATIONS: [&str; 6] = [
    "autoscaling.alpha.kubernetes.io/c",
    "batch.kubernetes.io/job-tracking",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/",
    "kubernetes.io/service-account.uid",
];
const JOB_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];
const LEADING_KEYS: [&str; 3] = ["apiVersion", "kind", "metadata"];

pub(super) fn clean(address: &Address, mut object: Value) -> Value {
    if !authorship::retain_authored_fields(&mut object) {
        drop_allocations(address, &mut object);
    }
    // Both tie the object to controllers and UIDs of this cluster.
    for key in ["ownerReferences", "finalizers", "generateName"] {
        json::remove(&mut object, &["metadata", key]);
    }
    // A file that had these would keep the old tool's hold on the object.
    OWNER_MARKS.iter().for_each(|keys| drop(json::remove(&mut object, keys)));
    if let Some(Value::Object(annotations)) = json::at_mut(&mut object, &["metadata", "annotations"]) {
        annotations.retain(|key, _| !CONTROLLER_ANNOTATIONS.iter().any(|start| key.starts_with(start)));
    }
    match (address.group.as_str(), address.kind.as_str()) {
        ("", "Namespace") => {
            json::remove(&mut object, &["spec"]);
            json::remove(&mut object, &["metadata", "labels", "kubernetes.io/metadata.name"]);
        }
        // A controller fills in the token.
        ("", "Secret") if object["type"] == "kubernetes.io/service-account-token" => {
            drop(json::remove(&mut object, &["data"]))
        }
        _ => {}
    }
    defaults::drop_from(address, &mut object);
    marks::strip_bookkeeping(&mut object);
    in_reading_order(object)
}

/// What the control plane assigns to common kinds, for an object with no record of who set what.
fn drop_allocations(address: &Address, object: &mut Value) {
    match (address.group.as_str(), address.kind.as_str()) {
        ("", "Service") if object["spec"]["clusterIP"] != "None" => {
            for key in ["clusterIP", "clusterIPs"] {
                json::remove(object, &["spec", key]);
            }
        }
        ("", "ServiceAccount") => drop(json::remove(object, &["secrets"])),
        ("batch", "Job") if object["spec"]["manualSelector"] != true => {
            json::remove(object, &["spec", "selector"]);
            for label in JOB_LABELS {
                json::remove(object, &["metadata", "labels", label]);
                json::remove(object, &["spec", "template", "metadata", "labels", label]);
            }
        }
        _ => {}
    }
}

fn in_reading_order(object: Value) -> Value {
    let Value::Object(map) = object else { return object };
    let mut entries: Vec<_> = map.into_iter().collect();
    entries.sort_by_key(|(key, _)| LEADING_KEYS.iter().position(|leading| leading == key).unwrap_or(usize::MAX));
    entries.into_iter().collect()
}
