//! A Service's ports, whose rules depend on its type and on their number.

use windlass_model::{FieldPath, Part, Problem};

use super::problems::Problems;
use crate::json::items;

pub(super) fn check(report: &mut Problems<'_>) {
    let (path, spec) = (FieldPath::keys(["spec"]), &report.object()["spec"]);
    let is_judgeable = !report.has_problem_in(&FieldPath::default()) && !report.resource().body.has_unknown_at(&path);
    if (report.group(), report.kind()) != ("", "Service") || !is_judgeable {
        return;
    }
    let ports = items(&spec["ports"]);
    let is_headless = spec["clusterIP"] == "None" || spec["clusterIPs"][0] == "None";
    if ports.is_empty() && !is_headless && spec["type"] != "ExternalName" {
        let problem = Problem::error("a Service must have a port").hint("add `ports`, or `clusterIP: None`");
        report.add(path.join("ports"), Part::Key, problem);
    }
    let nameless = ports.iter().position(|port| port["name"].as_str().is_none_or(str::is_empty));
    if let Some(index) = nameless.filter(|_| ports.len() > 1) {
        let problem = Problem::error("each of several ports must have a name").hint("add `name`");
        report.add(path.join("ports").join(index), Part::Key, problem);
    }
}
