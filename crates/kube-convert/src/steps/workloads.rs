//! Deployments, DaemonSets, ReplicaSets, StatefulSets and their disruption budgets.

use serde_json::Value;

use super::Findings;
use super::edit::{fill, get, is_unset, take};

/// How the API spells "no limit".
const UNLIMITED: i32 = i32::MAX;

/// The old versions took a missing selector, and missing labels, from the Pod template.
pub fn inherit_labels(object: &mut Value, findings: &mut Findings) {
    let labels = get(object, "spec.template.metadata.labels").clone();
    if is_unset(&labels) {
        return;
    }
    if get(object, "spec.selector").is_null() && fill(object, "spec.selector.matchLabels", labels.clone()) {
        findings.note("spec.selector is the Pod template's labels");
    }
    if fill(object, "metadata.labels", labels) {
        findings.note("metadata.labels is the Pod template's labels");
    }
}

pub fn extensions_deployment(object: &mut Value, findings: &mut Findings) {
    inherit_labels(object, findings);
    refuse_rollback(object, findings);
    if get(object, "spec.strategy.type") != "Recreate" {
        findings.keep_default(object, "spec.strategy.rollingUpdate.maxSurge", 1);
        findings.keep_default(object, "spec.strategy.rollingUpdate.maxUnavailable", 1);
    }
    findings.keep_default(object, "spec.revisionHistoryLimit", UNLIMITED);
    findings.keep_default(object, "spec.progressDeadlineSeconds", UNLIMITED);
}

pub fn apps_deployment(object: &mut Value, findings: &mut Findings) {
    inherit_labels(object, findings);
    refuse_rollback(object, findings);
    findings.keep_default(object, "spec.revisionHistoryLimit", 2);
}

fn refuse_rollback(object: &mut Value, findings: &mut Findings) {
    if take(object, "spec.rollbackTo").is_some() {
        let hint = "remove it, and use `windlass rollback` or `kubectl rollout undo`";
        findings.refuse("spec.rollbackTo", "spec.rollbackTo no longer exists", hint);
    }
}

/// These used to replace a Pod only once someone had deleted it.
pub fn on_delete(object: &mut Value, findings: &mut Findings) {
    inherit_labels(object, findings);
    findings.keep_default(object, "spec.updateStrategy.type", "OnDelete");
}

pub fn daemon_set(object: &mut Value, findings: &mut Findings) {
    on_delete(object, findings);
    if take(object, "spec.templateGeneration").is_some() {
        findings.note("spec.templateGeneration is left to the server");
    }
}

/// An empty selector used to match no Pod, and now matches all. No selector matches none in both.
pub fn disruption_budget(object: &mut Value, findings: &mut Findings) {
    let selector = get(object, "spec.selector").as_object();
    let is_empty =
        |(key, value): (&String, &Value)| matches!(key.as_str(), "matchLabels" | "matchExpressions") && is_unset(value);
    if selector.is_some_and(|selector| selector.iter().all(is_empty)) {
        take(object, "spec.selector");
        findings.note("the empty spec.selector is left out, so that it still matches no Pod");
    }
}
