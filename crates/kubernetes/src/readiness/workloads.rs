//! The readiness of Pods and of what runs them.

use serde_json::Value;

use super::verdict::{Verdict, condition, explain, lags, unobserved};

fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn is_observed(object: &Value) -> bool {
    !object["status"]["observedGeneration"].is_null() && !lags(object, &object["status"])
}

/// A rollout's counts. It is done when enough Pods are updated, no others are left, and all are ready.
struct Rollout {
    wanted: i64,
    to_update: i64,
    updated: i64,
    existing: i64,
    ready: i64,
}

impl Rollout {
    fn verdict(self) -> Verdict {
        let Self { wanted, to_update, updated, existing, ready } = self;
        if updated < to_update {
            Verdict::Pending(format!("{updated}/{to_update} updated"))
        } else if existing > wanted {
            Verdict::Pending(format!("{updated} updated, {} still to be replaced or stopped", existing - wanted))
        } else if ready < wanted {
            Verdict::Pending(format!("{ready}/{wanted} ready"))
        } else {
            Verdict::Ready(format!("{ready}/{wanted} ready"))
        }
    }
}

pub(super) fn deployment(object: &Value) -> Verdict {
    if object["spec"]["paused"] == true {
        return Verdict::Ready("paused".into());
    }
    if !is_observed(object) {
        return unobserved();
    }
    let wanted = replicas(object);
    let (updated, existing) = (count(object, "updatedReplicas"), count(object, "replicas"));
    let rollout = Rollout { wanted, to_update: wanted, updated, existing, ready: count(object, "availableReplicas") };
    match (rollout.verdict(), condition(object, "Progressing", "False")) {
        (Verdict::Pending(_), Some(stuck)) if stuck["reason"] == "ProgressDeadlineExceeded" => {
            Verdict::Stalled(explain(stuck))
        }
        (verdict, _) => with_replica_failure(object, verdict),
    }
}

pub(super) fn replica_set(object: &Value) -> Verdict {
    if !is_observed(object) {
        return unobserved();
    }
    let (wanted, existing, ready) = (replicas(object), count(object, "replicas"), count(object, "availableReplicas"));
    with_replica_failure(object, Rollout { wanted, to_update: 0, updated: wanted, existing, ready }.verdict())
}

/// Pods that a quota or a policy refuses never exist, so this condition is the only trace of them.
fn with_replica_failure(object: &Value, verdict: Verdict) -> Verdict {
    match (verdict, condition(object, "ReplicaFailure", "True")) {
        (Verdict::Pending(counts), Some(failure)) => Verdict::Pending(format!("{counts}; {}", explain(failure))),
        (verdict, _) => verdict,
    }
}

pub(super) fn stateful_set(object: &Value) -> Verdict {
    if !is_observed(object) {
        return unobserved();
    }
    let (wanted, strategy) = (replicas(object), &object["spec"]["updateStrategy"]);
    let held_back = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let to_update = if strategy["type"] == "OnDelete" { 0 } else { wanted.saturating_sub(held_back) };
    let (updated, existing) = (count(object, "updatedReplicas"), count(object, "replicas"));
    Rollout { wanted, to_update, updated, existing, ready: count(object, "readyReplicas") }.verdict()
}

pub(super) fn daemon_set(object: &Value) -> Verdict {
    if !is_observed(object) {
        return unobserved();
    }
    let wanted = count(object, "desiredNumberScheduled");
    let to_update = if object["spec"]["updateStrategy"]["type"] == "OnDelete" { 0 } else { wanted };
    let (updated, ready) = (count(object, "updatedNumberScheduled"), count(object, "numberAvailable"));
    Rollout { wanted, to_update, updated, existing: wanted, ready }.verdict()
}

/// Whether a workload's status shows that its present version has worked: its rollout ended, and broke only later.
pub fn has_worked(object: &Value) -> bool {
    let count = |field| count(object, field);
    is_observed(object)
        && match object["kind"].as_str() {
            Some("Deployment") => {
                condition(object, "Progressing", "True").is_some_and(|it| it["reason"] == "NewReplicaSetAvailable")
            }
            Some("StatefulSet") => count("updatedReplicas") >= replicas(object) && count("readyReplicas") > 0,
            Some("DaemonSet") => {
                count("updatedNumberScheduled") >= count("desiredNumberScheduled") && count("numberAvailable") > 0
            }
            _ => false,
        }
}

