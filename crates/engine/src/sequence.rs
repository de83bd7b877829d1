//! The order that comes from what a change needs: what unblocks another goes first, and what is needed is removed last.

use std::collections::{HashMap, HashSet};

use windlass_model::{Address, Problem};

use crate::{Action, Consent, Decision, Dependency, Graph, Need, Order, Plan, Purpose, Removal, Timing, Until};

/// Puts each change behind those that block it. `uncovered` holds the orphans that a narrowed run leaves alone.
pub(crate) fn unblock(graph: &Graph, plan: &mut Plan, uncovered: &HashSet<Address>) {
    let Plan { nodes, removals, problems, order, .. } = plan;
    let node_at: HashMap<_, _> = nodes.iter().enumerate().map(|(at, node)| (&node.resource.address, at)).collect();
    let mut dependencies = Vec::new();
    for (dependant, node) in nodes.iter().enumerate() {
        let Some(change) = node.decision.change() else { continue };
        let (mut is_unblocked, mut out_of_reach) = (false, None);
        for blocker in change.blocked_by.iter().filter(|blocker| **blocker != change.address) {
            let declared = node_at.get(blocker).map(|&on| (on, &nodes[on].decision));
            let deletes_it = |it: &&mut Removal| it.change.address == *blocker && it.change.action != Action::Release;
            if let Some((on, Decision::Changed(_))) = declared {
                dependencies.push(Dependency { dependant, on, until: Until::Written });
                is_unblocked = true;
            } else if let Some(removal) = removals.iter_mut().find(deletes_it) {
                bring_forward(removal, &change.address);
                is_unblocked = true;
            } else if matches!(declared, Some((_, Decision::Excluded))) || uncovered.contains(blocker) {
                out_of_reach = Some(blocker);
            }
        }
        if let Some(blocker) = out_of_reach.filter(|_| !is_unblocked) {
            let problem = Problem::error(format!("{blocker} is in its way, and this run does not cover that"));
            problems.push(node.resource.blame(problem.hint("cover both, or run the whole stack")));
        }
    }
    if !dependencies.is_empty() {
        let resources: Vec<_> = nodes.iter().map(|node| &*node.resource).collect();
        dependencies.extend(graph.order.dependencies());
        match Order::new(&resources, dependencies, graph.order.barriers().to_vec()) {
            Ok(unblocking) => *order = unblocking,
            Err(cycles) => problems.extend(cycles.into_iter().map(|cycle| {
                cycle.hint("one of them cannot be written until another has changed: make the change in two runs")
            })),
        }
    }
}

/// What gives way to another of its kind is replaced under a new name, with the gap in service that a replacement has.
fn bring_forward(removal: &mut Removal, blocked: &Address) {
    let change = &mut removal.change;
    if removal.timing == Timing::First || removal.timing == Timing::ForSuccessor {
        return;
    }
    change.reason = format!("{}; goes first, as it blocks {blocked}", change.reason);
    removal.timing = Timing::First;
    if change.address.is(&blocked.group, &blocked.kind) {
        let because = format!("it must be deleted before {blocked} can take its place");
        change.needs.push(Need { consent: Consent::Replace, because });
        removal.timing = Timing::ForSuccessor;
    }
}

/// In a destroy the files still say what depends on what, also where no live resource does.
pub(crate) fn outlive_dependants(graph: &Graph, plan: &mut Plan) {
    if plan.purpose != Purpose::Destroy {
        return;
    }
    let mut dependants: HashMap<_, Vec<_>> = HashMap::new();
    for Dependency { dependant, on, .. } in graph.order.dependencies().filter(|it| it.until == Until::Ready) {
        let dependant = graph.nodes[dependant].resource.address.clone();
        dependants.entry(&graph.nodes[on].resource.address).or_default().push(dependant);
    }
    for removal in plan.removals.iter_mut().filter(|removal| !removal.need.is_served_by_dependants) {
        removal.need.outlives.extend(dependants.remove(&removal.change.address).unwrap_or_default());
    }
}

