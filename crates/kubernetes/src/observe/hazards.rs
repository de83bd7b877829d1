//! Updates that the server accepts, and that do more harm than their diff shows.

use serde_json::Value;
use windlass_engine::{FieldChange, FieldPath, Loss, Problem};

use super::live::Live;
use crate::desired::Desired;

/// The most that etcd stores under one key, unless it is set up otherwise.
const LARGEST_OBJECT: usize = 1536 * 1024;

/// An error for an object that no write could store. A dry-run stops short of etcd, and so accepts it.
pub(super) fn too_large(desired: &Desired, live: Option<&Live>) -> Option<Problem> {
    let size = |object: &Value| serde_json::to_vec(object).map_or(0, |text| text.len());
    let wanted = size(&desired.body.value);
    // A larger one that exists shows that the limit was raised.
    (wanted > LARGEST_OBJECT && live.is_none_or(|live| size(&live.shown.value) <= LARGEST_OBJECT)).then(|| {
        let problem = Problem::error(format!("it is {} KiB, and a cluster stores at most 1,536 KiB", wanted / 1024));
        desired.resource.blame(problem.hint("split it, or keep the data outside the cluster"))
    })
}

/// The claims that a StatefulSet deletes with the Pods that it no longer has, if its policy says so.
pub(super) fn loss_by_scaling(desired: &Desired, live: &Live, fields: &[FieldChange]) -> Option<Loss> {
    if !desired.key.is("apps", "StatefulSet") || !live.object["spec"]["volumeClaimTemplates"].is_array() {
        return None;
    }
    let ordinals = |changes: &[FieldChange]| {
        let number = |dotted| changed(&live.object, changes, dotted).and_then(Value::as_u64);
        let start = number("spec.ordinals.start").unwrap_or(0);
        start..start.saturating_add(number("spec.replicas").unwrap_or(1))
    };
    let (before, after) = (ordinals(&[]), ordinals(fields));
    let (all, staying) =
        (before.end - before.start, before.end.min(after.end).saturating_sub(before.start.max(after.start)));
    let policy = changed(&live.object, fields, "spec.persistentVolumeClaimRetentionPolicy.whenScaled")?;
    (staying < all && policy == "Delete").then(|| Loss {
        takes: vec![format!("the claims of {} of its {all} Pods, as its retention policy says", all - staying)],
        only_if_named: false,
    })
}

/// A field's value once the changes are made.
fn changed<'v>(object: &'v Value, changes: &'v [FieldChange], dotted: &str) -> Option<&'v Value> {
    let path = FieldPath::keys(dotted.split('.'));
    match changes.iter().find(|change| change.at.covers(&path)) {
        Some(change) => FieldPath(path.0[change.at.0.len()..].to_vec()).get(&change.after),
        None => path.get(object),
    }
}

/// A warning where a NetworkPolicy starts or stops limiting egress, though its file does not say so.
pub(super) fn implied_policy_types(desired: &Desired, fields: &[FieldChange]) -> Option<Problem> {
    let path = FieldPath::keys(["spec", "policyTypes"]);
    let is_implied =
        desired.key.is("networking.k8s.io", "NetworkPolicy") && path.get(&desired.resource.body.value).is_none();
    (is_implied && fields.iter().any(|field| field.at.overlaps(&path))).then(|| {
        let warning = Problem::warning(
            "with no `policyTypes`, it limits egress only while it has `egress` rules, so that changes",
        );
        desired.resource.blame(warning.hint("set `spec.policyTypes` to say which you mean"))
    })
}
