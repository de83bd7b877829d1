//! A workload's selector must select the Pods that its own template makes.

use windlass_catalog::nearest;
use windlass_model::{FieldPath, Part, Problem};

use super::problems::Problems;
use crate::kinds::selectors::excludes;

pub(super) fn check(report: &mut Problems<'_>) {
    let spec = &report.object()["spec"];
    let at_selector = FieldPath::keys(["spec", "selector"]);
    let (at_pairs, pairs) = match (report.group(), report.kind()) {
        ("", "ReplicationController") => (at_selector.clone(), &spec["selector"]),
        ("apps" | "extensions", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet") => {
            (at_selector.join("matchLabels"), &spec["selector"]["matchLabels"])
        }
        // Otherwise the server adds a selector and labels of its own.
        ("batch", "Job") if spec["manualSelector"] == true => {
            (at_selector.join("matchLabels"), &spec["selector"]["matchLabels"])
        }
        _ => return,
    };
    let at_metadata = FieldPath::keys(["spec", "template", "metadata"]);
    let body = &report.resource().body;
    let is_unsure = body.has_unknown_at(&at_selector) || body.has_unknown_at(&at_metadata.join("labels"));
    let has_template = spec["template"].is_object();
    if is_unsure || !has_template || report.has_problem_in(&at_selector) || report.has_problem_in(&at_metadata) {
        return;
    }

    let labels = &spec["template"]["metadata"]["labels"];
    for (key, wanted) in pairs.as_object().into_iter().flatten().filter(|(_, wanted)| wanted.is_string()) {
        let fault = match labels.get(key) {
            None => "has no such label",
            Some(label) if label.as_str().unwrap_or_default() != wanted => "gives that label another value",
            Some(_) => continue,
        };
        let problem = Problem::error(format!("the selector asks for the label `{key}`, but the Pod template {fault}"));
        let hint = "give `spec.template.metadata.labels` the same key and value";
        report.add(at_pairs.join(key.as_str()), Part::Value, problem.hint(hint));

        // Either side may hold the slip, so a label that looks like the missing one is pointed out too.
        let spare = labels.as_object().into_iter().flatten().map(|(label, _)| label.as_str());
        let lookalike = nearest(key, spare.filter(|label| pairs.get(label).is_none()));
        if let Some(label) = lookalike.filter(|label| labels.get(key).is_none() && labels[label] == *wanted) {
            let problem = Problem::error(format!("the template has `{label}` where the selector has `{key}`"));
            report.add(at_metadata.join("labels").join(label), Part::Key, problem.hint("spell them alike"));
        }
    }
    let expressions = spec["selector"]["matchExpressions"].as_array().map_or(&[][..], Vec::as_slice);
    for (index, _) in expressions.iter().enumerate().filter(|(_, expression)| excludes(expression, labels)) {
        let problem = Problem::error("this part of the selector does not match the Pod template's labels");
        let hint = "change it, or `spec.template.metadata.labels`";
        report.add(at_selector.join("matchExpressions").join(index), Part::Value, problem.hint(hint));
    }
    let is_empty = spec["selector"].is_object()
        && expressions.is_empty()
        && pairs.as_object().is_none_or(|pairs| pairs.is_empty());
    if is_empty && report.api_version() == "apps/v1" {
        let problem = Problem::error("the selector is empty, so it would select every Pod");
        report.add(at_selector, Part::Key, problem.hint("repeat the Pod template's labels under `matchLabels`"));
    }
}
