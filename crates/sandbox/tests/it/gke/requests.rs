use serde_json::{Value, json};
use windlass_sandbox::gke::{EmulatorSettings, Error, project_number};

use super::client::{Api, POOL, SITE, assert_refused, name};
use super::samples::{self, V32, with};

#[tokio::test]
async fn a_wrong_body_is_refused_with_the_field_named() {
    let api = Api::site().await;
    let mistakes = [
        ("controlPlaneNode.cpu", json!(4), "controlPlaneNode.cpu': there is no such field"),
        ("controlPlaneNode.cpus", json!("four"), "64-bit integer"),
        ("controlPlaneNode.cpus", json!(-1), "must be from 1"),
        ("controlPlaneNode.replicas", json!(2), "1 or 3"),
        ("description", json!(7), "must be a string"),
        ("vmTrackingEnabled", json!("yes"), "true or false"),
        ("binaryAuthorization.evaluationMode", json!("ON"), "one of"),
        ("onPremVersion", json!(""), "onPremVersion': the field is required"),
        ("authorization.adminUsers", json!([{}]), "adminUsers[0].username': the field is required"),
        ("networkConfig.podAddressCidrBlocks", json!("10.0.0.0/8"), "must be a list"),
        ("networkConfig.podAddressCidrBlocks", json!(["10.0.0.0/33"]), "not a CIDR range"),
        ("networkConfig.podAddressCidrBlocks", json!(vec!["10.0.0.0/24"; 300]), "at most 256"),
        ("networkConfig.dhcpIpConfig.enabled", json!(true), "only one of"),
        ("loadBalancer.vipConfig.ingressVip", json!("10.1.0"), "not an IP address"),
        ("adminClusterMembership", json!("admin"), "memberships/M"),
        ("annotations", json!({"a/b/c": ""}), "annotation key"),
        ("annotations", json!({"big": "x".repeat(300_000)}), "exceed"),
        ("annotations", json!({"sandbox.windlass/fail": "soon"}), "preflight, deploy or degraded"),
    ];
    for (path, value, words) in mistakes {
        let body = with(samples::vmware_cluster(V32), path, value);
        assert_refused(api.create("vmwareClusters/other", body).await, "INVALID_ARGUMENT", words);
    }
    assert_eq!(api.emulator.writes().len(), 3);
}

#[tokio::test]
async fn a_wrong_id_parameter_or_route_is_refused() {
    let api = Api::site().await;
    for id in ["", "Site", "-site", "a%2Fb", &"a".repeat(41)] {
        let reply = api.create(&format!("vmwareClusters/{id}"), samples::vmware_cluster(V32)).await;
        assert_refused(reply, "INVALID_ARGUMENT", "vmwareClusterId");
    }
    assert_refused(api.try_get(&format!("{SITE}?veiw=BASIC")).await, "INVALID_ARGUMENT", "veiw");
    assert_refused(api.try_get(&format!("{SITE}?view=SHORT")).await, "INVALID_ARGUMENT", "one of");
    assert_refused(api.delete("vmwareAdminClusters/admin").await, "NOT_FOUND", "no method");
    assert_refused(api.patch(SITE, "", json!([])).await, "INVALID_ARGUMENT", "must be an object");
}

#[tokio::test]
async fn either_spelling_is_read_and_replies_are_proto3_json() {
    let api = Api::site().await;
    let body = json!({
        "display_name": "",
        "state": "ERROR",
        "config": {"image_type": "cos", "replicas": 1, "enableLoadBalancer": false, "taints": [], "labels": {"a_b": ""}},
        "nodePoolAutoscaling": {"minReplicas": "0", "maxReplicas": "1"},
    });
    let path = format!("{SITE}/vmwareNodePools?alt=json&vmware_node_pool_id=more&validate_only=False");
    let pool = api.write("POST", &path, body).await.unwrap();
    let config = json!({
        "imageType": "cos", "replicas": "1", "labels": {"a_b": ""}, "cpus": "4", "memoryMb": "8192", "bootDiskSizeGb": "40",
    });
    assert_eq!(pool["config"], config);
    assert_eq!(pool["nodePoolAutoscaling"], json!({"maxReplicas": 1}));
    assert_eq!(pool["state"], "RUNNING");
    assert_eq!((&pool["displayName"], &pool["reconciling"]), (&Value::Null, &Value::Null));
}

#[tokio::test]
async fn only_the_given_token_is_accepted() {
    let mut api = Api::with(EmulatorSettings { token: Some("right".to_owned()), ..EmulatorSettings::default() }).await;
    assert_refused(api.try_get("vmwareClusters").await, "UNAUTHENTICATED", "token");
    api.token = "right";
    assert_eq!(api.get("vmwareClusters").await, json!({}));
}

#[tokio::test]
async fn it_listens_on_loopback_only() {
    let refused = Api::new().await.emulator.serve(([0, 0, 0, 0], 0).into()).await;
    assert!(matches!(refused, Err(Error::NotLoopback(_))));
}

#[tokio::test]
async fn it_can_answer_with_the_project_number_and_takes_it_back() {
    let api =
        Api::with(EmulatorSettings { project_numbers: true, ..EmulatorSettings::default() }).await.with_site(V32).await;
    let site = api.get(SITE).await;
    let location = format!("projects/{}/locations", project_number("acme"));
    assert_eq!(site["name"], format!("{location}/us-west1/{SITE}"));
    assert_eq!(site["adminClusterMembership"], format!("{location}/us-west1/memberships/admin"));
    assert_eq!(api.patch(name(&site), "*", site.clone()).await.unwrap()["uid"], site["uid"]);
    assert_eq!(api.get(&format!("{location}/us-west1/{POOL}")).await["state"], "RUNNING");
    assert!(api.emulator.user_clusters()[0].has_membership(&format!("{location}/global/memberships/site")));
}
