//! Readiness as a pure function of an object.

use serde_json::Value;
use windlass_engine::Address;
use windlass_kube_client::ApiResource;

use super::workloads;
use crate::{json, kinds};

/// How an object is doing, with a few words on why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Verdict {
    Ready(String),
    Pending(String),
    /// Its controller has given up, though a change elsewhere could still revive it.
    Stalled(String),
    /// It will never be ready.
    Failed(String),
}

impl Verdict {
    pub fn ready() -> Self {
        Self::Ready(String::new())
    }
}

type Rule = fn(&Value) -> Verdict;

fn rule(resource: &ApiResource) -> Option<Rule> {
    Some(match (resource.group.as_str(), resource.kind.as_str()) {
        ("apps" | "extensions", "Deployment") => workloads::deployment,
        ("apps" | "extensions", "DaemonSet") => workloads::daemon_set,
        ("apps" | "extensions", "ReplicaSet") | ("", "ReplicationController") => workloads::replica_set,
        ("apps", "StatefulSet") => workloads::stateful_set,
        ("batch", "Job") => workloads::job,
        ("", "Pod") => workloads::pod,
        ("", "PersistentVolumeClaim") => claim,
        ("", "Service") => service,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition,
        ("apiregistration.k8s.io", "APIService") => api_service,
        _ if is_custom(resource) => custom,
        _ => return None,
    })
}

pub(super) fn is_custom(resource: &ApiResource) -> bool {
    !kinds::is_built_in(&Address::new(&resource.group, &resource.kind, None, ""))
}

/// Whether an object can exist without being ready. If not, there is nothing to wait for.
pub fn needs_wait(resource: &ApiResource, object: &Value) -> bool {
    match (resource.group.as_str(), resource.kind.as_str()) {
        ("", "Service") => object["spec"]["type"] == "LoadBalancer",
        _ => rule(resource).is_some(),
    }
}

pub(super) fn assess(resource: &ApiResource, object: &Value) -> Verdict {
    // A Job that its TTL is removing still says how it ended.
    if !object["metadata"]["deletionTimestamp"].is_null() && (resource.group != "batch" || resource.kind != "Job") {
        return Verdict::Pending("being deleted".into());
    }
    rule(resource).map_or_else(Verdict::ready, |rule| rule(object))
}

/// The entry of `status.conditions` with this type and status.
pub(super) fn condition<'a>(object: &'a Value, name: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).find(|it| it["type"] == name && it["status"] == status)
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    json::items(list).iter()
}

/// `Reason: message`, from a condition, a container's state or an event.
pub(super) fn explain(source: &Value) -> String {
    let parts = ["reason", "message"].into_iter().filter_map(|key| source[key].as_str()).map(str::trim);
    let text = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    match (source["type"].as_str(), source["status"].as_str()) {
        (Some(name), Some(status)) if text.is_empty() => format!("{name} is {status}"),
        _ => text,
    }
}

/// Whether `report`, a status or a condition, says that it describes an earlier version of the spec.
pub(super) fn lags(object: &Value, report: &Value) -> bool {
    let observed = report["observedGeneration"].as_i64();
    observed.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(observed, current)| observed < current)
}

pub(super) fn unobserved() -> Verdict {
    Verdict::Pending("waiting for its controller".into())
}

fn claim(object: &Value) -> Verdict {
    match object["status"]["phase"].as_str() {
        Some("Bound") => Verdict::Ready("bound".into()),
        Some("Lost") => Verdict::Failed("its volume is lost".into()),
        _ => Verdict::Pending("waiting for a volume".into()),
    }
}

fn service(object: &Value) -> Verdict {
    if object["spec"]["type"] != "LoadBalancer" {
        return Verdict::ready();
    }
    match items(&object["status"]["loadBalancer"]["ingress"]).next() {
        Some(entry) => Verdict::Ready(entry["ip"].as_str().or(entry["hostname"].as_str()).unwrap_or_default().into()),
        None => Verdict::Pending("waiting for a load balancer's address".into()),
    }
}

fn definition(object: &Value) -> Verdict {
    match (condition(object, "NamesAccepted", "False"), condition(object, "Established", "True")) {
        (Some(clash), _) => Verdict::Failed(explain(clash)),
        (None, Some(_)) => Verdict::ready(),
        (None, None) => Verdict::Pending("not yet established".into()),
    }
}

fn api_service(object: &Value) -> Verdict {
    match condition(object, "Available", "True") {
        Some(_) => Verdict::ready(),
        None => condition(object, "Available", "False").map_or_else(unobserved, |it| Verdict::Pending(explain(it))),
    }
}

fn custom(object: &Value) -> Verdict {
    let ready = items(&object["status"]["conditions"]).find(|it| it["type"] == "Ready");
    if lags(object, &object["status"]) {
        return unobserved();
    }
    if let Some(stalled) = condition(object, "Stalled", "True").filter(|it| !lags(object, it)) {
        return Verdict::Stalled(explain(stalled));
    }
    match (condition(object, "Reconciling", "True"), ready) {
        (_, Some(ready)) if lags(object, ready) => unobserved(),
        (_, Some(ready)) if ready["status"] != "True" => Verdict::Pending(explain(ready)),
        (Some(reconciling), _) => Verdict::Pending(explain(reconciling)),
        _ => Verdict::ready(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn widget(status: Value) -> Verdict {
        let widgets = ApiResource::new("example.com/v1", "Widget", "widgets", true);
        assess(&widgets, &json!({"metadata": {"generation": 2}, "status": status}))
    }

    #[test]
    fn a_custom_object_follows_its_standard_conditions() {
        let with = |name, status| widget(json!({"conditions": [{"type": name, "status": status, "reason": "Why"}]}));
        assert_eq!(widget(Value::Null), Verdict::ready());
        assert_eq!(with("Ready", "True"), Verdict::ready());
        assert_eq!(with("Ready", "False"), Verdict::Pending("Why".into()));
        assert_eq!(with("Reconciling", "True"), Verdict::Pending("Why".into()));
        assert_eq!(with("Stalled", "True"), Verdict::Stalled("Why".into()));
        assert_eq!(with("Stalled", "False"), Verdict::ready());
    }

    #[test]
    fn a_status_of_an_earlier_generation_is_not_believed() {
        let ready = json!({"type": "Ready", "status": "True"});
        assert_eq!(widget(json!({"observedGeneration": 1, "conditions": [ready]})), unobserved());
        let old = json!({"type": "Ready", "status": "True", "observedGeneration": 1});
        assert_eq!(widget(json!({"conditions": [old]})), unobserved());
    }

    #[test]
    fn only_a_load_balancer_service_is_waited_for() {
        let services = ApiResource::new("v1", "Service", "services", true);
        let mut object = json!({"spec": {"type": "LoadBalancer"}});
        assert!(needs_wait(&services, &object) && !needs_wait(&services, &json!({"spec": {}})));
        assert!(matches!(assess(&services, &object), Verdict::Pending(_)));
        object["status"] = json!({"loadBalancer": {"ingress": [{"ip": "10.0.0.9"}]}});
        assert_eq!(assess(&services, &object), Verdict::Ready("10.0.0.9".into()));
    }
}
