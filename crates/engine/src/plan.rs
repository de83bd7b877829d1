//! The result of planning.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_model::secrecy::Secrets;
use windlass_model::{Phase, Problem, Provenance, Resource, Safeguards};

use crate::{Action, ByTarget, Change, Drift, Graph, Needed, Order, PlannedTask, Purpose, Reader, Surveyed, TargetId};

/// What a run would do.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Whether it converges or destroys.
    pub purpose: Purpose,
    /// What happens to each node of the graph.
    pub nodes: Vec<PlannedNode>,
    /// The graph's order, with each change also behind those that block it.
    pub order: Order,
    /// What is let go of, by target and turn.
    pub removals: Vec<Removal>,
    /// The tasks that are due and are not nodes, each with its position in the graph's targets.
    pub tasks: Vec<(TargetId, PlannedTask)>,
    /// For changes that are planned again when their turn comes.
    pub safeguards: Safeguards,
    /// The secrets of all nodes, which no old value may show.
    pub secrets: Secrets,
    /// How each target of the graph stands.
    pub targets: ByTarget<TargetState>,
    /// The targets that it surveyed. It can be carried out only through these.
    pub surveyed: ByTarget<Option<Arc<dyn Surveyed>>>,
    /// The entries of `clusters` that the targets remember.
    pub remembered_clusters: Vec<String>,
    /// Warnings, and errors that forbid applying the plan.
    pub problems: Vec<Problem>,
}

/// A node after planning.
#[derive(Clone, Debug)]
pub struct PlannedNode {
    /// The resource, resolved as far as is known.
    pub resource: Arc<Resource>,
    /// What happens to it.
    pub decision: Decision,
    /// What people have added to it, and an apply would leave.
    pub drift: Vec<Drift>,
}

/// What happens to a declared resource.
#[derive(Clone, Debug)]
pub enum Decision {
    /// The run does not cover it.
    Excluded,
    /// It could not be planned.
    Blocked,
    /// It is as the files say.
    Unchanged,
    /// It is written.
    Changed(Box<Change>),
}

impl Decision {
    /// The change that users are shown, if there is one.
    pub fn change(&self) -> Option<&Change> {
        match self {
            Self::Changed(change) if change.action != Action::Refresh => Some(change),
            _ => None,
        }
    }
}

/// An orphan after planning.
#[derive(Clone, Debug)]
pub struct Removal {
    /// What happens to it.
    pub change: Change,
    /// Where it lives.
    pub target: TargetId,
    /// Higher steps are removed first.
    pub step: u8,
    /// The site that it belongs to, if any.
    pub site: Option<String>,
    /// Where it was declared, if that is remembered.
    pub provenance: Option<Provenance>,
    /// Who still needs it.
    pub need: Needed,
    /// In which part of the run it goes.
    pub timing: Timing,
    /// Its place among its target's removals. Those of one turn go side by side.
    pub turn: usize,
}

/// When in a run an orphan is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// Before anything is written to its target, since it blocks writes.
    First,
    /// Just before the write of the resource that takes its place.
    ForSuccessor,
    /// Once all else is ready.
    Prune,
    /// After the run's own bookkeeping, which needs it.
    Last,
}

/// How a target stands.
#[derive(Clone, Debug, PartialEq)]
pub enum TargetState {
    /// The run does not cover it.
    Skipped,
    /// It was surveyed. Holds its identity.
    Surveyed(Option<String>),
    /// This run makes it.
    ToBeCreated,
    /// It could not be surveyed. The other sites go ahead, and the run fails.
    Unreachable(Problem),
}

/// How many resources each kind of change touches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// Created or enrolled.
    pub create: usize,
    /// Updated, adopted or released.
    pub update: usize,
    /// Replaced.
    pub replace: usize,
    /// Deleted or unenrolled.
    pub delete: usize,
    /// Tasks that are run, such as hooks.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub run: usize,
    /// Left as they are.
    pub unchanged: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Summary {
    /// Counts the actions.
    pub fn new(actions: impl IntoIterator<Item = Action>, unchanged: usize) -> Self {
        let mut summary = Self { unchanged, ..Self::default() };
        for action in actions {
            *match action {
                Action::Create | Action::Enroll => &mut summary.create,
                Action::Update | Action::Adopt | Action::Release => &mut summary.update,
                Action::Replace => &mut summary.replace,
                Action::Delete | Action::Unenroll => &mut summary.delete,
                Action::Run => &mut summary.run,
                Action::Refresh => &mut summary.unchanged,
            } += 1;
        }
        summary
    }
}

