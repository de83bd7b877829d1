//! Carries out a plan site by site: writes in order with bounded concurrency, waits for readiness, and only then prunes.

mod gate;
mod removal;
mod schedule;
mod site;
mod tasks;
mod turn;
mod waves;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use windlass_model::{Problem, Resource};

use self::gate::Gate;
use self::removal::Removed;
use self::schedule::{Schedule, Task};
pub use self::site::{Admission, Gatekeeper};
use self::tasks::Reached;
use self::turn::Ending;
pub use self::waves::{Pace, Rollout, SiteOutcome};
use crate::{
    Action, ByTarget, Change, Consents, Decision, Event, Events, Graph, LockRequest, Outcome, Plan, PlannedNode,
    TargetId, Turn, Writer,
};

/// How to carry out a plan.
#[derive(Clone)]
pub struct Execution {
    /// For changes that are planned again when their turn comes.
    pub consents: Consents,
    /// The stages of sites.
    pub rollout: Rollout,
    /// Is asked about each site as its turn begins.
    pub gatekeeper: Arc<dyn Gatekeeper>,
    /// The targets that the caller has locked.
    pub writers: BTreeMap<TargetId, Arc<dyn Writer>>,
    /// For the targets that this run makes. The caller unlocks these too.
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
    /// The nodes that did not become ready, and were broken before the run.
    pub broken_before: Vec<usize>,
    /// How each site came out. What belongs to no site goes by `None`.
    pub sites: BTreeMap<Option<String>, SiteOutcome>,
    /// Whether more failed than the rollout allows.
    pub is_halted: bool,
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
    /// The nodes that were broken before the run, and have not been seen ready since.
    excused: Mutex<HashSet<usize>>,
    /// Ends the soaks and the watches, which a rollout that has stopped has no use for.
    halt: CancellationToken,
}

impl Run {
    fn excused(&self) -> MutexGuard<'_, HashSet<usize>> {
        self.excused.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Carries out a plan that has no errors and all its consents.
pub async fn execute(graph: Arc<Graph>, plan: Plan, how: Execution) -> Results {
    let graph = Graph { order: plan.order.clone(), ..Graph::clone(&graph) };
    let (removed, halt) = (plan.removals.iter().map(|_| OnceCell::new()).collect(), how.turn.stop.child_token());
    let gates = graph.targets.by_id(|target| Gate::new(&graph, &plan, &how, target));
    let run = Arc::new(Run { gates, removed, graph, plan, how, excused: Mutex::default(), halt });
    run.how.events.emit(Event::Begun { changes: run.plan.changes().count() });
    let mut executor = Executor {
        run: &run,
        schedule: Schedule::new(&run.graph, &run.plan, &run.how),
        nodes: run.plan.nodes.clone(),
        outcomes: vec![Outcome::Skipped; run.plan.nodes.len()],
        closed: BTreeMap::new(),
        results: Results::default(),
    };
    executor.work().await;
    executor.finish().await
}

/// How a task ended.
enum Finished {
    Admitted(usize, Admission),
    Node(Task, usize, Box<Ending>),
    Watched(usize, Option<Box<Ending>>),
    Pruned(usize, bool, Box<Results>),
    Soaked(usize, Option<Vec<Problem>>),
}

/// Starts what the schedule allows, and tells it how each task ended.
struct Executor<'r> {
    run: &'r Arc<Run>,
    schedule: Schedule<'r>,
    nodes: Vec<PlannedNode>,
    outcomes: Vec<Outcome>,
    /// What came of each site's prune.
    closed: BTreeMap<usize, Results>,
    results: Results,
}

