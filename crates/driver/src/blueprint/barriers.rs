//! The `depends-on` entries that stand for many resources: the names of sources, and addresses with globs.

use std::collections::{BTreeMap, HashMap};

use windlass_engine::{Barrier, Node, Until};
use windlass_model::{Problem, Selector};
use windlass_stack::Stack;

use super::links::in_sight;
use super::sources::Declaration;

/// One barrier for each source that others wait for, and one for each glob of each source.
pub(super) fn of(stack: &Stack, declarations: &[Declaration], problems: &mut Vec<Problem>) -> Vec<Barrier> {
    // A delete hook has no turn in an apply.
    let has_turn = |node: &Node| node.resource.address.phase().is_none_or(|phase| phase.is_in_graph());
    let all: Vec<_> = declarations.iter().enumerate().filter(|(_, it)| has_turn(&it.node)).collect();
    let mut barriers = by_name(stack, &all);
    barriers.extend(by_glob(&all, problems));
    barriers.retain(|barrier| !barrier.dependants.is_empty() && !barrier.on.is_empty());
    barriers
}

fn by_name(stack: &Stack, all: &[(usize, &Declaration)]) -> Vec<Barrier> {
    // As in Flux, a source that is not waited for is done once it is written.
    let until = |wait| if wait { Until::Ready } else { Until::Written };
    let empty = |wait| Barrier { dependants: Vec::new(), on: Vec::new(), until: until(wait) };
    let mut barriers: Vec<_> = stack.sources.iter().map(|source| empty(source.wait)).collect();
    for &(number, Declaration { copies, .. }) in all {
        copies.iter().for_each(|&copy| barriers[copy].on.push(number));
        // What several sources declare is needed by the earliest, so it waits only for what all of them wait for.
        let is_common = |awaited: &&usize| copies.iter().all(|&copy| stack.sources[copy].after.contains(awaited));
        for &awaited in copies.iter().take(1).flat_map(|&first| &stack.sources[first].after).filter(is_common) {
            barriers[awaited].dependants.push(number);
        }
    }
    barriers
}

fn by_glob(all: &[(usize, &Declaration)], problems: &mut Vec<Problem>) -> Vec<Barrier> {
    let (mut barriers, mut positions) = (Vec::new(), HashMap::new());
    let mut by_cluster: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (position, (_, Declaration { node, .. })) in all.iter().enumerate() {
        by_cluster.entry(node.resource.address.cluster.as_deref()).or_default().push(position);
    }
    for &(number, declaration) in all {
        for reference in declaration.depends_on.iter().filter(|reference| reference.selector.has_glob()) {
            let key = (&reference.selector, &declaration.copies, &declaration.node.site);
            let position = *positions.entry(key).or_insert_with(|| {
                let candidates = in_sight(&by_cluster, &declaration.node, &reference.selector).map(|it| all[it]);
                let on = matching(&reference.selector, declaration, candidates);
                if on.is_empty() {
                    let problem = Problem::error(format!("{} matches nothing in this stack", reference.selector));
                    problems.push(problem.hint("correct it, or remove it").at(reference.location.clone()));
                }
                barriers.push(Barrier { dependants: Vec::new(), on, until: Until::Ready });
                barriers.len() - 1
            });
            let barrier = &mut barriers[position];
            if barrier.on.binary_search(&number).is_err() {
                barrier.dependants.push(number);
            }
        }
    }
    barriers
}

/// What a glob names as seen from a resource: on its own cluster unless it says otherwise, and in other sources if
/// they have any. Otherwise `Deployment/*` would have a source's Namespace wait for the Deployments in it.
fn matching<'a>(
    selector: &Selector,
    from: &Declaration,
    candidates: impl Iterator<Item = (usize, &'a Declaration)>,
) -> Vec<usize> {
    let named = candidates.filter(|(_, other)| selector.matches(&other.node.resource.address));
    let (own, others): (Vec<_>, Vec<_>) =
        named.partition(|(_, other)| other.copies.iter().any(|copy| from.copies.contains(copy)));
    let mut meant: Vec<_> = if others.is_empty() { own } else { others }.into_iter().map(|it| it.0).collect();
    meant.sort_unstable();
    meant
}
