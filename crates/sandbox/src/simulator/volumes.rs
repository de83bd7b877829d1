//! A provisioner that serves every StorageClass, with volumes that hold nothing.

use serde_json::{Value, json};

use super::text;
use crate::Error;
use crate::control_plane::Api;

const PROVISIONER: &str = "sandbox.windlass/volumes";
const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

/// Adds the classes `standard`, which is the default, and `standard-rwo`.
pub(super) async fn add_storage_classes(api: &Api) -> Result<(), Error> {
    for (name, is_default) in [("standard", "true"), ("standard-rwo", "false")] {
        let class = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": name, "annotations": {"storageclass.kubernetes.io/is-default-class": is_default}},
            "provisioner": PROVISIONER,
        });
        let path = "/apis/storage.k8s.io/v1/storageclasses";
        match api.send(axum::http::Method::POST, path, Some(("application/json", &class))).await {
            Ok(_) | Err(Error::Refused { status: 409, .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Makes a volume once the real volume controller asks for one, so that binding modes keep their meaning.
pub(super) async fn provision(api: &Api, claim: Value) -> Result<(), Error> {
    let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
    let requested = metadata["annotations"]["volume.beta.kubernetes.io/storage-provisioner"].is_string()
        || metadata["annotations"]["volume.kubernetes.io/storage-provisioner"].is_string();
    if !requested || spec["volumeName"].is_string() || metadata["deletionTimestamp"].is_string() {
        return Ok(());
    }
    let class = api.get(&format!("/apis/storage.k8s.io/v1/storageclasses/{}", text(&spec["storageClassName"]))).await?;
    let name = format!("pvc-{}", text(&metadata["uid"]));
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]},
            "hostPath": {"path": format!("/simulated/{name}")},
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "storageClassName": spec["storageClassName"],
            "volumeMode": spec["volumeMode"],
        },
    });
    api.apply(&format!("/api/v1/persistentvolumes/{name}"), &volume).await.map(drop)
}

/// Deletes one of our volumes when its claim has gone, if its policy says so.
pub(super) async fn reclaim(api: &Api, volume: Value) -> Result<(), Error> {
    let metadata = &volume["metadata"];
    let is_due = metadata["annotations"][PROVISIONED_BY] == PROVISIONER
        && metadata["deletionTimestamp"].is_null()
        && volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
    if !is_due {
        return Ok(());
    }
    api.delete(&format!("/api/v1/persistentvolumes/{}", text(&metadata["name"])), &volume).await
}
