use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use serde_json::{Value, json};
use windlass_google::{Client, ClientSettings, Credentials};
use windlass_model::Problem;
use windlass_transport::Request;

use crate::server::{Server, reply};

const ROOT: &str = "https://gkeonprem.googleapis.com/";
/// Made for these tests, and good for nothing else.
const KEY: &[u8] = include_bytes!("throwaway-rsa.der");

/// Gives out `token-1`, `token-2` and so on. Its operation only ends for the holder of the second.
async fn google(expires_in: u32) -> Server {
    let issued = Arc::new(AtomicU32::new(0));
    Server::start(move |request, _| match request.target.as_str() {
        "/token" => {
            let token = format!("token-{}", issued.fetch_add(1, Ordering::Relaxed) + 1);
            reply(200, json!({"access_token": token, "expires_in": expires_in}))
        }
        "/subject?audience=ci" => reply(200, json!({"value": "from-url"})),
        "/v1/operations/slow" => {
            reply(200, json!({"name": "operations/slow", "done": request.header("authorization") == "Bearer token-2"}))
        }
        path if path.ends_with(":generateAccessToken") => reply(200, json!({"accessToken": "impersonated"})),
        _ => reply(200, json!({})),
    })
    .await
}

fn settings(server: &Server, file: Value) -> ClientSettings {
    let credentials = Credentials::Json(file.to_string().into());
    ClientSettings { endpoint: Some(server.url.clone()), credentials, ..ClientSettings::default() }
}

fn login(server: &Server) -> Value {
    json!({"type": "authorized_user", "client_id": "id", "client_secret": "hush", "refresh_token": "long-lived",
        "token_uri": format!("{}/token", server.url), "quota_project_id": "billing"})
}

fn federated(server: &Server, source: Value) -> Value {
    json!({"type": "external_account", "audience": "//iam.example/pool", "subject_token_type": "jwt",
        "token_url": format!("{}/token", server.url), "credential_source": source})
}

async fn ask(settings: ClientSettings) -> Result<Value, Problem> {
    Ok(Client::new(settings).send(ROOT, Request::get("/v1/api")).await?)
}

fn token_sent(server: &Server) -> String {
    server.seen("/v1/api").last().unwrap().header("authorization").to_owned()
}

#[tokio::test]
async fn a_service_account_signs_a_claim_once_for_many_requests() {
    let server = google(3600).await;
    let file = json!({"type": "service_account", "client_email": "robot@acme.example", "private_key_id": "k1",
        "private_key": format!("-----BEGIN {0}-----\r\n{1}\r\n-----END {0}-----\r\n", "PRIVATE KEY", BASE64_STANDARD.encode(KEY)),
        "token_uri": format!("{}/token", server.url)});
    let client = Client::new(settings(&server, file));
    futures::future::try_join_all((0..5).map(|_| client.send(ROOT, Request::get("/v1/api")))).await.unwrap();

    let [exchange] = &server.seen("/token")[..] else { panic!("not exactly one exchange") };
    let form = exchange.form();
    let (signed, signature) = form["assertion"].rsplit_once('.').unwrap();
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let key = RsaKeyPair::from_pkcs8(KEY).unwrap();
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public())
        .verify(signed.as_bytes(), &decode(signature))
        .unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!(
        (&claims["iss"], &claims["aud"]),
        (&json!("robot@acme.example"), &json!(format!("{}/token", server.url)))
    );
    assert_eq!(token_sent(&server), "Bearer token-1");
}

#[tokio::test]
async fn a_login_is_refreshed_and_its_quota_project_can_be_overridden() {
    let server = google(3600).await;
    ask(settings(&server, login(&server))).await.unwrap();
    ask(ClientSettings { quota_project: Some("other".into()), ..settings(&server, login(&server)) }).await.unwrap();
    assert_eq!(server.seen("/token")[0].form()["refresh_token"], "long-lived");
    let projects: Vec<_> =
        server.seen("/v1/api").iter().map(|it| it.header("x-goog-user-project").to_owned()).collect();
    assert_eq!(projects, ["billing", "other"]);
}

