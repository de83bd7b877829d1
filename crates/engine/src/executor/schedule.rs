//! Decides which write or wait may start next. It does no I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Execution;
use super::waves::Waves;
use crate::{Action, ByTarget, Decision, Dependency, Graph, Plan, TargetId, Until};

/// Something to do for one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Task {
    Write(usize),
    Wait(usize),
}

impl Task {
    pub fn node(self) -> usize {
        let (Self::Write(node) | Self::Wait(node)) = self;
        node
    }
}

/// A place in a target's order of writing: a round, then a step. A dependency against the order of steps moves its
/// dependant to a later round, so the two kinds of order never contradict each other.
type Rank = (usize, u8);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Pending,
    Writing,
    Waiting,
    Done,
    Lost,
}

/// A node, or one of the order's barriers, which opens as soon as nothing holds it.
#[derive(Default)]
struct Entry {
    state: State,
    /// The queue of ranks that it stands in: its target's, if that is written step by step.
    lane: Option<TargetId>,
    rank: Rank,
    /// How many of its dependencies are not met yet, counting its rank's turn and its site's as one each.
    holds: usize,
    must_be_ready: bool,
    /// Whether a write, a removal or another site goes ahead once it is ready.
    is_prerequisite: bool,
    is_written: bool,
    dependants: Vec<(usize, Until)>,
}

/// The nodes of one rank, and how many of them are still to be written.
#[derive(Default)]
struct Tier {
    nodes: Vec<usize>,
    unwritten: usize,
}

pub(super) struct Schedule<'a> {
    plan: &'a Plan,
    entries: Vec<Entry>,
    lanes: ByTarget<BTreeMap<Rank, Tier>>,
    waves: Waves,
    startable: VecDeque<Task>,
    any_failed: bool,
}

impl<'a> Schedule<'a> {
    pub fn new(graph: &Graph, plan: &'a Plan, how: &Execution) -> Self {
        let waves = Waves::new(graph, plan, &how.rollout);
        let lanes = graph.targets.map(|_| BTreeMap::new());
        let mut schedule =
            Self { plan, entries: Vec::new(), lanes, waves, startable: VecDeque::new(), any_failed: false };
        let has_changes = plan.changes().next().is_some();
        let pruned: BTreeSet<_> = plan.removals.iter().map(|removal| removal.target).collect();
        for (node, rank) in ranks(graph).into_iter().enumerate().take(graph.nodes.len()) {
            let is_task = plan.nodes[node].decision.change().is_some_and(|change| change.action == Action::Run);
            let target = graph.nodes[node].target;
            let covered = matches!(plan.nodes[node].decision, Decision::Unchanged | Decision::Changed(_));
            let lane = (target.is_cluster() && covered).then_some(target);
            if let Some(lane) = lane {
                let tier = schedule.lanes[lane].entry(rank).or_default();
                tier.nodes.push(node);
                tier.unwritten += 1;
            }
            schedule.entries.push(Entry {
                state: State::Pending,
                lane,
                rank,
                holds: 1
                    + graph.order.edges(node).len()
                    + usize::from(lane.is_some())
                    + usize::from(schedule.waves.holds(node)),
                must_be_ready: is_task
                    || (covered && graph.nodes[node].wait && (how.turn.waits || schedule.waves.holds(node))),
                is_prerequisite: pruned.contains(&target) || (has_changes && schedule.waves.holds(node)),
                is_written: false,
                dependants: Vec::new(),
            });
        }
        let vertices = 0..graph.order.vertices().len();
        let barriers = vertices.clone().skip(graph.nodes.len());
        schedule
            .entries
            .extend(barriers.map(|it| Entry { holds: 1 + graph.order.edges(it).len(), ..Entry::default() }));
        // The barriers come last, so each knows by then what its dependants need.
        for &Dependency { dependant, on, until } in vertices.clone().flat_map(|vertex| graph.order.edges(vertex)) {
            let (is_written, is_changed) = match plan.nodes.get(dependant) {
                Some(node) => (matches!(node.decision, Decision::Changed(_)), node.decision.change().is_some()),
                None => (schedule.entries[dependant].must_be_ready, schedule.entries[dependant].is_prerequisite),
            };
            let is_idle_task = plan
                .nodes
                .get(on)
                .is_some_and(|it| it.resource.address.task.is_some() && it.decision.change().is_none());
            let entry = &mut schedule.entries[on];
            entry.dependants.push((dependant, until));
            entry.must_be_ready |= until == Until::Ready && is_written && !is_idle_task;
            entry.is_prerequisite |= until == Until::Ready && is_changed;
        }
        for lane in schedule.lanes.ids() {
            schedule.open_first_tier(lane);
        }
        vertices.for_each(|vertex| schedule.release(vertex));
        schedule
    }

