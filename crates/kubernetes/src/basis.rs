//! What a saved plan is bound to: the live values that a change does away with, and no others.
//!
//! A count of replicas that the change leaves alone is not among them, or any autoscaler would void a fleet's plan.

use serde_json::{Value, json};
use windlass_model::{FieldChange, Marked, digest};

use crate::json;
use crate::metadata::Metadata;

/// For an update, from its fields as they are told without the server.
pub(crate) fn of_update(estimate: &[FieldChange], live: &Marked, metadata: &Metadata) -> String {
    let overwrites_a_secret = estimate.iter().any(|field| !field.before.is_null() && live.has_secret_at(&field.at));
    digest(&json!([estimate, overwrites_a_secret.then(|| counter(metadata))]))
}

pub(crate) fn of_removal(live: &Marked, metadata: &Metadata) -> String {
    let mut content = live.masked();
    json::remove(&mut content, &["spec", "replicas"]);
    // The secrets of anything but a Secret are from the files.
    let has_own_secrets = !live.secret.is_empty() && metadata.generation.is_none();
    digest(&json!([metadata.uid, content, has_own_secrets.then(|| counter(metadata))]))
}

/// Stands in for secret values, whose digest could be guessed.
pub(crate) fn counter(metadata: &Metadata) -> Value {
    metadata.generation.map_or(json!(metadata.resource_version), Value::from)
}
