//! `patch`.

use super::{Written, create, launch};
use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::mask;
use crate::gke::operation::{Action, Operation};
use crate::gke::state::State;
use crate::gke::status::Status;

pub(super) fn patch(state: &mut State, call: &Call) -> Result<Written, Status> {
    if call.query.flag("allowMissing") && state.find(&call.name).is_none() {
        return create::create_as(state, call, &call.name.parent(), call.name.id());
    }
    let before = state.get(&call.name)?;
    before.check_etag(&call.etag)?;
    let mut resource = before.clone();
    mask::apply(resource.kind.schema, &mut resource.spec, &call.settable_fields(), call.query.text("updateMask"))?;
    resource.follows_cluster &= !call.body.has(resource.kind.platform.version_field);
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
