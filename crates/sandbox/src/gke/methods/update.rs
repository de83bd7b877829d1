//! `patch`.

use serde_json::Value;

use super::{Written, create, launch};
use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::kinds::Role;
use crate::gke::operation::{Action, Operation};
use crate::gke::resource::Resource;
use crate::gke::state::State;
use crate::gke::status::Status;
use crate::gke::{Alternative, mask, message};

pub(super) fn patch(state: &mut State, call: &Call) -> Result<Written, Status> {
    if call.query.flag("allowMissing") && state.find(&call.name).is_none() {
        return create::create_as(state, call, &call.name.parent(), call.name.id());
    }
    let before = state.get(&call.name)?;
    before.check_etag(&call.etag)?;
    let mut resource = before.clone();
    let mask = call.query.text("updateMask");
    mask::apply(state, resource.kind.schema, &mut resource.spec, &call.settable_fields(), mask)?;
    check_version_is_alone(before, &resource, mask)?;
    resource.earlier_spec = state.has(Alternative::LateUpdates).then(|| before.spec.clone());
    let bundle = launch::take_required_bundle(&mut resource)?;
    let outcome = launch::judge(state, call, &mut resource, Some(before))?;
    let action = if resource.version() != before.version() {
        Action::Upgrade
    } else if bundle.is_some() {
        Action::InstallBundle
    } else {
        Action::Update
    };
    let operation = Operation::new(&resource, action, outcome, call.now, call.operation_time);
    launch::start(state, call, resource, Operation { bundle, ..operation })
}

/// A pool's version cannot be updated together with anything else.
fn check_version_is_alone(before: &Resource, after: &Resource, mask: &str) -> Result<(), Status> {
    let (kind, field) = (before.kind, before.kind.platform.version_field);
    let paths: Vec<_> = mask.split(',').filter_map(|path| message::field_path(kind.schema, path.trim())).collect();
    let names_both = paths.iter().any(|path| path == field) && paths.iter().any(|path| path != field);
    let rest = |pool: &Resource| {
        let mut spec = pool.spec.clone();
        spec.put(field, Value::Null);
        spec
    };
    let changes_both = before.version() != after.version() && rest(before) != rest(after);
    if kind.role == Role::Pool && (names_both || changes_both) {
        return Err(Status::invalid(field, "a node pool's version cannot be updated together with other fields"));
    }
    Ok(())
}
