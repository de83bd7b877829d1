//! Rules that servers apply to fields of the built-in types, and that their schemas leave out.

use std::collections::HashSet;

use serde_json::Value;
use windlass_catalog::{KubeVersion, Node, nearest};
use windlass_model::{FieldPath, Part, Problem, Step};

use super::amounts::{self, OF_A_LIMIT_RANGE, OF_A_QUOTA};
use super::metadata::{check_labels, check_labels_and_annotations};
use super::problems::Problems;
use super::syntax::Syntax;

#[derive(Clone, Copy)]
enum Rule {
    /// The value, or each item of a list.
    Is(Syntax),
    /// The same, but zero and the empty string stand for a value left out.
    UnsetOr(Syntax),
    Keys(Syntax),
    Labels,
    Metadata,
    Required,
    OneOf(&'static [&'static str]),
    /// A list in which no two items have one name.
    DistinctNames,
    /// A map whose keys are these names of resources.
    Amounts(&'static str),
    ContainerResources,
    ClaimResources,
}

fn rules(type_name: &str, is_root: bool) -> &'static [(&'static str, Rule)] {
    use Rule::*;
    use Syntax::*;
    match type_name {
        "ConfigMap" => &[("data", Keys(DataKey)), ("binaryData", Keys(DataKey))],
        "Container" => {
            &[("name", Is(DnsLabel)), ("image", Required), ("ports", DistinctNames), ("resources", ContainerResources)]
        }
        "ContainerPort" => {
            &[("containerPort", Is(PortNumber)), ("hostPort", UnsetOr(PortNumber)), ("name", UnsetOr(PortName))]
        }
        "ConfigMapVolumeSource" | "DownwardAPIVolumeSource" | "ProjectedVolumeSource" | "SecretVolumeSource" => {
            &[("defaultMode", Is(FileMode))]
        }
        "CronJob"
        | "DaemonSet"
        | "Deployment"
        | "Job"
        | "PersistentVolumeClaim"
        | "Pod"
        | "ReplicaSet"
        | "Service"
        | "StatefulSet"
            if is_root =>
        {
            &[("spec", Required)]
        }
        "CronJobSpec" => &[("schedule", Is(Schedule))],
        "DeploymentSpec" | "ReplicaSetSpec" | "ReplicationControllerSpec" | "StatefulSetSpec" => {
            &[("replicas", Is(Count))]
        }
        "DownwardAPIVolumeFile" | "KeyToPath" => &[("mode", Is(FileMode))],
        "EndpointAddress" | "HostAlias" => &[("ip", Is(Address))],
        "GRPCAction" | "HTTPGetAction" | "NetworkPolicyPort" | "TCPSocketAction" => &[("port", Is(Port))],
        "IPBlock" => &[("cidr", Is(Cidr)), ("except", Is(Cidr))],
        "IngressRule" => &[("host", UnsetOr(Host))],
        "LabelSelectorRequirement" => &[("operator", OneOf(&["In", "NotIn", "Exists", "DoesNotExist"]))],
        "LabelSelector" => &[("matchLabels", Labels)],
        "LimitRangeItem" => &[
            ("default", Amounts(OF_A_LIMIT_RANGE)),
            ("defaultRequest", Amounts(OF_A_LIMIT_RANGE)),
            ("max", Amounts(OF_A_LIMIT_RANGE)),
            ("min", Amounts(OF_A_LIMIT_RANGE)),
        ],
        "MetricSpec" => &[("type", OneOf(&["Resource", "ContainerResource", "Pods", "Object", "External"]))],
        "MetricTarget" => &[("type", OneOf(&["Utilization", "Value", "AverageValue"]))],
        "NodeSpec" => &[("podCIDR", UnsetOr(Cidr)), ("podCIDRs", Is(Cidr))],
        "PersistentVolumeClaimSpec" => &[("resources", ClaimResources), ("accessModes", Required)],
        "PodDisruptionBudgetSpec" => &[("maxUnavailable", Is(Share)), ("minAvailable", Is(Share))],
        "PodSpec" => {
            &[("containers", Required), ("nodeSelector", Labels), ("serviceAccountName", UnsetOr(DnsSubdomain))]
        }
        "PodTemplateSpec" => &[("metadata", Metadata)],
        "ResourceQuotaSpec" => &[("hard", Amounts(OF_A_QUOTA))],
        "RoleRef" => &[("kind", OneOf(&["Role", "ClusterRole"]))],
        "RollingUpdateDaemonSet" | "RollingUpdateDeployment" => {
            &[("maxSurge", Is(Share)), ("maxUnavailable", Is(Share))]
        }
        "Secret" => &[("data", Keys(DataKey)), ("stringData", Keys(DataKey))],
        "ServiceBackendPort" => &[("number", UnsetOr(PortNumber)), ("name", UnsetOr(PortName))],
        "ServiceCIDRSpec" => &[("cidrs", Is(Cidr))],
        "ServicePort" => &[
            ("name", UnsetOr(DnsLabel)),
            ("nodePort", UnsetOr(PortNumber)),
            ("port", Is(PortNumber)),
            ("targetPort", UnsetOr(Port)),
        ],
        "ServiceSpec" => &[
            ("clusterIP", UnsetOr(ClusterIp)),
            ("externalIPs", Is(Address)),
            ("loadBalancerSourceRanges", Is(Cidr)),
            ("ports", DistinctNames),
            ("selector", Labels),
        ],
        "Subject" => &[("kind", OneOf(&["ServiceAccount", "User", "Group"]))],
        "Volume" => &[("name", Is(DnsLabel))],
        _ => &[],
    }
}

