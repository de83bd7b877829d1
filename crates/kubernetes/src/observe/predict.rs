//! Asking the server what an apply would make of a live object.

use serde_json::Value;
use windlass_engine::{FieldChange, FieldPath, Marked, diff};
use windlass_kube_client::{Error, PatchType, WriteOptions};

use super::conflicts::Conflicts;
use super::handover::Handover;
use super::live::{Live, shown};
use super::quick::has_current_mark;
use crate::Cluster;
use crate::desired::Desired;
use crate::json::{self, items};
use crate::marks::LAST_APPLIED;
use crate::metadata::{Entry, Metadata};
use crate::reorder::reorder;
use crate::survey::View;
use crate::write::Update;

const REPLICAS: &[&str] = &["spec", "replicas"];

pub(crate) struct Prediction {
    pub fields: Vec<FieldChange>,
    pub conflicts: Conflicts,
    /// Whether an apply would leave our marks and our fields as they are.
    pub marks_are_current: bool,
    pub warnings: Vec<String>,
    /// How to bring it about.
    pub update: Update,
}

impl Cluster {
    /// Fails with a conflict if the object has moved on from `live`, as the comparison would show others' changes.
    pub(crate) async fn predict(&self, desired: &Desired<'_>, live: &Live, view: &View) -> Result<Prediction, Error> {
        let (id, before) = (&self.inventory.id, &live.metadata);
        let mut body = desired.body.value.clone();
        if view.declared.autoscaled.contains(&desired.key) {
            leave_replicas_to_autoscaler(&mut body, live);
        }
        let handover = Handover::new(&desired.key, &body, &live.object, before, live.ours.is_none());
        let mut probe = body.clone();
        desired.mark.stamp(&mut probe, id, before.generation);
        json::set(&mut probe, &["metadata", "resourceVersion"], before.resource_version.as_str());
        if let Some(keys) = handover.blocked_field() {
            json::set(&mut probe, &keys, json::at(&live.object, &keys).clone());
        }
        let dry_run = WriteOptions { dry_run: true, ..WriteOptions::default() };
        let mut result = self.client.apply(desired.object(), &probe, WriteOptions { force: true, ..dry_run }).await?;
        let merged = Metadata::of(&result.object);

        // What follows is more than an apply alone does, so the server is asked again, for its defaults and verdict.
        json::remove(&mut result.object, &["metadata", "annotations", LAST_APPLIED]);
        let mut target = result.object.clone();
        handover.remove_from(&mut target, &merged);
        if let Some(keys) = handover.blocked_field() {
            json::set(&mut target, &keys, json::at(&body, &keys).clone());
        }
        let is_reordered = reorder(&mut target, &body);
        if target != result.object {
            let mut patch = json::merge_patch(&live.object, &target);
            json::remove(&mut patch, &["metadata", "managedFields"]);
            json::remove(&mut patch, &["metadata", "generation"]);
            json::set(&mut patch, &["metadata", "resourceVersion"], before.resource_version.as_str());
            result = self.client.patch(desired.object(), PatchType::Merge, &patch, dry_run).await?;
        }
        let generation = match is_reordered {
            true => merged.generation.map(|generation| generation + 1),
            false => result.object["metadata"]["generation"].as_i64(),
        };

        let mut after = shown(result.object, desired);
        after.unknown.clone_from(&desired.body.unknown);
        if desired.key.is("", "Service") {
            mark_placeholders(&mut after, &body, &live.object);
        }
        let fields = diff(&live.shown, &after);
        let conflicts = Conflicts::taken(&fields, desired, live, (&after.value, &merged), &handover);
        let marks_are_current = has_current_mark(desired, before) && live.ours == merged.our_entry().map(Entry::fields);
        desired.mark.stamp(&mut body, id, generation);
        let update = Update {
            body,
            uid: before.uid.clone(),
            resource_version: before.resource_version.clone(),
            managed_fields: handover.managed_fields(&live.object, before, &merged),
            must_reorder: is_reordered,
        };
        Ok(Prediction { fields, conflicts, marks_are_current, warnings: result.warnings, update })
    }
}

/// Once the stack's own autoscaler has set the count, the file's no longer applies. Until then, dropping the count
/// from the file must not send the workload back to one Pod.
pub(super) fn leave_replicas_to_autoscaler(body: &mut Value, live: &Live) {
    let is_ours = live.ours.as_ref().is_some_and(|ours| ours.at(REPLICAS).is_some());
    let is_scaled =
        live.metadata.managed_fields.iter().any(|entry| entry.is_scaler() && entry.fields().at(REPLICAS).is_some());
    let count = json::at(&live.object, REPLICAS);
    if is_scaled && !is_ours {
        json::remove(body, REPLICAS);
    } else if json::at(body, REPLICAS).is_null() && !count.is_null() && (is_ours || live.ours.is_none()) {
        json::set(body, REPLICAS, count.clone());
    }
}

/// A dry-run allocates no address and no port, and returns stand-ins.
fn mark_placeholders(after: &mut Marked, wanted: &Value, live: &Value) {
    let (spec, wanted, live) = (&after.value["spec"], &wanted["spec"], &live["spec"]);
    for field in ["clusterIP", "clusterIPs", "healthCheckNodePort"] {
        let is_given = !wanted[field].is_null() || (field == "clusterIPs" && !wanted["clusterIP"].is_null());
        if !spec[field].is_null() && spec[field] != live[field] && !is_given {
            after.unknown.push(FieldPath::keys(["spec", field]));
        }
    }
    let known = || items(&wanted["ports"]).iter().chain(items(&live["ports"])).map(|port| &port["nodePort"]);
    for (index, port) in items(&spec["ports"]).iter().enumerate() {
        if port.get("nodePort").is_some_and(|number| !known().any(|known| known == number)) {
            after.unknown.push(FieldPath::keys(["spec", "ports"]).join(index).join("nodePort"));
        }
    }
}
