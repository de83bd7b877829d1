//! Decides which task may start next. It does no I/O.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Execution;
use super::waves::{Settled, Waves};
use crate::{Action, ByTarget, Decision, Dependency, Graph, Plan, TargetId, Until};

/// Something to do for one node or one site, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Task {
    Write(usize),
    Wait(usize),
    /// A wait that nothing else waits for, as the node was broken before the run.
    Watch(usize),
    Admit(usize),
    Prune(usize),
    Soak(usize),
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
    /// Whether a write waits for it to be ready.
    is_awaited: bool,
    /// Whether it was broken before the run.
    is_excused: bool,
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
    pub waves: Waves,
    startable: VecDeque<Task>,
}

impl<'a> Schedule<'a> {
    pub fn new(graph: &Graph, plan: &'a Plan, how: &Execution) -> Self {
        let waves = Waves::new(graph, plan, &how.rollout);
        let lanes = graph.targets.map(|_| BTreeMap::new());
        let mut schedule = Self { plan, entries: Vec::new(), lanes, waves, startable: VecDeque::new() };
        let has_changes = plan.changes().next().is_some();
        let pruned: BTreeSet<_> = plan.removals.iter().map(|removal| removal.target).collect();
        for (node, rank) in ranks(graph).into_iter().enumerate().take(graph.nodes.len()) {
            let is_task = plan.nodes[node].decision.change().is_some_and(|change| change.action == Action::Run);
            let target = graph.nodes[node].target;
            let covered = matches!(plan.nodes[node].decision, Decision::Unchanged | Decision::Changed(_));
            let is_staged = how.rollout.is_gradual() && graph.nodes[node].site.is_some() && covered;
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
                must_be_ready: is_task || (covered && graph.nodes[node].wait && (how.turn.waits || is_staged)),
                is_prerequisite: pruned.contains(&target) || (has_changes && is_staged),
                ..Entry::default()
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
            entry.is_awaited |= until == Until::Ready && is_written && !is_idle_task;
            entry.must_be_ready |= entry.is_awaited;
            entry.is_prerequisite |= until == Until::Ready && is_changed;
        }
        for lane in schedule.lanes.ids() {
            schedule.open_first_tier(lane);
        }
        vertices.for_each(|vertex| schedule.release(vertex));
        schedule
    }

    /// A task that may start now. `idle` says that none is running, watches aside.
    pub fn next(&mut self, idle: bool) -> Option<Task> {
        while let Some(task) = self.startable.pop_front() {
            let Task::Write(node) = task else { return Some(task) };
            match self.plan.nodes.get(node).map(|planned| &planned.decision) {
                Some(Decision::Changed(_)) => return Some(task),
                Some(Decision::Blocked) => self.lose(node, Settled::Excused),
                Some(Decision::Unchanged | Decision::Excluded) => drop(self.end(task, node, true)),
                None => {
                    self.entries[node].state = State::Done;
                    self.release_dependants(node, |_| true);
                }
            }
        }
        self.waves.next(idle)
    }

    /// Lets a site's nodes start. Those that are `excused` were broken before the run.
    pub fn admit(&mut self, site: usize, excused: &[usize], soaks: bool) {
        excused.iter().for_each(|&node| self.entries[node].is_excused = true);
        self.waves.entered(site, soaks);
        self.waves.sites[site].nodes.clone().into_iter().for_each(|node| self.release(node));
    }

    /// Takes note of the end of a node's write or wait. Returns whether that was its last task.
    pub fn end(&mut self, task: Task, node: usize, succeeded: bool) -> bool {
        let (is_write, Entry { must_be_ready, is_awaited, is_excused, .. }) =
            (task == Task::Write(node), &self.entries[node]);
        let (waits, is_watched) = (is_write && *must_be_ready, *is_excused && !is_awaited);
        if !succeeded {
            self.lose(node, if *is_excused && !is_write { Settled::Excused } else { Settled::Failed });
            return true;
        }
        if is_write {
            (self.entries[node].state, self.entries[node].is_written) = (State::Waiting, true);
            self.leave_tier(node);
            self.release_dependants(node, |until| until != Until::Ready);
        }
        if waits {
            self.startable.push_back(if is_watched { Task::Watch(node) } else { Task::Wait(node) });
        }
        if !waits || is_watched {
            self.entries[node].state = State::Done;
            self.release_dependants(node, |until| until == Until::Ready);
            self.waves.settle(node, Settled::Done);
        }
        !waits
    }

    pub fn is_prerequisite(&self, node: usize) -> bool {
        self.entries[node].is_prerequisite
    }

    /// Whether the node's turn came, and it was written if it had to be.
    pub fn is_written(&self, node: usize) -> bool {
        self.entries[node].is_written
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
    fn lose(&mut self, node: usize, settled: Settled) {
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
            self.waves.settle(node, settled);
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
