//! After `kill -9` at any moment, the same command finishes the job.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use fastrand::Rng;
use windlass_testkit::AuditMark;

use super::rig::{APPLY, DESTROY, REBUILD, Rig, Version, is_write};
use super::setting;

/// How many stacks go through their lives side by side. Most of a life is spent waiting.
const LANES: u64 = 2;

/// One step in a stack's life.
#[derive(Clone, Copy, Debug)]
struct Phase {
    command: &'static str,
    version: Version,
    /// About how many requests it makes, and how many of them write.
    requests: usize,
    writes: usize,
}

fn life() -> [Phase; 4] {
    let updated = Version { edition: 1, role: 1, ..Version::default() };
    [
        Phase { command: APPLY, version: Version::default(), requests: 100, writes: 13 },
        Phase { command: APPLY, version: updated, requests: 100, writes: 14 },
        Phase { command: REBUILD, version: Version { network: 1, ..updated }, requests: 100, writes: 8 },
        Phase { command: DESTROY, version: updated, requests: 70, writes: 12 },
    ]
}

#[test]
fn every_rerun_after_a_random_kill_ends_with_exactly_the_expected_resources() {
    let (seed, kills) = (setting("SEED", 1), setting("KILLS", 8));
    std::thread::scope(|scope| {
        for lane in 0..LANES {
            let lives = move || {
                let rig = if lane % 2 == 0 { Rig::new() } else { Rig::with_own_namespace() };
                let (mut random, mut killed) = (Rng::with_seed(seed * LANES + lane), 0);
                while killed < kills.div_ceil(LANES) {
                    life().into_iter().for_each(|phase| go_through(&rig, phase, &mut random, &mut killed));
                }
            };
            scope.spawn(lives);
        }
    });
}

/// Kills the command, and sometimes its re-runs too, then lets one finish. Every other re-run has an empty home.
fn go_through(rig: &Rig, phase: Phase, random: &mut Rng, killed: &mut u64) {
    let mark = rig.declare(phase.version).cluster.audit_mark();
    rig.without_duplicates(|| {
        while kill_somewhere(rig, phase, random) {
            *killed += 1;
            if killed.is_multiple_of(2) {
                rig.change_machine();
            }
            if random.bool() {
                rig.run(phase.command).succeeds();
                break;
            }
        }
    });
    assert_no_object_was_written_twice(rig, mark);
    if phase.command == DESTROY { rig.assert_is_destroyed() } else { rig.assert_is(phase.version) }
}

/// Kills a run within a few milliseconds of a random request. Returns false if it succeeded before that.
fn kill_somewhere(rig: &Rig, phase: Phase, random: &mut Rng) -> bool {
    let only_writes = random.bool();
    let mut countdown = random.usize(1..=if only_writes { phase.writes } else { phase.requests });
    let delay = Duration::from_micros(random.u64(..8000));
    let (sender, requests) = mpsc::channel();
    for proxy in [&rig.google_proxy, &rig.kube_proxy] {
        let sender = sender.clone();
        proxy.set_rule(move |request| {
            let _ = (!only_writes || is_write(request)).then(|| sender.send(()));
            None
        });
    }
    let mut run = rig.start(phase.command);
    while countdown > 0 && !run.has_ended() {
        countdown -= usize::from(requests.recv_timeout(Duration::from_millis(20)).is_ok());
    }
    std::thread::sleep(delay);
    let ran = run.kill();
    ran.code.is_none() || ran.succeeds().code.is_none()
}

/// The lock, the inventory and their Namespace are written more than once by design.
fn assert_no_object_was_written_twice(rig: &Rig, mark: AuditMark) {
    let mut seen = BTreeSet::new();
    for write in rig.cluster.writes_since(mark, &rig.user.name) {
        if write.status < 300 && !write.name.ends_with(&rig.name) {
            assert!(seen.insert((write.verb.clone(), write.uri.clone())), "accepted twice: {write:?}");
        }
    }
}

#[test]
fn a_running_operation_is_picked_up_with_or_without_the_journal() {
    for is_elsewhere in [false, true] {
        let rig = Rig::new();
        rig.without_duplicates(|| {
            rig.google.hold_operations(true);
            let mut first = rig.start(APPLY);
            first.until("the cluster is being made", || {
                rig.google.writes().contains(&"create vmwareClusters/site".into())
            });
            first.kill();
            if is_elsewhere {
                rig.change_machine();
            }
            rig.run("plan").succeeds().says("an operation is running");
            let mut second = rig.start(APPLY);
            second.until_it_says("/operations/");
            rig.google.hold_operations(false);
            second.finish().succeeds();
        });
        rig.assert_is(Version::default());
    }
}
