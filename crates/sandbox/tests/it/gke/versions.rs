use serde_json::{Value, json};

use super::client::{ADMIN, Api, POOL, Reply, SITE, WEST, assert_refused};
use super::samples::{self, V30, V31, V32, V33, V34};

async fn upgrade(api: &Api, path: &str, version: &str) -> Reply {
    api.patch(path, "on_prem_version", json!({"onPremVersion": version})).await
}

async fn offered(api: &Api, query: &str) -> Vec<Value> {
    let reply = api.send("POST", &format!("vmwareClusters:queryVersionConfig?{query}"), Value::Null).await;
    reply.expect("the query is valid")["versions"].as_array().cloned().unwrap_or_default()
}

#[tokio::test]
async fn an_upgrade_goes_up_one_minor_version_admin_cluster_first() {
    let api = Api::new().await.with_site(V31).await;
    assert_refused(upgrade(&api, ADMIN, "1.99.0").await, "INVALID_ARGUMENT", V33);
    assert_refused(upgrade(&api, ADMIN, V30).await, "FAILED_PRECONDITION", "downgrade");
    assert_refused(upgrade(&api, ADMIN, V33).await, "FAILED_PRECONDITION", "at most to 1.32");
    assert_refused(upgrade(&api, SITE, V32).await, "FAILED_PRECONDITION", &format!("first upgrade {WEST}/{ADMIN}"));
    assert_refused(upgrade(&api, POOL, V32).await, "FAILED_PRECONDITION", &format!("first upgrade {WEST}/{SITE}"));

    let query = format!("upgradeConfig.clusterName={WEST}/{SITE}");
    let dependency = json!({
        "resourceName": format!("{WEST}/{ADMIN}"),
        "membership": samples::membership("admin"),
        "currentVersion": V31,
        "targetVersion": V32,
    });
    let blocked = json!({"version": V32, "hasDependencies": true, "dependencies": [dependency]});
    assert_eq!(offered(&api, &query).await[1], blocked);

    upgrade(&api, ADMIN, V32).await.unwrap();
    assert_eq!(offered(&api, &query).await[1], json!({"version": V32, "isInstalled": true}));
    assert_eq!(upgrade(&api, SITE, V32).await.unwrap()["status"]["version"], V32);
    assert_eq!(api.get(POOL).await["onPremVersion"], V32, "a pool follows");
}

#[tokio::test]
async fn nothing_is_left_more_than_two_minor_versions_behind() {
    let api = Api::new().await.with_site(V30).await;
    api.patch(SITE, "upgradePolicy", json!({"upgradePolicy": {"controlPlaneOnly": true}})).await.unwrap();
    upgrade(&api, ADMIN, V31).await.unwrap();
    upgrade(&api, ADMIN, V32).await.unwrap();
    assert_refused(upgrade(&api, ADMIN, V33).await, "FAILED_PRECONDITION", &format!("{SITE} from {V30}"));
    upgrade(&api, SITE, V31).await.unwrap();
    upgrade(&api, SITE, V32).await.unwrap();
    upgrade(&api, ADMIN, V33).await.unwrap();
    assert_refused(upgrade(&api, SITE, V33).await, "FAILED_PRECONDITION", &format!("{POOL} from {V30}"));
    let old = api.create("vmwareClusters/old", samples::vmware_cluster(V30)).await;
    assert_refused(old, "FAILED_PRECONDITION", "too many minor versions");
}

#[tokio::test]
async fn a_vmware_version_needs_its_bundle_on_the_admin_cluster() {
    let api = Api::site().await;
    assert_eq!(api.get(ADMIN).await["platformConfig"], Value::Null);
    let older = || api.create("vmwareClusters/older", samples::vmware_cluster(V31));
    assert_refused(older().await, "FAILED_PRECONDITION", "requiredPlatformVersion");
    let admin = api.patch(ADMIN, "platformConfig", json!({"platformConfig": {"requiredPlatformVersion": V31}})).await;
    let platform = json!({"platformVersion": V32, "bundles": [{"version": V31}, {"version": V32}]});
    assert_eq!(admin.unwrap()["platformConfig"], platform);
    let versions = offered(&api, &format!("createConfig.adminClusterName={WEST}/{ADMIN}")).await;
    let installed = versions.iter().filter(|version| version["isInstalled"] == true);
    assert_eq!(installed.map(|version| &version["version"]).collect::<Vec<_>>(), [V31, V32]);
    older().await.unwrap();
}

#[tokio::test]
async fn an_enrolled_admin_cluster_can_create_the_newest_version() {
    let api = Api::new().await;
    let query = format!("createConfig.adminClusterMembership={}", samples::membership("admin"));
    let unknown = api.send("POST", &format!("vmwareClusters:queryVersionConfig?{query}"), Value::Null).await;
    assert_refused(unknown, "NOT_FOUND", "memberships/admin");
    api.enroll_admin("vmware", "admin").await;
    for query in ["", &query] {
        assert_eq!(offered(&api, query).await.last(), Some(&json!({"version": V34, "isInstalled": true})));
    }
}

#[tokio::test]
async fn a_pool_rolls_with_its_cluster_and_its_own_version_changes_alone() {
    let api = Api::new().await.with_site(V31).await;
    upgrade(&api, POOL, V31).await.unwrap();
    upgrade(&api, ADMIN, V32).await.unwrap();
    upgrade(&api, SITE, V32).await.unwrap();
    assert_eq!(api.get(POOL).await["onPremVersion"], V32, "though it was pinned");

    for mask in ["", "onPremVersion,displayName"] {
        let both = api.patch(POOL, mask, json!({"onPremVersion": V31, "displayName": "x"})).await;
        assert_refused(both, "INVALID_ARGUMENT", "together with other fields");
    }
    upgrade(&api, POOL, V31).await.unwrap();
    let balancing = api.patch(POOL, "", json!({"config": {"enableLoadBalancer": true}})).await;
    assert_refused(balancing, "FAILED_PRECONDITION", "its cluster's version");
}

#[tokio::test]
async fn up_to_1_30_an_admin_cluster_waits_for_its_user_clusters() {
    let api = Api::new().await.with_site("1.30.600-gke.68").await;
    assert_refused(upgrade(&api, ADMIN, V30).await, "FAILED_PRECONDITION", &format!("first upgrade {WEST}/{SITE}"));
}
