//! Says when a checksum in a Pod template is renewed, which rolls the Pods.
//!
//! A checksum of a made-up Secret differs at each render, so it is kept like the Secret. It must still change when the
//! configuration really does. So the workload records a digest of the configuration that its checksum stands for.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use windlass_model::{FieldPath, Problem, digest};

use crate::chart::cache::stretch;
use crate::chart::cluster::Cluster;
use crate::chart::object::{Object, is_digest};
use crate::chart::render::Render;

const CONFIG_DIGEST: &str = "windlass/config-digest";
/// The fields of a Pod that name a Secret or a ConfigMap.
const REFERENCES: [&str; 6] = ["secret", "secretRef", "secretKeyRef", "configMap", "configMapRef", "configMapKeyRef"];

/// Whether a field of an object is an annotation of its Pod template.
pub(super) fn is_pod_annotation(object: &Object, path: &FieldPath) -> bool {
    annotations(object).is_some_and(|annotations| annotations.covers(path) && annotations != *path)
}

fn pod_template(object: &Object) -> Option<FieldPath> {
    let (keys, _) = windlass_catalog::pod_template(object.value()).filter(|_| !object.is_hook())?;
    Some(FieldPath::keys(keys.iter().copied()))
}

fn annotations(object: &Object) -> Option<FieldPath> {
    Some(pod_template(object)?.join("metadata").join("annotations"))
}

/// Gives each workload its live checksums, unless its configuration has changed.
pub(super) async fn settle(objects: &mut [Object], render: &Render, cluster: &Cluster) -> Result<(), Problem> {
    let is_config = |object: &Object| matches!(object.kind(), "Secret" | "ConfigMap") && !object.is_hook();
    let configs: Vec<_> = objects.iter().filter(|object| is_config(object)).cloned().collect();
    // A chart that looks its own Secret up made it up once, and the checksum of that time cannot be rendered again.
    let is_generated =
        |config: &&Object| !config.made_up.is_empty() || render.looked_up().any(|found| config.is(found));
    let is_own = |found: &&Value| configs.iter().any(|config| config.is(found));
    let foreign: Vec<_> = render.looked_up().filter(|found| !is_own(found)).map(content).collect();

    for workload in objects {
        let (Some(template), Some(annotations)) = (pod_template(workload), annotations(workload)) else { continue };
        let mut names = BTreeSet::new();
        collect_names(template.get(workload.value()).unwrap_or(&Value::Null), &mut names);
        let mut watched: Vec<_> = configs.iter().filter(|config| names.contains(config.name())).collect();
        let names_generated = watched.iter().any(is_generated);
        let is_checksum = |path: &&FieldPath| {
            let is_derived = || path.get(workload.value()).and_then(Value::as_str).is_some_and(is_digest);
            annotations.covers(path) && (workload.made_up.contains(path) || (names_generated && is_derived()))
        };
        let checksums: Vec<_> = workload.document.secret.iter().filter(is_checksum).cloned().collect();
        if checksums.is_empty() {
            continue;
        }
        if !names_generated {
            watched.extend(configs.iter().filter(is_generated));
        }
        let contents: Vec<_> = watched.iter().map(|config| (config.name(), content(config.value()))).collect();
        let stamp = URL_SAFE_NO_PAD.encode(stretch(workload.name(), &digest(&json!([contents, foreign]))));

        if let Some(live) = cluster.twin_of(workload).await? {
            let is_same = match live["metadata"]["annotations"][CONFIG_DIGEST].as_str() {
                Some(recorded) => recorded == stamp,
                None => are_as_live(&watched, cluster).await?,
            };
            for path in checksums.iter().filter(|_| is_same) {
                path.get(&live).into_iter().for_each(|kept| path.set(&mut workload.document.value, kept.clone()));
            }
        }
        let path = FieldPath::keys(["metadata", "annotations", CONFIG_DIGEST]);
        path.set(&mut workload.document.value, stamp.into());
        workload.made_up.push(path.clone());
        workload.document.secret.push(path);
    }
    Ok(())
}

/// For a workload that is being adopted, and so has recorded nothing yet.
async fn are_as_live(configs: &[&Object], cluster: &Cluster) -> Result<bool, Problem> {
    for config in configs {
        let live = cluster.twin_of(config).await?.as_ref().map(content).unwrap_or_default();
        if content(config.value()).iter().any(|(key, value)| live.get(key) != Some(value)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The data of a Secret or a ConfigMap, as the server stores it.
fn content(config: &Value) -> BTreeMap<String, String> {
    let entries = |field: &'static str| {
        let entries = config[field].as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().to_owned()))
    };
    let encoded = entries("stringData").map(|(key, text)| (key, STANDARD.encode(text)));
    entries("data").chain(entries("binaryData")).chain(encoded).collect()
}

fn collect_names(value: &Value, names: &mut BTreeSet<String>) {
    value.as_array().into_iter().flatten().for_each(|item| collect_names(item, names));
    for (key, field) in value.as_object().into_iter().flatten() {
        if REFERENCES.contains(&key.as_str()) {
            names.extend(["name", "secretName"].iter().filter_map(|key| field[key].as_str()).map(str::to_owned));
        }
        collect_names(field, names);
    }
}
