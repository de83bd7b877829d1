//! Ctrl-C, SIGTERM and SIGHUP.

use rustix::process::Signal;
use windlass_testkit::{Fault, ProxiedRequest};

use super::rig::{APPLY, Rig, Version, has_faulted, writes};

#[test]
fn the_first_signal_starts_nothing_new_and_records_what_is_still_running() {
    let rig = Rig::applied();
    for (edition, signal) in [(1, Signal::INT), (2, Signal::TERM), (3, Signal::HUP)] {
        let version = Version::edition(edition);
        rig.declare(version).without_duplicates(|| {
            let before = rig.google.writes().len();
            rig.google.hold_operations(true);
            let mut run = rig.start(APPLY);
            run.until("the cluster is being updated", || rig.google.writes().len() > before);
            rig.take_writes();
            run.signal(signal);
            run.finish().exits(130).says("still running").says("/operations/").says("Left to do");
            assert!(rig.take_writes().iter().all(|write| write.contains("/windlass-")));
            assert!(rig.cluster.get(&rig.lease_path()).unwrap()["spec"]["holderIdentity"].is_null());
            rig.run("history").succeeds().says("interrupted");
            rig.run(&format!("history --run {}", 2 * edition)).succeeds().says("/operations/");
            rig.google.hold_operations(false);
            rig.run(APPLY).succeeds();
        });
        rig.assert_is(version);
    }
}

#[test]
fn the_second_signal_does_not_wait_for_a_request_in_flight() {
    let rig = Rig::new();
    rig.kube_proxy.fail_once(Fault::HangAfter, writes("PATCH", "secrets/login"));
    let mut run = rig.start(APPLY);
    run.until("a write hangs", || has_faulted(&rig.kube_proxy));
    run.signal(Signal::INT);
    run.until_it_says("Interrupt again");
    run.signal(Signal::INT);
    run.finish().exits(130).never_says("Left to do");
    rig.run("history").succeeds().says("interrupted");
    rig.run(APPLY).succeeds();
    rig.assert_is(Version::default());
}

#[test]
fn a_signal_while_planning_changes_nothing() {
    let rig = Rig::new();
    rig.google_proxy.fail_once(Fault::HangAfter, |_| true);
    let mut run = rig.start(APPLY);
    run.until("a read hangs", || has_faulted(&rig.google_proxy));
    run.signal(Signal::TERM);
    run.finish().exits(130).says("nothing was changed");
    assert_eq!(rig.take_writes(), [""; 0]);
}

#[test]
fn a_signal_to_the_process_and_then_to_its_group_counts_once() {
    let rig = Rig::new();
    rig.google.hold_operations(true);
    let mut run = rig.start(APPLY);
    run.until("an operation runs", || !rig.google.writes().is_empty());
    run.signal(Signal::TERM);
    run.signal(Signal::INT);
    run.finish().exits(130).says("Left to do");
}

#[test]
fn a_throttled_write_is_not_sent_again_after_a_signal() {
    for is_google in [false, true] {
        let rig = Rig::applied();
        let proxy = if is_google { &rig.google_proxy } else { &rig.kube_proxy };
        let is_delete = |request: &ProxiedRequest| request.method == "DELETE" && !request.target.contains("dryRun");
        proxy.set_rule(move |request| is_delete(request).then_some(Fault::TooManyRequests));
        let mut run = rig.declare(Version::edition(1)).start(APPLY);
        run.until("a delete is throttled", || has_faulted(proxy));
        run.signal(Signal::INT);
        // With the throttle still on, it would otherwise go on trying for minutes and then blame the server.
        run.finish().exits(130).never_says("429");
        proxy.heal();
        rig.run(APPLY).succeeds();
        rig.assert_is(Version::edition(1));
    }
}
