//! Bodies and requests from real clients, which are kept outside the project.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::client::Api;

const LOCATION: &str = "projects/acme-edge/locations/us-west1";

fn read(file: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("WINDLASS_TEST_SHARED").expect("WINDLASS_TEST_SHARED is set"));
    fs::read_to_string(folder.join("data/gke").join(file)).expect("the file exists")
}

#[tokio::test]
#[ignore = "needs the test data in WINDLASS_TEST_SHARED"]
async fn the_shared_body_of_each_kind_is_created() {
    let api = Api::new().await;
    for (file, path) in [
        ("vmware-admin-cluster", "vmwareAdminClusters/vm-admin"),
        ("vmware-cluster", "vmwareClusters/vm-site"),
        ("vmware-node-pool", "vmwareClusters/vm-site/vmwareNodePools/workers"),
        ("bare-metal-admin-cluster", "bareMetalAdminClusters/bm-admin"),
        ("bare-metal-cluster", "bareMetalClusters/bm-site"),
        ("bare-metal-node-pool", "bareMetalClusters/bm-site/bareMetalNodePools/workers"),
    ] {
        let body = serde_json::from_str(&read(&format!("bodies/{file}.json"))).unwrap();
        assert_eq!(api.create(&format!("{LOCATION}/{path}"), body).await.unwrap()["state"], "RUNNING");
    }
}

#[tokio::test]
#[ignore = "needs the test data in WINDLASS_TEST_SHARED"]
async fn no_request_in_the_shared_recordings_is_refused_for_its_shape() {
    let api = Api::new().await;
    // The recording has each shape once, so a delete that was refused for the cluster's pools is never repeated in it.
    for line in read("client-requests.jsonl").lines() {
        let request: Value = serde_json::from_str(line).unwrap();
        let (method, path) = (request["method"].as_str().unwrap(), request["path"].as_str().unwrap());
        let path = path.trim_start_matches("/v1/");
        match api.send(method, path, request["body"].clone()).await {
            Ok(reply) if reply["metadata"].is_object() => assert_eq!(api.wait(&reply).await["error"], Value::Null),
            Ok(_) => {}
            Err(error) if error["status"] == "FAILED_PRECONDITION" && method == "DELETE" => {
                api.delete(&format!("{path}&force=true")).await.unwrap();
            }
            Err(error) => assert!(error["message"].as_str().unwrap().ends_with("was not found"), "{line}: {error}"),
        }
    }
}
