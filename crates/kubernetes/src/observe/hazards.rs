//! Updates that the server accepts, and that do more harm than their diff shows.

use serde_json::Value;
use windlass_model::{FieldChange, FieldPath, Problem};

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
