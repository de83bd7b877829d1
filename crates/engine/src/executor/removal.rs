//! Letting go of orphans, turn by turn, and holding back what something that is still there may need.

use std::collections::HashMap;

use futures::future::join_all;
use windlass_model::{Address, Phase, Problem, Severity};

use super::turn::{Ending, Halt, explain};
use super::{Results, Run};
use crate::{Change, Event, Outcome, Removal, TargetId, Timing, WriteError, Writer};

/// How a removal ended.
#[derive(Clone)]
pub(super) enum Removed {
    Gone,
    /// It is deleted, and a controller is still at work on it.
    Lingering,
    /// It is left for a later run.
    Postponed,
    NotBegun,
    Failed(Problem),
}

/// One target's prune.
pub(super) struct Pruning<'r> {
    run: &'r Run,
    target: TargetId,
    /// Whether nothing has failed. After a failure nothing more is removed.
    pub all_well: bool,
    /// Nobody knows what a finalizer's controller needs, so the first orphan that lingers holds back all later turns.
    lingering: Option<&'r Address>,
    /// The orphans that are left for a later run, each with the one that is the cause.
    left: HashMap<&'r Address, &'r Address>,
    /// The phases whose tasks have had their turn.
    passed: Vec<Phase>,
    pub results: Results,
}

impl<'r> Pruning<'r> {
    pub fn new(run: &'r Run, target: TargetId, all_well: bool) -> Self {
        Self {
            run,
            target,
            all_well,
            lingering: None,
            left: HashMap::new(),
            passed: Vec::new(),
            results: Results::default(),
        }
    }

    /// Removes the orphans of these timings turn by turn, and within a turn wave by wave.
    pub async fn remove(&mut self, timings: &[Timing]) {
        let (run, target) = (self.run, self.target);
        let due: Vec<_> = run.removals(target).filter(|(_, removal)| timings.contains(&removal.timing)).collect();
        for turn in due.chunk_by(|(_, a), (_, b)| a.turn == b.turn) {
            let mut preceded = run.plan.tasks_in(target, Phase::AfterRemoval).flat_map(|task| &task.precedes);
            if preceded.any(|address| turn.iter().any(|(_, removal)| removal.change.address == *address)) {
                self.run_tasks(Phase::AfterRemoval).await;
            }
            for wave in run.how.rollout.in_turns(turn.iter().copied(), |&(_, it)| it.site.as_deref()) {
                let ended = join_all(wave.iter().map(|&(number, removal)| self.attempt(number, removal))).await;
                for ((_, removal), (removed, cause)) in wave.into_iter().zip(ended) {
                    self.note(removal, removed, cause);
                }
            }
        }
    }

    /// Runs the tasks of a phase, once. While something lingers they are left for a later run, as removals are.
    pub async fn run_tasks(&mut self, phase: Phase) {
        if !self.passed.contains(&phase) {
            self.passed.push(phase);
            let (tasks, may_run) = (self.run.plan.tasks_in(self.target, phase).collect(), self.lingering.is_none());
            let went_well =
                self.run.enter_and_run(self.target, tasks, self.all_well && may_run, &mut self.results).await;
            self.all_well &= went_well || !may_run;
        }
    }

    /// Also returns the orphan that holds this one back, if one does.
    async fn attempt(&self, number: usize, removal: &'r Removal) -> (Removed, Option<&'r Address>) {
        if let Some(early) = self.run.removed[number].get() {
            return (early.clone(), None);
        }
        let needs_it = || removal.need.outlives.iter().find_map(|other| self.left.get(other).copied());
        match self.lingering.or_else(needs_it) {
            _ if !self.all_well => (Removed::NotBegun, None),
            Some(cause) => (Removed::Postponed, Some(cause)),
            None => match self.run.enter(self.target).await {
                Ok(admitted) => (self.run.remove_once(number, admitted.writer).await.clone(), None),
                Err(Halt::NotBegun) => (Removed::NotBegun, None),
                Err(Halt::Failed(mut problems)) => (problems.pop().map_or(Removed::NotBegun, Removed::Failed), None),
            },
        }
    }

    fn note(&mut self, removal: &'r Removal, removed: Removed, cause: Option<&'r Address>) {
        let (mut change, address) = (removal.change.clone(), &removal.change.address);
        if let Some(cause) = cause {
            change.reason = format!("{}; waits until {cause} is gone", change.reason);
        }
        self.results.changes.push((change, removed.outcome()));
        match removed {
            Removed::Gone => {}
            Removed::Lingering => self.lingering = self.lingering.or(Some(address)),
            Removed::Postponed => drop(self.left.insert(address, cause.unwrap_or(address))),
            Removed::NotBegun => self.all_well = false,
            Removed::Failed(problem) => {
                self.all_well = false;
                self.results.problems.push(problem);
            }
        }
    }
}

impl Removed {
    fn outcome(&self) -> Outcome {
        match self {
            Self::Gone | Self::Lingering => Outcome::Done,
            Self::Postponed | Self::NotBegun => Outcome::Skipped,
            Self::Failed(_) => Outcome::Failed,
        }
    }
}

impl Run {
    fn removals(&self, target: TargetId) -> impl Iterator<Item = (usize, &Removal)> {
        self.plan.removals.iter().enumerate().filter(move |(_, removal)| removal.target == target)
    }

    /// Removes what blocks writes in general, and so perhaps the target's own bookkeeping too.
    pub(super) async fn clear_the_way(&self, target: TargetId, writer: &dyn Writer) {
        let first = self.removals(target).filter(|(_, removal)| removal.timing == Timing::First);
        join_all(first.map(|(number, _)| self.remove_once(number, writer))).await;
    }

    /// Removes the orphans that block a change. If one stays, the change ends here.
    pub(super) async fn unblock(&self, change: &Change) -> Option<Ending> {
        for blocker in &change.blocked_by {
            let is_it = |it: &Removal| it.timing < Timing::Prune && it.change.address == *blocker;
            let Some(number) = self.plan.removals.iter().position(is_it) else { continue };
            let halt = match self.enter(self.plan.removals[number].target).await {
                Ok(admitted) => match self.remove_once(number, admitted.writer).await {
                    Removed::Gone => continue,
                    _ => Problem::error(format!("{blocker} is still in its way")).about(&change.address).into(),
                },
                Err(halt) => halt,
            };
            return Some(Ending::new(Err(halt), None));
        }
        None
    }

    async fn remove_once(&self, number: usize, writer: &dyn Writer) -> &Removed {
        let change = &self.plan.removals[number].change;
        let warn = |problem: Problem| {
            self.how
                .events
                .emit(Event::Warning(Problem { severity: Severity::Warning, ..problem }.about(&change.address)));
        };
        let remove = async || {
            self.how.events.emit(Event::Started(change.address.clone(), change.action));
            let removed = match writer.write(change, None, &self.how.turn).await {
                Ok(()) => Removed::Gone,
                Err(WriteError::Lingering(problem)) => {
                    warn(problem);
                    Removed::Lingering
                }
                Err(WriteError::Postponed(problem)) => {
                    warn(problem);
                    Removed::Postponed
                }
                Err(error) => Removed::Failed(explain(error, change)),
            };
            self.how.events.emit(Event::Ended(change.address.clone(), Some(change.action), removed.outcome()));
            removed
        };
        self.removed[number].get_or_init(remove).await
    }
}
