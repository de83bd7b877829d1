//! Where an object keeps its Pod template, which no description says.

use serde_json::Value;

/// A CronJob's place, and that of every other workload. Operators' own workloads use the same.
const PLACES: [&[&str]; 2] = [&["spec", "jobTemplate", "spec", "template"], &["spec", "template"]];

/// The keys that lead to an object's Pod template, and the template.
pub fn pod_template(object: &Value) -> Option<(&'static [&'static str], &Value)> {
    let at = |keys: &'static [&'static str]| (keys, keys.iter().fold(object, |value, key| &value[key]));
    PLACES.into_iter().map(at).find(|(_, template)| template.is_object())
}
