//! The steps that every write to a cluster or a pool shares: judging it, and starting its operation.

use super::Written;
use crate::gke::call::Call;
use crate::gke::fields::Fields;
use crate::gke::operation::{Action, Operation, Outcome, typed};
use crate::gke::preflight::{self, Scenario};
use crate::gke::rehearsal::Rehearsal;
use crate::gke::resource::{ClusterState, Resource};
use crate::gke::state::State;
use crate::gke::status::Status;
use crate::gke::{Alternative, defaults, validation, versions};

/// Completes and checks a resource that is new, or that was `before`, and decides how its operation will end.
pub(super) fn judge(
    state: &State,
    call: &Call,
    resource: &mut Resource,
    before: Option<&Resource>,
) -> Result<Outcome, Status> {
    defaults::fill(state, resource, before);
    validation::check(resource)?;
    if let Some(before) = before {
        validation::check_immutable(before, resource)?;
    }
    versions::check(state, resource, before)?;
    let rehearsal = Rehearsal::asked_by(&resource.spec)?;
    let scenario = if before.is_some() { Scenario::Update } else { Scenario::Create };
    let skipped: Vec<_> = call.query.texts("skipValidations").flat_map(|names| names.split(',')).collect();
    let report = preflight::run(state, resource, scenario, &skipped);
    if !report.failures.is_empty() {
        let keep = call.query.flag("allowPreflightFailure");
        if state.has(Alternative::EarlyPreflight) && (!keep || call.validate_only()) {
            return Err(report.to_status());
        }
        return Ok(Outcome::FailsPreflight { report, keep });
    }
    resource.preflight = Some(report);
    Ok(match rehearsal.filter(|_| !call.validate_only()) {
        Some(Rehearsal::Deploy) => Outcome::FailsToDeploy,
        Some(Rehearsal::Degraded) => Outcome::Degrades,
        Some(Rehearsal::Preflight) | None => Outcome::Succeeds,
    })
}

/// Takes the `requiredPlatformVersion` out of an admin cluster, as it is input only, and checks it.
pub(super) fn take_required_bundle(resource: &mut Resource) -> Result<Option<String>, Status> {
    const FIELD: &str = "platformConfig.requiredPlatformVersion";
    let required = resource.spec.at(FIELD).as_str();
    let required = required.map(|text| versions::Version::parse(resource.kind.platform, FIELD, text)).transpose()?;
    resource.shows_bundles |= required.is_some();
    resource.spec.put("platformConfig", serde_json::Value::Null);
    Ok(required.map(|version| version.text.to_owned()))
}

/// Records the operation and, unless it only validates, the resource as it is while the operation runs.
pub(super) fn start(
    state: &mut State,
    call: &Call,
    mut resource: Resource,
    mut operation: Operation,
) -> Result<Written, Status> {
    if !call.validate_only() || state.has(Alternative::BusyAborts) {
        state.check_idle(&resource.name)?;
    }
    operation.hides_stages = state.has(Alternative::NoProgress);
    let changed = if call.validate_only() {
        operation.validate_only = true;
        operation.preview = Some(typed(resource.kind.schema, resource.render()));
        None
    } else {
        let refused = matches!(operation.outcome, Outcome::FailsPreflight { .. });
        resource.state = match operation.action {
            Action::Create | Action::Enroll => ClusterState::Provisioning,
            Action::Update | Action::Upgrade | Action::InstallBundle => ClusterState::Reconciling,
            Action::Delete | Action::Unenroll => ClusterState::Stopping,
        };
        if matches!(operation.outcome, Outcome::Succeeds | Outcome::Degrades) {
            resource.deployed = !operation.action.removes();
        }
        // An update that will fail its preflight checks never reaches the resource.
        if !refused || operation.action == Action::Create {
            resource.touch(call.now);
            state.insert(resource);
        }
        Some(operation.target.clone())
    };
    let written = Written { reply: operation.render(call.now), changed, operation: Some(operation.name.clone()) };
    if !(operation.validate_only && state.has(Alternative::ForgottenChecks)) {
        state.add_operation(operation);
    }
    Ok(written)
}
