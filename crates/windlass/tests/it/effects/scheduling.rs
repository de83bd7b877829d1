//! `unschedulable`.

use insta::assert_snapshot;
use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::{Effects, Stage, deployment, has_condition, object, with};

fn asking(workload: Value, resource: &str, amount: &str) -> Value {
    with(workload, "MAIN.resources.requests", json!({resource: amount}))
}

fn apart(name: &str, replicas: u8) -> Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": name}}});
    with(
        deployment(name, replicas),
        "POD.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution",
        json!([term]),
    )
}

/// Sees that each Deployment fails in the way that `has_failed` looks for if that was foreseen, and otherwise rolls out.
fn compare(stage: &Stage, effects: &Effects, has_failed: impl Fn(&str, &Value) -> bool) {
    stage.settle();
    for file in stage.objects.iter().filter(|it| it["kind"] == "Deployment") {
        let (app, replicas) = (file["metadata"]["name"].as_str().unwrap(), &file["spec"]["replicas"]);
        eventually(&format!("{app} is as foreseen"), || {
            let live = stage.get("apps/v1", &format!("deployments/{app}")).unwrap();
            let is_done =
                ["replicas", "updatedReplicas", "readyReplicas"].iter().all(|it| live["status"][it] == *replicas);
            if effects.pods("unschedulable", app) > 0 { has_failed(app, &live) } else { is_done }
        });
    }
}

#[test]
fn pods_that_fit_no_node_stay_pending() {
    // No other test asks for this resource, of which each of the three Nodes has 100Gi.
    let disk = asking(deployment("disk", 2), "ephemeral-storage", "60Gi");
    let mut stage = Stage::new("fit", [deployment("web", 3), disk, apart("tight", 3), apart("loose", 2)]);
    let affinity = |operator: &str| {
        let terms =
            json!([{"matchExpressions": [{"key": "kubernetes.io/os", "operator": operator, "values": ["linux"]}]}]);
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})
    };
    stage.set("Deployment/web", "MAIN.resources.requests.memory", "70Gi".into());
    stage.set("Deployment/disk", "spec.replicas", 4.into());
    stage.set("Deployment/tight", "MAIN.image", "app:2".into()).set("Deployment/loose", "MAIN.image", "app:2".into());
    stage.add(with(deployment("ssd", 1), "POD.nodeSelector.disk", "ssd".into()));
    stage.add(with(deployment("linux", 1), "POD.affinity", affinity("In")));
    stage.add(with(deployment("other", 1), "POD.affinity", affinity("NotIn")));
    stage.add(with(deployment("ported", 4), "MAIN.ports", json!([{"containerPort": 80, "hostPort": 18017}])));
    stage.add(asking(deployment("small", 3), "ephemeral-storage", "30Gi"));
    let effects = stage.carry_out();
    assert_snapshot!(stage.told(&effects, "unschedulable"), @r"
    unschedulable: 1 of disk's 2 new Pods fits no Node: each needs 60Gi of ephemeral-storage free, and there is room for 1
    unschedulable: other's new Pod fits no Node: none matches its nodeAffinity
    unschedulable: 1 of ported's 4 new Pods fits no Node: each needs port 18017 free, and there is room for 3
    unschedulable: ssd's new Pod fits no Node: none is labelled disk=ssd
    unschedulable: tight's rollout gets stuck, as it must start a Pod before it stops one: no Node has a place that its podAntiAffinity allows
    unschedulable: web's 3 new Pods fit no Node: none has 70Gi of memory free
    ");
    compare(&stage, &effects, |app, _| stage.pods(app).iter().any(|pod| has_condition(pod, "PodScheduled", "False")));
}

#[test]
fn pods_that_a_quota_a_limit_range_or_pod_security_refuses_are_never_made() {
    let mut stage = Stage::new("admit", [deployment("web", 1)]);
    let refusals = |stage: &Stage| {
        let effects = stage.carry_out();
        compare(stage, &effects, |_, live| has_condition(live, "ReplicaFailure", "True"));
        stage.told(&effects, "unschedulable")
    };
    let quota = |stage: &mut Stage, hard: Value| {
        stage.set("ResourceQuota/small", "spec.hard", hard.clone()).carry_out();
        eventually("the quota counts", || stage.get("v1", "resourcequotas/small").unwrap()["status"]["hard"] == hard);
    };
    stage.add(object("v1", "ResourceQuota", "small", json!({})));
    quota(&mut stage, json!({"pods": "2"}));
    assert_eq!(refusals(stage.set("Deployment/web", "spec.replicas", 2.into())), "");
    assert_snapshot!(refusals(stage.set("Deployment/web", "MAIN.image", "app:2".into())), @"unschedulable: web's rollout gets stuck, as it must start a Pod before it stops one: the quota small allows 2 of pods, and it would take 3");
    stage.set("Deployment/web", "MAIN.image", "app:1".into()).set("Deployment/web", "spec.replicas", 4.into());
    assert_snapshot!(stage.told(&stage.plan(), ""), @"unschedulable: web's 2 new Pods are refused: the quota small allows 2 of pods, and it would take 4");
    assert_eq!(refusals(stage.set("ResourceQuota/small", "spec.hard.pods", "4".into())), "");

    quota(&mut stage, json!({"limits.memory": "1Gi"}));
    stage.add(deployment("bare", 1));
    assert_snapshot!(stage.told(&stage.plan(), ""), @"unschedulable: bare's new Pod is refused: the quota small wants limits.memory on every container");
    stage.add(object(
        "v1",
        "LimitRange",
        "sizes",
        json!({"spec": {"limits": [{"type": "Container", "max": {"memory": "64Mi"}}]}}),
    ));
    stage.add(with(deployment("large", 1), "MAIN.resources.limits.memory", "128Mi".into()));
    assert_snapshot!(refusals(&stage), @"unschedulable: large's new Pod is refused: the LimitRange sizes wants a limit of at most 64Mi of memory for a container");

    let level = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}});
    stage.cluster.patch(&format!("/api/v1/namespaces/{}", stage.namespace), &level);
    stage.remove("Deployment/large").add(deployment("tame", 1)).add(with(
        deployment("nosy", 1),
        "POD.hostPID",
        true.into(),
    ));
    assert_snapshot!(refusals(&stage), @"unschedulable: nosy's new Pod is refused: Pod security in HERE is baseline, which forbids hostPID");
}

#[test]
fn a_new_namespace_is_judged_by_its_file() {
    let mut stage = Stage::new("level", [deployment("web", 0)]);
    let level = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    let inside = |workload| with(workload, "metadata.namespace", "HERE-new".into());
    let context = json!({"runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
    stage.add(object("v1", "Namespace", "HERE-new", level)).add(inside(deployment("lax", 1)));
    stage.add(inside(with(deployment("strict", 1), "MAIN.securityContext", context)));
    assert_snapshot!(stage.told(&stage.carry_out(), ""), @"unschedulable: lax's new Pod is refused: Pod security in HERE-new is restricted, which requires runAsNonRoot, allowPrivilegeEscalation: false, dropping ALL capabilities and a seccompProfile");
    stage.namespace += "-new";
    let has =
        |app: &str, kind| has_condition(&stage.get("apps/v1", &format!("deployments/{app}")).unwrap(), kind, "True");
    eventually("only the lax Pod is refused", || has("lax", "ReplicaFailure") && has("strict", "Available"));
}
