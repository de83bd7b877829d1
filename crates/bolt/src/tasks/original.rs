//! Which operations puppetlabs-kubernetes had tasks for, and the parameters that only those tasks declare.
//!
//! They were generated from Kubernetes 1.14, so they are part of the built-in description of 1.17.

use windlass_catalog::{Api, KubeVersion, Method, Operation, OperationRef, builtin};

/// Parts of paths that came after 1.14.
const NEWER: [&str; 7] = [
    "/admissionregistration.k8s.io/v1/",
    "/apiextensions.k8s.io/v1/",
    "/discovery.k8s.io/",
    "/flowcontrol.apiserver.k8s.io/",
    "/storage.k8s.io/v1/csinodes",
    "/serviceaccounts/{name}/token",
    "/pods/{name}/ephemeralcontainers",
];

/// The only kinds that could be read one at a time, and the fields that their tasks declare.
const READS: [(&str, &str); 5] = [
    ("ClusterRoleBinding", SUBJECT),
    ("MutatingWebhookConfiguration", WEBHOOK),
    ("RoleBinding", SUBJECT),
    ("ServiceAccount", "apiversion fieldpath kind resourceversion uid"),
    ("ValidatingWebhookConfiguration", WEBHOOK),
];
const SUBJECT: &str = "apigroup apiversion kind namespace";
const WEBHOOK: &str =
    "admissionreviewversions clientconfig failurepolicy namespaceselector rules sideeffects timeoutseconds";

/// The endings of operations' ids, and the names that their tasks declare besides the fields of their kind.
const DECLARED: [(&str, &str); 5] = [
    ("getAPIVersions", "apiversion kind name preferredversion serveraddressbyclientcidrs versions"),
    ("getCoreAPIVersions", "clientcidr serveraddress"),
    ("APIGroup", "groupversion version"),
    ("APIResources", "categories group kind name namespaced shortnames singularname storageversionhash verbs version"),
    ("DeploymentRollback", "code details message metadata reason status"),
];

fn api() -> &'static Api {
    builtin::kubernetes(KubeVersion::BUILT_IN[0])
}

/// The ids of the 528.
pub fn ids() -> impl Iterator<Item = &'static str> {
    api().operations().filter(|operation| had_task(operation)).map(|found| found.operation.id.as_str())
}

fn had_task(operation: &Operation) -> bool {
    let path = &operation.path;
    let is_covered = match operation.action.as_deref() {
        Some("post" | "put" | "delete" | "deletecollection") => true,
        Some("list") => !path.contains("{namespace}"),
        Some("get") => declared_by_read(operation).is_some(),
        Some(_) => false,
        None => path.starts_with("/api"),
    };
    is_covered && !NEWER.iter().any(|newer| path.contains(newer))
}

fn declared_by_read(operation: &Operation) -> Option<&'static str> {
    let kind = &operation.gvk.as_ref()?.kind;
    READS.iter().find(|(read, _)| read == kind).map(|(_, names)| *names)
}

/// Names that the original task for this operation accepted, whether or not they meant anything.
pub fn declared_names(id: &str) -> Vec<String> {
    let Some(operation) = api().operation(id).filter(|operation| had_task(operation)) else { return Vec::new() };
    let listed = match operation.action.as_deref() {
        Some("get") => format!("exact export {}", declared_by_read(&operation).unwrap_or_default()),
        Some("deletecollection") => "watch".into(),
        _ => DECLARED.iter().find(|(ending, _)| id.ends_with(ending)).map_or("", |(_, names)| names).into(),
    };
    listed.split_whitespace().map(str::to_owned).chain(fields_of_kind(operation)).collect()
}

fn fields_of_kind(operation: OperationRef<'_>) -> impl Iterator<Item = String> {
    let declares = operation.method == Method::Delete || operation.action.as_deref() == Some("list");
    let gvk = operation.operation.gvk.as_ref().filter(|_| declares);
    let kind = gvk.and_then(|gvk| api().kind(&gvk.api_version(), &gvk.kind));
    kind.into_iter().flat_map(|kind| kind.schema().fields()).map(|(name, _)| name.to_lowercase())
}
