//! Kills, bad networks, races, and a service that differs from the emulator where its behaviour is only assumed.

use std::time::Duration;

use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use windlass_sandbox::gke::EmulatorSettings;
use windlass_testkit::{Fault, ProxiedRequest};

use super::service::{CLUSTER, POOL, SLOW, Service, enrolled_admin};
use crate::harness::Ran;

fn is_write(request: &ProxiedRequest) -> bool {
    request.method != "GET"
        && !request.target.contains("validateOnly")
        && !request.target.contains("queryVersionConfig")
}

/// A service that gives a fixed answer to the requests whose path and query contain `text`.
fn answering(operation_time: Duration, text: &'static str, answer: Value) -> Service {
    let intercept = move |request: Request, next: Next| {
        let answer = request.uri().to_string().contains(text).then(|| axum::Json(answer.clone()).into_response());
        async move { if let Some(answer) = answer { answer } else { next.run(request).await } }
    };
    Service::altered(EmulatorSettings { operation_time, ..EmulatorSettings::default() }, |router| {
        router.layer(from_fn(intercept))
    })
}

#[test]
fn a_killed_creation_is_picked_up_with_an_empty_store() {
    let service = Service::new(SLOW).with_files();
    service.project.write("admin.yaml", &enrolled_admin()).remove("pool.yaml");
    service.kill_during("apply --yes", "enroll admin");
    service.kill_during("apply --yes", "create site");
    service.converges("");
    assert_eq!(service.writes(), ["enroll admin", "patch admin", "create site"]);
}

#[test]
fn an_operation_that_cannot_be_listed_is_waited_for_by_the_resources_state() {
    let service = Service::new(SLOW);
    service.project.write("admin.yaml", &super::service::admin());
    service.proxy.set_rule(|request| request.target.contains("/operations?").then_some(Fault::Status(403)));
    service.kill_during("apply --yes", "create admin");
    service.converges("");
    assert_eq!(service.writes(), ["create admin"]);
}

#[test]
fn a_replacement_that_was_cut_finishes_with_no_further_consent() {
    let service = Service::new(SLOW / 2).with_files();
    service.converges("");
    service.project.edit("site.yaml", "10.201.0.0/16", "10.202.0.0/16");
    service.kill_during("apply --yes --replace=VmwareCluster/site --allow-data-loss", "delete site");
    service.converges("");
    assert_eq!(service.writes()[3..], ["delete site", "create site", "create workers"]);
}

#[test]
fn an_interrupted_apply_names_its_operation_and_exits_130() {
    let service = Service::new(Duration::from_secs(600));
    service.project.write("admin.yaml", &enrolled_admin());
    let child = service.start_until("apply --yes", "enroll admin");
    Ran::of(service.project.program("kill").args(["-INT", &child.id().to_string()])).succeeds();
    Ran::from(child.wait_with_output().unwrap()).exits(130).says("still running: projects/");
    service.run("plan --detailed-exitcode").exits(2).says("an operation is running");
    service.refuses("apply --yes --timeout 200ms").says("timed out waiting for projects/");
}

#[test]
fn a_write_whose_reply_was_lost_is_not_repeated() {
    let service = Service::new(Duration::ZERO).with_files();
    service.proxy.set_rule(|request| is_write(request).then_some(Fault::ResetAfter));
    service.converges("");
    service.project.edit("site.yaml", "first", "second").remove("pool.yaml");
    service.converges("--allow-data-loss");
    assert_eq!(service.proxy.requests().into_iter().filter(is_write).count(), 5);
}

#[test]
fn a_site_is_made_and_destroyed_through_a_network_that_fails_one_request_in_five() {
    for seed in 0..3 {
        let service = Service::new(Duration::from_millis(100)).with_files();
        service.proxy.fail_at_rate(0.2, seed);
        service.converges("");
        service.run("destroy --yes --allow-data-loss").succeeds();
        assert_eq!(service.writes().len(), 6, "seed {seed}: {:?}", service.writes());
    }
}

#[test]
fn an_edit_between_plan_and_write_is_left_alone() {
    let service = Service::applied();
    service.project.edit("pool.yaml", "replicas: 3", "replicas: 4");
    let (arrived, arrival) = std::sync::mpsc::channel();
    let (edited, edit) = std::sync::mpsc::channel::<()>();
    service.proxy.set_rule(move |request| {
        if is_write(request) && arrived.send(()).is_ok() {
            edit.recv().ok();
        }
        None
    });
    std::thread::scope(|scope| {
        let apply = scope.spawn(|| service.run("apply --yes"));
        arrival.recv().unwrap();
        service.edit(POOL, "config.replicas", json!(9));
        drop(edited);
        apply.join().unwrap().fails().says("--force-conflicts");
    });
    assert_eq!(service.get(POOL)["config"]["replicas"], "9");
}

#[test]
fn a_failed_read_never_counts_as_gone() {
    let service = Service::applied();
    service.project.remove("pool.yaml");
    service.proxy.set_rule(|request| request.target.contains("vmwareClusters?").then_some(Fault::Status(403)));
    service.refuses("apply --yes --allow-data-loss");
    service.proxy.set_rule(|request| request.target.contains("vmwareNodePools?").then_some(Fault::Status(403)));
    service.run("apply --yes --allow-data-loss").succeeds().says("no cluster or pool will be removed");
    service.refuses("destroy --yes --allow-data-loss");
    assert_eq!(service.writes().len(), 3);
}

#[test]
fn a_cluster_in_a_location_that_did_not_answer_is_read_by_name() {
    let service =
        answering(Duration::ZERO, "locations/-/vmwareClusters", json!({"unreachable": ["us-west1"]})).with_files();
    service.converges("").says("us-west1 did not answer");
    assert_eq!(service.writes().len(), 3);
}

#[test]
fn a_check_whose_operation_cannot_be_polled_leaves_the_change_unchecked() {
    let operation = json!({"name": "projects/acme-edge/locations/us-west1/operations/unknown"});
    let service = answering(Duration::ZERO, "validateOnly", operation).with_files();
    service.run("plan").succeeds().says("no longer knows its preflight checks");
    service.converges("");
    assert_eq!(service.get(CLUSTER)["state"], "RUNNING");
}

#[test]
fn someone_who_may_only_read_can_plan() {
    let service = Service::applied();
    service.project.edit("site.yaml", "first", "second");
    service.proxy.set_rule(|request| (request.method != "GET").then_some(Fault::Status(403)));
    service.run("plan --detailed-exitcode").exits(2).says("403");
}

#[test]
#[ignore = "slow: sits out a time limit"]
fn a_plan_does_not_wait_for_ever_for_preflight_checks() {
    let endless = json!({"name": format!("{}/operations/endless", super::service::PLACE)});
    let service = answering(SLOW, "/operations/", endless);
    service.project.write("admin.yaml", &super::service::admin());
    let plan = service.run("plan -o json").succeeds().says("its preflight checks took more than 30 s");
    assert_eq!(plan.changes(), ["create VmwareAdminCluster/admin"]);
}

#[test]
fn an_outage_just_after_an_operation_does_not_fail_what_it_built() {
    let service = Service::new(SLOW / 10);
    service.project.write("admin.yaml", &super::service::admin());
    let (mut is_made, mut failures) = (false, 0..12);
    service.proxy.set_rule(move |request| {
        is_made |= is_write(request);
        (is_made && request.target.contains("/admin?") && failures.next().is_some()).then_some(Fault::Status(503))
    });
    service.converges("");
}
