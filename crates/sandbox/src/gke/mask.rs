//! Update masks.

use serde_json::Value;

use super::fields::Fields;
use super::message;
use super::status::Status;

/// Copies the fields that `mask` names from `patch` to `spec`, clearing those that `patch` lacks.
/// An empty mask names every field that `patch` has, and `*` names them all.
pub(super) fn apply(schema: &str, spec: &mut Value, patch: &Value, mask: &str) -> Result<(), Status> {
    match mask.trim() {
        "" => merge(spec, patch),
        "*" => spec.clone_from(patch),
        paths => {
            for path in paths.split(',').map(str::trim) {
                let unknown = || Status::invalid("updateMask", format!("{path:?} is not a field of {schema}"));
                let path = message::field_path(schema, path).ok_or_else(unknown)?;
                spec.put(&path, patch.at(&path).clone());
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
