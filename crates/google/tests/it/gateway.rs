use serde_json::json;
use windlass_google::{Client, ClientSettings, Credentials, Defaults, Gateway};
use windlass_model::Problem;

use crate::server::{Server, reply};

/// A service with one cluster, `site`, whose gateway is at `gateway_host` or else on the service itself.
async fn fleet(gateway_host: Option<String>) -> Server {
    Server::start(move |request, own| match request.target.split('?').next().unwrap().rsplit('/').next().unwrap() {
        "site" => reply(200, json!({"fleet": {"membership": "projects/acme/locations/us-west1/memberships/m"}})),
        "acme" => reply(200, json!({"projectNumber": "42"})),
        "m:generateCredentials" => {
            reply(200, json!({"endpoint": format!("{}/v1/m", gateway_host.as_deref().unwrap_or(own))}))
        }
        "hidden" => reply(403, json!({"error": {"status": "PERMISSION_DENIED", "message": "denied, or not found"}})),
        _ => reply(404, json!({"error": {"status": "NOT_FOUND"}})),
    })
    .await
}

async fn gateway(server: &Server, cluster: &str) -> Result<Option<Gateway>, Problem> {
    let credentials = Credentials::Token("token".into());
    let client = Client::new(ClientSettings { endpoint: Some(server.url.clone()), credentials, ..Default::default() });
    let defaults = Defaults { project: Some("acme".into()), location: Some("us-west1".into()) };
    client.gateway(&format!("VmwareCluster/{cluster}").parse().unwrap(), &defaults).await
}

#[tokio::test]
async fn the_gateway_is_asked_by_project_number() {
    let server = fleet(None).await;
    assert_eq!(gateway(&server, "site").await.unwrap().unwrap().endpoint, format!("{}/v1/m", server.url));
    assert_eq!(server.seen("/v1/projects/42/locations/us-west1/memberships/m:generateCredentials").len(), 1);
}

#[tokio::test]
async fn a_missing_cluster_has_no_gateway_but_a_forbidden_one_is_an_error() {
    let server = fleet(None).await;
    assert!(gateway(&server, "gone").await.unwrap().is_none());
    assert!(gateway(&server, "hidden").await.is_err());
}

#[tokio::test]
async fn a_gateway_on_another_server_is_refused() {
    let other = fleet(None).await;
    let problem = gateway(&fleet(Some(other.url.clone())).await, "site").await.err().unwrap();
    assert!(problem.message.contains("may not have our Google token") && other.seen("").is_empty(), "{problem}");
}
