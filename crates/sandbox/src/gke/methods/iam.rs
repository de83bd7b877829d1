//! IAM policies, which the emulator keeps and never enforces.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::Written;
use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::state::State;
use crate::gke::status::{Code, Status};

const VERSIONS: [i64; 3] = [0, 1, 3];

pub(super) fn get_policy(state: &State, call: &Call) -> Result<Value, Status> {
    const VERSION: &str = "options.requestedPolicyVersion";
    let policy = &state.get(&call.name)?.iam_policy;
    check_version(policy, VERSION, call.query.integer(VERSION))?;
    Ok(policy.clone())
}

pub(super) fn set_policy(state: &mut State, call: &Call) -> Result<Written, Status> {
    let resource = state.find_mut(&call.name).ok_or_else(|| Status::not_found(&call.name))?;
    let mut policy = call.body.at("policy").clone();
    if policy.is_null() {
        return Err(Status::invalid("policy", "the field is required"));
    }
    if policy.has("etag") && policy["etag"] != resource.iam_policy["etag"] {
        return Err(Status::new(Code::Aborted, "the etag is stale: the policy has changed; read it again"));
    }
    check_version(&policy, "policy.version", policy.integer("version"))?;
    if !policy.list("bindings").iter().all(|binding| binding.has("role") && binding.has("members")) {
        return Err(Status::invalid("policy.bindings", "each needs a role and at least one member"));
    }
    policy.put("version", json!(if has_conditions(&policy) { 3 } else { 1 }));
    policy.put("etag", json!(STANDARD.encode(fastrand::u64(..).to_be_bytes())));
    resource.iam_policy = policy.clone();
    Ok(Written::at_once(&call.name, policy))
}

/// The caller has every permission on a resource that exists, and none on one that does not.
pub(super) fn test_permissions(state: &State, call: &Call) -> Result<Value, Status> {
    Ok(if state.find(&call.name).is_some() { call.body.clone() } else { json!({}) })
}

fn has_conditions(policy: &Value) -> bool {
    policy.list("bindings").iter().any(|binding| binding.has("condition"))
}

fn check_version(policy: &Value, field: &str, version: i64) -> Result<(), Status> {
    if !VERSIONS.contains(&version) {
        return Err(Status::invalid(field, "must be 0, 1 or 3"));
    }
    if has_conditions(policy) && version != 3 {
        return Err(Status::invalid(field, "must be 3 for a policy with conditions"));
    }
    Ok(())
}
