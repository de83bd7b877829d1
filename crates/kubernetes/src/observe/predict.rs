//! Asking the server what an apply would make of a live object.

use serde_json::Value;
use windlass_engine::{FieldChange, FieldPath, Step, diff};
use windlass_kube_client::{Error, PatchType, WriteOptions};

use super::conflicts::Conflicts;
use super::handover::Handover;
use super::live::{Live, shown};
use super::quick::has_current_mark;
use super::region::Region;
use super::reorder::reorder;
use crate::Cluster;
use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::json::{self, items};
use crate::marks::LAST_APPLIED;
use crate::metadata::{Entry, Metadata};
use crate::rejection::{immutable_fields, is_invalid};
use crate::survey::View;
use crate::write::{Basis, Update};

const REPLICAS: &[&str] = &["spec", "replicas"];

/// The minor version from which an apply removes every field that it no longer sets, and not only list and map items.
const REMOVES_ABANDONED_FIELDS: u32 = 21;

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
        let mut body = desired.body.value.clone();
        if view.declared.autoscaled.contains(&desired.key) {
            leave_replicas_to_autoscaler(&mut body, live);
        }
        let mut declared = Handover::of(live).inheritance(&live.metadata);
        declared.merge(&live.metadata.our_entry().map(Entry::fields).unwrap_or_default());
        let mut regions = Region::known(&desired.key, &body, &live.object, &declared);
        let refusal = match self.rehearse(desired, live, &body, &regions).await {
            Ok(prediction) => return Ok(prediction),
            Err(refusal) => refusal,
        };
        let blamed = Region::blamed(&desired.key, &body, &live.object, &refusal);
        if blamed.is_empty() {
            return Err(refusal);
        }
        regions.extend(blamed);
        // If this fails too, the fault is the file's own and not the merge's.
        let second = self.rehearse(desired, live, &body, &regions).await;
        second.map_err(|error| if is_invalid(&error) && immutable_fields(&error).is_empty() { refusal } else { error })
    }

    async fn rehearse(
        &self,
        desired: &Desired<'_>,
        live: &Live,
        body: &Value,
        regions: &[Region],
    ) -> Result<Prediction, Error> {
        let (id, before, handover) = (&self.inventory.id, &live.metadata, Handover::of(live));
        let mut probe = body.clone();
        desired.mark.stamp(&mut probe, id, before.generation);
        json::set(&mut probe, &["metadata", "resourceVersion"], before.resource_version.as_str());
        regions.iter().for_each(|region| region.copy(&live.object, &mut probe));
        let dry_run = WriteOptions { dry_run: true, ..WriteOptions::default() };
        let mut result = self.apply(desired.object(), probe, WriteOptions { force: true, ..dry_run }).await?;
        let merged = Metadata::of(&result.object);

        // What an apply alone does not do takes a patch, which gets a dry-run of its own.
        json::remove(&mut result.object, &["metadata", "annotations", LAST_APPLIED]);
        let mut target = result.object.clone();
        handover.remove_unwanted(&mut target, &merged, self.left_behind(before, &merged).await?);
        regions.iter().for_each(|region| region.copy(body, &mut target));
        reorder(&mut target, body);
        let mut patch = (target != result.object).then(|| patch_towards(target, desired, live));
        if let Some(patch) = &patch {
            result = self.client.patch(desired.object(), PatchType::Merge, patch, dry_run).await?;
        }

        let outcome = Metadata::of(&result.object);
        let mut after = shown(result.object, desired);
        after.unknown = [desired.body.unknown.clone(), placeholders(&after.value, desired, live)].concat();
        let fields = diff(&live.shown, &after);
        let conflicts = Conflicts::taken(&fields, desired, live, (&after.value, &outcome), &handover);
        let marks_are_current = has_current_mark(desired, before) && live.ours == merged.our_entry().map(Entry::fields);
        let mut body = body.clone();
        patch.iter_mut().chain([&mut body]).for_each(|it| desired.mark.stamp(it, id, outcome.generation));
        let update =
            Update { tidying: handover.tidying(&merged, patch.is_some()), patch, body, basis: Basis::of(live) };
        Ok(Prediction { fields, conflicts, marks_are_current, warnings: result.warnings, update })
    }

    /// The fields that have left the file, on a server too old to remove them all by itself.
    async fn left_behind(&self, before: &Metadata, merged: &Metadata) -> Result<FieldSet, Error> {
        let [before, after] = [before, merged].map(|it| it.our_entry().map(Entry::fields).unwrap_or_default());
        let abandoned = before.without(&after);
        let is_left = !abandoned.is_empty() && self.client.version().await?.minor < REMOVES_ABANDONED_FIELDS;
        Ok(if is_left { abandoned } else { FieldSet::default() })
    }
}

fn patch_towards(mut target: Value, desired: &Desired, live: &Live) -> Value {
    for mut path in placeholders(&target, desired, live) {
        if let (Some(Step::Key(key)), Some(parent)) = (path.0.pop(), path.get_mut(&mut target)) {
            json::remove(parent, &[&key]);
        }
    }
    let mut patch = json::merge_patch(&live.object, &target);
    json::remove(&mut patch, &["status"]);
    json::remove(&mut patch, &["metadata", "managedFields"]);
    json::remove(&mut patch, &["metadata", "generation"]);
    json::set(&mut patch, &["metadata", "resourceVersion"], live.metadata.resource_version.as_str());
    patch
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

/// The stand-ins in a dry-run's result for a Service's addresses and ports, which only a real write allocates.
fn placeholders(result: &Value, desired: &Desired, live: &Live) -> Vec<FieldPath> {
    if !desired.key.is("", "Service") {
        return Vec::new();
    }
    let (spec, wanted, live) = (&result["spec"], &desired.body.value["spec"], &live.object["spec"]);
    let is_new = |field: &&str| {
        let is_given = !wanted[field].is_null() || (*field == "clusterIPs" && !wanted["clusterIP"].is_null());
        !spec[field].is_null() && spec[field] != live[field] && !is_given
    };
    let fields = ["clusterIP", "clusterIPs", "healthCheckNodePort"].into_iter().filter(is_new);
    let known = || items(&wanted["ports"]).iter().chain(items(&live["ports"])).map(|port| &port["nodePort"]);
    let is_new_port = |port: &Value| port.get("nodePort").is_some_and(|number| !known().any(|known| known == number));
    let ports = items(&spec["ports"]).iter().enumerate().filter(|(_, port)| is_new_port(port));
    let ports = ports.map(|(index, _)| FieldPath::keys(["spec", "ports"]).join(index).join("nodePort"));
    fields.map(|field| FieldPath::keys(["spec", field])).chain(ports).collect()
}
