//! Why an object is not ready: the Pod at fault, its reason, and recent events.
//!
//! Whatever cannot be read is left out, since the wait has failed either way.

use serde_json::Value;
use windlass_kube_client::{ApiResource, Client, ListOptions};
use windlass_model::Problem;

use super::follower::Subject;
use super::verdict::{condition, explain, items};
use super::waiter::LAST_LOOK;

const EVENTS_SHOWN: usize = 4;
/// Reasons to wait that are part of every start.
const ROUTINE: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// A Pod that is not ready.
#[derive(Debug, PartialEq)]
pub(super) struct TroubledPod {
    name: String,
    uid: String,
    pub reason: String,
    /// Nothing but a change to the workload can help.
    pub hopeless: bool,
    /// Whether the reason is a fault, as opposed to a start that is under way.
    pub at_fault: bool,
}

pub(super) async fn unready(client: &Client, subject: Subject<'_>, object: &Value, headline: String) -> Problem {
    let search = async {
        let pod = troubled_pod(client, subject, object).await;
        let uids = object["metadata"]["uid"].as_str().into_iter().chain(pod.as_ref().map(|pod| pod.uid.as_str()));
        let found = futures::future::join_all(uids.map(|uid| events(client, subject.namespace, uid))).await;
        (pod, found.concat())
    };
    let (pod, events) = tokio::time::timeout(LAST_LOOK, search).await.unwrap_or_default();
    let mut lines = vec![headline];
    lines.extend(pod.as_ref().map(|pod| format!("Pod {}: {}", pod.name, pod.reason)));
    lines.extend(recent(events));
    let (kind, name) = pod.as_ref().map_or((subject.resource.kind.as_str(), subject.name), |pod| ("Pod", &pod.name));
    let namespace = subject.namespace.map(|namespace| format!(" -n {namespace}")).unwrap_or_default();
    Problem::error(lines.join("\n  ")).hint(format!(
        "see `kubectl describe {} {name}{namespace}`, then correct it and apply again; --timeout allows more time",
        kind.to_lowercase()
    ))
}

