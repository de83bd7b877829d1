use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;
use windlass_sandbox::Upstream;

use super::home::Home;
use crate::harness::Ran;

#[test]
fn status_and_down_start_and_create_nothing() {
    let home = Home::new();
    assert_eq!(home.json("status"), json!({"running": false, "clusters": []}));
    assert_eq!(home.json("down")["stopped"], false);
    assert!(!home.path().exists());
}

#[test]
fn commands_that_start_at_once_share_one_sandbox() {
    let home = Home::new();
    let pids = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| home.json("up")["pid"].take())).map(|thread| thread.join().unwrap())
    });
    assert!(pids.iter().all(|pid| pid.is_u64() && *pid == pids[0]), "{pids:?}");
}

#[test]
fn settings_last_until_down_and_the_address_beyond_it() {
    let home = Home::new();
    let first = home.json("up --operation-time 200ms");
    let second = home.json("up --gateway-quota 60");
    assert_eq!((&second["operationTime"], &second["gateway"]["quota"]), (&json!("200ms"), &json!(60)));
    assert_eq!(home.json("down")["stopped"], true);

    let third = home.json("up");
    assert_eq!((&third["operationTime"], &third["gateway"]["quota"]), (&json!("2s"), &json!(null)));
    assert_eq!(third["endpoint"], first["endpoint"]);
}

#[test]
fn an_unknown_cluster_is_not_created() {
    let home = Home::new();
    home.0.run("sandbox env vm-stie").fails().says("no cluster named `vm-stie`");
    assert_eq!(home.json("status")["clusters"], json!([]));
}

#[test]
fn a_folder_without_the_programs_is_named() {
    let home = Home::new();
    Ran::of(home.0.command(&["sandbox", "up"]).env("WINDLASS_SANDBOX_BIN", "/nowhere"))
        .fails()
        .says("WINDLASS_SANDBOX_BIN has no program /nowhere/etcd");
}

#[test]
fn a_newer_sandbox_is_refused_until_it_is_purged() {
    let home = Home::new();
    std::fs::create_dir_all(home.path().join("sandbox")).unwrap();
    std::fs::write(home.path().join("sandbox/sandbox.json"), r#"{"format": 2}"#).unwrap();
    home.0.run("sandbox up").fails().says("newer windlass");
    home.json("down --purge");
    assert_eq!(home.json("up")["running"], true);
}

#[test]
fn a_sandbox_of_the_first_format_keeps_its_token() {
    let home = Home::new();
    let identity = home.path().join("sandbox/sandbox.json");
    std::fs::create_dir_all(identity.parent().unwrap()).unwrap();
    std::fs::write(&identity, r#"{"format": 1, "token": "kept", "port": 0}"#).unwrap();
    home.json("up");
    assert!(std::fs::read_to_string(identity).unwrap().contains("kept"));
}

#[tokio::test]
async fn the_emulator_alone_prints_its_url_first() {
    let home = Home::new();
    let mut emulator = home.0.command(&["sandbox", "gke"]).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(emulator.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let list = Upstream::new(&url, None).unwrap().request("GET".parse().unwrap(), "/v1/projects/p/locations");
    let reply = list.bearer_auth("anything").send().await;
    emulator.kill().and_then(|()| emulator.wait()).unwrap();
    assert_eq!(reply.unwrap().status(), 200);
}

#[test]
fn the_emulator_refuses_to_listen_beyond_loopback() {
    Home::new().0.run("sandbox gke --listen 0.0.0.0:0").fails().says("loopback only");
}
