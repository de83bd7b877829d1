//! `doctor`, on the emulator and a real API server.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use windlass_sandbox::gke::EmulatorSettings;
use windlass_testkit::{Fault, FaultProxy};

use super::service::{Service, VERSION};
use crate::harness::{Project, Ran};

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";

/// The checks that did not pass, each as `verdict name`. Every problem must have a next step.
#[track_caller]
fn findings(ran: &Ran) -> Vec<String> {
    let checks = ran.json()["checks"].as_array().unwrap().clone();
    let mut problems = checks.iter().flat_map(|check| check["problems"].as_array().unwrap());
    assert!(problems.all(|problem| problem["hint"].is_string()), "{}", ran.stdout);
    let line = |check: &Value| format!("{} {}", check["verdict"].as_str().unwrap(), check["name"].as_str().unwrap());
    checks.iter().filter(|check| check["verdict"] != "passed").map(line).collect()
}

#[test]
fn it_finds_what_is_wrong_on_googles_side() {
    let answer = Arc::new(Mutex::new(None::<(&str, StatusCode, Value)>));
    let intercept = {
        let answer = answer.clone();
        move |request: Request, next: Next| {
            let fixed = answer.lock().unwrap().clone().filter(|(text, ..)| request.uri().path().contains(text));
            async move {
                match fixed {
                    Some((_, status, body)) => (status, axum::Json(body)).into_response(),
                    None => next.run(request).await,
                }
            }
        }
    };
    let settings = EmulatorSettings { token: Some("token".into()), ..EmulatorSettings::default() };
    let mut service = Service::altered(settings, |router| router.layer(from_fn(intercept))).with_files();
    service.project.edit("windlass.yaml", "google:", "clusters: {site: {from: VmwareCluster/site}}\ngoogle:");
    assert_eq!(findings(&service.run("doctor -o json").succeeds()), ["skipped gateway"]);
    assert!(service.writes().is_empty() && !service.project.home().exists());
    assert!(service.proxy.requests().iter().all(|request| !request.target.contains("validateOnly")));

    let with = |text, status, body| {
        *answer.lock().unwrap() = Some((text, status, body));
        service.run("doctor -o json")
    };
    let details = json!([{"reason": "SERVICE_DISABLED", "metadata": {"service": "gkeonprem.googleapis.com"}}]);
    let disabled = with("/locations/", StatusCode::FORBIDDEN, json!({"error": {"details": details}})).fails();
    assert!(
        findings(&disabled.says("gcloud services enable gkeonprem.googleapis.com")).contains(&"failed APIs".into())
    );
    with("/services/connectgateway", StatusCode::OK, json!({"state": "DISABLED"}))
        .fails()
        .says("enable connectgateway");
    let lacking =
        with("acme-edge:testIam", StatusCode::OK, json!({"permissions": ["gkeonprem.vmwareClusters.get"]})).fails();
    let lacking =
        lacking.says("gkeonprem.vmwareClusters.create").says("gkehub.gateway.get").never_says("vmwareClusters.get");
    assert_eq!(findings(&lacking), ["failed rights", "skipped gateway"]);
    *answer.lock().unwrap() = None;

    // The emulator alone has no Connect Gateway.
    service.run("apply --yes --target VmwareNodePool/site/workers").succeeds();
    assert_eq!(
        findings(&service.run("doctor -o json").fails().says("gkehub.gateway.generateCredentials")),
        ["failed gateway"]
    );
    service.project.edit("windlass.yaml", "clusters: {site: {from: VmwareCluster/site}}\n", "");
    assert_eq!(findings(&service.run("doctor -o json").succeeds()), [""; 0]);

    let odd = json!({"bareMetalClusters": [{"description": "private", "state": "PAUSED"}]});
    let odd =
        with("-/bareMetalClusters", StatusCode::OK, odd).succeeds().says("[].state is PAUSED").never_says("private");
    assert_eq!(findings(&odd), ["warning replies"]);
    *answer.lock().unwrap() = None;

    service.project.edit("site.yaml", VERSION, "1.33.200-gke.70");
    service.run("doctor").fails().says("✗ versions").says("site.yaml:8").says("in one step");
    service.project = service.project.with_env("GCP_ACCESS_TOKEN", "expired");
    assert_eq!(findings(&service.run("doctor -o json").fails().says("renew")), ["failed credentials"]);
}

#[test]
fn it_finds_what_is_wrong_with_a_cluster_or_the_store() {
    let cluster = windlass_testkit::cluster();
    let proxy = FaultProxy::for_cluster(cluster);
    let (project, name) = Project::on(cluster, "doctor");
    let project = project.with_env("KUBECONFIG", proxy.kubeconfig(cluster.token()));
    project.write("settings.yaml", SETTINGS);
    assert_eq!(findings(&project.run("doctor -o json").succeeds()), [""; 0]);
    assert!(proxy.requests().iter().all(|it| it.method == "GET" || it.target.contains("selfsubjectaccessreviews")));
    project.run("apply --yes").succeeds();
    project.run("doctor").succeeds().says("6 checks passed");

    std::fs::write(project.scratch("empty.db"), "").unwrap();
    project.run("doctor --state ../empty.db").succeeds().says("will be set up");
    assert_eq!(std::fs::read(project.scratch("empty.db")).unwrap(), b"");
    std::fs::write(project.scratch("notes.db"), "not a database, and long enough to have a header").unwrap();
    assert_eq!(findings(&project.run("doctor -o json --state ../notes.db").fails()), ["failed store"]);
    proxy.set_rule(|_| Some(Fault::Status(502)));
    assert_eq!(findings(&project.run("doctor -o json").fails()), ["failed connection"]);
    proxy.heal();
    assert_eq!(findings(&project.run("doctor -o json --token expired").fails().says("log in")), ["failed connection"]);

    let user = cluster.new_user();
    cluster.kubectl(&[
        "-n",
        &name,
        "create",
        "role",
        "some",
        "--verb=get,list,watch,create,patch",
        "--resource=configmaps,leases",
    ]);
    cluster.kubectl(&["-n", &name, "create", "rolebinding", "some", "--role=some", "--user", &user.name]);
    let tenant = project.with_env("KUBECONFIG", &user.kubeconfig).run("doctor -o json").fails();
    assert_eq!(findings(&tenant.says(&format!("may not:\\ndelete configmaps in {name}"))), ["failed rights"]);
}
