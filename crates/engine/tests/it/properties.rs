//! What holds for any graph, with any failures.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use windlass_engine::{Dependency, Outcome, Pace, Rollout, Until};

use crate::world::{Deed, SITES, Thing, World, address, carry_out, converge, make_plan, name};

fn stacks() -> impl Strategy<Value = (Vec<Thing>, Vec<Dependency>)> {
    let thing = (0..SITES.len(), 0..4u8, 0..3u8).prop_map(|(site, step, value)| Thing { site, step, value });
    let until = prop::sample::select(&[Until::PreferablyWritten, Until::Written, Until::Ready][..]);
    (prop::collection::vec(thing, 1..12), prop::collection::vec((0..12usize, 0..12usize, until), 0..14)).prop_map(
        |(things, edges)| {
            let forward = edges.into_iter().filter(|(dependant, on, _)| on < dependant && *dependant < things.len());
            let dependencies = forward.map(|(dependant, on, until)| Dependency { dependant, on, until }).collect();
            (things, dependencies)
        },
    )
}

fn world_with_orphan() -> World {
    let world = World::default();
    world.state().live.insert(address(0, "orphan"), json!({}));
    world
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_apply_keeps_the_order_prunes_a_site_last_and_leaves_an_empty_plan((things, dependencies) in stacks(), max_sites in prop::option::of(1..3usize)) {
        let world = world_with_orphan();
        let graph = world.graph(&things, dependencies.clone());
        let results = carry_out(&graph, make_plan(&graph), Rollout { rest: Pace { max_sites, ..Pace::default() }, ..Rollout::default() });
        prop_assert!(results.changes.iter().all(|(_, outcome)| *outcome == Outcome::Done));

        let deeds = world.state().deeds.clone();
        let when = |deed: Deed| deeds.iter().position(|other| *other == deed).unwrap();
        for Dependency { dependant, on, until } in dependencies {
            let awaited = if until == Until::Ready { Deed::Readied(name(on)) } else { Deed::Wrote(name(on)) };
            prop_assert!(when(awaited) < when(Deed::Wrote(name(dependant))));
        }
        for node in (0..things.len()).filter(|&node| things[node].site == 0) {
            prop_assert!(when(Deed::Readied(name(node))) < when(Deed::Removed("orphan".into())));
        }
        prop_assert_eq!(make_plan(&graph).changes().count(), 0);
    }

    #[test]
    fn without_dependencies_a_site_is_written_step_by_step((things, _) in stacks()) {
        let world = World::default();
        converge(&world.graph(&things, Vec::new()));
        let deeds = world.state().deeds.clone();
        let when = |position: usize| deeds.iter().position(|deed| *deed == Deed::Wrote(name(position)));
        for (early, late) in (0..things.len()).flat_map(|a| (0..things.len()).map(move |b| (a, b))) {
            prop_assert!(things[early].site != things[late].site || things[early].step >= things[late].step || when(early) < when(late));
        }
    }

    #[test]
    fn a_failure_skips_exactly_its_dependants_and_their_sites_prune((things, dependencies) in stacks(), failing in any::<prop::sample::Index>()) {
        let (world, failing) = (world_with_orphan(), failing.index(things.len()));
        world.state().rejects.insert(name(failing));
        let results = converge(&world.graph(&things, dependencies.clone()));

        let mut expected = vec![Outcome::Done; things.len()];
        expected[failing] = Outcome::Failed;
        for node in 0..things.len() {
            if dependencies.iter().any(|edge| edge.dependant == node && expected[edge.on] != Outcome::Done) {
                expected[node] = Outcome::Skipped;
            }
        }
        let is_pruned = (0..things.len()).all(|node| things[node].site != 0 || expected[node] == Outcome::Done);
        expected.push(if is_pruned { Outcome::Done } else { Outcome::Skipped });
        prop_assert_eq!(results.changes.iter().map(|(_, outcome)| *outcome).collect::<Vec<_>>(), expected);
        prop_assert_eq!(world.state().live.contains_key(&address(0, "orphan")), !is_pruned);
    }
}
