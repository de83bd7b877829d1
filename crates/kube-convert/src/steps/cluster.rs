//! Events, runtime classes, priority levels and lease candidates.

use serde_json::Value;

use super::Findings;
use super::edit::{fill, get, is_unset, take};

const SHARES: &str = "spec.limited.nominalConcurrencyShares";
const PRESERVE_ZERO: &str = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares";

pub fn event(object: &mut Value, findings: &mut Findings) {
    take(object, "series.state");
    for field in ["eventTime", "type", "reason", "action", "reportingController", "reportingInstance"] {
        if is_unset(&object[field]) {
            let hint = "set eventTime, type, reason, action, reportingController and reportingInstance, or write a core v1 Event";
            findings.refuse(field, format!("{field} is now required"), hint);
        }
    }
    for field in ["deprecatedCount", "deprecatedFirstTimestamp", "deprecatedLastTimestamp", "deprecatedSource"] {
        if !is_unset(&object[field]) && object[field] != 0 {
            let hint = "use eventTime, series and reportingController instead, or write a core v1 Event";
            findings.refuse(field, format!("{field} may no longer be set"), hint);
        }
    }
}

pub fn runtime_class(object: &mut Value, findings: &mut Findings) {
    findings.rename(object, "spec.runtimeHandler", "handler");
    findings.rename(object, "spec.overhead", "overhead");
    findings.rename(object, "spec.scheduling", "scheduling");
    if is_unset(&object["spec"]) {
        take(object, "spec");
    }
}

pub fn nominal_shares(object: &mut Value, findings: &mut Findings) {
    findings.rename(object, "spec.limited.assuredConcurrencyShares", SHARES);
}

/// Zero used to ask for the default, unless an annotation said that it was meant.
pub fn zero_shares(object: &mut Value, findings: &mut Findings) {
    let annotations = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
    if annotations.and_then(|annotations| annotations.shift_remove(PRESERVE_ZERO)).is_some() {
        if get(object, "spec.limited").is_object() {
            fill(object, SHARES, 0);
        }
    } else if get(object, SHARES) == 0 {
        take(object, SHARES);
        findings.keep_default(object, SHARES, 30);
    }
}

pub fn lease_candidate(object: &mut Value, findings: &mut Findings) {
    let Some(Value::Array(mut strategies)) = take(object, "spec.preferredStrategies") else { return };
    if strategies.len() > 1 {
        let hint = "keep only the strategy that you prefer";
        findings.refuse("spec.preferredStrategies", "a candidate now has only one strategy", hint);
    }
    if strategies.pop().is_some_and(|strategy| fill(object, "spec.strategy", strategy)) {
        findings.note("spec.preferredStrategies is now spec.strategy");
    }
}
