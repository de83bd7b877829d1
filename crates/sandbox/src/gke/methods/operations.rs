//! Reading, cancelling and deleting operations. Each can be reached under its location, and under its target.

use serde_json::{Value, json};

use super::Written;
use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::filter::Filter;
use crate::gke::name::Name;
use crate::gke::operation::Operation;
use crate::gke::state::State;
use crate::gke::status::{Code, Status};
use crate::gke::{Alternative, paging};

pub(super) fn get(state: &State, call: &Call) -> Result<Value, Status> {
    Ok(find(state, &call.name)?.render(call.now))
}

pub(super) fn list(state: &State, call: &Call) -> Result<Value, Status> {
    if call.query.flag("returnPartialSuccess") {
        return Err(Status::new(Code::Unimplemented, "returnPartialSuccess is not supported"));
    }
    // Clients ask what is running before each write, and a fleet has thousands that are done.
    let wants_running = Filter::parse(call.query.text("filter"))?.requires("done", "false");
    let candidates = state.operations.iter().filter(|operation| !wants_running || operation.end.is_none());
    let mut operations: Vec<_> = candidates.filter(|operation| is_under(operation, &call.name)).collect();
    operations.sort_by_key(|operation| &operation.name);
    let items = operations.into_iter().map(|operation| (operation.name.as_str(), || operation.render(call.now)));
    paging::page(call, items, |operation| operation)
}

pub(super) fn cancel(state: &mut State, call: &Call) -> Result<Written, Status> {
    let is_heeded = !state.has(Alternative::CancelIgnored);
    let operation = state.operation_mut(&call.name).ok_or_else(|| Status::not_found(&call.name))?;
    if is_heeded && operation.end.is_none() {
        operation.cancelled.get_or_insert(call.now);
    }
    Ok(Written::at_once(&call.name, json!({})))
}

pub(super) fn delete(state: &mut State, call: &Call) -> Result<Written, Status> {
    if find(state, &call.name)?.end.is_none() {
        return Err(Status::precondition(format!("{} is still running; wait for it, or cancel it", call.name)));
    }
    state.operations.retain(|operation| operation.name != call.name);
    Ok(Written::at_once(&call.name, json!({})))
}

fn find<'a>(state: &'a State, name: &Name) -> Result<&'a Operation, Status> {
    let operation = state.operation(&name.location().child("operations", name.id()));
    operation.filter(|operation| is_under(operation, &name.parent())).ok_or_else(|| Status::not_found(name))
}

fn is_under(operation: &Operation, parent: &Name) -> bool {
    operation.name.location().matches(parent) || operation.target.matches(parent)
}