/// Unlike in kstatus, a Job that is only running is not ready: what depends on a migration needs it finished.
pub(super) fn job(object: &Value) -> Verdict {
    if let Some(failure) = condition(object, "Failed", "True").or(condition(object, "FailureTarget", "True")) {
        Verdict::Failed(explain(failure))
    } else if condition(object, "Complete", "True").is_some() {
        Verdict::Ready("complete".into())
    } else if object["spec"]["suspend"] == true {
        Verdict::Ready("suspended".into())
    } else {
        let wanted = object["spec"]["completions"].as_i64().unwrap_or(1);
        Verdict::Pending(format!(
            "{}/{wanted} complete, {} active",
            count(object, "succeeded"),
            count(object, "active")
        ))
    }
}

pub(super) fn pod(object: &Value) -> Verdict {
    let is_hook = crate::hooks::has_hook_annotation(object);
    let runs_to_its_end = is_hook && object["spec"]["restartPolicy"] != "Always";
    match object["status"]["phase"].as_str().unwrap_or("Pending") {
        "Succeeded" => Verdict::Ready("complete".into()),
        "Failed" => Verdict::Failed("the Pod has failed".into()),
        "Running" if !runs_to_its_end && condition(object, "Ready", "True").is_some() => {
            Verdict::Ready("running".into())
        }
        "Running" => Verdict::Pending(if runs_to_its_end { "running" } else { "running, not ready" }.into()),
        phase => Verdict::Pending(phase.to_lowercase()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn workload(spec: Value, mut status: Value) -> Value {
        status["observedGeneration"] = json!(2);
        json!({"metadata": {"generation": 2}, "spec": spec, "status": status})
    }

    #[test]
    fn a_deployment_is_not_ready_while_old_pods_do_the_serving() {
        let counts = |updated, existing, available| {
            let status = json!({"updatedReplicas": updated, "replicas": existing, "availableReplicas": available});
            deployment(&workload(json!({"replicas": 2}), status))
        };
        assert_eq!(counts(1, 3, 2), Verdict::Pending("1/2 updated".into()));
        assert!(matches!(counts(2, 3, 2), Verdict::Pending(_)));
        assert_eq!(counts(2, 2, 1), Verdict::Pending("1/2 ready".into()));
        assert_eq!(counts(2, 2, 2), Verdict::Ready("2/2 ready".into()));
    }

    #[test]
    fn a_missed_deadline_counts_only_for_the_current_generation() {
        let stuck = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
        let mut object = workload(json!({}), json!({"conditions": [stuck]}));
        assert_eq!(deployment(&object), Verdict::Stalled("ProgressDeadlineExceeded".into()));
        object["metadata"]["generation"] = json!(3);
        assert_eq!(deployment(&object), unobserved());
    }

    #[test]
    fn a_stateful_set_updates_only_what_its_strategy_says() {
        let with = |strategy| {
            let status = json!({"replicas": 3, "readyReplicas": 3, "updatedReplicas": 1});
            stateful_set(&workload(json!({"replicas": 3, "updateStrategy": strategy}), status))
        };
        assert_eq!(with(json!({"type": "RollingUpdate"})), Verdict::Pending("1/3 updated".into()));
        assert!(matches!(with(json!({"rollingUpdate": {"partition": 2}})), Verdict::Ready(_)));
        assert!(matches!(with(json!({"type": "OnDelete"})), Verdict::Ready(_)));
    }

    #[test]
    fn a_daemon_set_with_no_status_yet_is_not_ready() {
        assert_eq!(
            daemon_set(&json!({"metadata": {"generation": 1}, "status": {"desiredNumberScheduled": 0}})),
            unobserved()
        );
        assert!(matches!(daemon_set(&workload(json!({}), json!({"desiredNumberScheduled": 0}))), Verdict::Ready(_)));
    }

    #[test]
    fn a_job_is_ready_when_complete_and_not_before() {
        let with = |name| job(&json!({"status": {"conditions": [{"type": name, "status": "True", "reason": "Why"}]}}));
        assert!(matches!(job(&json!({"status": {"active": 1}})), Verdict::Pending(_)));
        assert!(matches!(with("Complete"), Verdict::Ready(_)));
        assert_eq!(with("Failed"), Verdict::Failed("Why".into()));
    }
}
