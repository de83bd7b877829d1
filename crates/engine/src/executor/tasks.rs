//! Runs the tasks that are not nodes of the graph, one at a time.

use windlass_model::{Phase, Problem};

use super::turn::{Ending, Halt, explain};
use super::{Results, Run};
use crate::{Action, Event, Node, Outcome, PlannedTask, TargetId, Writer};

/// How far a node has got, once nothing more will happen to it.
#[derive(Clone, Copy)]
pub(super) struct Reached {
    pub is_written: bool,
    pub outcome: Outcome,
}

impl Run {
    /// Runs a target's opening tasks, and keeps their results for [`Run::settle_sources`].
    pub(super) async fn run_opening_tasks(&self, target: TargetId, writer: &dyn Writer) -> Result<(), Problem> {
        let mut results = Results::default();
        self.run_tasks(self.plan.tasks_in(target, Phase::Opening).collect(), Some(writer), &mut results).await;
        let failure = results.problems.pop();
        _ = self.gates[target].opening.set(results.changes);
        failure.map_or(Ok(()), Err)
    }

    /// Runs what follows the success or the failure of each source on a target. Returns whether all of that went well.
    pub(super) async fn settle_sources(&self, target: TargetId, reached: &[Reached]) -> (bool, Results) {
        let mut results = Results::default();
        let is_due = |task: &&PlannedTask| {
            let is_part = |(node, _): &(&Node, &Reached)| {
                node.target == target && task.source.as_ref().is_some_and(|source| node.sources.contains(source))
            };
            let mut parts = self.graph.nodes.iter().zip(reached).filter(is_part);
            match task.phase() {
                Phase::OnFailure => parts.any(|(_, reached)| reached.outcome == Outcome::Failed),
                // A resource that is slow to get ready does not make its source's tasks run again.
                _ => parts.all(|(node, reached)| {
                    reached.is_written && (node.resource.address.task.is_none() || reached.outcome != Outcome::Failed)
                }),
            }
        };
        let mut all_well = true;
        for phase in [Phase::Closing, Phase::OnFailure] {
            let due: Vec<_> = self.plan.tasks_in(target, phase).filter(is_due).collect();
            for tasks in due.chunk_by(|a, b| a.source == b.source) {
                all_well &= self.enter_and_run(target, tasks.to_vec(), true, &mut results).await;
            }
        }
        match self.gates[target].opening.get() {
            Some(changes) => results.changes.extend(changes.iter().cloned()),
            None => {
                let unopened = self.plan.tasks_in(target, Phase::Opening).collect();
                self.run_tasks(unopened, None, &mut results).await;
            }
        }
        (all_well, results)
    }

    /// Runs tasks until one fails, or skips them all unless `all_well`. Returns whether all is still well.
    pub(super) async fn enter_and_run(
        &self,
        target: TargetId,
        tasks: Vec<&PlannedTask>,
        all_well: bool,
        results: &mut Results,
    ) -> bool {
        if tasks.is_empty() {
            return all_well;
        }
        let entered = if all_well { self.enter(target).await.map(|it| it.writer) } else { Err(Halt::NotBegun) };
        let writer = entered.as_ref().ok().copied();
        results.problems.extend(Ending::new(entered.map(drop), None).problems);
        self.run_tasks(tasks, writer, results).await
    }

    /// With no writer, the tasks are only reported as skipped.
    async fn run_tasks(&self, tasks: Vec<&PlannedTask>, writer: Option<&dyn Writer>, results: &mut Results) -> bool {
        let mut all_well = writer.is_some();
        for PlannedTask { change, .. } in tasks {
            let is_shown = change.action != Action::Refresh;
            let mut outcome = Outcome::Skipped;
            if let Some(writer) = writer.filter(|_| all_well) {
                if is_shown {
                    self.how.events.emit(Event::Started(change.address.clone(), change.action));
                }
                let written = writer.write(change, None, &self.how.turn).await;
                all_well = written.is_ok();
                outcome = if all_well { Outcome::Done } else { Outcome::Failed };
                if is_shown {
                    self.how.events.emit(Event::Ended(change.address.clone(), Some(change.action), outcome));
                }
                results.problems.extend(written.err().map(|error| explain(error, change)));
            }
            results.changes.extend(is_shown.then(|| (change.clone(), outcome)));
        }
        all_well
    }
}
