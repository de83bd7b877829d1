//! Several people apply one stack of clusters and objects at once.

use serde_json::{Value, json};
use windlass_testkit::Fault;

use super::rig::{APPLY, Rig, Running, Version, has_faulted, writes};
use super::setting;

const TEAM: u64 = 8;

/// Applies eight editions at once. All succeed, and one of them is left whole.
fn crowd(rig: &Rig, first_edition: u64, shares_a_store: bool) {
    let versions: Vec<_> = (first_edition..first_edition + TEAM).map(Version::edition).collect();
    let start = |version: &Version| {
        if !shares_a_store {
            rig.change_machine();
        }
        rig.start(&format!("{APPLY} --lock-timeout 30m {}", rig.checkout(*version)))
    };
    for run in versions.iter().map(start).collect::<Vec<_>>() {
        run.finish().succeeds();
    }
    let live = rig.live();
    let winner = versions.iter().find(|version| version.expected() == live);
    rig.assert_is(*winner.unwrap_or_else(|| panic!("no version is whole: {live:#?}")));
}

#[test]
#[ignore = "slow: a crowd"]
fn eight_applies_with_a_store_each_leave_exactly_one_version() {
    let rig = Rig::applied();
    (0..setting("CROWDS", 1)).for_each(|round| crowd(&rig, 1 + round * TEAM, false));
}

#[test]
#[ignore = "slow: a crowd"]
fn eight_first_applies_with_one_store_leave_exactly_one_version() {
    (0..setting("CROWDS", 1)).for_each(|_| crowd(&Rig::with_own_namespace(), 0, true));
}

/// Ana's apply, which holds its locks for as long as Google's operations are held.
fn holder(rig: &Rig, version: Version) -> Running {
    let before = rig.google.writes().len();
    rig.google.hold_operations(true);
    let mut run = rig.spawn(rig.command(&format!("{APPLY} {}", rig.checkout(version))).env("USER", "ana"));
    run.until("an operation has started", || rig.google.writes().len() > before);
    run
}

#[test]
fn the_second_apply_names_the_holder_waits_and_plans_again_while_plans_go_ahead() {
    let rig = Rig::applied();
    let first = holder(&rig, Version::edition(1));
    rig.declare(Version::edition(2)).run("plan").succeeds();
    rig.run(&format!("{APPLY} --lock-timeout 50ms")).fails().says("ana@").says("--lock-timeout");
    let mut second = rig.change_machine().start(APPLY);
    second.until_it_says("waiting for ana@");
    rig.google.hold_operations(false);
    first.finish().succeeds();
    second.finish().succeeds().says("the plan is made again");
    rig.assert_is(Version::edition(2));
}

#[test]
fn the_lock_of_a_run_that_died_on_another_machine_frees_itself() {
    let (rig, next) = (Rig::applied(), Version::edition(1));
    holder(&rig, next).kill();
    rig.google.hold_operations(false);
    let lease = rig.cluster.get(&rig.lease_path()).unwrap();
    assert!(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap() < 30);
    let mut process: Value =
        serde_json::from_str(lease["metadata"]["annotations"]["windlass/holder"].as_str().unwrap()).unwrap();
    process["machine"] = "another".into();
    // A shorter Lease runs out in the same way, and sooner.
    let spec = if setting("FULL_LEASE", 0) == 1 { json!({}) } else { json!({"leaseDurationSeconds": 2}) };
    let annotations = json!({"windlass/holder": process.to_string()});
    rig.cluster.patch(&rig.lease_path(), &json!({"metadata": {"annotations": annotations}, "spec": spec}));
    rig.declare(next).change_machine().run(&format!("{APPLY} --lock-timeout 0s")).succeeds().says("waiting for ana@");
    rig.assert_is(next);
}

#[test]
fn a_run_that_loses_its_lease_starts_nothing_more_in_googles_api_either() {
    let rig = Rig::applied();
    let mut run = holder(&rig, Version::edition(1));
    let before = rig.google.writes();
    rig.cluster
        .patch(&rig.lease_path(), &json!({"metadata": {"annotations": null}, "spec": {"holderIdentity": "bo@desk"}}));
    rig.kube_proxy.take_requests();
    run.until("it looks at the Lease", || rig.kube_proxy.requests().iter().any(|request| request.method == "GET"));
    run.finish().fails().says("lost its lock").says("still running");
    assert_eq!(rig.google.writes(), before);
    assert_eq!(rig.cluster.get(&rig.lease_path()).unwrap()["spec"]["holderIdentity"], "bo@desk");
}

#[test]
fn the_lease_is_held_until_pools_are_pruned() {
    let rig = Rig::applied();
    rig.google_proxy.fail_once(Fault::HangAfter, writes("DELETE", "only-0"));
    let mut run = rig.declare(Version::edition(1)).start(APPLY);
    run.until("the pool is being deleted", || has_faulted(&rig.google_proxy));
    assert!(rig.cluster.get(&rig.lease_path()).unwrap()["spec"]["holderIdentity"].is_string());
}

#[test]
fn a_whole_run_between_the_reading_of_googles_api_and_of_the_lease_is_noticed() {
    let rig = Rig::applied();
    // Only the checks of its plan, which lie between those two readings, are kept waiting.
    let is_its_check = |request: &windlass_testkit::ProxiedRequest| request.body.contains("edition 2");
    rig.google_proxy.set_rule(move |request| is_its_check(request).then_some(Fault::TooManyRequests));
    let mut slow = rig.start(&format!("{APPLY} {}", rig.checkout(Version::edition(2))));
    slow.until("it has read Google's API", || has_faulted(&rig.google_proxy));
    rig.change_machine().declare(Version::edition(1)).run(APPLY).succeeds();
    rig.google_proxy.heal();
    slow.finish().succeeds();
    rig.assert_is(Version::edition(2));
}

#[test]
fn a_write_that_is_being_retried_stops_once_the_lease_is_lost() {
    let rig = Rig::applied();
    let is_prune =
        |request: &windlass_testkit::ProxiedRequest| request.method == "DELETE" && !request.target.contains("dryRun");
    rig.kube_proxy.set_rule(move |request| is_prune(request).then_some(Fault::TooManyRequests));
    let mut run = rig.declare(Version::edition(1)).start(APPLY);
    run.until("a prune is throttled", || has_faulted(&rig.kube_proxy));
    rig.cluster
        .patch(&rig.lease_path(), &json!({"metadata": {"annotations": null}, "spec": {"holderIdentity": "bo@desk"}}));
    run.finish().fails().says("cannot delete it: this run has lost its lock");
}
