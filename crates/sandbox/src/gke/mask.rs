//! Update masks.

use serde_json::{Value, json};

use super::fields::Fields;
use super::state::State;
use super::status::Status;
use super::{Alternative, message};

/// gcloud names nothing below these fields of a VMware cluster.
const NAMED_WHOLE: [&str; 3] = ["networkConfig.staticIpConfig.", "upgradePolicy.", "loadBalancer.metalLbConfig."];

/// Copies the fields that `mask` names from `patch` to `spec`, clearing those that `patch` lacks.
/// An empty mask names every field that `patch` has, and `*` names them all.
pub(super) fn apply(state: &State, schema: &str, spec: &mut Value, patch: &Value, mask: &str) -> Result<(), Status> {
    match mask.trim() {
        "" => merge(spec, patch),
        "*" => spec.clone_from(patch),
        paths => {
            for path in paths.split(',').map(str::trim) {
                let unknown = || Status::invalid("updateMask", format!("{path:?} is not a field of {schema}"));
                let path = message::field_path(schema, path).ok_or_else(unknown)?;
                let is_deep = schema == "VmwareCluster" && NAMED_WHOLE.iter().any(|whole| path.starts_with(whole));
                if is_deep && state.has(Alternative::ShallowMasks) {
                    return Err(unknown());
                }
                let message = path.rsplit_once('.').map(|(message, _)| message).filter(|message| spec.has(message));
                spec.put(&path, patch.at(&path).clone());
                if let Some(emptied) = message.filter(|it| state.has(Alternative::EmptyMessages) && !spec.has(it)) {
                    spec.put(emptied, json!({}));
                }
            }
        }
    }
    Ok(())
}

fn merge(spec: &mut Value, patch: &Value) {
    match (spec, patch) {
        (Value::Object(fields), Value::Object(patched)) => {
            for (field, value) in patched {
                merge(fields.entry(field).or_insert(Value::Null), value);
            }
        }
        (spec, patch) => spec.clone_from(patch),
    }
}
