//! Requests that fail, and changes that fail.

use std::collections::BTreeSet;

use windlass_testkit::{Fault, FaultProxy};

use super::rig::{APPLY, DESTROY, REBUILD, Rig, Version, has_faulted};
use super::setting;

#[test]
fn a_stack_lives_its_whole_life_when_one_request_in_five_fails() {
    let (rig, seed) = (Rig::new(), setting("SEED", 1));
    let first = Version { filler: setting("OBJECTS", 40), ..Version::default() };
    let second = Version { edition: 1, role: 1, filler: first.filler / 2, ..first };
    let through_faults = |command: &str, seed: u64| {
        rig.google_proxy.fail_at_rate(0.2, seed);
        rig.kube_proxy.fail_at_rate(0.2, !seed);
        rig.without_duplicates(|| drop(rig.run(command).succeeds()));
        for proxy in [&rig.google_proxy, &rig.kube_proxy] {
            assert!(has_faulted(proxy));
            proxy.heal();
        }
    };
    for (step, (command, version)) in
        (0..).zip([(APPLY, first), (APPLY, second), (REBUILD, Version { network: 1, ..second })])
    {
        rig.declare(version);
        through_faults(command, seed * 4 + step);
        rig.assert_is(version);
    }
    through_faults(DESTROY, seed * 4 + 3);
    rig.assert_is_destroyed();
}

#[test]
fn no_read_that_is_refused_makes_anything_count_as_gone() {
    let rig = Rig::applied();
    rig.take_writes();
    rig.run(APPLY).succeeds();
    let reads = |proxy: &FaultProxy| proxy.take_requests().into_iter().map(|it| it.target).collect::<BTreeSet<_>>();
    for (proxy, reads) in [&rig.google_proxy, &rig.kube_proxy].map(|proxy| (proxy, reads(proxy))) {
        assert!(reads.len() >= 5);
        for read in reads {
            let refused = read.clone();
            proxy.set_rule(move |request| (request.target == refused).then_some(Fault::Status(403)));
            let ran = rig.run(APPLY);
            assert_eq!(rig.take_writes(), [""; 0], "with {read} refused:\n{}", ran.output());
        }
        proxy.heal();
    }
}

#[test]
fn after_a_failure_its_dependants_are_skipped_the_rest_is_done_and_nothing_is_pruned() {
    let (rig, next) = (Rig::applied(), Version::edition(1));
    let (pool, failing) = ("}}\", parent: site}\nspec:", "\n  annotations: {sandbox.windlass/fail: deploy}");
    rig.declare(next).project.edit("clusters.yaml", pool, &format!("{pool}{failing}"));
    let ran = rig.run(APPLY).fails();
    let (_, left) = ran.stdout.split_once("Left to do").unwrap();
    for address in ["VmwareNodePool/site/only-1", "VmwareNodePool/site/only-0", "/web"] {
        assert!(left.contains(address), "{address} is not in:{left}");
    }
    let live = rig.live();
    for resource in [
        "vmwareNodePools/workers edition 1",
        "vmwareNodePools/only-0 edition 0",
        "configmaps/only-0 e0",
        "deployments/web e0",
    ] {
        assert!(live.contains(resource), "{resource} is not in {live:#?}");
    }
    rig.declare(next).run(APPLY).succeeds();
    rig.assert_is(next);
}
