//! Version changes.

use std::time::Duration;

use serde_json::{Value, json};

use super::service::{CLUSTER, POOL, SLOW, Service, VERSION, pool};

pub const NEXT_MINOR: &str = "1.32.100-gke.106";

/// The masks of the updates since the last call: those that only validate, or the others.
fn masks(service: &Service, only_validating: bool) -> Vec<String> {
    let requests = service.proxy.take_requests().into_iter();
    let updates = requests.filter(|it| it.method == "PATCH" && it.target.contains("validateOnly") == only_validating);
    updates
        .map(|it| it.target.split("updateMask=").nth(1).unwrap().split('&').next().unwrap().replace("%2C", ","))
        .collect()
}

fn version_of(service: &Service, pool: &str) -> Value {
    service.get(&format!("{CLUSTER}/vmwareNodePools/{pool}"))["onPremVersion"].take()
}

/// A site with the unpinned pool `workers` and the pool `pinned`, whose admin cluster is ready for the next version.
fn with_a_pinned_pool(operation_time: Duration) -> Service {
    let service = Service::new(operation_time).with_files();
    service.project.write("pinned.yaml", &format!("{}  onPremVersion: {VERSION}\n", pool("site", "pinned")));
    let bundle = format!("{NEXT_MINOR}\n  platformConfig: {{requiredPlatformVersion: {VERSION}}}");
    service.project.edit("admin.yaml", VERSION, &bundle);
    service.converges("");
    service.proxy.take_requests();
    service
}

#[test]
fn one_apply_upgrades_the_admin_cluster_then_the_cluster_then_the_pool() {
    let service = Service::applied();
    service.project.edit("admin.yaml", VERSION, NEXT_MINOR).edit("site.yaml", VERSION, NEXT_MINOR);
    service.project.edit("pool.yaml", "spec:\n", &format!("spec:\n  onPremVersion: {NEXT_MINOR}\n"));
    service.converges("");
    assert_eq!(service.writes()[3..], ["patch admin", "patch admin", "patch site", "patch site", "patch workers"]);
    assert_eq!(masks(&service, false)[..2], ["onPremVersion", "annotations"]);
}