#[tokio::test]
async fn a_token_that_expires_during_a_wait_is_renewed() {
    let server = google(1).await;
    let client = Client::new(settings(&server, login(&server)));
    let done = client.follow(ROOT, "v1", json!({"name": "operations/slow"}), None, &|_| {}).await.unwrap();
    assert_eq!((&done["done"], server.seen("/token").len()), (&json!(true), 2));
}

#[tokio::test]
async fn a_federated_token_from_a_file_is_exchanged_and_then_impersonates() {
    let (server, folder) = (google(3600).await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("jwt"), "from-file\n").unwrap();
    let mut file = federated(&server, json!({"file": folder.path().join("jwt")}));
    file["service_account_impersonation_url"] = format!("{}/v1/robot:generateAccessToken", server.url).into();
    file["service_account_impersonation"] = json!({"token_lifetime_seconds": 600});
    ask(settings(&server, file)).await.unwrap();
    assert!(server.seen(":generateAccessToken")[0].body.contains(r#""lifetime":"600s""#));
    let form = server.seen("/token")[0].form();
    assert_eq!((form["subject_token"].as_str(), form["audience"].as_str()), ("from-file", "//iam.example/pool"));
    assert_eq!(server.seen(":generateAccessToken")[0].header("authorization"), "Bearer token-1");
    assert_eq!(token_sent(&server), "Bearer impersonated");
}

#[tokio::test]
async fn a_federated_token_can_come_from_a_url() {
    let server = google(3600).await;
    let source = json!({"url": format!("{}/subject?audience=ci", server.url), "headers": {"Authorization": "Bearer job"},
        "format": {"type": "json", "subject_token_field_name": "value"}});
    ask(settings(&server, federated(&server, source))).await.unwrap();
    assert_eq!(server.seen("/subject")[0].header("authorization"), "Bearer job");
    assert_eq!(server.seen("/token")[0].form()["subject_token"], "from-url");
}

#[tokio::test]
async fn impersonation_goes_through_its_delegates() {
    let server = google(3600).await;
    let impersonate = Some("middle@acme.example,last@acme.example".into());
    ask(ClientSettings { impersonate, ..settings(&server, login(&server)) }).await.unwrap();
    let request = &server.seen("/v1/projects/-/serviceAccounts/last%40acme.example:generateAccessToken")[0];
    assert!(request.body.contains("projects/-/serviceAccounts/middle@acme.example"), "{}", request.body);
    let quota_projects = [request, &server.seen("/v1/api")[0]].map(|it| it.header("x-goog-user-project").to_owned());
    assert_eq!(quota_projects, ["billing", ""]);
    assert_eq!(token_sent(&server), "Bearer impersonated");
}

#[tokio::test]
async fn a_refusal_gives_its_reason_without_the_secret() {
    let server = Server::start(|_, _| reply(400, json!({"error_description": "long-lived was revoked"}))).await;
    let problem = ask(settings(&server, login(&server))).await.unwrap_err();
    assert!(problem.message.ends_with("(secret) was revoked"), "{problem}");
    assert!(problem.hint.unwrap().contains("login") && server.seen("/v1/api").is_empty());
}

#[tokio::test]
async fn a_redirect_does_not_carry_the_secret_elsewhere() {
    let elsewhere = google(3600).await;
    let target = format!("{}/token", elsewhere.url);
    let server = Server::start(move |_, _| axum::response::Redirect::temporary(&target).into_response()).await;
    assert!(ask(settings(&server, login(&server))).await.is_err());
    assert!(elsewhere.seen("").is_empty());
}

#[tokio::test]
async fn a_key_of_another_universe_signs_its_own_token_for_that_universes_hosts() {
    let server = google(3600).await;
    let file = json!({"type": "service_account", "client_email": "robot@acme.example", "private_key": BASE64_STANDARD.encode(KEY),
        "token_uri": format!("{}/token", server.url), "universe_domain": "apis.example"});
    ask(settings(&server, file.clone())).await.unwrap();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token_sent(&server).split('.').nth(1).unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["sub"], "robot@acme.example");
    assert!(server.seen("/token").is_empty());

    // Refused before any connection is made.
    let client = Client::new(ClientSettings { endpoint: None, ..settings(&server, file) });
    assert!(client.send(&server.url, Request::get("/v1/api")).await.is_err());
    assert_eq!(client.root(ROOT), "https://gkeonprem.apis.example");
}
