//! Telling what people wrote from what the control plane added, by `managedFields` where there are any.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;
use windlass_kube_client::ApiResource;
use windlass_model::FieldPath;

use crate::field_set::FieldSet;
use crate::json::{self, items};
use crate::marks::{MANAGER, PART_OF};

const CONTROL_PLANE: [&str; 5] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "clusterrole-aggregation-controller"];
/// Secrets that a controller or Helm keeps for itself.
const MACHINE_SECRETS: [&str; 2] = ["kubernetes.io/service-account-token", "helm.sh/release.v1"];

fn entries(object: &Value) -> &[Value] {
    items(&object["metadata"]["managedFields"])
}

fn is_by_control_plane(entry: &Value) -> bool {
    entry["subresource"] == "status" || CONTROL_PLANE.iter().any(|manager| entry["manager"] == *manager)
}

/// Drops the objects of a namespace that would come back by themselves, or that belong to a tool.
pub(super) fn retain_authored(objects: &mut Vec<(&ApiResource, Value)>) {
    let core = |resource: &ApiResource, kind| resource.group.is_empty() && resource.kind == kind;
    let selecting = objects.iter().filter(|(it, object)| core(it, "Service") && !object["spec"]["selector"].is_null());
    let services: HashSet<_> = selecting.map(|(_, service)| service["metadata"]["name"].clone()).collect();
    objects.retain(|(resource, object)| {
        let metadata = &object["metadata"];
        let made_for_a_service = core(resource, "Endpoints") && services.contains(&metadata["name"]);
        let machine_secret = core(resource, "Secret") && MACHINE_SECRETS.iter().any(|name| object["type"] == *name);
        let untouched = entries(object).iter().all(is_by_control_plane);
        let default_account = core(resource, "ServiceAccount") && metadata["name"] == "default";
        let generated = untouched && (default_account || !entries(object).is_empty());
        let requested_token = object["type"] == MACHINE_SECRETS[0] && !untouched;
        let is_only_ours = !entries(object).is_empty() && entries(object).iter().all(|it| it["manager"] == MANAGER);
        let is_record = is_only_ours
            && metadata["name"].as_str().is_some_and(|name| name.starts_with("windlass-"))
            && metadata["labels"].get(PART_OF).is_none();
        let is_inventory = is_record || metadata["labels"].get("applyset.kubernetes.io/id").is_some();
        let owned = !json::is_empty(&metadata["ownerReferences"]);
        let leaving = !metadata["deletionTimestamp"].is_null();
        !(made_for_a_service || (machine_secret && !requested_token) || generated || is_inventory || owned || leaving)
    });
}

/// Drops the fields that no person's tool set: defaults under an apply, allocations, and controllers' additions.
/// Returns false, having done nothing, if the object's records cannot tell.
pub(super) fn retain_authored_fields(object: &mut Value) -> bool {
    let (mut authors, mut control_plane) = (FieldSet::default(), FieldSet::default());
    for entry in entries(object) {
        let fields = FieldSet::deserialize(&entry["fieldsV1"]).unwrap_or_default();
        if is_by_control_plane(entry) {
            control_plane.merge(&fields);
        } else if entry["apiVersion"] == object["apiVersion"] {
            authors.merge(&fields);
        } else {
            // The record names the fields of another API version, which may be laid out differently.
            return false;
        }
    }
    if authors.is_empty() {
        return false;
    }
    // These are set in ways that leave no record: through `stringData`, and by `scale` on old servers.
    for keys in [&["data"][..], &["type"], &["spec", "replicas"]] {
        if control_plane.at(keys).is_none() {
            authors.remove(keys);
            authors.insert(keys);
        }
    }
    for keys in [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]] {
        authors.insert(keys);
    }
    let original = object.clone();
    prune(object, &FieldPath::default(), &|path| authors.touches(path, &original));
    true
}

fn prune(value: &mut Value, path: &FieldPath, keep: &dyn Fn(&FieldPath) -> bool) {
    let visit = |path: FieldPath, part: &mut Value| {
        let kept = keep(&path);
        if kept {
            prune(part, &path, keep);
        }
        kept
    };
    match value {
        Value::Object(map) => map.retain(|key, part| visit(path.join(key.as_str()), part)),
        Value::Array(list) => {
            let mut positions = 0_usize..;
            list.retain_mut(|item| positions.next().is_some_and(|position| visit(path.join(position), item)));
        }
        _ => {}
    }
}
