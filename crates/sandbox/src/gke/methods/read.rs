//! `get` and `list` of clusters and pools.

use serde_json::{Value, json};

use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::kinds::Role;
use crate::gke::paging;
use crate::gke::state::State;
use crate::gke::status::Status;

pub(super) fn get(state: &State, call: &Call) -> Result<Value, Status> {
    let resource = state.get(&call.name)?;
    Ok(view(call, resource.kind.role, resource.render()))
}

pub(super) fn list(state: &State, call: &Call) -> Result<Value, Status> {
    let kind = call.kind()?;
    if kind.role == Role::Pool && !call.name.has_wildcard() {
        state.get(&call.name)?;
    }
    let pattern = call.name.child(kind.collection, "-");
    let resources = state.resources().filter(|resource| resource.name.matches(&pattern));
    let items = resources.map(|resource| (resource.name.as_str(), || resource.render()));
    paging::page(call, items, |full| view(call, kind.role, full))
}

fn view(call: &Call, role: Role, full: Value) -> Value {
    if call.query.text("view") != "BASIC" {
        return full;
    }
    let membership = if role == Role::Admin { "fleet" } else { "adminClusterMembership" };
    let mut basic = json!({"name": full["name"]});
    basic.put(membership, full.at(membership).clone());
    basic
}
