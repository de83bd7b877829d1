//! Waves, references, unreachable sites and races.

use std::sync::Arc;

use serde_json::json;
use windlass_engine::*;
use windlass_model::*;

use crate::world::{Deed, Thing, World, address, carry_out, carry_out_excusing, converge, make_plan, name};

fn one_on_each_site(value: u8) -> Vec<Thing> {
    (0..3).map(|site| Thing { site, step: 0, value }).collect()
}

fn stages(sites: &[&str]) -> Rollout {
    Rollout {
        stages: sites.iter().map(|site| ([(*site).to_owned()].into(), Pace::default())).collect(),
        ..Rollout::default()
    }
}

fn one_at_a_time(max_failures: usize) -> Rollout {
    Rollout { rest: Pace { max_sites: Some(1), max_failures, ..Pace::default() }, ..Rollout::default() }
}

fn outcomes(results: &Results) -> Vec<Outcome> {
    results.changes.iter().map(|(_, outcome)| *outcome).collect()
}

#[test]
fn a_wave_is_ready_before_the_next_starts() {
    let world = World::default();
    let graph = world.graph(&one_on_each_site(1), Vec::new());
    carry_out(&graph, make_plan(&graph), stages(&["c", "a"]));
    let expected: Vec<_> = ["r2", "r0", "r1"]
        .iter()
        .flat_map(|name| [Deed::Wrote(name.to_string()), Deed::Readied(name.to_string())])
        .collect();
    assert_eq!(world.state().deeds, expected);
}

#[test]
fn a_rollout_stops_at_the_first_site_that_is_not_ready() {
    let world = World::default();
    world.state().never_ready.insert("r0".into());
    let graph = world.graph(&one_on_each_site(1), Vec::new());
    let results = carry_out(&graph, make_plan(&graph), one_at_a_time(0));
    assert_eq!(outcomes(&results), [Outcome::Failed, Outcome::Skipped, Outcome::Skipped]);
}

#[test]
fn a_rollout_goes_on_until_its_budget_of_failures_is_spent() {
    for (failing, last) in [(1, Outcome::Done), (2, Outcome::Skipped)] {
        let world = World::default();
        world.state().never_ready.extend((0..failing).map(name));
        let graph = world.graph(&one_on_each_site(1), Vec::new());
        let results = carry_out(&graph, make_plan(&graph), one_at_a_time(1));
        assert_eq!((outcomes(&results)[2], results.is_halted), (last, failing == 2));
    }
}

#[test]
fn what_was_broken_before_is_reported_and_holds_up_no_site() {
    let world = World::default();
    converge(&world.graph(&one_on_each_site(1), Vec::new()));
    world.state().never_ready.insert("r0".into());
    let graph = world.graph(&one_on_each_site(2), Vec::new());
    let results = carry_out_excusing(&graph, make_plan(&graph), stages(&["a"]), &["r0"]);
    assert_eq!((&results.broken_before[..], results.is_halted, results.problems.len()), (&[0][..], false, 1));
    assert_eq!(outcomes(&results)[1..], [Outcome::Done; 2]);
}

#[test]
fn an_unreachable_site_blocks_only_later_waves() {
    let world = World::default();
    world.state().unreachable.insert("a".into());
    let graph = world.graph(&one_on_each_site(1), Vec::new());
    assert_eq!(make_plan(&graph).unreachable().count(), 1);
    assert_eq!(outcomes(&carry_out(&graph, make_plan(&graph), stages(&["a"]))), [Outcome::Skipped; 2]);
    assert_eq!(outcomes(&converge(&graph)), [Outcome::Done; 2]);
}

#[test]
fn an_edit_between_plan_and_write_is_not_overwritten() {
    let world = World::default();
    converge(&world.graph(&one_on_each_site(1), Vec::new()));
    let graph = world.graph(&one_on_each_site(2), Vec::new());
    let plan = make_plan(&graph);
    world.state().live.insert(address(1, "r1"), json!({"value": 9}));
    let results = carry_out(&graph, plan, Rollout::default());
    assert_eq!(outcomes(&results), [Outcome::Done, Outcome::Failed, Outcome::Done]);
    assert_eq!(world.state().live[&address(1, "r1")], json!({"value": 9}));
}

/// Copies the `value` of the one resource that it refers to.
struct Copy([Reference; 1]);

impl Resolve for Copy {
    fn references(&self) -> &[Reference] {
        &self.0
    }

    fn resolve(&self, values: &[Marked]) -> Result<Marked, Vec<Problem>> {
        let path = FieldPath::keys(["value"]);
        let unknown = values[0].has_unknown_at(&path).then_some(path).into_iter().collect();
        Ok(Marked { value: json!({"value": values[0].value["value"]}), secret: Vec::new(), unknown })
    }
}

