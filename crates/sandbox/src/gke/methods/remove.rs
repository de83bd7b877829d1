//! `delete` and `unenroll`.

use serde_json::json;

use super::{Written, launch};
use crate::gke::Alternative;
use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::kinds::Role;
use crate::gke::operation::{Action, Operation, Outcome};
use crate::gke::state::State;
use crate::gke::status::Status;

pub(super) fn delete(state: &mut State, call: &Call) -> Result<Written, Status> {
    remove(state, call, Action::Delete)
}

pub(super) fn unenroll(state: &mut State, call: &Call) -> Result<Written, Status> {
    remove(state, call, Action::Unenroll)
}

fn remove(state: &mut State, call: &Call, action: Action) -> Result<Written, Status> {
    if call.query.flag("allowMissing") && state.find(&call.name).is_none() {
        return Ok(Written { reply: json!({"done": true}), changed: None, operation: None });
    }
    let resource = state.get(&call.name)?.clone();
    resource.check_etag(&call.etag)?;
    let (dependants, override_by) =
        if resource.kind.role == Role::Admin { ("user clusters", "ignoreErrors") } else { ("node pools", "force") };
    let ids: Vec<_> = state.dependants(&resource.name).map(|dependant| dependant.name.id()).collect();
    if !ids.is_empty() && !call.query.flag(override_by) && !state.has(Alternative::UnforcedRemoval) {
        return Err(Status::precondition(format!(
            "{} still has {dependants} ({}); remove them first, or set {override_by}",
            resource.name,
            ids.join(", ")
        )));
    }
    let operation = Operation::new(&resource, action, Outcome::Succeeds, call.now, call.operation_time);
    launch::start(state, call, resource, Operation { ignore_errors: call.query.flag("ignoreErrors"), ..operation })
}
