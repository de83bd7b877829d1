//! Where Kubernetes' description of its own types differs from what its servers do.

use crate::schema::{Schema, Shape};

/// Fields that Kubernetes' schemas call required, though servers default them or accept their absence.
/// A type alone stands for all its fields.
const OPTIONAL_IN_PRACTICE: &str = "
    APIServiceSpec.service CSIDriver.spec CSINode.spec CSINodeSpec.drivers ClusterTrustBundleProjection
    ContainerRestartRule ContainerRestartRuleOnExitCodes ControllerRevision.revision Counter CounterSet
    CustomResourceDefinitionVersion.served CustomResourceDefinitionVersion.storage DeviceClass.spec
    DeviceCounterConsumption DeviceTaint EndpointSlice.endpoints Event EventSeries FileKeySelector HTTPHeader.value
    HostPortRange IDRange ISCSIPersistentVolumeSource.lun ISCSIVolumeSource.lun LimitRangeSpec.limits
    NetworkPolicySpec.podSelector PodCertificateProjection PodFailurePolicy.rules
    PodFailurePolicyOnPodConditionsPattern.status PreferredSchedulingTerm.preference PriorityClass.value
    ProjectedVolumeSource.sources ResourceClaim.spec ResourceClaimTemplate.spec ResourceClaimTemplateSpec.spec
    ResourcePool.generation RoleRef.apiGroup RuntimeClassStrategyOptions SleepAction.seconds
    StatefulSetSpec.serviceName Sysctl.value TypedLocalObjectReference TypedObjectReference";

pub(super) fn apply(name: &str, schema: &mut Schema) {
    let Some((_, short_name)) = name.rsplit_once('.').filter(|_| is_kubernetes_type(name)) else { return };
    match (short_name, &mut schema.shape) {
        // These two are described by their Go type, which says less than the server accepts.
        ("Quantity", shape) => *shape = Shape::Quantity,
        ("RawExtension", shape) => *shape = Shape::Any,
        (_, Shape::Object(object)) => object.required.retain(|field| !is_optional_in_practice(short_name, field)),
        _ => {}
    }
}

/// Custom resources in `*.k8s.io` groups are named `io.k8s.*` too.
pub(crate) fn is_kubernetes_type(name: &str) -> bool {
    let packages =
        ["io.k8s.api.", "io.k8s.apimachinery.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator."];
    packages.iter().any(|package| name.starts_with(package))
}

fn is_optional_in_practice(type_name: &str, field: &str) -> bool {
    OPTIONAL_IN_PRACTICE
        .split_whitespace()
        .any(|entry| entry == type_name || entry.split_once('.') == Some((type_name, field)))
}
