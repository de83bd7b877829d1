//! Where the binary finds its credentials. Each type's exchange is tested in the provider's crate.

use axum::http::HeaderMap;
use axum::routing::get;
use serde_json::json;
use windlass_sandbox::gke::EmulatorSettings;

use super::service::Service;
use crate::harness::Project;

/// A service that also plays the metadata server and a token service, and a stack with no credentials.
fn guarded() -> Service {
    let token = || axum::Json(json!({"access_token": "issued", "expires_in": 3600}));
    let metadata =
        move |headers: HeaderMap| async move { headers.contains_key("metadata-flavor").then(token).ok_or(()) };
    let mut service =
        Service::altered(EmulatorSettings { token: Some("issued".into()), ..EmulatorSettings::default() }, |router| {
            let router = router.route("/computeMetadata/v1/instance/service-accounts/default/token", get(metadata));
            router.route(
                "/token",
                axum::routing::post(move |form: String| async move { form.contains("=proof").then(token).ok_or(()) }),
            )
        })
        .with_files();
    let host = service.proxy.url().trim_start_matches("http://").to_owned();
    service.project = service.project.with_env("GCP_ACCESS_TOKEN", "").with_env("GCE_METADATA_HOST", host);
    service
}

#[test]
fn the_metadata_server_is_used_only_when_asked_for() {
    let service = guarded();
    service.run("apply --yes").fails().says("no Google credentials").says("gcloud auth application-default login");
    assert!(service.proxy.requests().is_empty());
    service.run("apply --yes --metadata-server -v").succeeds().never_says("issued");
}

#[test]
fn a_federated_identitys_command_runs_only_when_allowed() {
    let service = guarded();
    let file = json!({"type": "external_account", "audience": "pool", "subject_token_type": "jwt",
        "token_url": format!("{}/token", service.url),
        "credential_source": {"executable": {"command": r#"echo {"version":1,"success":true,"id_token":"proof"}"#}}});
    let project: Project = service.project.with_env("GOOGLE_APPLICATION_CREDENTIALS_JSON", file.to_string());
    project.run("plan").fails().says("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1");
    project.with_env("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1").run("plan").succeeds();
}

#[test]
fn a_federated_identitys_command_is_told_where_to_save_its_reply_and_is_not_run_again() {
    let service = guarded();
    let (script, saved) = (service.project.scratch("login.sh"), service.project.scratch("saved.json"));
    let reply = r#"{"version":1,"success":true,"id_token":"proof","expiration_time":4102444800}"#;
    std::fs::write(&script, format!("echo '{reply}' >\"$GOOGLE_EXTERNAL_ACCOUNT_OUTPUT_FILE\"")).unwrap();
    std::fs::write(&saved, reply.replace("proof", "stale").replace("4102444800", "1")).unwrap();
    let mut file = json!({"type": "external_account", "audience": "pool", "subject_token_type": "jwt",
        "token_url": format!("{}/token", service.url),
        "credential_source": {"executable": {"command": format!("sh {}", script.display()), "output_file": saved}}});
    let project = service.project.with_env("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES", "1");
    let project = project.with_env("GOOGLE_APPLICATION_CREDENTIALS_JSON", file.to_string());
    project.run("plan").succeeds();
    std::fs::write(&script, r#"echo "{\"message\": \"ran for $GOOGLE_EXTERNAL_ACCOUNT_IMPERSONATED_EMAIL\"}""#)
        .unwrap();
    project.run("plan").succeeds();

    std::fs::remove_file(&saved).unwrap();
    let url = format!("{}/v1/projects/-/serviceAccounts/robot@acme.example:generateAccessToken", service.url);
    file["service_account_impersonation_url"] = url.into();
    let project = project.with_env("GOOGLE_APPLICATION_CREDENTIALS_JSON", file.to_string());
    project.run("plan").fails().says("ran for robot@acme.example");

    std::fs::write(&script, "exec yes").unwrap();
    project.run("plan").fails().says("it gave no token");
}