#[test]
fn a_reference_is_unknown_until_its_resource_is_written() {
    let world = World::default();
    let with_value = |value: u8| {
        let mut graph =
            world.graph(&one_on_each_site(value), vec![Dependency { dependant: 1, on: 0, until: Until::Ready }]);
        let reference = Reference { selector: (&address(0, "r0")).into(), reach: Reach::Stack, location: None };
        graph.nodes[1].template =
            Some(Template { resolver: Arc::new(Copy([reference])), inputs: vec![Input::Node(0)] });
        graph
    };
    for value in [1, 2] {
        let graph = with_value(value);
        assert_eq!(make_plan(&graph).nodes[1].decision.change().unwrap().fields[0].after, UNKNOWN);
        converge(&graph);
        assert_eq!(world.state().live[&address(1, "r1")], json!({"value": value}));
        assert_eq!(make_plan(&graph).changes().count(), 0);
    }
}

#[test]
fn pruning_goes_wave_by_wave_and_stops_at_a_failure() {
    let world = World::default();
    converge(&world.graph(&one_on_each_site(1), Vec::new()));
    world.state().rejects.insert("r0".into());
    let graph = world.graph(&[], Vec::new());
    let results = carry_out(&graph, make_plan(&graph), stages(&["c", "a"]));
    assert_eq!(outcomes(&results), [Outcome::Done, Outcome::Failed, Outcome::Skipped]);
    assert!(world.state().live.contains_key(&address(1, "r1")));
}

#[test]
fn a_lookup_on_an_unreachable_site_fails_the_run_and_holds_back_the_prune() {
    let world = World::default();
    world.state().live.insert(address(0, "predecessor"), json!({}));
    world.state().unreachable.insert("b".into());
    let mut graph = world.graph(&[Thing { site: 0, step: 0, value: 1 }], Vec::new());
    let selector = Selector::from(&address(1, "theirs"));
    let reference = Reference { selector: selector.clone(), reach: Reach::Live, location: None };
    graph.nodes[0].template = Some(Template {
        resolver: Arc::new(Copy([reference])),
        inputs: vec![Input::Live(TargetId::Cluster(1), selector)],
    });
    assert_eq!(make_plan(&graph).unreachable().count(), 1);
    assert_eq!(outcomes(&converge(&graph)), [Outcome::Skipped]);
}

fn on_one_site(steps: &[u8]) -> Vec<Thing> {
    steps.iter().map(|&step| Thing { site: 0, step, value: 1 }).collect()
}

fn writes(world: &World) -> Vec<Deed> {
    world.state().deeds.iter().filter(|deed| !matches!(deed, Deed::Readied(_))).cloned().collect()
}

#[test]
fn a_change_that_unblocks_another_goes_first() {
    let world = World::default();
    let guard = Address::new("", "Guard", None, "guard").on(Some("a"));
    world.state().live.extend([(guard.clone(), json!({})), (address(0, "leftover"), json!({}))]);
    world.state().blockers.insert("r0".into(), vec![address(0, "r1"), guard]);
    converge(&world.graph(&on_one_site(&[0, 1]), Vec::new()));
    let (wrote, removed) = (|name: &str| Deed::Wrote(name.into()), |name: &str| Deed::Removed(name.into()));
    assert_eq!(writes(&world), [removed("guard"), wrote("r1"), wrote("r0"), removed("leftover")]);
}

#[test]
fn giving_way_to_a_successor_is_a_replacement() {
    let world = World::default();
    world.state().live.insert(address(0, "old"), json!({}));
    world.state().blockers.insert("r1".into(), vec![address(0, "old")]);
    let graph = world.graph(&on_one_site(&[0, 1]), Vec::new());
    assert!(make_plan(&graph).removals[0].change.needs(Consent::Replace));
    world.state().rejects.insert("old".into());
    assert_eq!(outcomes(&converge(&graph)), [Outcome::Done, Outcome::Failed, Outcome::Failed]);
    world.state().rejects.clear();
    converge(&graph);
    assert_eq!(writes(&world), [Deed::Wrote("r0".into()), Deed::Removed("old".into()), Deed::Wrote("r1".into())]);
}

#[test]
fn changes_that_block_each_other_are_refused() {
    let world = World::default();
    world.state().blockers.extend([("r0".into(), vec![address(0, "r1")]), ("r1".into(), vec![address(0, "r0")])]);
    assert!(make_plan(&world.graph(&on_one_site(&[0, 0]), Vec::new())).problems[0].is_error());
}

#[test]
fn removing_all_that_a_stack_owns_needs_consent_from_three_on() {
    for (owned, keeps_one, asks) in [(2, false, false), (3, false, true), (3, true, false)] {
        let world = World::default();
        let graph = world.graph(&on_one_site(&[0]), Vec::new());
        if keeps_one {
            converge(&graph);
        }
        world.state().live.extend((0..owned).map(|number| (address(0, &format!("old-{number}")), json!({}))));
        assert_eq!(Consents::default().refusal(make_plan(&graph).changes(), Purpose::Converge).is_some(), asks);
    }
}
