//! Every built-in version that Kubernetes 1.17 or later served and has since removed or superseded.

use crate::steps::{Reshape, access, autoscaler, cluster, crd, devices, network, webhooks, workloads};

/// What became of an old version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Successor {
    /// The same kinds live on under this `apiVersion`, which may be old in its turn.
    Moved(&'static str),
    /// Nothing succeeds it. The sentence says what to use instead.
    Replaced(&'static str),
}

/// Kinds that left one `apiVersion` in the same way.
#[derive(Debug, Clone, Copy)]
pub struct OldVersion {
    /// The old `apiVersion`.
    pub api_version: &'static str,
    /// The kinds that this row covers.
    pub kinds: &'static [&'static str],
    /// The first minor release that stopped serving them, or `None` while they are only superseded.
    pub removed_in: Option<u32>,
    /// What became of them.
    pub successor: Successor,
    /// What changes besides `apiVersion`.
    pub(crate) reshape: Option<Reshape>,
}

/// The whole table.
pub fn old_versions() -> &'static [OldVersion] {
    TABLE
}

/// The row for a kind in one version, if that version is old.
pub fn old_version(api_version: &str, kind: &str) -> Option<&'static OldVersion> {
    TABLE.iter().find(|row| row.api_version == api_version && row.kinds.contains(&kind))
}

/// The group under which a kind is known today. An `extensions` Ingress and a `networking.k8s.io` Ingress of one name
/// are one object.
pub fn canonical_group<'a>(group: &'a str, kind: &str) -> &'a str {
    let mut rows = TABLE.iter().filter(|row| row.kinds.contains(&kind) && group_of(row.api_version) == group);
    match rows.next().map(|row| row.successor) {
        Some(Successor::Moved(to)) => group_of(to),
        _ => group,
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

const fn moved(
    api_version: &'static str,
    kinds: &'static [&'static str],
    removed_in: Option<u32>,
    to: &'static str,
) -> OldVersion {
    OldVersion { api_version, kinds, removed_in, successor: Successor::Moved(to), reshape: None }
}

const fn gone(
    api_version: &'static str,
    kinds: &'static [&'static str],
    removed_in: u32,
    hint: &'static str,
) -> OldVersion {
    OldVersion { api_version, kinds, removed_in: Some(removed_in), successor: Successor::Replaced(hint), reshape: None }
}

impl OldVersion {
    const fn by(mut self, reshape: Reshape) -> Self {
        self.reshape = Some(reshape);
        self
    }
}

const AUDIT_WEBHOOK: &str = "the API server's audit webhook replaced it: set --audit-webhook-config-file on the server";
const DEVICE_CLASSES: &str =
    "structured parameters replaced it: describe devices with DeviceClass and ResourceClaim in resource.k8s.io/v1";
const NODE_IPAM: &str = "the node-ipam-controller project replaced it, with a custom resource of the same name";
const POD_SECURITY: &str =
    "Pod Security Admission replaced it: label each Namespace with pod-security.kubernetes.io/enforce";
const POD_TEMPLATE: &str =
    "mutating admission webhooks replaced it: use one, or put the variables and volumes in the Pod template";

