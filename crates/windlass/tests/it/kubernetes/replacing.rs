//! Fields that cannot change.

use serde_json::{Value, json};

use super::lab::*;

#[test]
fn each_wording_of_cannot_change_leads_to_a_replace_with_consent() {
    let lab = Lab::new();
    let template = json!([{"metadata": {"name": "data"}, "spec": claim("")["spec"]}]);
    let relabelled = with(&deployment("web"), "/spec/template/metadata/labels/tier", "web");
    let edits: [(Value, &str, Value); 8] = [
        (relabelled, "/spec/selector/matchLabels/tier", json!("web")),
        (workload("StatefulSet", "db"), "/spec/volumeClaimTemplates", template),
        (with(&service("headless"), "/spec/clusterIP", "None"), "/spec/clusterIP", Value::Null),
        (service("peers"), "/spec/clusterIP", json!("None")),
        (with(&config_map("frozen", json!({"a": "1"})), "/immutable", true), "/data/a", json!("2")),
        (job("migrate"), "/spec/template/spec/containers/0/image", json!("app:2")),
        (role_binding("staff", "edit"), "/roleRef/name", json!("view")),
        (secret("key", json!({"a": "b"})), "/type", json!("example.com/key")),
    ];
    lab.declare(edits.iter().map(|(object, ..)| object)).apply("");
    let after = edits.each_ref().map(|(object, pointer, value)| with(object, pointer, value.clone()));
    let plan = lab.declare(&after).plan();
    assert_eq!(plan.json()["summary"]["replace"], 8);
    assert!(
        plan.json()["changes"].as_array().unwrap().iter().all(|change| change["fields"].as_array().unwrap().len() == 1),
        "{}",
        plan.stdout
    );
    lab.refused("").says("spec.volumeClaimTemplates cannot change").says("--replace=");
    lab.apply("--replace");
    lab.is_settled();
}

#[test]
fn a_mistake_never_leads_to_a_replace() {
    let lab = Lab::new();
    lab.declare([&job("migrate")]).apply("");
    let uid = lab.live(&job("migrate"))["metadata"]["uid"].clone();
    let broken =
        with(&job("migrate"), &format!("{CONTAINER}/ports"), json!([{"containerPort": 80, "name": "immutable!"}]));
    lab.declare([&broken]).refused("--replace").says("ports[0].name");
    assert_eq!(lab.live(&broken)["metadata"]["uid"], uid);
}

#[test]
fn replacing_a_claim_also_needs_consent_to_lose_data() {
    let lab = Lab::new();
    lab.declare([&claim("data")]).apply("");
    lab.declare([&with(&claim("data"), "/spec/accessModes", json!(["ReadWriteMany"]))])
        .refused("--replace")
        .says("--allow-data-loss");
    lab.apply("--replace --allow-data-loss");
    lab.is_settled();
}

#[test]
fn a_claim_in_use_and_a_kept_object_are_never_replaced() {
    let lab = Lab::new();
    let frozen = with(&config_map("frozen", json!({"a": "1"})), "/immutable", true);
    let frozen = with(&frozen, "/metadata/annotations/windlass~1keep", "true");
    lab.declare([&claim("data"), &frozen]).apply("");
    let mut pod = job("reader")["spec"]["template"]["spec"].clone();
    pod["nodeName"] = "till-1".into();
    pod["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    lab.create_as("ana", &object("v1", "Pod", "reader", json!({"spec": pod})));
    lab.declare([&with(&claim("data"), "/spec/accessModes", json!(["ReadWriteMany"])), &with(&frozen, "/data/a", "2")])
        .refused("--replace --allow-data-loss")
        .says("reader uses it")
        .says("marked to be kept");
}

#[test]
fn a_replacement_shows_that_it_undoes_an_autoscalers_work() {
    let lab = Lab::new();
    let web = with(&with(&deployment("web"), "/spec/replicas", 1), "/spec/template/metadata/labels/tier", "web");
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"spec": {"maxReplicas": 9, "scaleTargetRef": target}});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec);
    lab.declare([&web, &autoscaler]).apply("");
    lab.scale(&web, 6);
    let plan = lab.declare([&with(&web, "/spec/selector/matchLabels/tier", "web"), &autoscaler]).plan();
    assert!(paths(&plan).contains(&"spec.replicas".into()), "{}", plan.stdout);
}
