//! `get` and `list` of clusters and pools.

use serde_json::{Value, json};

use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::kinds::Role;
use crate::gke::paging;
use crate::gke::resource::Resource;
use crate::gke::state::State;
use crate::gke::status::Status;

pub(super) fn get(state: &State, call: &Call) -> Result<Value, Status> {
    let resource = visible(state, call)?;
    Ok(view(call, resource.kind.role, resource.render()))
}

pub(super) fn list(state: &State, call: &Call) -> Result<Value, Status> {
    let kind = call.kind()?;
    let candidates: Box<dyn Iterator<Item = &Resource>> = if kind.role == Role::Pool && !call.name.has_wildcard() {
        Box::new(state.pools(&visible(state, call)?.name))
    } else {
        Box::new(state.resources())
    };
    let pattern = call.name.child(kind.collection, "-");
    let resources = candidates.filter(|resource| resource.name.matches(&pattern) && shows(call, resource));
    let items = resources.map(|resource| (resource.name.as_str(), || resource.render()));
    paging::page(call, items, |full| view(call, kind.role, full))
}

fn visible<'a>(state: &'a State, call: &Call) -> Result<&'a Resource, Status> {
    state.find(&call.name).filter(|resource| shows(call, resource)).ok_or_else(|| Status::not_found(&call.name))
}

fn shows(call: &Call, resource: &Resource) -> bool {
    !resource.only_recorded || call.query.flag("allowMissing")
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
