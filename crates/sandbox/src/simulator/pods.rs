//! What a kubelet would report of the Pods that are bound to it.

use serde_json::{Value, json};

use super::{Infrastructure, addresses, items, now, path_of, report, text};
use crate::Error;
use crate::control_plane::Api;

/// On a Pod, rehearses a failure: `image-pull` or `crash`.
const FAIL: &str = "sandbox.windlass/fail";

/// What becomes of a Pod's containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Behaviour {
    Run,
    Complete,
    Fail,
    CrashLoop,
    NoImage,
}

impl Behaviour {
    fn of(pod: &Value) -> Self {
        match (text(&pod["metadata"]["annotations"][FAIL]), text(&pod["spec"]["restartPolicy"])) {
            ("image-pull", _) => Self::NoImage,
            ("crash", "Never") => Self::Fail,
            ("crash", _) => Self::CrashLoop,
            (_, "Always") => Self::Run,
            _ => Self::Complete,
        }
    }

    fn phase(self) -> &'static str {
        match self {
            Self::Run | Self::CrashLoop => "Running",
            Self::Complete => "Succeeded",
            Self::Fail => "Failed",
            Self::NoImage => "Pending",
        }
    }

    fn container_status(self, container: &Value) -> Value {
        let ended = |code: u8, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": now(), "finishedAt": now()}});
        let waiting = |reason: &str| json!({"waiting": {"reason": reason, "message": format!("rehearsed by {FAIL}")}});
        let state = match self {
            Self::Run => json!({"running": {"startedAt": now()}}),
            Self::Complete => ended(0, "Completed"),
            Self::Fail => ended(1, "Error"),
            Self::CrashLoop => waiting("CrashLoopBackOff"),
            Self::NoImage => waiting("ImagePullBackOff"),
        };
        json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": self == Self::Run,
            "started": self == Self::Run,
            "restartCount": if self == Self::CrashLoop { 5 } else { 0 },
            "state": state,
            "lastState": if self == Self::CrashLoop { ended(1, "Error") } else { json!({}) },
        })
    }
}

pub(super) async fn advance(api: &Api, infrastructure: &Infrastructure, pod: Value) -> Result<(), Error> {
    let path = path_of("/api/v1", "pods", &pod);
    // A Pod with no grace left only waits for its finalizers.
    match pod["metadata"]["deletionGracePeriodSeconds"].as_u64() {
        Some(0) => Ok(()),
        Some(_) => api.delete(&path, &pod).await,
        None => match next_status(infrastructure, &pod) {
            Some(status) => report(api, &path, &pod, status).await,
            None => Ok(()),
        },
    }
}

/// The status to report, unless the Pod is on none of our Nodes, finished or up to date.
fn next_status(infrastructure: &Infrastructure, pod: &Value) -> Option<Value> {
    let (spec, status) = (&pod["spec"], &pod["status"]);
    let node = infrastructure.nodes.iter().find(|node| spec["nodeName"] == node.name)?;
    if matches!(text(&status["phase"]), "Succeeded" | "Failed") {
        return None;
    }
    let behaviour = Behaviour::of(pod);
    let containers: Vec<_> = items(&spec["containers"]).iter().map(|each| behaviour.container_status(each)).collect();
    let reported = items(&status["containerStatuses"]);
    if status["phase"] == behaviour.phase() && containers.iter().map(essence).eq(reported.iter().map(essence)) {
        return None;
    }

    let init_status = |container: &Value| {
        let is_sidecar = container["restartPolicy"] == "Always" && behaviour == Behaviour::Run;
        let mut status = if is_sidecar { Behaviour::Run } else { Behaviour::Complete }.container_status(container);
        status["ready"] = json!(true);
        status
    };
    let readiness = |kind: &str| {
        let (status, reason) = match behaviour {
            Behaviour::Run => ("True", None),
            Behaviour::Complete => ("False", Some("PodCompleted")),
            _ => ("False", Some("ContainersNotReady")),
        };
        json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": now()})
    };
    let initialized = json!({"type": "Initialized", "status": "True", "lastTransitionTime": now()});
    let host = &node.address;
    let ip =
        if spec["hostNetwork"] == true { host.clone() } else { addresses::PODS.address(text(&pod["metadata"]["uid"])) };
    Some(json!({
        "phase": behaviour.phase(),
        "conditions": [initialized, readiness("ContainersReady"), readiness("Ready")],
        "hostIP": host,
        "podIP": ip,
        "podIPs": [{"ip": ip}],
        "startTime": status["startTime"].as_str().map_or_else(now, str::to_owned),
        "initContainerStatuses": items(&spec["initContainers"]).iter().map(init_status).collect::<Vec<_>>(),
        "containerStatuses": containers,
    }))
}

/// The parts of a container's status that do not depend on the time.
fn essence(status: &Value) -> [&Value; 3] {
    [&status["image"], &status["ready"], &status["state"]["waiting"]["reason"]]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(restart_policy: &str, fail: Option<&str>) -> Value {
        json!({
            "metadata": {"uid": "1", "annotations": {FAIL: fail}},
            "spec": {"nodeName": "node-1", "restartPolicy": restart_policy, "containers": [{"name": "a", "image": "a:1"}]},
            "status": {"phase": "Pending"},
        })
    }

    #[test]
    fn each_fate_is_reported_once() {
        for (restart_policy, fail, phase) in [
            ("Always", None, "Running"),
            ("OnFailure", None, "Succeeded"),
            ("Never", Some("crash"), "Failed"),
            ("Always", Some("crash"), "Running"),
            ("Always", Some("image-pull"), "Pending"),
        ] {
            let mut pod = pod(restart_policy, fail);
            pod["status"] = next_status(&Infrastructure::standard(), &pod).unwrap();
            assert_eq!(pod["status"]["phase"], phase);
            assert_eq!(next_status(&Infrastructure::standard(), &pod), None);
        }
    }

    #[test]
    fn a_new_image_is_reported() {
        let mut pod = pod("Always", None);
        pod["status"] = next_status(&Infrastructure::standard(), &pod).unwrap();
        pod["spec"]["containers"][0]["image"] = json!("a:2");
        assert_eq!(next_status(&Infrastructure::standard(), &pod).unwrap()["containerStatuses"][0]["image"], "a:2");
    }

    #[test]
    fn an_unscheduled_pod_is_left_alone() {
        let mut pod = pod("Always", None);
        pod["spec"]["nodeName"] = Value::Null;
        assert_eq!(next_status(&Infrastructure::standard(), &pod), None);
    }
}
