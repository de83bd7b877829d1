//! The client against a service that goes the other way on each of the emulator's guesses.

use std::time::Duration;

use windlass_sandbox::gke::{Alternative, EmulatorSettings};

use super::service::{CLUSTER, POOL, Service, VERSION, document, pool};
use super::upgrades::NEXT_MINOR;

const MEMBERSHIP: &str = "projects/acme-edge/locations/global/memberships/admin";

/// Takes a site through its life. Every apply must leave an empty plan.
fn tour(alternatives: &[Alternative]) {
    let settings = EmulatorSettings {
        operation_time: Duration::from_millis(30),
        alternatives: alternatives.to_vec(),
        ..EmulatorSettings::default()
    };
    let service = Service::altered(settings, |router| router).with_files();
    let reference = "${{ ref('VmwareAdminCluster/admin').fleet.membership }}";
    let balancer = "  autoRepairConfig: {enabled: true}\n  loadBalancer: {metalLbConfig: {addressPools: [{pool: a, addresses: [10.1.0.0/28]}]}}\n";
    service.project.edit("site.yaml", MEMBERSHIP, reference).edit(
        "site.yaml",
        "spec:\n",
        &format!("spec:\n{balancer}"),
    );
    service.project.write("pinned.yaml", &format!("{}  onPremVersion: {VERSION}\n", pool("site", "pinned")));
    service.converges("");

    service.project.edit("site.yaml", "10.1.0.0/28", "10.1.0.0/27").edit(
        "site.yaml",
        "  autoRepairConfig: {enabled: true}\n",
        "",
    );
    service.project.edit("admin.yaml", VERSION, NEXT_MINOR).edit("site.yaml", VERSION, NEXT_MINOR);
    service.converges("");
    let pinned = service.get(&format!("{CLUSTER}/vmwareNodePools/pinned"));
    assert_eq!([&service.get(POOL)["onPremVersion"], &pinned["onPremVersion"]], [NEXT_MINOR, VERSION]);

    let failing = "spec:\n  annotations: {sandbox.windlass/fail: preflight}\n";
    service.project.edit("pool.yaml", "spec:\n", failing);
    service.run("apply --yes").fails();
    service.project.edit("pool.yaml", failing, "spec:\n").edit("pinned.yaml", VERSION, NEXT_MINOR);
    let enrolled = document("VmwareNodePool", "name: found, parent: site", "enroll: {}");
    for is_declared in [true, false, true] {
        if is_declared {
            service.project.write("found.yaml", &enrolled)
        } else {
            service.project.remove("found.yaml")
        };
        service.converges("");
    }
    service.run("destroy --yes --allow-data-loss").succeeds();
    assert_eq!(service.get(CLUSTER)["error"]["status"], "NOT_FOUND");
}

#[test]
fn a_site_lives_its_life_with_no_guess_reversed_and_with_all() {
    tour(&[]);
    tour(&Alternative::ALL);
}

#[test]
#[ignore = "slow: a sweep"]
fn a_site_lives_its_life_with_each_guess_reversed() {
    let fails = |alternative: &Alternative| std::panic::catch_unwind(|| tour(&[*alternative])).is_err();
    assert_eq!(Alternative::ALL.into_iter().filter(fails).collect::<Vec<_>>(), []);
}