#[test]
fn an_impossible_version_is_refused_at_its_line_with_the_way_forward() {
    let service = Service::applied();
    let cases = [
        ("1.33.0-gke.799", "1.31.100-gke.136 → 1.32.700-gke.64 → 1.33.0-gke.799"),
        ("1.31.0-gke.889", "cannot go back"),
        ("1.31.100-gke.999", "the versions on offer are 1.31.200-gke.58"),
        ("1.31.200-gke.58", "while its admin cluster is at 1.31.100-gke.136"),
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

#[test]
fn a_pinned_pool_stays_behind_and_the_others_follow_balancers_first() {
    let service = with_a_pinned_pool(Duration::ZERO);
    service.project.write("z.yaml", &pool("site", "z").replace("taints: []", "enableLoadBalancer: true"));
    service.converges("");
    service.project.edit("site.yaml", VERSION, NEXT_MINOR);
    let plan = service.run("plan").succeeds().says("upgradePolicy.controlPlaneOnly");
    plan.says("pools that roll: VmwareNodePool/site/workers, VmwareNodePool/site/z")
        .says("stay: VmwareNodePool/site/pinned");
    assert_eq!(masks(&service, true), ["upgradePolicy", "onPremVersion"]);
    service.converges("").never_says("outside");
    assert_eq!(
        masks(&service, false),
        ["upgradePolicy", "onPremVersion", "annotations", "onPremVersion", "onPremVersion"]
    );
    assert_eq!(service.writes()[8..], ["patch z", "patch workers"]);
    assert_eq!(["pinned", "workers", "z"].map(|pool| version_of(&service, pool)), [VERSION, NEXT_MINOR, NEXT_MINOR]);

    service.project.edit("pinned.yaml", VERSION, NEXT_MINOR).edit("pinned.yaml", "Workers", "Caught up");
    service.converges("");
    assert_eq!(masks(&service, false)[1..], ["onPremVersion", "displayName,annotations"]);
    assert_eq!(
        (version_of(&service, "pinned"), &service.get(CLUSTER)["upgradePolicy"]),
        (json!(NEXT_MINOR), &json!(null))
    );

    service.project.edit("pinned.yaml", NEXT_MINOR, VERSION);
    service.converges("").never_says("warning");
    service.project.edit("pinned.yaml", &format!("  onPremVersion: {VERSION}\n"), "");
    service.converges("");
    assert_eq!(version_of(&service, "pinned"), NEXT_MINOR);
}

#[test]
fn a_kill_between_the_requests_of_an_upgrade_is_survived() {
    let service = with_a_pinned_pool(SLOW / 4);
    service.project.edit("site.yaml", VERSION, NEXT_MINOR);
    service.kill_during("apply --yes", "patch site");
    service.kill_during("apply --yes", "patch site");
    service.converges("");
    assert_eq!(["pinned", "workers"].map(|pool| version_of(&service, pool)), [VERSION, NEXT_MINOR]);
    service.project.edit("pinned.yaml", VERSION, NEXT_MINOR).edit("pinned.yaml", "Workers", "Caught up");
    service.kill_during("apply --yes", "patch pinned");
    service.converges("");
}

#[test]
fn the_plan_names_every_pool_that_rolls_and_refuses_a_pin_that_cannot_hold() {
    let service = with_a_pinned_pool(Duration::ZERO);
    service
        .post(&format!("{CLUSTER}/vmwareNodePools?vmwareNodePoolId=theirs"), json!({"config": {"imageType": "cos"}}));
    service.project.edit("site.yaml", VERSION, NEXT_MINOR).edit(
        "pinned.yaml",
        "taints: []",
        "enableLoadBalancer: true",
    );
    service.refuses("apply --yes").says("VmwareNodePool/site/pinned balances load");
    service.project.edit("pinned.yaml", "enableLoadBalancer: true", "taints: []");
    service.project.edit("site.yaml", "spec:\n", "spec:\n  upgradePolicy: {controlPlaneOnly: false}\n");
    service.refuses("apply --yes").says("would take VmwareNodePool/site/pinned along");

    service.project.edit("pinned.yaml", VERSION, NEXT_MINOR);
    let plan = service.run("plan -o json").succeeds().says("VmwareNodePool/site/theirs");
    assert!(plan.changes().contains(&"update VmwareNodePool/site/workers".to_owned()));
    service.converges("");
    assert_eq!(["pinned", "workers", "theirs"].map(|pool| version_of(&service, pool)), [NEXT_MINOR; 3]);
}

#[test]
fn a_policy_in_the_file_keeps_the_pools_where_they_are() {
    let service = Service::applied();
    service.project.edit("admin.yaml", VERSION, NEXT_MINOR).edit("site.yaml", VERSION, NEXT_MINOR);
    service.project.edit("site.yaml", "spec:\n", "spec:\n  upgradePolicy: {controlPlaneOnly: true}\n");
    service.converges("");
    assert_eq!(service.get(POOL)["onPremVersion"], VERSION);
}

#[test]
fn up_to_1_30_the_user_clusters_go_before_their_admin_cluster() {
    let (service, old, new) = (Service::new(Duration::ZERO).with_files(), "1.30.600-gke.68", "1.30.700-gke.56");
    service.project.edit("admin.yaml", VERSION, old).edit("site.yaml", VERSION, old);
    service.converges("");
    service.project.edit("admin.yaml", old, new).edit("site.yaml", old, new);
    service.run("apply --yes --target VmwareAdminCluster/admin").fails().says("VmwareCluster/site must go first");
    service.converges("").says("upgraded after VmwareCluster/site");
    assert_eq!(service.writes()[3..], ["patch admin", "patch site", "patch site", "patch admin", "patch admin"]);
}

#[test]
fn what_only_gkectl_supports_is_a_warning() {
    let service = Service::new(Duration::ZERO).with_files();
    service.project.edit("admin.yaml", VERSION, NEXT_MINOR).edit("site.yaml", VERSION, NEXT_MINOR);
    service.converges("").never_says("gkectl");
    for (file, old, new, what) in [
        ("admin.yaml", NEXT_MINOR, "1.33.200-gke.70", "from 1.32 to 1.33; that needs `gkectl`"),
        ("site.yaml", "vmTrackingEnabled: false", "enableAdvancedCluster: true", "make a cluster an advanced one"),
    ] {
        service.project.edit(file, old, new);
        service.converges("").says(what);
    }
    service.run("plan").succeeds().never_says("gkectl");
    service.run("validate").succeeds().says("create an advanced cluster before 1.33.200");
    service.project.edit("admin.yaml", "name: admin", &format!("name: {}", "a".repeat(21)));
    service.run("validate").succeeds().says("more than 20 characters");
    service.project.edit("pool.yaml", "name: workers", &format!("name: {}", "w".repeat(41)));
    service.run("validate").fails().says("up to 40");
}

#[test]
fn a_version_that_is_left_to_others_does_not_stand_in_the_way_of_other_changes() {
    let service = with_a_pinned_pool(Duration::ZERO);
    service.project.edit(
        "windlass.yaml",
        "google:",
        "ignore: [{target: VmwareCluster/site, fields: [spec.onPremVersion]}]\ngoogle:",
    );
    service.edit(CLUSTER, "onPremVersion", json!(NEXT_MINOR));
    service.project.edit("site.yaml", "first", "second").edit("pinned.yaml", VERSION, NEXT_MINOR);
    service.converges("").never_says("pools that");
}
