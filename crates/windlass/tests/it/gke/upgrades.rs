//! Version changes.

use std::time::Duration;

use super::service::{Service, VERSION};

const NEXT_MINOR: &str = "1.32.100-gke.106";

#[test]
fn one_apply_upgrades_the_admin_cluster_then_the_cluster_then_the_pool() {
    let service = Service::applied();
    service.project.edit("admin.yaml", VERSION, NEXT_MINOR).edit("site.yaml", VERSION, NEXT_MINOR);
    service.project.edit("pool.yaml", "spec:\n", &format!("spec:\n  onPremVersion: {NEXT_MINOR}\n"));
    service.converges("");
    assert_eq!(service.writes()[3..], ["patch admin", "patch site", "patch workers"]);
}

#[test]
fn an_impossible_version_is_refused_at_its_line_with_the_way_forward() {
    let service = Service::applied();
    let cases = [
        ("1.33.0-gke.799", "1.31.100-gke.136 → 1.32.100-gke.106 → 1.33.0-gke.799"),
        ("1.31.0-gke.889", "cannot go back"),
        ("1.31.900-gke.1", "the versions on offer are 1.31.200-gke.58"),
        ("1.31.200-gke.58", "first needs VmwareAdminCluster/admin to go from 1.31.100-gke.136"),
        (NEXT_MINOR, "upgrade the admin cluster too"),
    ];
    for (version, explanation) in cases {
        service.project.edit("site.yaml", VERSION, version);
        service.refuses("apply --yes").says(explanation).says("site.yaml:8");
        service.project.edit("site.yaml", version, VERSION);
    }
    service.project.edit("pool.yaml", "spec:\n", &format!("spec:\n  onPremVersion: {NEXT_MINOR}\n"));
    service.refuses("apply --yes").says("upgrade the cluster too");
}

#[test]
fn a_missing_bundle_is_named_and_can_be_installed_in_the_same_apply() {
    let service = Service::new(Duration::ZERO).with_files();
    service.project.edit("admin.yaml", VERSION, NEXT_MINOR).edit("site.yaml", VERSION, NEXT_MINOR);
    service.converges("");
    service.project.write("older.yaml", &super::service::cluster("older"));
    service.refuses("apply --yes").says(&format!("platformConfig.requiredPlatformVersion: {VERSION}"));
    service.project.edit(
        "admin.yaml",
        "spec:\n",
        &format!("spec:\n  platformConfig: {{requiredPlatformVersion: {VERSION}}}\n"),
    );
    service.converges("");
    assert_eq!(service.writes()[3..], ["patch admin", "create older"]);
}
