//! Carries out a plan: writes in order with bounded concurrency, waits for readiness, and only then prunes.

mod removal;
mod schedule;
mod tasks;
mod turn;
mod waves;

use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::JoinSet;
use windlass_model::{Phase, Problem, Resource};

use self::removal::{Pruning, Removed};
use self::schedule::{Schedule, Task};
use self::tasks::Reached;
pub use self::waves::Rollout;
use crate::{
    Action, ByTarget, Change, Consents, Decision, Event, Events, Graph, LockRequest, Outcome, Plan, Purpose, TargetId,
    TargetState, Timing, Turn,
};

/// How to carry out a plan.
#[derive(Clone)]
pub struct Execution {
    /// For changes that are planned again when their turn comes.
    pub consents: Consents,
    /// The waves of sites.
    pub rollout: Rollout,
    /// For targets that this run makes. The caller locks the others beforehand.
    pub lock: LockRequest,
    /// Passed on to providers. Its `waits` decides whether everything is waited for.
    pub turn: Turn,
    /// Where progress goes.
    pub events: Events,
}

/// What a run did.
#[derive(Debug, Default)]
pub struct Results {
    /// Each change as it was finally planned, with how it ended.
    pub changes: Vec<(Change, Outcome)>,
    /// How many resources needed no change, counting those that turned out so when their turn came.
    pub unchanged: usize,
    /// Each node's resource as it was finally resolved.
    pub resources: Vec<Arc<Resource>>,
    /// The nodes that were covered, and that were not written or did not become ready.
    pub unfinished: Vec<usize>,
    /// What failed, and warnings.
    pub problems: Vec<Problem>,
}

/// What all of a run's tasks share.
struct Run {
    graph: Graph,
    plan: Plan,
    how: Execution,
    gates: ByTarget<Gate>,
    /// How each of the plan's removals ended. One that blocks several changes is carried out once.
    removed: Vec<OnceCell<Removed>>,
}

/// The way into one target.
struct Gate {
    writers: Semaphore,
    opened: OnceCell<Result<(), Problem>>,
    /// How its opening tasks ended.
    opening: OnceCell<Vec<(Change, Outcome)>>,
}

/// Carries out a plan that has no errors and all its consents, on targets that the caller has locked.
pub async fn execute(graph: Arc<Graph>, plan: Plan, how: Execution) -> Results {
    let gate = |target: &crate::Target| Gate {
        writers: Semaphore::new(target.parallel.max(1)),
        opened: OnceCell::new(),
        opening: OnceCell::new(),
    };
    let graph = Graph { order: plan.order.clone(), ..Graph::clone(&graph) };
    let removed = plan.removals.iter().map(|_| OnceCell::new()).collect();
    let run = Arc::new(Run { gates: graph.targets.map(gate), removed, graph, plan, how });
    run.how.events.emit(Event::Begun { changes: run.plan.changes().count() });
    let mut results = Results::default();
    let all_well = converge(&run, &mut results).await;
    prune(&run, all_well, &mut results).await;
    results.problems.dedup();
    results
}

/// Writes and waits for the declared resources. Returns whether all of them came out well.
async fn converge(run: &Arc<Run>, results: &mut Results) -> bool {
    let mut nodes = run.plan.nodes.clone();
    let mut outcomes = vec![Outcome::Skipped; nodes.len()];
    let mut schedule = Schedule::new(&run.graph, &run.plan, &run.how);
    let mut tasks = JoinSet::new();
    loop {
        while let Some(task) = schedule.next(tasks.is_empty()).filter(|_| !run.how.turn.stop.is_cancelled()) {
            let (run, resource) = (run.clone(), nodes[task.node()].resource.clone());
            let is_prerequisite = schedule.is_prerequisite(task.node());
            tasks.spawn(async move {
                let ending = match task {
                    Task::Write(node) => run.write(node).await,
                    Task::Wait(node) => run.wait(node, &resource, is_prerequisite).await,
                };
                (task, ending)
            });
        }
        let Some(joined) = tasks.join_next().await else { break };
        let (task, ending) = joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let node = task.node();
        if let Some(replanned) = ending.replanned {
            nodes[node] = replanned;
        }
        results.problems.extend(ending.problems);
        outcomes[node] = ending.outcome;
        if schedule.end(task, ending.outcome == Outcome::Done) {
            let action = nodes[node].decision.change().map(|change| change.action);
            run.how.events.emit(Event::Ended(nodes[node].resource.address.clone(), action, ending.outcome));
        }
    }
    let reached = |(node, &outcome): (usize, &Outcome)| Reached { is_written: schedule.is_written(node), outcome };
    let reached: Vec<_> = outcomes.iter().enumerate().map(reached).collect();
    for (node, outcome) in nodes.into_iter().zip(outcomes) {
        let had_no_task = match node.decision {
            Decision::Unchanged => outcome == Outcome::Skipped && !run.how.turn.waits,
            Decision::Excluded => true,
            Decision::Changed(_) | Decision::Blocked => false,
        };
        results.unfinished.extend((outcome != Outcome::Done && !had_no_task).then_some(results.resources.len()));
        match node.decision {
            Decision::Changed(change) if change.action != Action::Refresh => results.changes.push((*change, outcome)),
            Decision::Changed(_) | Decision::Unchanged => results.unchanged += 1,
            Decision::Excluded | Decision::Blocked => {}
        }
        results.resources.push(node.resource);
    }
    let mut all_well = schedule.is_complete();
    let targets = run.graph.targets.ids();
    for (went_well, settled) in join_all(targets.map(|target| run.settle_sources(target, &reached))).await {
        all_well &= went_well;
        results.changes.extend(settled.changes);
        results.problems.extend(settled.problems);
    }
    all_well
}

/// Removes orphans, from clusters before the clusters themselves.
async fn prune(run: &Run, mut all_well: bool, results: &mut Results) {
    let locked = run.plan.writes();
    for targets in run.how.rollout.pruning_order(&run.graph) {
        let clean = async |target: TargetId| {
            // What could not be planned may be the successor of an orphan.
            let mut nodes = run.graph.nodes.iter().zip(&run.plan.nodes);
            let is_blocked =
                nodes.any(|(node, planned)| node.target == target && matches!(planned.decision, Decision::Blocked));
            let mut pruning = Pruning::new(run, target, all_well && !is_blocked);
            pruning.run_tasks(Phase::BeforeRemoval).await;
            pruning.remove(&[Timing::First, Timing::ForSuccessor, Timing::Prune]).await;
            pruning.run_tasks(Phase::AfterRemoval).await;
            let surveyed = matches!(run.plan.targets[target], TargetState::Surveyed(_));
            if locked && (surveyed || matches!(run.gates[target].opened.get(), Some(Ok(())))) {
                let failure = run.graph.targets[target].provider.finish().await.err();
                pruning.all_well &= failure.is_none();
                pruning.results.problems.extend(failure);
            }
            pruning.remove(&[Timing::Last]).await;
            // A cluster that may be the next thing to go is unlocked now. The others' locks also guard what is left to prune.
            if run.plan.purpose == Purpose::Destroy || run.graph.nodes.iter().all(|node| node.target != target) {
                run.graph.targets[target].provider.unlock().await;
            }
            pruning
        };
        for Pruning { all_well: went_well, results: cleaned, .. } in join_all(targets.into_iter().map(clean)).await {
            all_well &= went_well || cleaned.changes.is_empty();
            results.changes.extend(cleaned.changes);
            results.problems.extend(cleaned.problems);
        }
    }
    join_all(run.graph.targets.iter().map(|target| target.provider.unlock())).await;
}
