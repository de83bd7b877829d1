//! HorizontalPodAutoscalers.

use serde_json::Value;

use super::Findings;
use super::edit::{fill, get, get_mut, items, relocate, take};
use crate::table::{Successor, old_version};

const SOURCES: [&str; 5] = ["object", "pods", "resource", "containerResource", "external"];

/// Each old field of a metric, its name under `target`, and the type of target that it implies. The first one set decides.
const TARGETS: [(&str, &str, &str); 4] = [
    ("targetAverageUtilization", "averageUtilization", "Utilization"),
    ("averageValue", "averageValue", "AverageValue"),
    ("targetValue", "value", "Value"),
    ("targetAverageValue", "averageValue", "AverageValue"),
];

const READINGS: [(&str, &str); 4] = [
    ("currentAverageUtilization", "current.averageUtilization"),
    ("currentAverageValue", "current.averageValue"),
    ("averageValue", "current.averageValue"),
    ("currentValue", "current.value"),
];

pub fn metrics(object: &mut Value, findings: &mut Findings) {
    for source in items(object, "spec.metrics").flat_map(sources) {
        identify(source);
        // An object metric needed a targetValue even when averageValue overrode it.
        if !source["averageValue"].is_null() && (source["targetValue"] == 0 || source["targetValue"] == "0") {
            take(source, "targetValue");
        }
        for (old, new, kind) in TARGETS {
            if relocate(source, old, &format!("target.{new}")) {
                fill(source, "target.type", kind);
                findings.note(format!("a metric's {old} is now target.{new}"));
            }
        }
    }
    for source in items(object, "status.currentMetrics").flat_map(sources) {
        identify(source);
        for (old, new) in READINGS {
            relocate(source, old, new);
        }
    }
}

fn sources(metric: &mut Value) -> impl Iterator<Item = &mut Value> {
    let fields = metric.as_object_mut().into_iter().flatten();
    fields.filter(|(name, _)| SOURCES.contains(&name.as_str())).map(|(_, source)| source)
}

fn identify(source: &mut Value) {
    if !get(source, "target.kind").is_null() {
        relocate(source, "target", "describedObject");
    }
    relocate(source, "metricName", "metric.name");
    relocate(source, "selector", "metric.selector");
    relocate(source, "metricSelector", "metric.selector");
}

/// The controller finds its workload by group, so a reference to `extensions` would scale nothing.
pub fn scale_target(object: &mut Value, findings: &mut Findings) {
    let Some(target) = get_mut(object, "spec.scaleTargetRef") else { return };
    let row = target["apiVersion"].as_str().zip(target["kind"].as_str()).and_then(|(api, kind)| old_version(api, kind));
    if let Some(Successor::Moved(to)) = row.map(|row| row.successor) {
        target["apiVersion"] = to.into();
        findings.note(format!("spec.scaleTargetRef now names {to}"));
    }
}
