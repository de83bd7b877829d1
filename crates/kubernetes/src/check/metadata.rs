//! Names, labels and annotations.

use serde_json::Value;
use windlass_catalog::{KindRef, KubeVersion};
use windlass_model::{FieldPath, Part, Problem};

use super::problems::Problems;
use super::syntax::Syntax;

/// Built-in kinds whose names are DNS subdomains. The others that are not named below take nearly anything.
const NAMED_AS_SUBDOMAINS: &str = "
    ConfigMap ControllerRevision CronJob CustomResourceDefinition DaemonSet Deployment EndpointSlice Endpoints
    HorizontalPodAutoscaler Ingress IngressClass Job Lease LimitRange MutatingWebhookConfiguration NetworkPolicy Node
    PersistentVolume PersistentVolumeClaim Pod PodTemplate PriorityClass ReplicaSet ReplicationController ResourceQuota
    RuntimeClass Secret ServiceAccount StatefulSet StorageClass ValidatingAdmissionPolicy
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration";

/// A CronJob's Jobs get a suffix of 11 characters, and a Job's name becomes a label's value.
const LONGEST_NAMES: [(&str, usize); 2] = [("CronJob", 52), ("Job", 63)];

pub(super) fn check(report: &mut Problems<'_>, version: KubeVersion, kind: Option<KindRef<'_>>) {
    let metadata = &report.object()["metadata"];
    let at = |field| move || FieldPath::keys(["metadata", field]);
    let is_built_in = version.availability(report.api_version(), report.kind()).is_some();
    let is_custom = kind.is_some_and(|kind| kind.api.name() == format!("{}.{}", kind.plural, kind.gvk.group));
    let syntax = match report.kind() {
        _ if is_custom => Syntax::DnsSubdomain,
        _ if !is_built_in => Syntax::PathSegment,
        "Service" if version <= KubeVersion::NEWEST => Syntax::ServiceName,
        "Namespace" | "Service" => Syntax::DnsLabel,
        name if NAMED_AS_SUBDOMAINS.split_whitespace().any(|listed| listed == name) => Syntax::DnsSubdomain,
        _ => Syntax::PathSegment,
    };
    syntax.check(report, at("name"), &metadata["name"]);

    let name = metadata["name"].as_str().unwrap_or_default();
    let is_limited = is_built_in && report.object()["spec"]["manualSelector"] != true;
    let exceeded = LONGEST_NAMES.iter().find(|(kind, most)| is_limited && report.kind() == *kind && name.len() > *most);
    if let Some((kind, most)) = exceeded {
        let problem = Problem::error(format!("a {kind}'s name may have at most {most} characters"));
        report.add(at("name")(), Part::Value, problem.hint("shorten it"));
    }
    if is_built_in && report.kind() == "CustomResourceDefinition" {
        check_definition_name(report, name);
    }
    if kind.is_none_or(|kind| kind.namespaced) && metadata["namespace"] != "" {
        Syntax::DnsLabel.check(report, at("namespace"), &metadata["namespace"]);
    }
    check_labels_and_annotations(report, || FieldPath::keys(["metadata"]), metadata);
}

fn check_definition_name(report: &mut Problems<'_>, name: &str) {
    let spec = &report.object()["spec"];
    let (Some(plural), Some(group)) = (spec["names"]["plural"].as_str(), spec["group"].as_str()) else { return };
    let expected = format!("{plural}.{group}");
    if name != expected && !report.resource().body.has_unknown_at(&FieldPath::keys(["spec"])) {
        let problem = Problem::error("a CustomResourceDefinition must be named for its plural and its group");
        report.add(FieldPath::keys(["metadata", "name"]), Part::Value, problem.hint(format!("name it `{expected}`")));
    }
}

pub(super) fn check_labels_and_annotations(report: &mut Problems<'_>, path: impl Fn() -> FieldPath, metadata: &Value) {
    check_labels(report, || path().join("labels"), &metadata["labels"]);
    Syntax::AnnotationKey.check_keys(report, || path().join("annotations"), &metadata["annotations"]);
}

pub(super) fn check_labels(report: &mut Problems<'_>, path: impl Fn() -> FieldPath, labels: &Value) {
    Syntax::LabelKey.check_keys(report, &path, labels);
    for (key, value) in labels.as_object().into_iter().flatten() {
        Syntax::LabelValue.check(report, || path().join(key.as_str()), value);
    }
}