/// Numbers the turns of one target's removals: from the highest step down, and each after all that it outlives.
///
/// Where the two disagree, what must go first is brought forward. Holding the other back would let it outlast its
/// own controller.
pub(crate) fn number_turns(removals: &mut [Removal]) {
    let at: HashMap<_, _> = removals.iter().enumerate().map(|(at, it)| (&it.change.address, at)).collect();
    // A source outlives those that named it in `depends-on`.
    let mut dependants: HashMap<_, Vec<_>> = HashMap::new();
    for (position, removal) in removals.iter().enumerate() {
        for source in removal.provenance.iter().flat_map(|provenance| &provenance.after) {
            dependants.entry(source).or_default().push(position);
        }
    }
    let outlived = |removal: &Removal| {
        let source = removal.provenance.as_ref().filter(|_| !removal.need.is_served_by_dependants);
        let of_sources = source.and_then(|it| dependants.get(it.name.as_ref()?)).into_iter().flatten();
        removal.need.outlives.iter().filter_map(|other| at.get(other)).chain(of_sources).copied().collect()
    };
    let earlier: Vec<Vec<usize>> = removals.iter().map(outlived).collect();
    let mut urgency: Vec<_> = removals.iter().map(|removal| removal.step).collect();
    let mut raised: Vec<_> = (0..removals.len()).collect();
    while let Some(later) = raised.pop() {
        for &other in &earlier[later] {
            if urgency[other] < urgency[later] {
                urgency[other] = urgency[later];
                raised.push(other);
            }
        }
    }
    let priority: Vec<_> = urgency.into_iter().zip(removals.iter().map(|removal| removal.step)).collect();
    let mut turns = vec![None; removals.len()];
    for turn in 0.. {
        let left = || (0..turns.len()).filter(|&it| turns[it].is_none());
        let mut free: Vec<_> = left().filter(|&it| earlier[it].iter().all(|&other| turns[other].is_some())).collect();
        if free.is_empty() {
            // They need each other, so only the steps can decide.
            free = left().collect();
        }
        let Some(highest) = free.iter().map(|&it| priority[it]).max() else { break };
        free.into_iter().filter(|&it| priority[it] == highest).for_each(|it| turns[it] = Some(turn));
    }
    removals.iter_mut().zip(turns).for_each(|(removal, turn)| removal.turn = turn.unwrap_or_default());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Change, Needed};

    /// Each removal is a name, a step, and the names that it outlives.
    fn turns(removals: &[(&str, u8, &[&str])]) -> Vec<usize> {
        let address = |name: &&str| Address::new("", "Thing", None, name);
        let removal = |(name, step, outlives): &(&str, u8, &[&str])| Removal {
            change: Change::new(&address(name), Action::Delete, ""),
            target: crate::TargetId::Platform,
            step: *step,
            site: None,
            provenance: None,
            need: Needed { outlives: outlives.iter().map(address).collect(), ..Needed::default() },
            timing: Timing::Prune,
            turn: 0,
        };
        let mut removals: Vec<_> = removals.iter().map(removal).collect();
        number_turns(&mut removals);
        removals.iter().map(|removal| removal.turn).collect()
    }

    #[test]
    fn a_parent_waits_for_its_dependant_and_still_goes_before_its_operator() {
        assert_eq!(
            turns(&[("operator", 3, &[]), ("db", 5, &["app"]), ("app", 3, &[]), ("cache", 5, &[])]),
            [3, 2, 1, 0]
        );
    }

    #[test]
    fn a_source_goes_before_the_one_that_it_depended_on() {
        let removal = |name: &str, step, after: &[&str]| Removal {
            change: Change::new(&Address::new("", "Thing", None, name), Action::Delete, ""),
            target: crate::TargetId::Platform,
            step,
            site: None,
            provenance: Some(windlass_model::Provenance {
                name: Some(name.into()),
                after: after.iter().map(|name| (*name).into()).collect(),
                ..Default::default()
            }),
            need: Needed::default(),
            timing: Timing::Prune,
            turn: 0,
        };
        let mut removals = [removal("platform", 5, &[]), removal("apps", 1, &["platform"])];
        number_turns(&mut removals);
        assert_eq!(removals.map(|removal| removal.turn), [1, 0]);
    }

    #[test]
    fn a_cycle_falls_back_on_the_steps() {
        assert_eq!(turns(&[("a", 1, &["b"]), ("b", 2, &["a"])]), [1, 0]);
    }
}