impl Plan {
    /// What reads from a target best. A survey knows how the files declare a resource, and so what is secret in it.
    pub fn reader<'a>(&'a self, graph: &'a Graph, target: TargetId) -> &'a dyn Reader {
        match &self.surveyed[target] {
            Some(surveyed) => surveyed.as_ref(),
            None => graph.targets[target].provider.as_ref(),
        }
    }

    /// The changes that users are shown: those of nodes, then the removals, with the other tasks in their places.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.changes_in_order(0..self.nodes.len())
    }

    /// The same, with the nodes in a given order.
    pub fn changes_in_order(&self, nodes: impl IntoIterator<Item = usize>) -> impl Iterator<Item = &Change> {
        let tasks = |phase: Phase| {
            let tasks = self.tasks.iter().map(|(_, task)| task);
            tasks.filter(move |task| task.phase() == phase && task.is_listed()).map(|task| &task.change)
        };
        let removals = |follows_tasks: bool| {
            let tasks = self.tasks.iter().map(|(_, task)| task).filter(|task| task.phase() == Phase::AfterRemoval);
            let preceded: HashSet<_> = tasks.filter(|task| task.is_listed()).flat_map(|task| &task.precedes).collect();
            let changes = self.removals.iter().map(|removal| &removal.change);
            changes.filter(move |change| preceded.contains(&change.address) == follows_tasks)
        };
        tasks(Phase::Opening)
            .chain(nodes.into_iter().filter_map(|node| self.nodes[node].decision.change()))
            .chain(tasks(Phase::BeforeRemoval))
            .chain(removals(false))
            .chain(tasks(Phase::AfterRemoval))
            .chain(removals(true))
    }

    /// One target's tasks of a phase outside the graph, in order.
    pub fn tasks_in(&self, target: TargetId, phase: Phase) -> impl Iterator<Item = &PlannedTask> {
        self.tasks.iter().filter(move |(on, task)| *on == target && task.phase() == phase).map(|(_, task)| task)
    }

    /// How many declared resources are as the files say.
    pub fn unchanged(&self) -> usize {
        let planned = |node: &&PlannedNode| matches!(node.decision, Decision::Unchanged | Decision::Changed(_));
        self.nodes.iter().filter(planned).filter(|node| node.decision.change().is_none()).count()
    }

    /// Whether applying it writes anything, if only our own marks.
    pub fn writes(&self) -> bool {
        !self.removals.is_empty()
            || !self.tasks.is_empty()
            || self.nodes.iter().any(|node| matches!(node.decision, Decision::Changed(_)))
    }

    /// The sites where users are shown a change. What belongs to no site goes by `None`.
    pub fn changed_sites(&self, graph: &Graph) -> BTreeSet<Option<String>> {
        let nodes = graph.nodes.iter().zip(&self.nodes).filter(|(_, planned)| planned.decision.change().is_some());
        let tasks = self.tasks.iter().filter(|(_, task)| task.is_listed()).map(|(on, _)| &graph.targets[*on].site);
        nodes.map(|(node, _)| &node.site).chain(self.removals.iter().map(|it| &it.site)).chain(tasks).cloned().collect()
    }

    /// Takes out all that it would do at some sites. Returns an error for each change that cannot do without that.
    pub fn withhold(&mut self, graph: &Graph, is_withheld: impl Fn(&Option<String>) -> bool) -> Vec<Problem> {
        let mut problems = Vec::new();
        let change = |node: usize| self.nodes[node].decision.change();
        for node in
            (0..self.nodes.len()).filter(|&node| change(node).is_some() && !is_withheld(&graph.nodes[node].site))
        {
            let needed = graph.order.waits(node).iter().filter(|wait| is_withheld(&graph.nodes[wait.on].site));
            for missing in needed.filter_map(|wait| change(wait.on)).filter(|change| change.action.makes_new()) {
                let problem = Problem::error(format!("it needs {}, whose site is left alone", missing.address));
                problems.push(problem.about(&graph.nodes[node].resource.address));
            }
        }
        for (_, planned) in graph.nodes.iter().zip(&mut self.nodes).filter(|(node, _)| is_withheld(&node.site)) {
            planned.decision = Decision::Excluded;
        }
        self.removals.retain(|removal| !is_withheld(&removal.site));
        self.tasks.retain(|(target, _)| !is_withheld(&graph.targets[*target].site));
        for target in graph.targets.ids().filter(|it| it.is_cluster() && is_withheld(&graph.targets[*it].site)) {
            self.targets[target] = TargetState::Skipped;
        }
        problems
    }

    /// Why each unreachable site is left out.
    pub fn unreachable(&self) -> impl Iterator<Item = &Problem> {
        self.targets.iter().filter_map(|state| match state {
            TargetState::Unreachable(problem) => Some(problem),
            _ => None,
        })
    }
}
