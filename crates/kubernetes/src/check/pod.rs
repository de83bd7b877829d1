//! A Pod's spec must agree with itself, and with the workload that runs it.

use serde_json::Value;
use windlass_catalog::{nearest, pod_spec_keys};
use windlass_model::{FieldPath, Part, Problem};

use super::problems::Problems;

pub(super) fn check(report: &mut Problems<'_>) {
    const RUNS_FOR_EVER: &[&str] = &["Always"];
    const ENDS: &[&str] = &["Never", "OnFailure"];
    let Some(keys) = pod_spec_keys(report.group(), report.kind()) else { return };
    let policies = match report.kind() {
        "Pod" | "PodTemplate" => None,
        "Job" | "CronJob" => Some(ENDS),
        _ => Some(RUNS_FOR_EVER),
    };
    let path = FieldPath::keys(keys.iter().copied());
    // What is wrong already may be the cause of what would be found here.
    let Some(spec) = path.get(report.object()).filter(|spec| spec.is_object() && !report.has_problem_in(&path)) else {
        return;
    };
    check_mounts(report, &path, spec);
    let is_taken =
        |name: &Value| name.is_string() && items(&spec["containers"]).any(|(_, other)| other["name"] == *name);
    for (index, _) in items(&spec["initContainers"]).filter(|(_, container)| is_taken(&container["name"])) {
        let problem =
            Problem::error("an init container cannot have the name of a container").hint("rename one of them");
        report.add(path.join("initContainers").join(index).join("name"), Part::Value, problem);
    }

    let policy = spec["restartPolicy"].as_str().filter(|policy| !policy.is_empty()).unwrap_or("Always");
    if let Some(policies) = policies.filter(|policies| !policies.contains(&policy)) {
        let allowed = policies.join("` or `");
        let problem = Problem::error(format!("a {}'s Pods must have the `restartPolicy` `{allowed}`", report.kind()));
        report.add(path.join("restartPolicy"), Part::Value, problem.hint(format!("set `{path}.restartPolicy`")));
    }
}

fn check_mounts(report: &mut Problems<'_>, path: &FieldPath, spec: &Value) {
    let at_claims = FieldPath::keys(["spec", "volumeClaimTemplates"]);
    let body = &report.resource().body;
    if body.has_unknown_at(&path.join("volumes"))
        || body.has_unknown_at(&at_claims)
        || report.has_problem_in(&at_claims)
    {
        return;
    }
    let claims = items(&report.object()["spec"]["volumeClaimTemplates"]).map(|(_, claim)| &claim["metadata"]);
    let volumes = items(&spec["volumes"]).map(|(_, volume)| volume).chain(claims);
    let names: Vec<_> = volumes.filter_map(|volume| volume["name"].as_str()).collect();
    for list in ["initContainers", "containers"] {
        for (container, value) in items(&spec[list]) {
            for (mount, value) in items(&value["volumeMounts"]) {
                let Some(name) = value["name"].as_str().filter(|name| !names.contains(name)) else { continue };
                let close = nearest(name, names.iter().copied()).map(|close| format!("did you mean `{close}`?"));
                let problem = Problem::error(format!("the Pod has no volume named `{name}`"))
                    .hint(close.unwrap_or_else(|| format!("add it to `{path}.volumes`")));
                report.add(
                    path.join(list).join(container).join("volumeMounts").join(mount).join("name"),
                    Part::Value,
                    problem,
                );
            }
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
    list.as_array().into_iter().flatten().enumerate()
}