    /// A task that may start now. `idle` says that none is running.
    pub fn next(&mut self, idle: bool) -> Option<Task> {
        loop {
            while let Some(task) = self.startable.pop_front() {
                let Some(planned) = self.plan.nodes.get(task.node()) else {
                    self.entries[task.node()].state = State::Done;
                    self.release_dependants(task.node(), |_| true);
                    continue;
                };
                match (task, &planned.decision) {
                    (Task::Write(_), Decision::Changed(_)) | (Task::Wait(_), _) => return Some(task),
                    (Task::Write(node), Decision::Blocked) => self.lose(node),
                    (Task::Write(_), Decision::Unchanged | Decision::Excluded) => drop(self.end(task, true)),
                }
            }
            for node in self.waves.admit(idle, self.any_failed)? {
                self.release(node);
            }
        }
    }

    /// Takes note of a task's end. Returns whether that is the end of its node.
    pub fn end(&mut self, task: Task, succeeded: bool) -> bool {
        let node = task.node();
        if !succeeded {
            self.any_failed = true;
            self.lose(node);
            return true;
        }
        if let Task::Write(_) = task {
            (self.entries[node].state, self.entries[node].is_written) = (State::Waiting, true);
            self.leave_tier(node);
            self.release_dependants(node, |until| until != Until::Ready);
            if self.entries[node].must_be_ready {
                self.startable.push_back(Task::Wait(node));
                return false;
            }
        }
        self.entries[node].state = State::Done;
        self.release_dependants(node, |until| until == Until::Ready);
        self.waves.settle(node);
        true
    }

    pub fn is_prerequisite(&self, node: usize) -> bool {
        self.entries[node].is_prerequisite
    }

    /// Whether the node's turn came, and it was written if it had to be.
    pub fn is_written(&self, node: usize) -> bool {
        self.entries[node].is_written
    }

    /// Whether every node that could be planned came out well.
    pub fn is_complete(&self) -> bool {
        let planned =
            self.plan.nodes.iter().map(|node| matches!(node.decision, Decision::Unchanged | Decision::Changed(_)));
        !self.any_failed
            && self.entries.iter().zip(planned).all(|(entry, planned)| entry.state == State::Done || !planned)
    }

    fn release(&mut self, node: usize) {
        let entry = &mut self.entries[node];
        entry.holds -= 1;
        if entry.holds == 0 && entry.state == State::Pending {
            entry.state = State::Writing;
            self.startable.push_back(Task::Write(node));
        }
    }

    fn release_dependants(&mut self, node: usize, is_met: impl Fn(Until) -> bool) {
        for position in 0..self.entries[node].dependants.len() {
            let (dependant, until) = self.entries[node].dependants[position];
            if is_met(until) {
                self.release(dependant);
            }
        }
    }

    /// Gives up on a node, and on all that still wait for it.
    fn lose(&mut self, node: usize) {
        let mut doomed = vec![node];
        while let Some(node) = doomed.pop() {
            let was = std::mem::replace(&mut self.entries[node].state, State::Lost);
            if was == State::Lost {
                continue;
            }
            let still_waits = |&&(dependant, until): &&(usize, Until)| {
                self.entries[dependant].state == State::Pending && (was != State::Waiting || until == Until::Ready)
            };
            doomed.extend(self.entries[node].dependants.iter().filter(still_waits).map(|(dependant, _)| *dependant));
            if was != State::Waiting {
                self.leave_tier(node);
            }
            self.waves.settle(node);
        }
    }

    fn leave_tier(&mut self, node: usize) {
        let Entry { lane: Some(lane), rank, .. } = self.entries[node] else { return };
        let is_first = self.lanes[lane].keys().next() == Some(&rank);
        let Some(tier) = self.lanes[lane].get_mut(&rank) else { return };
        tier.unwritten -= 1;
        if tier.unwritten == 0 {
            self.lanes[lane].remove(&rank);
            if is_first {
                self.open_first_tier(lane);
            }
        }
    }

    fn open_first_tier(&mut self, lane: TargetId) {
        let nodes = self.lanes[lane].values_mut().next().map(|tier| std::mem::take(&mut tier.nodes));
        nodes.into_iter().flatten().for_each(|node| self.release(node));
    }
}

fn ranks(graph: &Graph) -> Vec<Rank> {
    let mut ranks = vec![(0, 0); graph.order.vertices().len()];
    for &node in graph.order.vertices() {
        let step = graph.nodes.get(node).map_or(0, |node| node.step);
        let round_after = |wait: &Dependency| {
            let (round, other_step) = ranks[wait.on];
            // Within a tier the dependency itself keeps the order.
            round + usize::from(wait.until == Until::Ready || other_step > step)
        };
        ranks[node] = (graph.order.edges(node).iter().map(round_after).max().unwrap_or(0), step);
    }
    ranks
}
