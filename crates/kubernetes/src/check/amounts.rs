//! Amounts of CPU, memory and storage, whose names the schema leaves open.

use serde_json::Value;
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Part, Problem};

use super::problems::Problems;
use crate::json::amount as size;

const OF_A_CONTAINER: &str = "cpu memory ephemeral-storage";
pub(super) const OF_A_LIMIT_RANGE: &str = "cpu memory ephemeral-storage storage";
pub(super) const OF_A_QUOTA: &str = "
    cpu memory ephemeral-storage storage limits.cpu limits.memory limits.ephemeral-storage requests.cpu requests.memory
    requests.ephemeral-storage requests.storage configmaps persistentvolumeclaims pods replicationcontrollers
    resourcequotas secrets services services.loadbalancers services.nodeports";

/// The server rounds amounts up to thousandths before it compares them.
const PRECISION: f64 = 0.0009;

/// Each key must be one of the `standard` names, or else have a vendor's domain.
pub(super) fn check_names(report: &mut Problems<'_>, path: impl Fn() -> FieldPath, amounts: &Value, standard: &str) {
    let is_known = |name: &str| {
        name.contains('/') || name.contains("hugepages-") || standard.split_whitespace().any(|it| it == name)
    };
    for (name, _) in amounts.as_object().into_iter().flatten().filter(|(name, _)| !is_known(name)) {
        let hint = match nearest(name, standard.split_whitespace()) {
            Some(close) => format!("did you mean `{close}`?"),
            None => "use a standard name such as `cpu`, or one with a domain such as `example.com/gpu`".to_owned(),
        };
        report.add(
            path().join(name.as_str()),
            Part::Key,
            Problem::error(format!("unknown resource `{name}`")).hint(hint),
        );
    }
}

pub(super) fn check_container(report: &mut Problems<'_>, path: impl Fn() -> FieldPath, resources: &Value) {
    for side in ["limits", "requests"] {
        check_names(report, || path().join(side), &resources[side], OF_A_CONTAINER);
    }
    for side in ["limits", "requests"] {
        let amounts = resources[side].as_object().into_iter().flatten();
        for (name, _) in amounts.filter(|(_, amount)| size(amount).is_some_and(|size| size < 0.0)) {
            let problem = Problem::error(format!("the amount of `{name}` is negative")).hint("use 0 or more");
            report.add(path().join(side).join(name.as_str()), Part::Value, problem);
        }
    }
    for (name, request) in resources["requests"].as_object().into_iter().flatten() {
        let limit = &resources["limits"][name];
        if size(request).zip(size(limit)).is_some_and(|(request, limit)| request > limit * (1.0 + 1e-12) + PRECISION) {
            // A bare number beside an amount with a unit has probably lost its own.
            let side = if limit.is_number() && !request.is_number() { "limits" } else { "requests" };
            let problem = Problem::error(format!("the request for `{name}` is more than its limit"));
            report.add(path().join(side).join(name.as_str()), Part::Value, problem.hint("check the units of both"));
        }
    }
}

pub(super) fn check_claim(report: &mut Problems<'_>, path: &FieldPath, resources: &Value) {
    let requests = &resources["requests"];
    let claim = FieldPath(path.0[..path.0.len().saturating_sub(1)].to_vec());
    if requests["storage"].is_null() && !report.has_problem_in(&claim) && !report.resource().body.has_unknown_at(path) {
        let misspelt = nearest("storage", requests.as_object().into_iter().flatten().map(|(name, _)| name.as_str()));
        let problem = Problem::error("a claim must request `storage`").hint(format!("set `{path}.requests.storage`"));
        report.add(path.join("requests").join(misspelt.unwrap_or("storage")), Part::Key, problem);
    }
}
