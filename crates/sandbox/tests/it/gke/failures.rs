use serde_json::{Value, json};

use super::client::{Api, POOL, Reply, SITE, assert_refused};
use super::samples::{self, V32, with};

const OTHER: &str = "vmwareClusters/other";

fn failing(how: &str) -> Value {
    with(samples::vmware_cluster(V32), "annotations", json!({"sandbox.windlass/fail": how}))
}

#[track_caller]
fn assert_preflight_failed(reply: Reply, check: &str, words: &str) {
    let error = reply.expect_err("the operation fails");
    let first = &error["details"][0]["result"][0];
    assert_eq!((&error["code"], &first["category"]), (&json!(9), &json!(check)), "{error}");
    assert!(first["reason"].as_str().is_some_and(|reason| reason.contains(words)), "{error}");
}

#[tokio::test]
async fn network_mistakes_fail_the_operation_and_leave_no_cluster() {
    let api = Api::site().await;
    let pools = json!([{"pool": "a", "addresses": ["10.1.0.96/28"]}, {"pool": "b", "addresses": ["10.1.0.111"]}]);
    let mistakes = [
        ("networkConfig.serviceAddressCidrBlocks", json!(["10.64.16.0/20"]), "cidr-ranges", "10.64.0.0/16 overlaps"),
        ("loadBalancer.vipConfig.controlPlaneVip", json!("10.64.0.1"), "cidr-ranges", "control plane VIP"),
        ("loadBalancer.vipConfig.ingressVip", json!("10.1.0.110"), "ingress-vip", "10.1.0.110"),
        ("loadBalancer.vipConfig.controlPlaneVip", json!("10.1.0.17"), "unique-addresses", "10.1.0.17"),
        ("loadBalancer.metalLbConfig.addressPools", pools, "address-pools", "10.1.0.111"),
    ];
    for (path, value, check, words) in mistakes {
        let body = with(samples::vmware_cluster(V32), path, value);
        assert_preflight_failed(api.create(&format!("{OTHER}&validateOnly=true"), body.clone()).await, check, words);
        assert_preflight_failed(api.create(OTHER, body).await, check, words);
        assert_refused(api.try_get(OTHER).await, "NOT_FOUND", OTHER);
    }
}

#[tokio::test]
async fn an_update_that_fails_preflight_changes_only_the_validation_check() {
    let api = Api::site().await;
    let grown = api.patch(POOL, "", json!({"config": {"replicas": 5}})).await;
    assert_preflight_failed(grown, "static-addresses", "5 nodes, and only 4");
    let pool = api.get(POOL).await;
    assert_eq!((&pool["state"], &pool["config"]["replicas"]), (&json!("RUNNING"), &json!("2")));
    assert_eq!(pool["validationCheck"]["status"]["result"][0]["state"], "STATE_FAILURE");
    let pool = api.patch(POOL, "", json!({"config": {"replicas": 4}})).await.unwrap();
    assert_eq!(pool["validationCheck"]["status"]["result"], Value::Null);
}

#[tokio::test]
async fn a_check_can_be_skipped_by_name() {
    let api = Api::site().await;
    let skip = |check: &str| format!("{OTHER}&skipValidations=&skipValidations={check}");
    assert_preflight_failed(api.create(&skip("cidr-ranges"), failing("preflight")).await, "rehearsal", "remove it");
    assert_eq!(api.create(&skip("rehearsal"), failing("preflight")).await.unwrap()["state"], "RUNNING");
}

#[tokio::test]
async fn each_rehearsed_failure_is_repaired_by_removing_its_annotation() {
    let api = Api::site().await;
    for (how, state, operation_fails) in
        [("preflight", "ERROR", true), ("deploy", "ERROR", true), ("degraded", "DEGRADED", false)]
    {
        let created = api.create(&format!("{OTHER}&allowPreflightFailure=true"), failing(how)).await;
        assert_eq!(created.is_err(), operation_fails, "{how}");
        assert_eq!(api.try_get(OTHER).await.is_err(), how == "preflight");
        assert_refused(api.create(OTHER, failing(how)).await, "ALREADY_EXISTS", OTHER);
        let broken = api.get(&format!("{OTHER}?allowMissing=true")).await;
        assert_eq!(broken["state"], state);
        assert!(broken["status"]["errorMessage"].is_string());
        assert_eq!(api.emulator.user_clusters().len(), if operation_fails { 1 } else { 2 });

        let repaired = api.patch(OTHER, "annotations", json!({})).await.unwrap();
        assert_eq!((&repaired["state"], &repaired["status"]["errorMessage"]), (&json!("RUNNING"), &Value::Null));
        assert_eq!(api.emulator.user_clusters().len(), 2);
        api.delete(OTHER).await.unwrap();
    }
}

#[tokio::test]
async fn a_failed_update_is_not_found_by_validation_and_keeps_the_machines() {
    let api = Api::site().await;
    api.patch(SITE, "annotations&validateOnly=true", failing("deploy")).await.unwrap();
    assert_eq!(api.patch(SITE, "annotations", failing("deploy")).await.unwrap_err()["code"], 13);
    assert_eq!(api.get(SITE).await["state"], "ERROR");
    assert_eq!(api.emulator.user_clusters()[0].node_pools.len(), 1);
}
