use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use windlass_sandbox::gke::{Emulator, EmulatorSettings, Error};

use super::client::{ADMIN, Api, POOL, SITE, assert_refused, creation};
use super::samples::{self, V32};

fn saved_in(file: &Path) -> EmulatorSettings {
    EmulatorSettings { state_file: Some(file.to_owned()), ..EmulatorSettings::default() }
}

#[tokio::test]
async fn a_running_operation_finishes_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let (file, copy) = (folder.path().join("gke.json"), folder.path().join("copy.json"));
    let api = Api::with(EmulatorSettings { operation_time: Duration::from_millis(300), ..saved_in(&file) }).await;
    let operation = api.send("POST", &creation(ADMIN), samples::vmware_admin(V32)).await.unwrap();
    // The copy is what a kill at this moment would leave.
    fs::copy(&file, &copy).unwrap();
    let restarted = Api::with(saved_in(&copy)).await;
    assert_eq!(restarted.wait(&operation).await["response"]["state"], "RUNNING");
}

#[tokio::test]
async fn the_first_format_still_opens() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("gke.json");
    fs::write(&file, include_str!("state-format-1.json")).unwrap();
    let api = Api::with(saved_in(&file)).await;
    api.wait(&api.get(&format!("{POOL}/operations")).await["operations"][0]).await;
    assert_eq!(api.get(SITE).await["onPremVersion"], V32);
    assert_eq!(api.emulator.user_clusters()[0].node_pools[0].machines.len(), 2);
}

#[tokio::test]
async fn a_damaged_or_newer_file_is_refused_and_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "{\"format\": 1, \"resou").unwrap();
    assert!(matches!(Emulator::start(saved_in(file.path())), Err(Error::UnreadableState { .. })));
    let newer = json!({"format": 2}).to_string();
    fs::write(&file, &newer).unwrap();
    assert!(matches!(Emulator::start(saved_in(file.path())), Err(Error::NewerState { format: 2, .. })));
    assert_eq!(fs::read_to_string(&file).unwrap(), newer);
}

#[tokio::test]
async fn a_write_that_cannot_be_saved_does_not_happen() {
    let folder = tempfile::tempdir().unwrap();
    let api = Api::with(saved_in(&folder.path().join("missing/gke.json"))).await;
    assert_refused(api.create(ADMIN, samples::vmware_admin(V32)).await, "UNAVAILABLE", "cannot save");
    assert_refused(api.try_get(ADMIN).await, "NOT_FOUND", ADMIN);
    assert_eq!(api.emulator.writes(), []);
}