/// The way down to a value, kept on the stack because a path is only built for a problem.
#[derive(Clone, Copy)]
enum Trail<'t> {
    Root,
    Key(&'t Trail<'t>, &'t str),
    Index(&'t Trail<'t>, usize),
}

impl Trail<'_> {
    fn path(self) -> FieldPath {
        match self {
            Self::Root => FieldPath::default(),
            Self::Key(above, key) => above.path().join(key),
            Self::Index(above, index) => above.path().join(Step::Index(index)),
        }
    }
}

pub(super) fn check(report: &mut Problems<'_>, version: KubeVersion, root: Node<'_>) {
    // Older servers take any claim template, and people who make the claims themselves leave it incomplete.
    let unjudged: &[_] = if version.minor() < 34 { &["status", "volumeClaimTemplates"] } else { &["status"] };
    visit(report, root, report.object(), Trail::Root, unjudged);
}

fn visit(report: &mut Problems<'_>, node: Node<'_>, value: &Value, trail: Trail<'_>, unjudged: &[&str]) {
    match (value, node.list().and(node.items())) {
        (Value::Array(items), Some(item_node)) => {
            for (index, item) in items.iter().enumerate() {
                visit(report, item_node, item, Trail::Index(&trail, index), unjudged);
            }
        }
        (Value::Object(entries), _) => {
            // No rule applies below a custom type, nor in a definition's schema, which may be very large.
            let Some(type_name) = node.kubernetes_type().filter(|name| *name != "JSONSchemaProps") else { return };
            for (field, rule) in rules(type_name, matches!(trail, Trail::Root)) {
                apply(report, *rule, &value[field], Trail::Key(&trail, field));
            }
            for (key, child) in entries
                .iter()
                .filter(|(key, child)| !unjudged.contains(&key.as_str()) && (child.is_object() || child.is_array()))
            {
                if let Some(child_node) = node.field(key) {
                    visit(report, child_node, child, Trail::Key(&trail, key), unjudged);
                }
            }
        }
        _ => {}
    }
}

fn apply(report: &mut Problems<'_>, rule: Rule, value: &Value, trail: Trail<'_>) {
    let path = || trail.path();
    match (rule, value) {
        (Rule::UnsetOr(_), _) if *value == 0 || *value == "" => {}
        (Rule::Is(syntax), Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                syntax.check(report, || path().join(index), item);
            }
        }
        (Rule::Is(syntax) | Rule::UnsetOr(syntax), _) => syntax.check(report, path, value),
        (Rule::Keys(syntax), _) => syntax.check_keys(report, path, value),
        (Rule::Amounts(names), _) => amounts::check_names(report, path, value, names),
        (Rule::ContainerResources, _) => amounts::check_container(report, path, value),
        (Rule::ClaimResources, _) => amounts::check_claim(report, &path(), value),
        (Rule::Labels, _) => check_labels(report, path, value),
        (Rule::Metadata, _) => check_labels_and_annotations(report, path, value),
        (Rule::OneOf(choices), Value::String(text))
            if !choices.contains(&text.as_str()) && !report.has_problem_in(&path()) =>
        {
            let problem = Problem::error(format!("`{}` must be one of `{}`", path(), choices.join("`, `")));
            let hint = nearest(text, choices.iter().copied()).map(|close| format!("did you mean `{close}`?"));
            report.add(path(), Part::Value, Problem { hint, ..problem });
        }
        (Rule::DistinctNames, Value::Array(items)) => {
            let mut seen = HashSet::new();
            let is_repeat = |item: &Value| {
                item["name"].as_str().is_some_and(|name| !name.is_empty() && !seen.insert(name.to_owned()))
            };
            if let Some(index) = items.iter().position(is_repeat) {
                let problem =
                    Problem::error(format!("`{}` has the same `name` as an earlier item", path().join(index)));
                report.add(path().join(index).join("name"), Part::Value, problem.hint("rename one of them"));
            }
        }
        (Rule::Required, _) if value.is_null() || *value == "" || value.as_array().is_some_and(Vec::is_empty) => {
            // If a field beside it is wrong, that is likely this one misspelt.
            if let Trail::Key(owner, field) = trail
                && !report.has_problem_in(&owner.path())
            {
                let problem = Problem::error(format!("required field `{}` is missing", path()));
                report.add(path(), Part::Key, problem.hint(format!("add `{field}`")));
            }
        }
        (Rule::Required | Rule::OneOf(_) | Rule::DistinctNames, _) => {}
    }
}
