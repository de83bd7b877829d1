//! `--fail-on`, what effects cost in requests, and users who may not read all that they rest on.

use insta::assert_snapshot;
use serde_json::json;
use windlass_testkit::eventually;

use super::{Stage, deployment, object, service, uids, with};

#[test]
fn fail_on_stops_a_plan_and_an_apply_that_have_the_effect() {
    let mut stage = Stage::new("gate", [deployment("web", 2)]);
    let pods = uids(&stage.pods("web"));
    stage.set("Deployment/web", "MAIN.image", "app:2".into()).save();
    stage.project.run("plan --fail-on outage,access").succeeds();
    stage.project.run("plan --fail-on outage,restart").fails().says("--fail-on refuses: restart");
    stage.project.run("apply --yes --fail-on restart").fails();
    assert_eq!(uids(&stage.pods("web")), pods);
    assert_eq!(stage.get("apps/v1", "deployments/web").unwrap()["metadata"]["generation"], 1);
}

#[test]
fn only_a_change_that_calls_for_it_costs_a_request() {
    let settings = object("v1", "ConfigMap", "settings", json!({"data": {"a": "1"}}));
    let web = with(deployment("web", 2), "MAIN.envFrom", json!([{"configMapRef": {"name": "settings"}}]));
    let mut stage = Stage::new("cost", [web, settings, service("web")]);
    let user = stage.cluster.new_admin();
    let cost = |stage: &Stage| {
        stage.save();
        let mark = stage.cluster.audit_mark();
        stage.project.run(&format!("plan --kubeconfig {}", user.kubeconfig.display())).succeeds();
        let read =
            stage.cluster.requests_since(mark, &user.name).into_iter().map(|it| format!("{} {}", it.verb, it.resource));
        let is_for_effects =
            |it: &String| ["pods", "nodes", "resourcequotas", "limitranges"].iter().any(|kind| it.ends_with(kind));
        read.filter(is_for_effects).collect::<Vec<_>>()
    };
    assert_eq!(cost(&stage), [""; 0]);
    for address in ["Deployment/web", "ConfigMap/settings", "Service/web"] {
        stage.set(address, "metadata.labels.team", "shop".into());
    }
    assert_eq!((cost(&stage), stage.plan().0), (vec![], vec![]));
    assert_eq!(
        cost(stage.set("Deployment/web", "MAIN.image", "app:2".into())),
        ["list nodes", "list pods", "create pods"]
    );
}

#[test]
fn what_cannot_be_read_is_said_once_and_fails_only_the_gate_that_rests_on_it() {
    let mut stage = Stage::new("blind", [deployment("web", 2), deployment("api", 1)]);
    let (user, rbac) =
        (stage.cluster.new_user(), format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}", stage.namespace));
    let rule = json!({"apiGroups": ["*"], "resources": ["deployments", "configmaps", "leases"], "verbs": ["*"]});
    stage.cluster.create(&format!("{rbac}/roles"), &json!({"metadata": {"name": "deployer"}, "rules": [rule]}));
    let binding = json!({"metadata": {"name": "deployer"}, "roleRef": {"kind": "Role", "name": "deployer"},
        "subjects": [{"kind": "User", "name": user.name}]});
    stage.cluster.create(&format!("{rbac}/rolebindings"), &binding);
    stage
        .set("Deployment/web", "MAIN.image", "app:2".into())
        .set("Deployment/api", "MAIN.image", "app:2".into())
        .save();
    let run = |line: &str| stage.project.run(&format!("{line} --kubeconfig {}", user.kubeconfig.display()));
    eventually("the binding counts", || run("plan").code == Some(0));
    let report = run("plan -o json --fail-on outage").succeeds().json();
    assert_eq!([&report["effects"][0]["pods"], &report["effects"][1]["pods"]], [1, 2]);
    let said = report["problems"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["message"].as_str())
        .filter(|it| it.contains("effects"));
    assert_snapshot!(Vec::from_iter(said).join("\n"), @"some effects could not be judged (unschedulable): you may not read LimitRange, Namespace, Node, ResourceQuota");
    run("apply --yes --fail-on unschedulable").fails().says("--fail-on cannot be sure");
    assert_eq!(stage.get("apps/v1", "deployments/web").unwrap()["metadata"]["generation"], 1);
}
