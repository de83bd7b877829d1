//! The table that says how each kind is judged: the stack's rows from `health`, and then the built-in ones.

use std::sync::Arc;

use serde_json::Value;
use windlass_kube_client::ApiResource;
use windlass_model::Address;

use super::verdict::{self, Verdict, lags, unobserved};
use super::{conditions, workloads};
use crate::kinds;

/// A condition of `health`, with the text that it was made from.
#[derive(Clone)]
pub struct HealthCondition {
    /// As the user wrote it.
    pub text: String,
    /// Whether it holds for an object, or why that cannot be said.
    #[expect(clippy::type_complexity)]
    pub holds: Arc<dyn Fn(&Value) -> Result<bool, String> + Send + Sync>,
}

/// One entry of `health`.
#[derive(Clone)]
pub struct HealthRule {
    /// `Kind.group`, or `Kind` for that kind in any group.
    pub kind: String,
    /// When an object is ready.
    pub ready: HealthCondition,
    /// When it has failed.
    pub failed: Option<HealthCondition>,
}

impl HealthRule {
    fn judge(&self, object: &Value) -> Verdict {
        if lags(object, &object["status"]) {
            return unobserved();
        }
        // The status may still be that of the old spec, so a failure has to last before it is believed.
        if let Some(failed) = self.failed.as_ref().filter(|failed| (failed.holds)(object) == Ok(true)) {
            return Verdict::Stalled(format!("`{}` is true", failed.text));
        }
        match (self.ready.holds)(object) {
            Ok(true) => Verdict::ready(),
            Ok(false) => Verdict::Pending(format!("`{}` is false", self.ready.text)),
            Err(why) => Verdict::Pending(format!("`{}` has no answer yet: {why}", self.ready.text)),
        }
    }
}

type Judge = fn(&Value) -> Verdict;

/// Group, kind and rule. Any other built-in kind is ready once it exists, and a custom kind goes by its conditions.
const BUILT_IN: [(&str, &str, Judge); 11] = [
    ("apps", "Deployment", workloads::deployment),
    ("apps", "DaemonSet", workloads::daemon_set),
    ("apps", "StatefulSet", workloads::stateful_set),
    ("apps", "ReplicaSet", workloads::replica_set),
    ("", "ReplicationController", workloads::replica_set),
    ("batch", "Job", workloads::job),
    ("", "Pod", workloads::pod),
    ("", "PersistentVolumeClaim", verdict::claim),
    ("", "Service", verdict::service),
    (kinds::EXTENSIONS, "CustomResourceDefinition", verdict::definition),
    (kinds::AGGREGATION, "APIService", verdict::api_service),
];

/// The row for one kind.
#[derive(Clone, Copy)]
pub(super) enum Rule<'r> {
    Declared(&'r HealthRule),
    BuiltIn(Judge),
    Conditions,
    Exists,
}

impl<'r> Rule<'r> {
    pub fn of(resource: &ApiResource, declared: &'r [HealthRule]) -> Self {
        let (group, kind) = (windlass_kube_convert::canonical_group(&resource.group, &resource.kind), &resource.kind);
        let named = |name: &str| declared.iter().find(|rule| rule.kind.eq_ignore_ascii_case(name));
        let built_in = BUILT_IN.iter().find(|row| (row.0, row.1) == (group, kind.as_str()));
        match (named(&format!("{kind}.{group}")).or_else(|| named(kind)), built_in) {
            (Some(rule), _) => Self::Declared(rule),
            (None, Some(row)) => Self::BuiltIn(row.2),
            (None, None) if kinds::is_built_in(&Address::new(group, kind, None, "")) => Self::Exists,
            (None, None) => Self::Conditions,
        }
    }

    /// Whether an object can exist without being ready. If not, there is nothing to wait for.
    pub fn needs_wait(self, object: &Value) -> bool {
        match self {
            Self::BuiltIn(_) if object["kind"] == "Service" => object["spec"]["type"] == "LoadBalancer",
            rule => !matches!(rule, Self::Exists),
        }
    }

    pub fn assess(self, resource: &ApiResource, object: &Value) -> Verdict {
        // A Job that its TTL is removing still says how it ended.
        if !object["metadata"]["deletionTimestamp"].is_null() && (resource.group != "batch" || resource.kind != "Job") {
            return Verdict::Pending("being deleted".into());
        }
        match self {
            Self::Declared(rule) => rule.judge(object),
            Self::BuiltIn(judge) => judge(object),
            Self::Conditions => conditions::judge(object),
            Self::Exists => Verdict::ready(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn phase_is(phase: &'static str) -> HealthCondition {
        let holds = move |object: &Value| Ok(object["status"]["phase"].as_str().ok_or("no phase")? == phase);
        HealthCondition { text: phase.into(), holds: Arc::new(holds) }
    }

    #[test]
    fn a_row_of_the_stack_comes_before_a_built_in_one() {
        let rules =
            [HealthRule { kind: "deployment.apps".into(), ready: phase_is("Up"), failed: Some(phase_is("Down")) }];
        let deployments = ApiResource::new("apps/v1", "Deployment", "deployments", true);
        let with = |status: Value| {
            Rule::of(&deployments, &rules)
                .assess(&deployments, &json!({"metadata": {"generation": 2}, "status": status}))
        };
        assert_eq!(with(json!({"phase": "Up"})), Verdict::ready());
        assert_eq!(with(json!({"phase": "Down"})), Verdict::Stalled("`Down` is true".into()));
        assert_eq!(with(json!({})), Verdict::Pending("`Up` has no answer yet: no phase".into()));
        assert_eq!(with(json!({"phase": "Up", "observedGeneration": 1})), unobserved());
        let namesakes = ApiResource::new("example.com/v1", "Deployment", "deployments", true);
        assert!(matches!(Rule::of(&namesakes, &rules), Rule::Conditions));
    }

    #[test]
    fn only_a_load_balancer_service_is_waited_for() {
        let services = ApiResource::new("v1", "Service", "services", true);
        let (rule, mut object) =
            (Rule::of(&services, &[]), json!({"kind": "Service", "spec": {"type": "LoadBalancer"}}));
        assert!(rule.needs_wait(&object) && !rule.needs_wait(&json!({"kind": "Service", "spec": {}})));
        assert!(matches!(rule.assess(&services, &object), Verdict::Pending(_)));
        object["status"] = json!({"loadBalancer": {"ingress": [{"ip": "10.0.0.9"}]}});
        assert_eq!(rule.assess(&services, &object), Verdict::Ready("10.0.0.9".into()));
    }
}
