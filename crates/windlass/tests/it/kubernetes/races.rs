//! What happens between a plan and its writes.

use serde_json::{Value, json};
use windlass_testkit::{Fault, FaultProxy, ProxiedRequest};

use super::lab::*;

fn is_write_of(request: &ProxiedRequest, name: &str) -> bool {
    let path = request.target.split('?').next().unwrap();
    request.method != "GET" && !request.target.contains("dryRun") && path.ends_with(&format!("/{name}"))
}

/// Runs kubectl just before the first write of an object reaches the server.
fn interfere(lab: &Lab, proxy: &FaultProxy, name: &'static str, arguments: &[&str]) {
    let mut kubectl = lab.cluster.kubectl_command();
    kubectl.args(["-n", &lab.name]).args(arguments);
    let mut kubectl = Some(kubectl);
    proxy.set_rule(move |request| {
        if let Some(mut kubectl) = kubectl.take_if(|_| is_write_of(request, name)) {
            assert!(kubectl.output().unwrap().status.success());
        }
        None
    });
}

#[test]
fn an_object_that_appeared_is_not_merged_into() {
    let (lab, proxy) = Lab::new().proxied();
    let notes = config_map("notes", json!({"a": "ours"}));
    interfere(&lab, &proxy, "notes", &["create", "configmap", "notes", "--from-literal=b=theirs"]);
    lab.declare([&notes]).run("apply --yes").fails().says("--adopt");
    assert_eq!(lab.live(&notes)["data"], json!({"b": "theirs"}));
}

#[test]
fn an_object_that_changed_is_neither_overwritten_nor_deleted() {
    let (lab, proxy) = Lab::new().proxied();
    let notes = config_map("notes", json!({"a": "1"}));
    lab.declare([&notes, &service("web")]).apply("");
    interfere(&lab, &proxy, "notes", &["patch", "configmap", "notes", "-p", r#"{"data": {"a": "hotfix"}}"#]);
    lab.declare([&with(&notes, "/data/a", "2"), &service("web")]).run("apply --yes").fails();
    assert_eq!(lab.live(&notes)["data"]["a"], "hotfix");

    interfere(&lab, &proxy, "notes", &["annotate", "configmap", "notes", "windlass/keep=true"]);
    lab.declare([&service("web")]).run("apply --yes --allow-data-loss").fails().says("changed after the plan");
    assert!(lab.live(&notes).is_object());
}

#[test]
fn a_status_update_makes_nothing_stale() {
    let (lab, proxy) = Lab::new().proxied();
    let web = service("web");
    lab.declare([&web, &service("other")]).apply("");
    let report = |reason: &str| {
        let condition = json!({"type": "Seen", "status": "True", "reason": reason, "message": "", "lastTransitionTime": "2024-01-01T00:00:00Z"});
        let patch = json!({"status": {"conditions": [condition]}}).to_string();
        interfere(&lab, &proxy, "web", &["patch", "service", "web", "--subresource=status", "-p", &patch]);
    };
    report("First");
    lab.declare([&with(&web, "/metadata/labels/a", "b"), &service("other")]).apply("");
    report("Second");
    lab.declare([&service("other")]).apply("");
    assert!(lab.live(&web).is_null());
}

#[test]
fn every_write_whose_reply_is_lost_comes_out_as_done() {
    let (lab, proxy) = Lab::new().proxied();
    let mut seen = std::collections::HashSet::new();
    proxy.set_rule(move |request| {
        let is_write = request.method != "GET" && !request.target.contains("dryRun");
        (is_write && seen.insert((request.target.clone(), request.body.clone()))).then_some(Fault::ResetAfter)
    });
    let version = |text: &str| {
        [config_map("notes", json!({"a": text})), secret("key", json!({"a": text})), role_binding("staff", text)]
    };
    for (objects, flags) in [
        (version("one").to_vec(), ""),
        (version("two").to_vec(), "--replace"),
        (vec![service("web")], "--allow-data-loss"),
    ] {
        let report = lab.declare(&objects).apply(&format!("-o json {flags}")).json();
        let results: Vec<&Value> =
            report["changes"].as_array().unwrap().iter().map(|change| &change["result"]).collect();
        assert!(results.len() >= 3 && results.iter().all(|result| *result == "done"), "{report:#}");
    }
    lab.is_settled();
}

#[test]
fn an_update_that_was_cut_between_its_requests_finishes_on_the_next_run() {
    let (lab, proxy) = Lab::new().proxied();
    lab.declare([&deployment("web")]).apply("");
    let web = with(&deployment("web"), "/spec/strategy/type", "Recreate");
    let is_second = |request: &ProxiedRequest| is_write_of(request, "web") && request.body.contains("managedFields");
    proxy.fail_once(Fault::Status(403), is_second);
    lab.declare([&web]).run("apply --yes --no-wait").fails();
    lab.apply("");
    let entries = lab.live(&web)["metadata"]["managedFields"].clone();
    assert_eq!(entries.as_array().unwrap().iter().filter(|entry| entry["manager"] == "windlass").count(), 1);
    lab.declare([&deployment("web")]).apply("");
    assert_eq!(lab.live(&web)["spec"]["strategy"]["type"], "RollingUpdate");
}

#[test]
fn a_replace_that_was_cut_after_the_delete_finishes_on_the_next_run() {
    let (lab, proxy) = Lab::new().proxied();
    lab.declare([&role_binding("staff", "edit")]).apply("");
    let staff = role_binding("staff", "view");
    proxy
        .set_rule(|request| (request.method == "PATCH" && is_write_of(request, "staff")).then_some(Fault::Status(403)));
    lab.declare([&staff]).run("apply --yes --replace").fails();
    assert!(lab.live(&staff).is_null());
    proxy.heal();
    lab.apply("");
    assert_eq!(lab.live(&staff)["roleRef"]["name"], "view");
}
