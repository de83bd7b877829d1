//! Refuses a run whose clusters are not the ones that it is meant for.

use std::collections::{BTreeMap, HashMap};

use windlass_engine::{Graph, Plan, TargetState};
use windlass_model::Problem;

/// The identity of each cluster that was surveyed, by its entry. That of a stack without entries goes by `""`.
pub(super) fn reached(graph: &Graph, plan: &Plan) -> BTreeMap<String, String> {
    let mut reached = BTreeMap::new();
    for (target, state) in graph.targets.clusters.iter().zip(&plan.targets.clusters) {
        if let TargetState::Surveyed(Some(identity)) = state {
            reached.insert(target.site.clone().unwrap_or_default(), identity.clone());
        }
    }
    reached
}

/// An error for each entry that leads to the same cluster as another, as each would prune the other's objects.
pub(super) fn shared(graph: &Graph, plan: &Plan) -> Vec<Problem> {
    let mut entries = HashMap::new();
    let mut problems = Vec::new();
    for (entry, identity) in reached(graph, plan) {
        if let Some(other) = entries.insert(identity, entry.clone()) {
            let problem = Problem::error(format!("the entries {other} and {entry} lead to the same cluster"));
            problems.push(problem.hint("each would prune the other's objects; check their `context` and `from`"));
        }
    }
    problems
}

/// An error for each cluster that is not the one that a past run went to: one stack often serves several contexts.
pub(super) fn others(graph: &Graph, plan: &Plan, then: &BTreeMap<String, String>) -> Vec<Problem> {
    // A user who may not read a cluster's UID knows it by its address, and the two cannot be compared.
    let is_address = |identity: &str| identity.contains("://");
    let mut problems = Vec::new();
    for (entry, now) in reached(graph, plan) {
        // A cluster that the stack declares is known by its name, and may have been replaced since.
        let is_declared =
            graph.targets.iter().any(|target| target.host.is_some() && target.site.as_ref() == Some(&entry));
        let differs = then.get(&entry).is_some_and(|past| *past != now && is_address(past) == is_address(&now));
        if differs && !is_declared {
            let name = if entry.is_empty() { "this one" } else { entry.as_str() };
            let problem = Problem::error(format!("that run went to a different cluster than {name}"));
            problems.push(problem.hint("`windlass history` shows where each run went; choose another run or context"));
        }
    }
    problems
}
