//! Mutating and validating webhook configurations.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::Findings;
use super::edit::{is_unset, items};

pub fn configuration(object: &mut Value, findings: &mut Findings) {
    let mut names = HashSet::new();
    for (index, webhook) in items(object, "webhooks").enumerate().filter(|(_, webhook)| webhook.is_object()) {
        findings.keep_default(webhook, "failurePolicy", "Ignore");
        findings.keep_default(webhook, "matchPolicy", "Exact");
        findings.keep_default(webhook, "timeoutSeconds", 30);
        findings.keep_default(webhook, "admissionReviewVersions", json!(["v1beta1"]));

        let effects = &webhook["sideEffects"];
        if is_unset(effects) || effects == "Unknown" || effects == "Some" {
            findings.refuse(
                format!("webhooks[{index}].sideEffects"),
                "sideEffects may no longer be Some or Unknown, which was its default",
                "set sideEffects to None if the webhook changes nothing else, or to NoneOnDryRun if it honours dry runs",
            );
        }
        if webhook["name"].as_str().is_some_and(|name| !names.insert(name.to_owned())) {
            let hint = "give each webhook a name of its own";
            findings.refuse(format!("webhooks[{index}].name"), "two webhooks may no longer share a name", hint);
        }
    }
}
