//! What the provider knows of particular kinds, beyond what the server describes.

pub(crate) mod references;
pub(crate) mod selectors;

use serde_json::Value;
use windlass_catalog::PodTemplate;
use windlass_model::{Address, FieldChange, FieldPath};

use crate::json::items;

/// A group and a kind, borrowed.
pub(crate) type Kind<'a> = (&'a str, &'a str);

pub(crate) const ACCOUNT: Kind = ("", "ServiceAccount");
pub(crate) const CLAIM: Kind = ("", "PersistentVolumeClaim");
pub(crate) const CLUSTER_ROLE: Kind = (RBAC, "ClusterRole");
pub(crate) const CONFIG_MAP: Kind = ("", "ConfigMap");
pub(crate) const CRON_JOB: Kind = ("batch", "CronJob");
pub(crate) const DAEMON_SET: Kind = ("apps", "DaemonSet");
pub(crate) const DEPLOYMENT: Kind = ("apps", "Deployment");
pub(crate) const INGRESS: Kind = ("networking.k8s.io", "Ingress");
pub(crate) const JOB: Kind = ("batch", "Job");
pub(crate) const NAMESPACE: Kind = ("", "Namespace");
pub(crate) const NODE: Kind = ("", "Node");
pub(crate) const POD: Kind = ("", "Pod");
pub(crate) const PRIORITY_CLASS: Kind = ("scheduling.k8s.io", "PriorityClass");
pub(crate) const ROLE: Kind = (RBAC, "Role");
pub(crate) const SECRET: Kind = ("", "Secret");
pub(crate) const SERVICE: Kind = ("", "Service");
pub(crate) const STATEFUL_SET: Kind = ("apps", "StatefulSet");
pub(crate) const STORAGE_CLASS: Kind = ("storage.k8s.io", "StorageClass");

/// An object's identity within one cluster, borrowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id<'a> {
    pub kind: Kind<'a>,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Id<'a> {
    pub fn of(address: &'a Address) -> Self {
        Self { kind: (&address.group, &address.kind), namespace: address.scope.as_deref(), name: &address.name }
    }

    /// For an item of a list, which does not say its kind.
    pub fn listed(kind: Kind<'a>, object: &'a Value) -> Self {
        let metadata = &object["metadata"];
        Self { kind, namespace: metadata["namespace"].as_str(), name: metadata["name"].as_str().unwrap_or_default() }
    }

    /// For an object with no namespace.
    pub fn global(kind: Kind<'a>, name: &'a str) -> Self {
        Self { kind, namespace: None, name }
    }

    /// Its address, with no cluster prefix.
    pub fn address(self) -> Address {
        Address::new(self.kind.0, self.kind.1, self.namespace, self.name)
    }

    pub fn pod_template<'v>(self, object: &'v Value) -> Option<PodTemplate<'v>> {
        PodTemplate::of(self.kind.0, self.kind.1, object)
    }
}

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
pub(crate) const GATEWAY_API: &str = "gateway.networking.k8s.io";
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
    windlass_catalog::pod_spec_keys(&address.group, &address.kind)
}

/// Whether the successor of a StatefulSet can adopt its Pods as they are, given the fields that change.
pub(crate) fn hands_over(address: &Address, before: &Value, after: &Value, changes: &[FieldChange]) -> bool {
    let touches = |key: &str| changes.iter().any(|change| change.at.overlaps(&FieldPath::keys(["spec", key])));
    // A Pod has one volume for each claim template, and its volumes cannot change.
    let claims = |set: &Value| -> Vec<Value> {
        items(&set["spec"]["volumeClaimTemplates"]).iter().map(|claim| claim["metadata"]["name"].clone()).collect()
    };
    address.is("apps", "StatefulSet") && !touches("selector") && !touches("template") && claims(before) == claims(after)
}

/// The kind that a CustomResourceDefinition defines.
pub(crate) fn defined_kind(definition: &Value) -> Option<GroupKind> {
    let spec = &definition["spec"];
    Some(GroupKind { group: spec["group"].as_str()?.into(), kind: spec["names"]["kind"].as_str()?.into() })
}
