use serde_json::{Value, json};

use super::client::{Api, POOL, SITE, assert_refused};
use super::samples::{self, V32};

#[tokio::test]
async fn a_mask_sets_and_clears_only_what_it_names() {
    let api = Api::site().await;
    let labelled = json!({"displayName": "Workers", "config": {"labels": {"a": "1"}, "cpus": 8}});
    let pool = api.patch(POOL, "", labelled).await.unwrap();
    assert_eq!((&pool["config"]["replicas"], &pool["displayName"]), (&json!("2"), &json!("Workers")));

    let partial = json!({"displayName": "ignored", "config": {"replicas": "3", "memoryMb": 16384}});
    let pool = api.patch(POOL, "config.memory_mb,config.labels,config.cpus", partial).await.unwrap();
    let config =
        json!({"imageType": "ubuntu_cgv2", "replicas": "2", "cpus": "4", "memoryMb": "16384", "bootDiskSizeGb": "40"});
    assert_eq!((&pool["config"], &pool["displayName"]), (&config, &json!("Workers")));
}

#[tokio::test]
async fn the_merged_resource_is_what_is_validated() {
    let api = Api::site().await;
    assert_refused(
        api.patch(POOL, "config", json!({"config": {"replicas": 1}})).await,
        "INVALID_ARGUMENT",
        "imageType",
    );
    for mask in ["config.replica", "annotations.key", "config.taints.key", "config,"] {
        assert_refused(api.patch(POOL, mask, json!({})).await, "INVALID_ARGUMENT", "updateMask");
    }
}

#[tokio::test]
async fn server_annotations_survive_a_replacement_of_the_map() {
    let site = Api::site().await.patch(SITE, "annotations", json!({"annotations": {"ours": "1"}})).await.unwrap();
    let keys: Vec<_> = site["annotations"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["ours", "onprem.cluster.gke.io/managed-by"]);
}

#[tokio::test]
async fn ranges_cannot_change_except_a_bare_metal_cluster_s_services() {
    let api = Api::site().await;
    let change = |path: &str| samples::with(json!({}), path, json!(["10.99.0.0/16"]));
    let services = "networkConfig.serviceAddressCidrBlocks";
    assert_refused(api.patch(SITE, services, change(services)).await, "INVALID_ARGUMENT", "cannot be changed");
    let moved = json!({"adminClusterMembership": samples::membership("other")});
    assert_refused(api.patch(SITE, "", moved).await, "INVALID_ARGUMENT", "cannot be changed");

    api.enroll_admin("bareMetal", "metal-admin").await;
    let metal = "bareMetalClusters/metal";
    api.create(metal, samples::bare_metal_cluster(V32)).await.unwrap();
    let pods = change("networkConfig.islandModeCidr.podAddressCidrBlocks");
    assert_refused(api.patch(metal, "", pods).await, "INVALID_ARGUMENT", "cannot be changed");
    api.patch(metal, "", change("networkConfig.islandModeCidr.serviceAddressCidrBlocks")).await.unwrap();
    assert_refused(api.patch(metal, "", json!({"etag": "output only, and still read"})).await, "ABORTED", "stale");
}

#[tokio::test]
async fn a_stale_etag_aborts_a_patch_and_a_delete() {
    let api = Api::site().await;
    let etag = api.get(POOL).await["etag"].take();
    let rename = json!({"etag": etag, "displayName": "new"});
    api.patch(POOL, "displayName&validateOnly=true", rename.clone()).await.unwrap();
    assert_eq!(api.get(POOL).await["displayName"], Value::Null);
    let fresh = api.patch(POOL, "displayName", rename.clone()).await.unwrap()["etag"].take();
    assert_refused(api.patch(POOL, "displayName", rename).await, "ABORTED", "stale");
    assert_refused(api.delete(&format!("{POOL}?etag={}", etag.as_str().unwrap())).await, "ABORTED", "stale");
    api.delete(&format!("{POOL}?etag={}", fresh.as_str().unwrap())).await.unwrap();
}
