//! `restart`, `outage` and `delete`.

use insta::assert_snapshot;
use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::{Effects, Stage, deployment, has_condition, service, uids, with, workload};

fn name(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

/// Carries out the plan, and sees that each workload loses as many running Pods as it said would restart.
fn restarts(stage: &Stage) -> Effects {
    let running =
        |app: &str| uids(&Vec::from_iter(stage.pods(app).into_iter().filter(|it| has_condition(it, "Ready", "True"))));
    let before: Vec<_> = stage.objects.iter().map(name).map(|app| (running(&app), app)).collect();
    let effects = stage.carry_out();
    stage.settle();
    for (old, app) in before {
        let gone = || Some(uids(&stage.pods(&app))).map_or(0, |now| old.iter().filter(|it| !now.contains(it)).count());
        eventually(&format!("{app} has restarted as foreseen"), || gone() as u64 == effects.pods("restart", &app));
    }
    effects
}

#[test]
fn pods_restart_where_the_controller_rolls_them_and_nowhere_else() {
    let on_delete = json!({"type": "OnDelete"});
    let rolled = [
        deployment("web", 3),
        deployment("idle", 0),
        deployment("paused", 2),
        workload("ReplicaSet", "plain", 1),
        workload("DaemonSet", "agent", 0),
        with(workload("DaemonSet", "manual-agent", 0), "spec.updateStrategy", on_delete.clone()),
        with(workload("StatefulSet", "manual-db", 2), "spec.updateStrategy", on_delete),
        with(workload("StatefulSet", "db", 3), "spec.updateStrategy.rollingUpdate.partition", 2.into()),
    ];
    let mut stage =
        Stage::new("restart", rolled.iter().cloned().chain([deployment("grown", 1), deployment("stuck", 2)]));
    for it in &rolled {
        stage.set(&format!("{}/{}", it["kind"].as_str().unwrap(), name(it)), "MAIN.image", "app:2".into());
    }
    stage.set("Deployment/paused", "spec.paused", true.into());
    stage.set("Deployment/grown", "spec.replicas", 2.into()).set("Deployment/grown", "metadata.labels.a", "b".into());
    assert_snapshot!(stage.told(&restarts(&stage), ""), @r"
    restart: agent's 3 Pods restart
    restart: web's 3 Pods restart
    restart: 1 of db's 3 Pods restarts
    ");

    stage.set("Deployment/stuck", "POD.nodeSelector", json!({"no": "such"})).carry_out();
    eventually("the rollout is stuck", || stage.pods("stuck").len() == 3);
    eventually("db is ready", || stage.pods("db").iter().filter(|it| has_condition(it, "Ready", "True")).count() == 3);
    stage.set("Deployment/stuck", "POD.nodeSelector", Value::Null).set(
        "Deployment/paused",
        "spec.paused",
        false.into(),
    );
    stage.set("StatefulSet/db", "spec.updateStrategy.rollingUpdate.partition", 0.into());
    stage.set("DaemonSet/manual-agent", "spec.updateStrategy.type", "RollingUpdate".into());
    assert_snapshot!(stage.told(&restarts(&stage), ""), @r"
    restart: manual-agent's 3 Pods restart
    restart: paused's 2 Pods restart
    restart: 2 of db's 3 Pods restart
    ");
}

#[test]
fn a_workload_is_down_where_its_strategy_stops_every_pod_first() {
    let all = [
        with(deployment("recreated", 2), "spec.strategy.type", "Recreate".into()),
        with(deployment("hasty", 2), "spec.strategy.rollingUpdate.maxUnavailable", "100%".into()),
        with(deployment("careful", 2), "spec.strategy.rollingUpdate", json!({"maxUnavailable": 1, "maxSurge": 0})),
        deployment("single", 1),
        workload("StatefulSet", "lone-db", 1),
        workload("StatefulSet", "db", 2),
    ];
    let mut stage = Stage::new("outage", all.clone());
    // The new Pods never get ready, which makes a moment with none last.
    for it in &all {
        let address = format!("{}/{}", it["kind"].as_str().unwrap(), name(it));
        stage.set(&address, "spec.template.metadata.annotations", json!({"sandbox.windlass/fail": "image-pull"}));
    }
    let effects = stage.carry_out();
    assert_snapshot!(stage.told(&effects, "outage"), @r"
    outage: hasty has no ready Pod for a time: its maxUnavailable lets all of them stop at once
    outage: recreated has no ready Pod for a time: its strategy is Recreate
    outage: lone-db has no ready Pod for a time: its only Pod stops before the new one starts
    ");
    for app in all.iter().map(name) {
        let has = |status| stage.pods(&app).iter().any(|pod| has_condition(pod, "Ready", status));
        eventually(&format!("{app} is as foreseen"), || {
            has("False") && has("True") == (effects.pods("outage", &app) == 0)
        });
    }
}

#[test]
fn a_service_loses_its_last_backend_only_if_no_pod_takes_over() {
    let apps = ["misspelt", "stopped", "deleted", "renamed", "fewer", "port"];
    let ports = |name: &str| json!([{"name": name, "containerPort": 8080}]);
    let pair = |app| {
        [
            with(deployment(app, 2), "MAIN.ports", ports("http")),
            with(service(app), "spec.ports.0.targetPort", "http".into()),
        ]
    };
    let mut stage = Stage::new("backends", apps.into_iter().flat_map(pair));
    let successor = with(pair("renamed")[0].clone(), "metadata.name", "successor".into());
    stage.set("Service/misspelt", "spec.selector.app", "mispelt".into()).set(
        "Deployment/port",
        "MAIN.ports",
        ports("web"),
    );
    stage.set("Deployment/stopped", "spec.replicas", 0.into()).set("Deployment/fewer", "spec.replicas", 1.into());
    stage.remove("Deployment/deleted").remove("Deployment/renamed").add(successor);
    let effects = stage.carry_out();
    assert_snapshot!(stage.told(&effects, ""), @r"
    outage: stopped has no ready Pod left: it is scaled to 0
    outage: the Service deleted loses its last backend: its Pods are gone
    outage: the Service misspelt loses its last backend: its new selector matches no Pod
    outage: the Service port loses its last backend: none of its Pods has its port
    outage: the Service stopped loses its last backend: its Pods are gone
    broken-reference: the Service port names the port http, which none of its Pods will have
    delete: the Deployment deleted is deleted, and with it its 2 Pods
    delete: the Deployment renamed is deleted, and with it its 2 Pods
    restart: port's 2 Pods restart
    ");
    eventually("the deleted Pods are gone", || stage.pods("deleted").is_empty() && stage.pods("renamed").len() == 2);
    for app in apps {
        let has_backend =
            || stage.get("v1", &format!("endpoints/{app}")).unwrap()["subsets"][0]["addresses"].is_array();
        eventually(&format!("{app} is as foreseen"), || has_backend() == (effects.pods("outage", app) == 0));
    }
}

#[test]
fn a_replacement_takes_the_pods_along_unless_the_successor_adopts_them() {
    let kept = with(deployment("kept", 1), "metadata.annotations", json!({"windlass/keep": "true"}));
    let mut stage = Stage::new("replace", [deployment("web", 2), workload("StatefulSet", "db", 1), kept]);
    stage.set("Deployment/web", "spec.selector.matchLabels.tier", "front".into());
    stage.set("Deployment/web", "spec.template.metadata.labels.tier", "front".into());
    stage.set("StatefulSet/db", "spec.podManagementPolicy", "Parallel".into()).remove("Deployment/kept");
    assert_snapshot!(stage.told(&restarts(&stage), ""), @r"
    outage: web has no ready Pod for a time: it is deleted before it is made again
    delete: the Deployment web is deleted and made again
    delete: the StatefulSet db is deleted and made again
    restart: web's 2 Pods restart
    ");
    assert_eq!(stage.pods("kept").len(), 1);
}
