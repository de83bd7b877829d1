//! The tasks `call`, `plan` and `apply`, and those of GKE On-Prem.

use serde_json::json;
use windlass_sandbox::gke::{Emulator, EmulatorSettings};
use windlass_testkit::Version;

use super::caller::{message, run, run_raw, server, with};

#[test]
fn call_runs_an_operation_by_name() {
    let cluster = server(Version::V1_34);
    let namespace = cluster.namespace("call");
    let arguments = json!({"namespace": namespace, "body.data.size": "3"});
    let call = json!({"operation": "createCoreV1NamespacedConfigMap", "arguments": arguments, "body": {"metadata": {"name": "a"}}});
    run(cluster, "call", call).unwrap();
    assert_eq!(cluster.get(&format!("/api/v1/namespaces/{namespace}/configmaps/a")).unwrap()["data"]["size"], "3");
    assert!(message(run(cluster, "call", json!({"operation": "listCoreV1Nod"}))).contains("listCoreV1Node"));
}

#[test]
fn apply_plans_under_noop_and_needs_consent_like_the_command() {
    let cluster = server(Version::V1_34);
    let (namespace, folder, home) =
        (cluster.namespace("stack"), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}, data: {size: large}}";
    std::fs::write(folder.path().join("flags.yaml"), manifest).unwrap();
    let collection = format!("/api/v1/namespaces/{namespace}/configmaps");
    cluster.create(&collection, &json!({"metadata": {"name": "flags"}}));
    let size = || cluster.get(&format!("{collection}/flags")).unwrap()["data"]["size"].take();
    let stack =
        json!({"path": folder.path(), "stack": "shop", "namespace": namespace, "state": home.path().join("state.db")});
    let consenting = with(stack.clone(), json!({"adopt": [format!("ConfigMap/{namespace}/flags")]}));

    assert!(message(run(cluster, "apply", stack.clone())).contains("--adopt"));
    assert!(message(run(cluster, "apply", with(stack.clone(), json!({"adopt": []})))).contains("at least one"));
    let planned = run(cluster, "apply", with(consenting.clone(), json!({"_noop": true}))).unwrap();
    assert_eq!(planned["changes"][0]["action"], "adopt");
    assert!(size().is_null());

    assert_eq!(run(cluster, "apply", consenting).unwrap()["changes"][0]["result"], "done");
    assert_eq!(size(), "large");
    assert_eq!(run(cluster, "plan", stack).unwrap()["summary"]["unchanged"], 1);
}

#[test]
fn a_google_task_writes_nothing_under_noop_and_can_wait() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let emulator = runtime.block_on(async { Emulator::start(EmulatorSettings::default()) }).unwrap();
    let server = runtime.block_on(emulator.serve(([127, 0, 0, 1], 0).into())).unwrap();
    let task = |method: &str, parameters| {
        let task = format!("kubernetes::gkeonprem_projects_locations_bare_metal_admin_clusters_{method}");
        let target = json!({"google_endpoint": server.url(), "google_token": "any"});
        run_raw(&with(
            json!({"_task": task, "_target": target, "parent": "projects/acme-edge/locations/us-west1"}),
            parameters,
        ))
    };
    let body = json!({"bareMetalAdminClusterId": "admin", "membership": "projects/acme-edge/locations/global/memberships/admin"});
    let enroll = json!({"body": body, "wait": true});
    task("enroll", with(enroll.clone(), json!({"_noop": true}))).unwrap();
    assert!(emulator.writes().is_empty());
    assert_eq!(task("enroll", enroll).unwrap()["done"], true);
    assert_eq!(task("list", json!({})).unwrap()["bareMetalAdminClusters"][0]["state"], "RUNNING");
}

#[test]
fn call_leaves_out_undef_and_refuses_an_empty_list() {
    let cluster = server(Version::V1_34);
    let namespace = cluster.namespace("undef");
    let arguments = json!({"namespace": namespace, "body.metadata.name": "a", "body.data.size": null});
    let made = run(cluster, "call", json!({"operation": "createCoreV1NamespacedConfigMap", "arguments": arguments}));
    assert!(made.unwrap()["data"].is_null());
    let arguments = json!({"namespace": namespace, "labelSelector": []});
    let delete = json!({"operation": "deleteCoreV1CollectionNamespacedConfigMap", "arguments": arguments});
    assert!(message(run(cluster, "call", delete)).contains("must be a single value"));
}
