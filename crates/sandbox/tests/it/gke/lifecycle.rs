use serde_json::{Value, json};

use super::client::{ADMIN, Api, POOL, SITE, WEST, assert_refused, name};
use super::samples::{self, V32, with};

#[tokio::test]
async fn the_service_fills_in_defaults_and_output_fields() {
    let api = Api::site().await;
    let site = api.get(SITE).await;
    assert_eq!(site["state"], "RUNNING");
    assert_eq!(site["controlPlaneNode"], json!({"cpus": "4", "memory": "8192", "replicas": "1"}));
    assert_eq!(site["vcenter"], json!({"address": "vc.example.com", "datastore": "fast"}));
    assert_eq!(site["adminClusterName"], format!("{WEST}/{ADMIN}"));
    assert_eq!(site["fleet"]["membership"], samples::membership("site"));
    assert!(site["annotations"]["onprem.cluster.gke.io/managed-by"].is_string());
    assert_eq!(api.get(POOL).await["onPremVersion"], V32);

    api.enroll_admin("bareMetal", "metal-admin").await;
    let metal = api.create("bareMetalClusters/metal", samples::bare_metal_cluster(V32)).await.unwrap();
    assert_eq!(metal["nodeAccessConfig"]["loginUser"], "root");
    assert!(metal["annotations"]["baremetal.cluster.gke.io/managed-by"].is_string());
}

#[tokio::test]
async fn a_name_is_taken_once_and_only_accepted_writes_are_logged() {
    let api = Api::site().await;
    assert_refused(api.create(SITE, samples::vmware_cluster(V32)).await, "ALREADY_EXISTS", SITE);
    api.create("vmwareClusters/other&validateOnly=true", samples::vmware_cluster(V32)).await.unwrap();
    assert_refused(api.try_get("vmwareClusters/other").await, "NOT_FOUND", "other");
    let writes = api.emulator.writes();
    let targets: Vec<_> = writes.iter().map(|write| write.target.clone()).collect();
    assert_eq!(targets, [ADMIN, SITE, POOL].map(|path| format!("{WEST}/{path}")));
    assert_eq!(writes[1].method, "gkeonprem.projects.locations.vmwareClusters.create");
}

#[tokio::test]
async fn a_resource_needs_its_owner_and_a_real_region() {
    let api = Api::new().await;
    assert_refused(api.create(SITE, samples::vmware_cluster(V32)).await, "FAILED_PRECONDITION", "no admin cluster");
    assert_refused(api.create(POOL, samples::vmware_pool()).await, "NOT_FOUND", SITE);
    let misplaced = format!("projects/acme/locations/us-wets1/{ADMIN}");
    assert_refused(api.create(&misplaced, samples::vmware_admin(V32)).await, "NOT_FOUND", "us-wets1");
}

#[tokio::test]
async fn clusters_of_one_id_in_two_regions_get_different_memberships() {
    let api = Api::site().await;
    let east = api.create(&format!("projects/acme/locations/us-east1/{SITE}"), samples::vmware_cluster(V32)).await;
    assert_ne!(east.unwrap()["fleet"], api.get(SITE).await["fleet"]);
}

#[tokio::test]
async fn what_has_dependants_is_removed_only_by_force() {
    let api = Api::site().await;
    assert_refused(api.delete(&format!("{ADMIN}:unenroll")).await, "FAILED_PRECONDITION", "user clusters (site)");
    assert_refused(api.delete(&format!("{SITE}?force=False")).await, "FAILED_PRECONDITION", "node pools (workers)");
    api.delete(&format!("{SITE}?force=true&validateOnly=true")).await.unwrap();
    assert_eq!(api.get(POOL).await["state"], "RUNNING");
    api.delete(&format!("{SITE}?force=True")).await.unwrap();
    assert_refused(api.try_get(POOL).await, "NOT_FOUND", POOL);
    api.delete(&format!("{ADMIN}:unenroll")).await.unwrap();
}

