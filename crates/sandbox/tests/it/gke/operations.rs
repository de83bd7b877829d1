use std::time::Duration;

use serde_json::{Value, json};
use windlass_sandbox::gke::EmulatorSettings;

use super::client::{ADMIN, Api, POOL, SITE, WEST, assert_refused, creation, name};
use super::samples::{self, V32};

fn stages(operation: &Value) -> Vec<String> {
    let stages = operation["metadata"]["progress"]["stages"].as_array().into_iter().flatten();
    stages.map(|stage| format!("{} {}", stage["stage"], stage["state"]).replace('"', "")).collect()
}

#[tokio::test]
async fn a_finished_operation_has_its_stages_counts_and_resource() {
    let api = Api::site().await;
    let operation = api.get(&format!("{POOL}/operations")).await["operations"][0].take();
    assert!(name(&operation).starts_with(&format!("{WEST}/operations/")));
    assert_eq!(operation["metadata"]["target"], format!("{WEST}/{POOL}"));
    assert_eq!(operation["response"]["@type"], "type.googleapis.com/google.cloud.gkeonprem.v1.VmwareNodePool");
    let succeeded =
        ["PREFLIGHT_CHECK", "CONFIGURE", "DEPLOY", "HEALTH_CHECK"].map(|stage| format!("{stage} SUCCEEDED"));
    assert_eq!(stages(&operation), succeeded);
    let healthy = &operation["metadata"]["progress"]["stages"][3]["metrics"][1];
    assert_eq!(*healthy, json!({"metric": "NODES_HEALTHY", "intValue": "2"}));
}

#[tokio::test]
async fn a_failed_operation_stops_in_the_stage_that_failed() {
    let api = Api::new().await;
    let body = json!({"annotations": {"sandbox.windlass/fail": "deploy"}});
    let operation = api.wait(&api.send("POST", &creation(ADMIN), body).await.unwrap()).await;
    assert_eq!(stages(&operation)[1..], ["CONFIGURE SUCCEEDED", "DEPLOY FAILED", "HEALTH_CHECK PENDING"]);
}

#[tokio::test]
async fn a_cluster_and_its_pools_take_one_operation_at_a_time_until_it_is_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let settings = EmulatorSettings { state_file: Some(folder.path().join("gke.json")), ..EmulatorSettings::default() };
    drop(Api::with(settings.clone()).await.with_site(V32).await);
    let api = Api::with(EmulatorSettings { operation_time: Duration::from_secs(3600), ..settings }).await;
    let change = json!({"annotations": {"a": "1"}});

    let operation = api.send("PATCH", POOL, change.clone()).await.unwrap();
    assert_eq!(stages(&operation), ["PREFLIGHT_CHECK RUNNING", "UPDATE PENDING", "HEALTH_CHECK PENDING"]);
    let pool = api.get(POOL).await;
    assert_eq!((&pool["state"], &pool["reconciling"]), (&json!("RECONCILING"), &json!(true)));
    assert_refused(api.send("PATCH", SITE, change.clone()).await, "FAILED_PRECONDITION", name(&operation));
    api.send("POST", &creation("vmwareClusters/other"), samples::vmware_cluster(V32)).await.unwrap();
    assert_refused(api.send("DELETE", name(&operation), Value::Null).await, "FAILED_PRECONDITION", "still running");

    api.send("POST", &format!("{}:cancel", name(&operation)), json!({})).await.unwrap();
    let cancelled = api.wait(&operation).await;
    assert_eq!(
        (&cancelled["error"]["code"], &cancelled["metadata"]["requestedCancellation"]),
        (&json!(1), &json!(true))
    );
    assert_eq!(api.get(POOL).await["state"], "ERROR");
    api.send("PATCH", SITE, change).await.unwrap();

    api.send("DELETE", name(&operation), Value::Null).await.unwrap();
    assert_refused(api.try_get(name(&operation)).await, "NOT_FOUND", "operations");
}