#[rustfmt::skip]
const TABLE: &[OldVersion] = &[
    moved("admissionregistration.k8s.io/v1beta1", &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"], Some(22), "admissionregistration.k8s.io/v1").by(webhooks::configuration),
    moved("admissionregistration.k8s.io/v1alpha1", &["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"], Some(32), "admissionregistration.k8s.io/v1beta1"),
    moved("admissionregistration.k8s.io/v1beta1", &["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"], Some(34), "admissionregistration.k8s.io/v1"),
    moved("admissionregistration.k8s.io/v1alpha1", &["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"], None, "admissionregistration.k8s.io/v1beta1"),
    moved("apiextensions.k8s.io/v1beta1", &["CustomResourceDefinition"], Some(22), "apiextensions.k8s.io/v1").by(crd::definition),
    moved("apiregistration.k8s.io/v1beta1", &["APIService"], Some(22), "apiregistration.k8s.io/v1"),
    moved("apps/v1beta1", &["ControllerRevision"], Some(16), "apps/v1"),
    moved("apps/v1beta1", &["Deployment"], Some(16), "apps/v1").by(workloads::apps_deployment),
    moved("apps/v1beta1", &["StatefulSet"], Some(16), "apps/v1").by(workloads::on_delete),
    moved("apps/v1beta2", &["ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"], Some(16), "apps/v1"),
    gone("auditregistration.k8s.io/v1alpha1", &["AuditSink"], 19, AUDIT_WEBHOOK),
    moved("authentication.k8s.io/v1beta1", &["TokenReview"], Some(22), "authentication.k8s.io/v1"),
    moved("authentication.k8s.io/v1alpha1", &["SelfSubjectReview"], Some(32), "authentication.k8s.io/v1beta1"),
    moved("authentication.k8s.io/v1beta1", &["SelfSubjectReview"], Some(33), "authentication.k8s.io/v1"),
    moved("authorization.k8s.io/v1beta1", &["LocalSubjectAccessReview", "SubjectAccessReview"], Some(22), "authorization.k8s.io/v1").by(access::review),
    moved("authorization.k8s.io/v1beta1", &["SelfSubjectAccessReview", "SelfSubjectRulesReview"], Some(22), "authorization.k8s.io/v1"),
    moved("autoscaling/v2beta1", &["HorizontalPodAutoscaler"], Some(25), "autoscaling/v2beta2").by(autoscaler::metrics),
    moved("autoscaling/v2beta2", &["HorizontalPodAutoscaler"], Some(26), "autoscaling/v2").by(autoscaler::scale_target),
    moved("batch/v2alpha1", &["CronJob"], Some(21), "batch/v1beta1"),
    moved("batch/v1beta1", &["CronJob"], Some(25), "batch/v1"),
    moved("certificates.k8s.io/v1beta1", &["CertificateSigningRequest"], Some(22), "certificates.k8s.io/v1").by(access::signing_request),
    moved("certificates.k8s.io/v1alpha1", &["ClusterTrustBundle"], None, "certificates.k8s.io/v1beta1"),
    moved("coordination.k8s.io/v1beta1", &["Lease"], Some(22), "coordination.k8s.io/v1"),
    moved("coordination.k8s.io/v1alpha1", &["LeaseCandidate"], Some(32), "coordination.k8s.io/v1alpha2").by(cluster::lease_candidate),
    moved("coordination.k8s.io/v1alpha2", &["LeaseCandidate"], None, "coordination.k8s.io/v1beta1"),
    moved("discovery.k8s.io/v1alpha1", &["EndpointSlice"], Some(21), "discovery.k8s.io/v1beta1"),
    moved("discovery.k8s.io/v1beta1", &["EndpointSlice"], Some(25), "discovery.k8s.io/v1").by(network::endpoint_slice),
    moved("events.k8s.io/v1beta1", &["Event"], Some(25), "events.k8s.io/v1").by(cluster::event),
    moved("extensions/v1beta1", &["DaemonSet"], Some(16), "apps/v1").by(workloads::daemon_set),
    moved("extensions/v1beta1", &["Deployment"], Some(16), "apps/v1").by(workloads::extensions_deployment),
    moved("extensions/v1beta1", &["Ingress"], Some(22), "networking.k8s.io/v1beta1"),
    moved("extensions/v1beta1", &["NetworkPolicy"], Some(16), "networking.k8s.io/v1"),
    moved("extensions/v1beta1", &["PodSecurityPolicy"], Some(16), "policy/v1beta1"),
    moved("extensions/v1beta1", &["ReplicaSet"], Some(16), "apps/v1").by(workloads::inherit_labels),
    moved("flowcontrol.apiserver.k8s.io/v1alpha1", &["FlowSchema", "PriorityLevelConfiguration"], Some(21), "flowcontrol.apiserver.k8s.io/v1beta1"),
    moved("flowcontrol.apiserver.k8s.io/v1beta1", &["FlowSchema", "PriorityLevelConfiguration"], Some(26), "flowcontrol.apiserver.k8s.io/v1beta2"),
    moved("flowcontrol.apiserver.k8s.io/v1beta2", &["FlowSchema"], Some(29), "flowcontrol.apiserver.k8s.io/v1beta3"),
    moved("flowcontrol.apiserver.k8s.io/v1beta2", &["PriorityLevelConfiguration"], Some(29), "flowcontrol.apiserver.k8s.io/v1beta3").by(cluster::nominal_shares),
    moved("flowcontrol.apiserver.k8s.io/v1beta3", &["FlowSchema"], Some(32), "flowcontrol.apiserver.k8s.io/v1"),
    moved("flowcontrol.apiserver.k8s.io/v1beta3", &["PriorityLevelConfiguration"], Some(32), "flowcontrol.apiserver.k8s.io/v1").by(cluster::zero_shares),
    moved("networking.k8s.io/v1beta1", &["Ingress"], Some(22), "networking.k8s.io/v1").by(network::ingress),
    moved("networking.k8s.io/v1beta1", &["IngressClass"], Some(22), "networking.k8s.io/v1"),
    gone("networking.k8s.io/v1alpha1", &["ClusterCIDR"], 29, NODE_IPAM),
    moved("networking.k8s.io/v1alpha1", &["IPAddress", "ServiceCIDR"], Some(34), "networking.k8s.io/v1beta1"),
    moved("networking.k8s.io/v1beta1", &["IPAddress", "ServiceCIDR"], None, "networking.k8s.io/v1"),
    moved("node.k8s.io/v1alpha1", &["RuntimeClass"], Some(24), "node.k8s.io/v1beta1").by(cluster::runtime_class),
    moved("node.k8s.io/v1beta1", &["RuntimeClass"], Some(25), "node.k8s.io/v1"),
    moved("policy/v1beta1", &["PodDisruptionBudget"], Some(25), "policy/v1").by(workloads::disruption_budget),
    gone("policy/v1beta1", &["PodSecurityPolicy"], 25, POD_SECURITY),
    moved("rbac.authorization.k8s.io/v1alpha1", &["ClusterRole", "Role"], Some(23), "rbac.authorization.k8s.io/v1"),
    moved("rbac.authorization.k8s.io/v1alpha1", &["ClusterRoleBinding", "RoleBinding"], Some(23), "rbac.authorization.k8s.io/v1").by(access::binding),
    moved("rbac.authorization.k8s.io/v1beta1", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"], Some(22), "rbac.authorization.k8s.io/v1"),
    gone("resource.k8s.io/v1alpha1", &["PodScheduling", "ResourceClaim", "ResourceClaimTemplate", "ResourceClass"], 27, DEVICE_CLASSES),
    gone("resource.k8s.io/v1alpha2", &["PodSchedulingContext", "ResourceClaim", "ResourceClaimParameters", "ResourceClaimTemplate", "ResourceClass", "ResourceClassParameters", "ResourceSlice"], 31, DEVICE_CLASSES),
    gone("resource.k8s.io/v1alpha3", &["PodSchedulingContext"], 32, DEVICE_CLASSES),
    moved("resource.k8s.io/v1alpha3", &["DeviceClass", "ResourceClaim", "ResourceClaimTemplate"], Some(34), "resource.k8s.io/v1beta1"),
    moved("resource.k8s.io/v1alpha3", &["ResourceSlice"], Some(34), "resource.k8s.io/v1beta1").by(devices::capacities),
    moved("resource.k8s.io/v1beta1", &["DeviceClass"], None, "resource.k8s.io/v1beta2"),
    moved("resource.k8s.io/v1beta1", &["ResourceClaim", "ResourceClaimTemplate"], None, "resource.k8s.io/v1beta2").by(devices::requests),
    moved("resource.k8s.io/v1beta1", &["ResourceSlice"], None, "resource.k8s.io/v1beta2").by(devices::flatten),
    moved("resource.k8s.io/v1beta2", &["DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice"], None, "resource.k8s.io/v1"),
    moved("scheduling.k8s.io/v1alpha1", &["PriorityClass"], Some(23), "scheduling.k8s.io/v1"),
    moved("scheduling.k8s.io/v1beta1", &["PriorityClass"], Some(22), "scheduling.k8s.io/v1"),
    gone("settings.k8s.io/v1alpha1", &["PodPreset"], 20, POD_TEMPLATE),
    moved("storage.k8s.io/v1alpha1", &["VolumeAttachment"], Some(24), "storage.k8s.io/v1"),
    moved("storage.k8s.io/v1beta1", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"], Some(22), "storage.k8s.io/v1"),
    moved("storage.k8s.io/v1alpha1", &["CSIStorageCapacity"], Some(24), "storage.k8s.io/v1beta1"),
    moved("storage.k8s.io/v1beta1", &["CSIStorageCapacity"], Some(27), "storage.k8s.io/v1"),
    moved("storage.k8s.io/v1alpha1", &["VolumeAttributesClass"], None, "storage.k8s.io/v1beta1"),
    moved("storage.k8s.io/v1beta1", &["VolumeAttributesClass"], None, "storage.k8s.io/v1"),
];