#[tokio::test]
async fn allow_missing_makes_a_delete_succeed_and_a_patch_create() {
    let api = Api::new().await;
    assert_refused(api.delete(SITE).await, "NOT_FOUND", SITE);
    assert_eq!(api.send("DELETE", &format!("{SITE}?allowMissing=true"), Value::Null).await, Ok(json!({"done": true})));
    api.enroll_admin("bareMetal", "metal-admin").await;
    let body = samples::bare_metal_cluster(V32);
    assert_refused(api.write("PATCH", "bareMetalClusters/metal", body.clone()).await, "NOT_FOUND", "metal");
    let created = api.write("PATCH", "bareMetalClusters/metal?allowMissing=true", body).await.unwrap();
    assert_eq!(created["state"], "RUNNING");
}

#[tokio::test]
async fn unenrolling_leaves_a_cluster_for_the_next_enroll_and_deleting_does_not() {
    let api = Api::site().await;
    let enroll = json!({"vmwareClusterId": "site", "adminClusterMembership": samples::membership("admin")});
    api.patch(SITE, "", json!({"description": "ours", "annotations": {"mark": "x"}})).await.unwrap();
    api.delete(&format!("{SITE}:unenroll?force=true")).await.unwrap();
    assert_refused(api.try_get(SITE).await, "NOT_FOUND", SITE);
    let again = api.write("POST", "vmwareClusters:enroll", enroll.clone()).await.unwrap();
    assert_eq!((&again["description"], &again["annotations"]["mark"]), (&json!("ours"), &Value::Null));
    api.delete(SITE).await.unwrap();
    assert_eq!(api.write("POST", "vmwareClusters:enroll", enroll).await.unwrap()["description"], Value::Null);
}

#[tokio::test]
async fn whatever_is_enrolled_unseen_is_valid_enough_to_update() {
    let api = Api::new().await;
    for platform in ["vmware", "bareMetal"] {
        let id = platform.to_lowercase();
        let admin = api.enroll_admin(platform, &id).await;
        assert_eq!(admin["fleet"]["membership"], samples::membership(&id));
        let request = json!({"adminClusterMembership": samples::membership(&id)});
        let request = with(request, &format!("{platform}ClusterId"), json!("site"));
        let cluster = api.write("POST", &format!("{platform}Clusters:enroll"), request).await.unwrap();
        let pools = format!("{}/{platform}NodePools:enroll", name(&cluster));
        let pool = api.write("POST", &pools, json!({format!("{platform}NodePoolId"): "workers"})).await.unwrap();
        for resource in [admin, cluster, pool] {
            let marked =
                api.patch(name(&resource), "annotations", json!({"annotations": {"mark": "x"}})).await.unwrap();
            assert_eq!(marked["annotations"]["mark"], "x");
        }
    }
}

#[tokio::test]
async fn an_iam_policy_is_kept_and_guarded_by_its_etag() {
    let api = Api::site().await;
    let (get, set) = (format!("{SITE}:getIamPolicy"), format!("{SITE}:setIamPolicy"));
    let binding = json!({"role": "roles/viewer", "members": ["user:a@example.com"]});
    let request = json!({"policy": {"etag": api.get(&get).await["etag"], "bindings": [binding]}});
    api.send("POST", &set, request.clone()).await.unwrap();
    assert_eq!(api.get(&get).await["bindings"], json!([binding]));
    assert_refused(api.send("POST", &set, request).await, "ABORTED", "etag");
    let conditional = json!({"policy": {"bindings": [with(binding, "condition.expression", json!("true"))]}});
    assert_refused(api.send("POST", &set, conditional).await, "INVALID_ARGUMENT", "must be 3");
    let asked = json!({"permissions": ["gkeonprem.vmwareClusters.get"]});
    assert_eq!(api.send("POST", &format!("{SITE}:testIamPermissions"), asked.clone()).await, Ok(asked));
}
