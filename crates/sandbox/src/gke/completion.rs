//! What the end of an operation does to its resource.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::fields::Fields;
use super::kinds::Role;
use super::name::Name;
use super::operation::{Action, End, Operation, Outcome, typed};
use super::rehearsal;
use super::resource::{ClusterState, Resource};
use super::state::State;
use super::status::{Code, Status};

/// Ends the operation, given what its provisioner answered.
pub(super) fn complete(state: &mut State, name: &Name, provisioned: Result<(), String>, now: Timestamp) {
    let Some(operation) = state.operation(name).cloned() else { return };
    let failure = match (&operation.outcome, provisioned) {
        _ if operation.cancelled.is_some() => Some(Status::new(Code::Cancelled, "the operation was cancelled")),
        (Outcome::FailsPreflight { report, .. }, _) => Some(report.to_status()),
        (Outcome::FailsToDeploy, _) => Some(Status::new(Code::Internal, rehearsal::explain("the deployment failed"))),
        (_, Err(reason)) if !operation.ignore_errors => Some(Status::new(Code::Internal, reason)),
        _ => None,
    };
    let result = match (failure, &operation.preview) {
        (Some(failure), Some(_)) => Err(failure),
        (None, Some(preview)) => Ok(preview.clone()),
        (Some(failure), None) => {
            fail(state, &operation, &failure, now);
            Err(failure)
        }
        (None, None) if operation.action.removes() => remove(state, &operation),
        (None, None) => succeed(state, &operation, now),
    };
    if let Some(operation) = state.operation_mut(name) {
        operation.end = Some(End { time: now, result });
    }
}

fn fail(state: &mut State, operation: &Operation, failure: &Status, now: Timestamp) {
    let Some(resource) = state.find_mut(&operation.target) else { return };
    resource.touch(now);
    if let Outcome::FailsPreflight { report, keep } = &operation.outcome {
        resource.preflight = Some(report.clone());
        if operation.action != Action::Create {
            return;
        }
        if !keep {
            state.remove(&operation.target);
            return;
        }
    }
    resource.only_recorded = matches!(operation.outcome, Outcome::FailsPreflight { .. });
    resource.state = ClusterState::Error;
    resource.problem = Some(failure.message().to_owned());
}

fn remove(state: &mut State, operation: &Operation) -> Result<Value, Status> {
    let resource = state.get(&operation.target)?;
    let response = typed(resource.kind.schema, resource.render());
    let removed = state.remove(&operation.target);
    if operation.action == Action::Unenroll {
        state.unenrolled.extend(removed.into_iter().map(|resource| (resource.name.clone(), resource)));
    } else {
        state.unenrolled.retain(|name, _| name.parent() != operation.target);
    }
    Ok(response)
}

fn succeed(state: &mut State, operation: &Operation, now: Timestamp) -> Result<Value, Status> {
    let mut resource = state.get(&operation.target)?.clone();
    (resource.state, resource.problem) = match operation.outcome {
        Outcome::Degrades => (ClusterState::Degraded, Some(rehearsal::explain("a node is unhealthy"))),
        _ => (ClusterState::Running, None),
    };
    let version = match (resource.version(), state.owner(&resource)) {
        ("", Some(cluster)) => cluster.version().to_owned(),
        (own, _) => own.to_owned(),
    };
    if resource.kind.role == Role::Admin {
        resource.bundles.insert(version.clone());
        resource.bundles.extend(operation.bundle.clone());
    }
    let was_upgraded = resource.running_version != version;
    resource.running_version = version;
    resource.only_recorded = false;
    resource.touch(now);
    if was_upgraded {
        upgrade_pools(state, &resource, now);
    }
    let response = typed(resource.kind.schema, resource.render());
    state.insert(resource);
    Ok(response)
}

/// Every pool goes along with its cluster, whatever version it was given.
fn upgrade_pools(state: &mut State, cluster: &Resource, now: Timestamp) {
    if cluster.spec.flag("upgradePolicy.controlPlaneOnly") {
        return;
    }
    let version = &cluster.running_version;
    let behind = state.pools(&cluster.name).filter(|pool| pool.running_version != *version);
    for mut pool in behind.cloned().collect::<Vec<_>>() {
        if !pool.version().is_empty() {
            pool.spec.put(pool.kind.platform.version_field, json!(version));
        }
        pool.running_version.clone_from(version);
        pool.touch(now);
        state.insert(pool);
    }
}
