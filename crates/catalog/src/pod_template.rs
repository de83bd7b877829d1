//! Where an object keeps its Pod template, which no description says, and a view of one.

use serde_json::Value;

const IN_WORKLOAD: &[&str] = &["spec", "template", "spec"];
const IN_CRON_JOB: &[&str] = &["spec", "jobTemplate", "spec", "template", "spec"];

/// The keys that lead to the Pod spec of a built-in kind. All but the last lead to its template.
pub fn pod_spec_keys(group: &str, kind: &str) -> Option<&'static [&'static str]> {
    match (group, kind) {
        ("", "Pod") => Some(&["spec"]),
        ("", "PodTemplate") => Some(&["template", "spec"]),
        ("", "ReplicationController")
        | ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job") => Some(IN_WORKLOAD),
        ("batch", "CronJob") => Some(IN_CRON_JOB),
        _ => None,
    }
}

/// The keys that lead to a workload's Pod template, and the template. It goes by shape, since operators' own workloads
/// use the same places.
pub fn pod_template(object: &Value) -> Option<(&'static [&'static str], &Value)> {
    [IN_CRON_JOB, IN_WORKLOAD].into_iter().find_map(|keys| above(keys, object))
}

fn above<'v>(spec_keys: &'static [&'static str], object: &'v Value) -> Option<(&'static [&'static str], &'v Value)> {
    let (_, keys) = spec_keys.split_last()?;
    Some((keys, keys.iter().fold(object, |value, key| &value[key]))).filter(|(_, template)| template.is_object())
}

/// A Pod template, or a Pod, which has the same shape.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PodTemplate<'a>(pub &'a Value);

impl<'a> PodTemplate<'a> {
    /// The template of an object of a built-in kind.
    pub fn of(group: &str, kind: &str, object: &'a Value) -> Option<Self> {
        above(pod_spec_keys(group, kind)?, object).map(|(_, template)| Self(template))
    }

    /// Its `spec`.
    pub fn spec(self) -> &'a Value {
        &self.0["spec"]
    }

    /// Its labels, or null.
    pub fn labels(self) -> &'a Value {
        &self.0["metadata"]["labels"]
    }

    /// The items of a list in its `spec`, such as `volumes`.
    pub fn list(self, field: &str) -> &'a [Value] {
        self.spec()[field].as_array().map_or(&[], Vec::as_slice)
    }

    /// Its init containers, and then the others.
    pub fn containers(self) -> impl Iterator<Item = &'a Value> + Clone {
        self.list("initContainers").iter().chain(self.list("containers"))
    }

    /// The ports of all its containers.
    pub fn ports(self) -> impl Iterator<Item = &'a Value> {
        self.containers().filter_map(|container| container["ports"].as_array()).flatten()
    }

    /// The ServiceAccount that it names, in the present field or the old one.
    pub fn account(self) -> Option<&'a str> {
        let named = |field: &str| self.spec()[field].as_str().filter(|name| !name.is_empty());
        named("serviceAccountName").or_else(|| named("serviceAccount"))
    }
}
