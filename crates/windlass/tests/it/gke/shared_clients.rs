//! Other people's tools and files. gcloud and OpenTofu are found on PATH, set up to talk to `GKE_ENDPOINT`.

use std::path::PathBuf;
use std::process::Command;

use super::adoption::adopts_unchanged;
use super::methods::{swamp_service, tour};
use super::service::{Service, VERSION};
use crate::harness::Ran;

fn shared(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("WINDLASS_TEST_SHARED").expect("WINDLASS_TEST_SHARED is set")).join(path)
}

/// Without its wrapper, a client would talk to Google itself.
fn client(program: &str, service: &Service) -> Command {
    assert!(std::env::var_os("GKE_CLIENTS_DIR").is_some(), "gcloud and tofu must be wrapped to use GKE_ENDPOINT");
    let mut command = Command::new(program);
    command.env("GKE_ENDPOINT", &service.url);
    command
}

#[test]
#[ignore = "needs gcloud"]
fn gcloud_reads_what_windlass_created() {
    let service = Service::applied();
    let describe = |what: &str| {
        let line = format!("container vmware {what} --project=acme-edge --location=us-west1 --format=json");
        Ran::of(client("gcloud", &service).args(line.split(' '))).succeeds().json()
    };
    assert_eq!(describe("clusters describe site")["onPremVersion"], VERSION);
    assert_eq!(describe("node-pools describe workers --cluster=site")["config"]["replicas"], "3");
}

#[test]
#[ignore = "needs OpenTofu and the shared folder"]
fn what_opentofu_created_is_exported_and_adopted_with_no_change() {
    let service = Service::altered(Default::default(), |router| router);
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(shared("cases/gke/tofu/main.tf"), folder.path().join("main.tf")).unwrap();
    for arguments in [&["init"][..], &["apply", "-auto-approve"]] {
        Ran::of(client("tofu", &service).current_dir(folder.path()).args(arguments)).succeeds();
    }
    let addresses =
        "VmwareAdminCluster/vm-admin VmwareCluster/vm-site BareMetalAdminCluster/bm-admin BareMetalCluster/bm-site";
    service.project.write("sites.yaml", &service.run(&format!("export {addresses}")).succeeds().stdout);
    adopts_unchanged(&service, 6);
}

#[test]
#[ignore = "needs the shared folder"]
fn a_swamp_repository_runs_every_method() {
    let service = swamp_service();
    service.project.copy_from(&shared("cases/swamp"));
    tour(&service);
}

#[test]
#[ignore = "needs the shared folder"]
fn a_swamp_repository_applies_as_a_stack() {
    let mut service = swamp_service();
    service.project = service.project.with_env("WINDLASS_STACK", "edge");
    service.project.copy_from(&shared("cases/swamp"));
    assert_eq!(service.converges("").changes().len(), 6);
}
