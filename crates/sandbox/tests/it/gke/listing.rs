use serde_json::{Value, json};

use super::client::{ADMIN, Api, POOL, SITE, WEST, assert_refused, name};
use super::samples::{self, V32};

fn ids(items: &Value) -> Vec<&str> {
    items.as_array().into_iter().flatten().filter_map(|item| name(item).rsplit('/').next()).collect()
}

#[tokio::test]
async fn pages_do_not_shift_when_an_item_goes() {
    let api = Api::new().await;
    for id in ["a", "b", "c", "d"] {
        api.enroll_admin("vmware", id).await;
    }
    let first = api.get("vmwareAdminClusters?pageSize=2").await;
    assert_eq!(ids(&first["vmwareAdminClusters"]), ["a", "b"]);
    api.delete("vmwareAdminClusters/a:unenroll").await.unwrap();
    let token = first["nextPageToken"].as_str().unwrap();
    let second = api.get(&format!("vmwareAdminClusters?pageSize=2&pageToken={token}")).await;
    assert_eq!((ids(&second["vmwareAdminClusters"]), &second["nextPageToken"]), (vec!["c", "d"], &Value::Null));
    assert_refused(api.try_get(&format!("vmwareClusters?pageToken={token}")).await, "INVALID_ARGUMENT", "pageToken");
    assert_refused(api.try_get("vmwareClusters?pageSize=-1").await, "INVALID_ARGUMENT", "pageSize");
}

#[tokio::test]
async fn paging_through_the_locations_gives_each_once() {
    let api = Api::new().await;
    let all = api.get("projects/acme/locations").await;
    let (mut paged, mut token) = (Vec::new(), json!(""));
    while let Some(next) = token.as_str() {
        let mut page = api.get(&format!("projects/acme/locations?pageSize=1&pageToken={next}")).await;
        paged.push(page["locations"][0].take());
        token = page["nextPageToken"].take();
    }
    assert_eq!(all["locations"], json!(paged));
    assert!(paged.contains(&api.get(WEST).await));
}

#[tokio::test]
async fn a_dash_stands_for_every_location_or_cluster_of_one_project() {
    let api = Api::site().await;
    for location in ["projects/acme/locations/us-east1", "projects/other/locations/us-west1"] {
        api.create(&format!("{location}/vmwareClusters/far"), samples::vmware_cluster(V32)).await.unwrap();
    }
    assert_eq!(ids(&api.get("vmwareClusters").await["vmwareClusters"]), ["site"]);
    assert_eq!(ids(&api.get("projects/acme/locations/-/vmwareClusters").await["vmwareClusters"]), ["far", "site"]);
    let pools = api.get("projects/acme/locations/-/vmwareClusters/-/vmwareNodePools").await;
    assert_eq!(ids(&pools["vmwareNodePools"]), ["workers"]);
    assert_refused(api.try_get("vmwareClusters/none/vmwareNodePools").await, "NOT_FOUND", "none");
}

#[tokio::test]
async fn the_basic_view_has_the_name_and_the_membership() {
    let api = Api::site().await;
    let membership = samples::membership("admin");
    let admin = json!({"name": format!("{WEST}/{ADMIN}"), "fleet": {"membership": membership}});
    assert_eq!(api.get(&format!("{ADMIN}?view=BASIC")).await, admin);
    let site = json!({"name": format!("{WEST}/{SITE}"), "adminClusterMembership": membership});
    assert_eq!(api.get("vmwareClusters?view=BASIC").await, json!({"vmwareClusters": [site]}));
}

#[tokio::test]
async fn filters_compare_fields() {
    let api = Api::site().await;
    let described = samples::with(samples::vmware_cluster(V32), "annotations", json!({"example.com/tier": "gold"}));
    api.create("vmwareClusters/gold", described).await.unwrap();
    for (filter, wanted) in [
        ("state=RUNNING AND local_name != gold", vec!["site"]),
        ("annotations.\"example.com/tier\"=\"gold\"", vec!["gold"]),
        ("annotations:example.com/tier reconciling=false", vec!["gold"]),
        ("state=ERROR", vec![]),
    ] {
        assert_eq!(ids(&api.get(&format!("vmwareClusters?filter={filter}")).await["vmwareClusters"]), wanted);
    }
    assert_refused(api.try_get("vmwareClusters?filter=a=1 OR b=2").await, "INVALID_ARGUMENT", "joined by AND");
    let filtered = api.get(&format!("operations?filter=done=true AND metadata.target=\"{WEST}/{POOL}\"")).await;
    assert_eq!(ids(&filtered["operations"]).len(), 1);
    assert_eq!(filtered, api.get(&format!("{POOL}/operations")).await);
}
