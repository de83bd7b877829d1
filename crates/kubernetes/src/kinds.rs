//! What the provider knows of particular kinds, beyond what the server describes.

use windlass_model::Address;

/// A kind, whatever its version.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct GroupKind {
    pub group: String,
    pub kind: String,
}

impl GroupKind {
    pub fn of(address: &Address) -> Self {
        Self { group: address.group.clone(), kind: address.kind.clone() }
    }

    /// Reads `Kind` or `Kind.group`.
    pub fn parse(text: &str) -> Self {
        let (kind, group) = text.split_once('.').unwrap_or((text, ""));
        Self { group: group.into(), kind: kind.into() }
    }
}

impl std::fmt::Display for GroupKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.group.is_empty() { f.write_str(&self.kind) } else { write!(f, "{}.{}", self.kind, self.group) }
    }
}

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";
pub(crate) const ADMISSION: &str = "admissionregistration.k8s.io";
pub(crate) const AGGREGATION: &str = "apiregistration.k8s.io";
pub(crate) const EXTENSIONS: &str = "apiextensions.k8s.io";

/// The groups that the API server itself implements. A `k8s.io` suffix says nothing: CRDs use it too.
const BUILT_IN_GROUPS: &[&str] = &[
    "",
    "apps",
    "autoscaling",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "extensions",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "settings.k8s.io",
    "storage.k8s.io",
    ADMISSION,
    AGGREGATION,
    EXTENSIONS,
    RBAC,
];

/// The maps of built-in kinds whose values are amounts, such as `500m`.
pub(crate) const AMOUNT_MAPS: [&str; 9] =
    ["requests", "limits", "hard", "capacity", "max", "min", "default", "defaultRequest", "maxLimitRequestRatio"];

pub(crate) fn is_built_in(address: &Address) -> bool {
    BUILT_IN_GROUPS.contains(&address.group.as_str())
}

pub(crate) fn is_namespace(address: &Address) -> bool {
    address.is("", "Namespace")
}

pub(crate) fn is_definition(address: &Address) -> bool {
    address.is(EXTENSIONS, "CustomResourceDefinition")
}

pub(crate) fn is_secret(address: &Address) -> bool {
    address.is("", "Secret")
}

/// Whether an object of this kind runs once, so that running it again means making it again.
pub(crate) fn runs_once(address: &Address) -> bool {
    address.is("batch", "Job") || address.is("", "Pod")
}

/// A name under which a copy of an object can be dry-run. The name of a CRD or an APIService is part of its meaning, and
/// a Secret's previous values are not kept.
pub(crate) fn spare_name(address: &Address) -> Option<&'static str> {
    (!is_definition(address) && !is_secret(address) && address.group != AGGREGATION).then_some("windlass-dry-run")
}

pub(crate) fn namespace_address(name: &str) -> Address {
    Address::new("", "Namespace", None, name)
}

/// The keys that lead to a workload's Pod spec.
pub(crate) fn pod_spec_keys(address: &Address) -> Option<&'static [&'static str]> {
    match (address.group.as_str(), address.kind.as_str()) {
        ("", "Pod") => Some(&["spec"]),
        ("", "PodTemplate") => Some(&["template", "spec"]),
        ("", "ReplicationController")
        | ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job") => Some(&["spec", "template", "spec"]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template", "spec"]),
        _ => None,
    }
}

/// The kind that a CustomResourceDefinition defines.
pub(crate) fn defined_kind(definition: &serde_json::Value) -> Option<GroupKind> {
    let spec = &definition["spec"];
    Some(GroupKind { group: spec["group"].as_str()?.into(), kind: spec["names"]["kind"].as_str()?.into() })
}
