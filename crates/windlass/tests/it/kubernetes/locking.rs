//! Two applies of one stack never interleave, and a dead holder blocks nobody.

use std::process::{Child, Stdio};

use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::lab::*;
use crate::harness::Ran;

fn start(lab: &Lab, line: &str) -> Child {
    lab.command(&line.split(' ').collect::<Vec<_>>()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn holder(lab: &Lab) -> Value {
    lab.live(&lab.lease())["spec"]["holderIdentity"].clone()
}

#[test]
fn a_living_holder_is_named_and_a_killed_one_frees_the_lock_at_once() {
    let lab = Lab::new();
    // No Pod runs on this cluster, so the first apply waits with the lock held.
    let mut first = start(lab.declare([&deployment("web")]), "apply --yes");
    eventually("the first apply has written", || lab.live(&deployment("web")).is_object());
    lab.declare([&service("web")]).run("plan").succeeds();
    lab.refused("--lock-timeout 100ms").says("tester@").says("--lock-timeout");
    first.kill().unwrap();
    lab.apply("").never_says("waiting for");
    first.wait().unwrap();
    assert!(lab.live(&lab.lease()).is_object() && holder(&lab).is_null());
}

#[test]
fn a_holder_on_another_machine_runs_out_whatever_its_clock_says() {
    let lab = Lab::new();
    let spec =
        json!({"holderIdentity": "ana@laptop", "leaseDurationSeconds": 1, "renewTime": "2999-01-01T00:00:00.000000Z"});
    lab.create_as("windlass", &with(&lab.lease(), "/spec", spec));
    lab.declare([&service("web")]).apply("").says("waiting for ana@laptop");
}

#[test]
fn a_holder_that_loses_its_lock_stops_writing() {
    let lab = Lab::new();
    let notes = config_map("notes", json!({}));
    lab.declare([&notes]).apply("");
    let held = with(&notes, "/metadata/finalizers", json!(["example.com/hold"]));
    lab.meddle(&notes, json!({"metadata": held["metadata"]}));
    lab.delete(&notes);
    let (mark, run) = (lab.cluster.audit_mark(), start(&lab, "apply --yes"));
    eventually("the apply holds the lock", || holder(&lab).is_string());
    lab.meddle(&lab.lease(), json!({"metadata": {"annotations": null}, "spec": {"holderIdentity": "ana@laptop"}}));
    eventually("its renewal is refused", || {
        let requests = lab.cluster.requests_since(mark, &lab.user.name);
        let mut later = requests.iter().filter(|it| it.resource == "leases").skip_while(|it| it.status != 409);
        later.any(|request| request.verb == "get")
    });
    lab.meddle(&notes, json!({"metadata": {"finalizers": null}}));
    Ran::from(run.wait_with_output().unwrap()).fails().says("lost its lock");
    assert_eq!((lab.live(&notes), holder(&lab)), (Value::Null, json!("ana@laptop")));
}

#[test]
fn concurrent_applies_of_different_versions_leave_one_of_them_whole() {
    let lab = Lab::new();
    let names = |version: usize| ["a".to_owned(), "b".to_owned(), format!("only-{version}")];
    let start_version = |version: usize| {
        lab.write(&format!(".v{version}/windlass.yaml"), &format!("name: {0}\nnamespace: {0}\n", lab.name));
        for name in names(version) {
            lab.write(
                &format!(".v{version}/{name}.json"),
                &config_map(&name, json!({"version": version.to_string()})).to_string(),
            );
        }
        let mut command = lab.command(&["apply", "--yes", "--lock-timeout", "2m", &format!(".v{version}")]);
        command
            .env("WINDLASS_HOME", lab.scratch(&format!("home-{version}")))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    for run in (0..8).map(start_version).collect::<Vec<_>>() {
        Ran::from(run.wait_with_output().unwrap()).succeeds();
    }
    let list = lab.cluster.get(&lab.collection(&config_map("", json!({})))).unwrap();
    let versions: Vec<_> =
        list["items"].as_array().unwrap().iter().filter_map(|item| item["data"]["version"].as_str()).collect();
    assert_eq!(versions, [versions[0]; 3]);
}
