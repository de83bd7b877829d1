use std::time::Duration;

use serde_json::{Value, json};
use windlass_sandbox::Upstream;

use super::home::Home;

const LOCATION: &str = "/v1/projects/acme/locations/us-west1";

/// A client of the sandbox's Google APIs.
struct Google {
    server: Upstream,
    token: String,
}

impl Google {
    fn of(home: &Home, status: &Value) -> Self {
        // `sandbox env` would start a cluster that this test has no use for.
        let identity = std::fs::read(home.path().join("sandbox/sandbox.json")).unwrap();
        let identity: Value = serde_json::from_slice(&identity).unwrap();
        Self { server: Upstream::new(text(&status["endpoint"]), None).unwrap(), token: text(&identity["token"]).into() }
    }

    async fn send(&self, method: &str, path: &str, body: Option<Value>) -> (u16, Value) {
        let request = self.server.request(method.parse().unwrap(), path).bearer_auth(&self.token);
        let reply = body.iter().fold(request, |request, body| request.json(body)).send().await.unwrap();
        (reply.status().as_u16(), reply.json().await.unwrap_or_default())
    }

    /// Starts an operation and returns its result.
    async fn operate(&self, method: &str, path: &str, body: Option<Value>) -> Value {
        let (status, mut operation) = self.send(method, &format!("{LOCATION}/{path}"), body).await;
        assert_eq!(status, 200, "{operation}");
        while operation["done"] != true {
            tokio::time::sleep(Duration::from_millis(100)).await;
            operation = self.send("GET", &format!("/v1/{}", text(&operation["name"])), None).await.1;
        }
        assert_eq!(operation["error"], Value::Null);
        operation["response"].take()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[tokio::test]
async fn a_user_cluster_is_reached_through_the_gateway_and_has_its_pool_s_nodes() {
    let home = Home::new();
    let google = Google::of(&home, &home.json("up --operation-time 0s --gateway-streams 1"));
    let admin = "projects/acme/locations/global/memberships/admin";
    let enrollment = json!({"vmwareAdminClusterId": "admin", "membership": admin});
    google.operate("POST", "vmwareAdminClusters:enroll", Some(enrollment)).await;
    let enrollment = json!({"vmwareClusterId": "site", "adminClusterMembership": admin});
    let cluster = google.operate("POST", "vmwareClusters:enroll", Some(enrollment)).await;

    let call = format!("/v1/{}:generateCredentials", text(&cluster["fleet"]["membership"]));
    let credentials = google.send("GET", &call, None).await.1;
    let gateway = text(&credentials["endpoint"]).strip_prefix(google.server.url()).unwrap();
    let nodes = format!("{gateway}/api/v1/nodes");
    let stranger = Google { server: google.server.clone(), token: "wrong".into() };
    assert_eq!(stranger.send("GET", &nodes, None).await.0, 401);

    let taints = json!([{"key": "gpu", "value": "yes", "effect": "NO_SCHEDULE"}]);
    let config =
        json!({"imageType": "ubuntu_cgv2", "replicas": 2, "cpus": 6, "labels": {"tier": "web"}, "taints": taints});
    let pools = "vmwareClusters/site/vmwareNodePools";
    google.operate("POST", &format!("{pools}?vmwareNodePoolId=workers"), Some(json!({"config": config}))).await;
    let node = google.send("GET", &format!("{nodes}/site-workers-2"), None).await.1;
    assert_eq!(node["status"]["allocatable"]["cpu"], "6");
    assert_eq!(node["metadata"]["labels"]["tier"], "web");
    assert_eq!(node["spec"]["taints"], json!([{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]));

    let watch = format!("{nodes}?watch=true");
    let open_watch = || google.server.request("GET".parse().unwrap(), &watch).bearer_auth(&google.token).send();
    let mut events = open_watch().await.unwrap();
    assert!(events.chunk().await.unwrap().unwrap().starts_with(br#"{"type":"ADDED""#));
    assert_eq!(open_watch().await.unwrap().status(), 429);
    drop(events);
    let reopened = async {
        while open_watch().await.unwrap().status() != 200 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), reopened).await.expect("a closed watch frees its place");

    let smaller = json!({"config": {"replicas": 1}});
    google.operate("PATCH", &format!("{pools}/workers?updateMask=config.replicas"), Some(smaller)).await;
    assert_eq!(home.kubectl("site", "get nodes -o name"), "node/site-workers-1\n");

    google.operate("DELETE", "vmwareClusters/site?force=true", None).await;
    assert_eq!(google.send("GET", &nodes, None).await.0, 404);
    assert_eq!(std::fs::read_dir(home.path().join("sandbox/clusters")).unwrap().count(), 0);
}
