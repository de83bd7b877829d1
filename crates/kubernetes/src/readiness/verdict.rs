//! Readiness as a pure function of an object.

use serde_json::Value;

use crate::json;

/// How an object is doing, with a few words on why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Verdict {
    Ready(String),
    /// It has no status. Only time can tell whether a controller will report on it.
    Unreported,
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
    match (source["type"].as_str(), &source["status"]) {
        (Some(name), Value::String(status)) if text.is_empty() => format!("{name} is {status}"),
        (Some(name), Value::Bool(status)) if text.is_empty() => format!("{name} is {status}"),
        _ => text,
    }
}

/// Whether `report`, a status or a condition, says that it describes an earlier version of the spec.
pub(super) fn lags(object: &Value, report: &Value) -> bool {
    // Some controllers, such as Argo Rollouts, write the number as text.
    let observed = &report["observedGeneration"];
    let observed = observed.as_i64().or_else(|| observed.as_str()?.parse().ok());
    observed.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(observed, current)| observed < current)
}

pub(super) fn unobserved() -> Verdict {
    Verdict::Pending("waiting for its controller".into())
}

pub(super) fn claim(object: &Value) -> Verdict {
    match object["status"]["phase"].as_str() {
        Some("Bound") => Verdict::Ready("bound".into()),
        Some("Lost") => Verdict::Failed("its volume is lost".into()),
        _ => Verdict::Pending("waiting for a volume".into()),
    }
}

pub(super) fn service(object: &Value) -> Verdict {
    if object["spec"]["type"] != "LoadBalancer" {
        return Verdict::ready();
    }
    match items(&object["status"]["loadBalancer"]["ingress"]).next() {
        Some(entry) => Verdict::Ready(entry["ip"].as_str().or(entry["hostname"].as_str()).unwrap_or_default().into()),
        None => Verdict::Pending("waiting for a load balancer's address".into()),
    }
}

pub(super) fn definition(object: &Value) -> Verdict {
    match (condition(object, "NamesAccepted", "False"), condition(object, "Established", "True")) {
        (Some(clash), _) => Verdict::Failed(explain(clash)),
        (None, Some(_)) => Verdict::ready(),
        (None, None) => Verdict::Pending("not yet established".into()),
    }
}

pub(super) fn api_service(object: &Value) -> Verdict {
    match condition(object, "Available", "True") {
        Some(_) => Verdict::ready(),
        None => condition(object, "Available", "False").map_or_else(unobserved, |it| Verdict::Pending(explain(it))),
    }
}
