//! Role bindings, access reviews and certificate signing requests.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Findings;
use super::edit::{fill, get, get_mut, is_unset, items, take};

const RBAC: &str = "rbac.authorization.k8s.io";

pub fn binding(object: &mut Value, findings: &mut Findings) {
    for subject in items(object, "subjects") {
        // The kind decides the group, whatever the old field said.
        if take(subject, "apiVersion").is_some() {
            findings.note("a subject's apiVersion is now apiGroup");
        }
        if subject["kind"] == "User" && subject["name"] == "*" {
            subject["kind"] = "Group".into();
            subject["name"] = "system:authenticated".into();
            findings.note("the User * is now the Group system:authenticated");
        }
        if subject["kind"] == "User" || subject["kind"] == "Group" {
            fill(subject, "apiGroup", RBAC);
        }
    }
}

pub fn review(object: &mut Value, findings: &mut Findings) {
    findings.rename(object, "spec.group", "spec.groups");
}

pub fn signing_request(object: &mut Value, findings: &mut Findings) {
    let signer = get(object, "spec.signerName");
    if is_unset(signer) || signer == "kubernetes.io/legacy-unknown" {
        findings.refuse(
            "spec.signerName",
            "spec.signerName is now required, and may not be its old default, kubernetes.io/legacy-unknown",
            "name the signer, such as kubernetes.io/kube-apiserver-client for a client certificate",
        );
    }
    findings.keep_default(object, "spec.usages", json!(["digital signature", "key encipherment"]));
    if let Some(usages) = get_mut(object, "spec.usages").and_then(Value::as_array_mut) {
        let mut seen = HashSet::new();
        usages.retain(|usage| seen.insert(usage.clone()));
    }
    for condition in items(object, "status.conditions") {
        fill(condition, "status", "True");
    }
}