/// A Job's TTL removes it whether it succeeded or not. If its end was not seen, its events still tell.
pub(super) async fn vanished_job(client: &Client, subject: Subject<'_>) -> Result<(), Problem> {
    let Some(uid) = subject.uid else { return Ok(()) };
    let fatal =
        ["BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "FailedIndexes", "MaxFailedIndexesExceeded"];
    let events = events(client, subject.namespace, uid).await;
    match events.iter().find(|event| fatal.iter().any(|reason| event["reason"] == *reason)) {
        None => Ok(()),
        Some(event) => Err(Problem::error(format!("it has failed, and its TTL removed it: {}", explain(event)))
            .hint("raise `ttlSecondsAfterFinished` to keep its Pods' logs, then apply again")),
    }
}

pub(super) async fn events(client: &Client, namespace: Option<&str>, uid: &str) -> Vec<Value> {
    let options = ListOptions {
        // Events about objects with no namespace are filed in `default`.
        namespace: Some(namespace.unwrap_or("default").to_owned()),
        fields: Some(format!("involvedObject.uid={uid}")),
        ..ListOptions::default()
    };
    let listed = client.list(&ApiResource::new("v1", "Event", "events", true), &options).await;
    listed.map(|list| list.items).unwrap_or_default()
}

/// The last few events, with warnings before any that are routine.
fn recent(mut events: Vec<Value>) -> Vec<String> {
    let time = |event: &Value| {
        let stamps = [&event["lastTimestamp"], &event["eventTime"], &event["metadata"]["creationTimestamp"]];
        stamps.into_iter().find_map(|stamp| stamp.as_str()?.parse::<jiff::Timestamp>().ok())
    };
    events.sort_by_key(|event| std::cmp::Reverse((event["type"] == "Warning", time(event))));
    let mut lines = Vec::new();
    for line in events.iter().map(|event| format!("event: {}", explain(event))) {
        if lines.len() < EVENTS_SHOWN && !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines
}

/// The Pod of a workload that best explains why it is not ready.
pub(super) async fn troubled_pod(client: &Client, subject: Subject<'_>, object: &Value) -> Option<TroubledPod> {
    if subject.resource.group.is_empty() && subject.resource.kind == "Pod" {
        return trouble(object, &object["spec"]);
    }
    let template = object.pointer("/spec/template/spec")?;
    let options = ListOptions {
        namespace: subject.namespace.map(str::to_owned),
        labels: Some(label_selector(&object["spec"]["selector"])?),
        ..ListOptions::default()
    };
    let pods = client.list::<Value>(&ApiResource::new("v1", "Pod", "pods", true), &options).await.ok()?.items;
    let current = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let troubled =
        current.filter_map(|pod| Some((trouble(pod, template)?, pod["metadata"]["creationTimestamp"].as_str())));
    troubled.max_by_key(|(pod, created)| (pod.at_fault, *created)).map(|(pod, _)| pod)
}

fn label_selector(selector: &Value) -> Option<String> {
    // A ReplicationController's selector is the bare map.
    let labels = selector.get("matchLabels").unwrap_or(selector).as_object()?;
    let equalities = labels.iter().filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    let expressions = items(&selector["matchExpressions"]).filter_map(|term| {
        let key = term["key"].as_str()?;
        let values = items(&term["values"]).filter_map(Value::as_str).collect::<Vec<_>>().join(",");
        Some(match term["operator"].as_str()? {
            "Exists" => key.to_owned(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        })
    });
    Some(equalities.chain(expressions).collect::<Vec<_>>().join(",")).filter(|text| !text.is_empty())
}

/// What is wrong with a Pod, if anything. `wanted` is the Pod spec that its workload asks for now.
fn trouble(pod: &Value, wanted: &Value) -> Option<TroubledPod> {
    let status = &pod["status"];
    if status["phase"] == "Succeeded" || condition(pod, "Ready", "True").is_some() {
        return None;
    }
    let containers = || items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"]));
    let fault = (condition(pod, "PodScheduled", "False").map(explain))
        .or_else(|| containers().find_map(container_fault))
        .or_else(|| status.get("reason").map(|_| explain(status)));
    let still_wanted = |image: &Value| {
        items(&wanted["initContainers"])
            .chain(items(&wanted["containers"]))
            .any(|container| container["image"] == *image)
    };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Some(TroubledPod {
        name: text(&pod["metadata"]["name"]),
        uid: text(&pod["metadata"]["uid"]),
        hopeless: containers()
            .any(|it| it["state"]["waiting"]["reason"] == "InvalidImageName" && still_wanted(&it["image"])),
        at_fault: fault.is_some(),
        reason: (fault.or_else(|| condition(pod, "Ready", "False").map(explain)))
            .unwrap_or_else(|| text(&status["phase"])),
    })
}

fn container_fault(container: &Value) -> Option<String> {
    let name = container["name"].as_str()?;
    // A termination message is the container's own output, which may hold anything, so it is not repeated.
    let exit = |state: &Value| {
        let code = state["terminated"]["exitCode"].as_i64().filter(|code| *code != 0)?;
        Some(format!("exited with {code} ({})", state["terminated"]["reason"].as_str().unwrap_or("Error")))
    };
    let waiting = &container["state"]["waiting"];
    let fault = match (waiting["reason"].as_str(), exit(&container["lastState"])) {
        (Some(reason), _) if ROUTINE.contains(&reason) => return None,
        (Some(reason), Some(last)) => format!("{reason}, having {last}"),
        (Some(_), None) => explain(waiting),
        (None, _) => exit(&container["state"])?,
    };
    Some(format!("container {name}: {fault}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod_with(container: Value) -> Value {
        json!({"metadata": {"name": "web-1"}, "status": {"phase": "Running", "containerStatuses": [container]}})
    }

    #[test]
    fn a_crash_loop_is_explained_by_the_last_exit() {
        let last = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "password=hunter2"}});
        let pod =
            pod_with(json!({"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": last}));
        let found = trouble(&pod, &Value::Null).unwrap();
        assert_eq!(found.reason, "container app: CrashLoopBackOff, having exited with 137 (OOMKilled)");
        assert!(found.at_fault && !found.hopeless);
    }

    #[test]
    fn a_bad_image_name_is_hopeless_only_while_the_workload_still_asks_for_it() {
        let pod =
            pod_with(json!({"name": "app", "image": "A B", "state": {"waiting": {"reason": "InvalidImageName"}}}));
        assert!(trouble(&pod, &json!({"containers": [{"image": "A B"}]})).unwrap().hopeless);
        assert!(!trouble(&pod, &json!({"containers": [{"image": "fixed"}]})).unwrap().hopeless);
    }

    #[test]
    fn selectors_of_every_form_become_queries() {
        let terms = json!([{"key": "tier", "operator": "NotIn", "values": ["a", "b"]}, {"key": "old", "operator": "DoesNotExist"}]);
        let selector = json!({"matchLabels": {"app": "web"}, "matchExpressions": terms});
        assert_eq!(label_selector(&selector).unwrap(), "app=web,tier notin (a,b),!old");
        assert_eq!(label_selector(&json!({"app": "web"})).unwrap(), "app=web");
        assert_eq!(label_selector(&json!({})), None);
    }
}