impl Executor<'_> {
    async fn work(&mut self) {
        let (mut tasks, mut watches) = (JoinSet::new(), 0);
        loop {
            while !self.run.how.turn.stop.is_cancelled()
                && let Some(task) = self.schedule.next(tasks.len() == watches)
            {
                watches += usize::from(matches!(task, Task::Watch(_)));
                tasks.spawn(self.start(task));
            }
            let Some(joined) = tasks.join_next().await else { break };
            let finished = joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
            watches -= usize::from(matches!(finished, Finished::Watched(..)));
            self.note(finished);
            if self.schedule.waves.is_halted() {
                self.run.halt.cancel();
            }
        }
    }

    fn start(&self, task: Task) -> BoxFuture<'static, Finished> {
        let (run, sites) = (Arc::clone(self.run), &self.schedule.waves.sites);
        let resource = |node: usize| self.nodes[node].resource.clone();
        let waited = |site: usize| {
            let is_waited =
                |&node: &usize| self.run.graph.nodes[node].wait && self.nodes[node].resource.address.task.is_none();
            sites[site].nodes.iter().copied().filter(is_waited)
        };
        match task {
            Task::Admit(site) => {
                let exists = |&node: &usize| {
                    self.run.graph.nodes[node].target.is_cluster()
                        && self.nodes[node].decision.change().is_none_or(|change| !change.action.makes_new())
                };
                let existing: Vec<_> = waited(site).filter(exists).map(resource).collect();
                let name = sites[site].name.clone();
                async move { Finished::Admitted(site, run.how.gatekeeper.admit(name.as_deref(), &existing).await) }
                    .boxed()
            }
            Task::Write(node) => async move { Finished::Node(task, node, Box::new(run.write(node).await)) }.boxed(),
            Task::Wait(node) => {
                let (resource, is_prerequisite) = (resource(node), self.schedule.is_prerequisite(node));
                async move { Finished::Node(task, node, Box::new(run.wait(node, &resource, is_prerequisite).await)) }
                    .boxed()
            }
            Task::Watch(node) => {
                let resource = resource(node);
                async move {
                    let ending = run.halt.run_until_cancelled(run.wait(node, &resource, false)).await;
                    Finished::Watched(node, ending.map(Box::new))
                }
                .boxed()
            }
            Task::Prune(site) => {
                let (cluster, may_prune, reached) = (sites[site].cluster, sites[site].may_prune(), self.reached());
                async move {
                    let (went_well, results) = match cluster {
                        Some(cluster) => run.close(cluster, &reached, may_prune).await,
                        None => (true, Results::default()),
                    };
                    Finished::Pruned(site, went_well, Box::new(results))
                }
                .boxed()
            }
            Task::Soak(site) => {
                let (name, time) = (sites[site].name.clone().unwrap_or_default(), self.schedule.waves.soak_time(site));
                let nodes = waited(site).filter(|&node| self.schedule.is_written(node));
                let nodes = nodes.map(|node| (node, resource(node))).collect();
                async move { Finished::Soaked(site, run.soak(&name, nodes, time).await) }.boxed()
            }
        }
    }

    fn note(&mut self, finished: Finished) {
        match finished {
            Finished::Admitted(site, Admission { excused, soaks }) => {
                let nodes = self.schedule.waves.sites[site].nodes.iter().copied();
                let excused: Vec<_> = nodes.filter(|&it| excused.contains(&self.nodes[it].resource.address)).collect();
                self.run.excused().extend(&excused);
                self.schedule.admit(site, &excused, soaks);
            }
            Finished::Node(task, node, mut ending) => {
                if let Some(replanned) = ending.replanned.take() {
                    self.nodes[node] = replanned;
                }
                self.outcomes[node] = ending.outcome;
                if self.schedule.end(task, node, ending.outcome == Outcome::Done) {
                    self.conclude(node, *ending, matches!(task, Task::Wait(_)));
                } else {
                    self.results.problems.extend(ending.problems);
                }
            }
            Finished::Watched(node, ending) => {
                self.outcomes[node] = Outcome::Done;
                ending.into_iter().for_each(|ending| self.conclude(node, *ending, true));
            }
            Finished::Pruned(site, went_well, results) => {
                self.closed.insert(site, *results);
                self.schedule.waves.pruned(site, went_well);
            }
            Finished::Soaked(site, problems) => {
                self.schedule.waves.soaked(site, problems.as_ref().map(Vec::is_empty));
                self.results.problems.extend(problems.into_iter().flatten());
            }
        }
    }

    /// Reports the end of a node's last task.
    fn conclude(&mut self, node: usize, Ending { outcome, mut problems, .. }: Ending, was_waited_for: bool) {
        if was_waited_for && outcome == Outcome::Done {
            self.run.excused().remove(&node);
        } else if was_waited_for && self.run.excused().contains(&node) && problems.iter().any(Problem::is_error) {
            self.results.broken_before.push(node);
            problems.iter_mut().for_each(|it| it.message = format!("it was broken before this run: {}", it.message));
        }
        self.results.problems.extend(problems);
        let PlannedNode { resource, decision, .. } = &self.nodes[node];
        let action = decision.change().map(|change| change.action);
        self.run.how.events.emit(Event::Ended(resource.address.clone(), action, outcome));
    }

    fn reached(&self) -> Vec<Reached> {
        let reached =
            |(node, &outcome): (usize, &Outcome)| Reached { is_written: self.schedule.is_written(node), outcome };
        self.outcomes.iter().enumerate().map(reached).collect()
    }

    /// Closes the sites that the run did not get through, and then removes clusters and pools.
    async fn finish(self) -> Results {
        let reached = self.reached();
        let Self { run, schedule, nodes, outcomes, mut closed, mut results } = self;
        let sites = &schedule.waves.sites;
        let open = (0..sites.len()).filter(|site| !closed.contains_key(site));
        let open: Vec<_> = open.filter_map(|site| Some((site, sites[site].cluster?))).collect();
        let skipped = join_all(open.iter().map(|&(_, cluster)| run.close(cluster, &reached, false))).await;
        closed.extend(open.into_iter().zip(skipped).map(|((site, _), (_, results))| (site, results)));
        let is_blocked = |node: usize| {
            run.graph.nodes[node].target == TargetId::Platform && matches!(nodes[node].decision, Decision::Blocked)
        };
        let may_prune = sites.iter().all(|site| site.is_complete()) && !(0..nodes.len()).any(is_blocked);
        let (_, platform) = run.close(TargetId::Platform, &reached, may_prune).await;

        for (node, outcome) in nodes.into_iter().zip(outcomes) {
            match node.decision {
                Decision::Changed(change) if change.action != Action::Refresh => {
                    results.changes.push((*change, outcome))
                }
                Decision::Changed(_) | Decision::Unchanged => results.unchanged += 1,
                Decision::Excluded | Decision::Blocked => {}
            }
            results.resources.push(node.resource);
        }
        for pruned in closed.into_values().chain([platform]) {
            results.changes.extend(pruned.changes);
            results.problems.extend(pruned.problems);
        }
        results.sites = sites.iter().map(|site| (site.name.clone(), site.outcome())).collect();
        results.is_halted = schedule.waves.is_halted();
        results.problems.dedup();
        results
    }
}
