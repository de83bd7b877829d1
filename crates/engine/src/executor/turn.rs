//! One resource's turn: planning it again if need be, writing it, and waiting for it.

use std::sync::Arc;

use futures::future::join_all;
use windlass_model::{Code, Problem, Resource};

use super::Run;
use crate::decide::decide;
use crate::{Action, Change, Decision, Event, Moment, Outcome, PlannedNode, TargetId, WriteError, inputs};

/// How often a resource that others keep touching is observed again.
const ATTEMPTS: usize = 5;

/// How a task ended.
pub(super) struct Ending {
    pub outcome: Outcome,
    pub replanned: Option<PlannedNode>,
    pub problems: Vec<Problem>,
}

/// Why a turn stopped early.
pub(super) enum Halt {
    NotBegun,
    Failed(Vec<Problem>),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Failed(vec![problem])
    }
}

impl Ending {
    pub fn new(result: Result<(), Halt>, replanned: Option<PlannedNode>) -> Self {
        let (outcome, problems) = match result {
            Ok(()) => (Outcome::Done, Vec::new()),
            Err(Halt::NotBegun) => (Outcome::Skipped, Vec::new()),
            Err(Halt::Failed(problems)) => (Outcome::Failed, problems),
        };
        Self { outcome, replanned, problems }
    }
}

impl Run {
    pub(super) async fn write(&self, node: usize) -> Ending {
        let mut planned = self.plan.nodes[node].clone();
        if let Decision::Changed(change) = &planned.decision
            && let Some(blocked) = self.unblock(change).await
        {
            return blocked;
        }
        let result = self.write_node(node, &mut planned).await;
        Ending::new(result, Some(planned))
    }

    pub(super) async fn wait(&self, node: usize, resource: &Resource, is_prerequisite: bool) -> Ending {
        let turn = &self.how.turn;
        let wait = async {
            let target = self.surveyed(self.graph.nodes[node].target).await?;
            if is_prerequisite { target.wait_as_prerequisite(resource, turn) } else { target.wait(resource, turn) }
                .await
        };
        let result = match turn.stop.run_until_cancelled(wait).await {
            Some(result) => result.map_err(|problem| name(problem, resource).code(Code::NotReady).into()),
            None => Err(Problem::warning("interrupted before it was ready")
                .code(Code::Interrupted)
                .about(&resource.address)
                .into()),
        };
        Ending::new(result, None)
    }

    async fn write_node(&self, node: usize, planned: &mut PlannedNode) -> Result<(), Halt> {
        let Decision::Changed(reviewed) = &self.plan.nodes[node].decision else { return Ok(()) };
        let target = self.graph.nodes[node].target;
        let admitted = self.enter(target).await?;
        if reviewed.action != Action::Refresh {
            self.how.events.emit(Event::Started(reviewed.address.clone(), reviewed.action));
        }
        if reviewed.deferred {
            let values = inputs::of(&self.graph, node).map(|(input, reference)| self.read(input, reference));
            planned.resource = inputs::resolve(&self.graph, node, join_all(values).await).map_err(Halt::Failed)?;
        }
        if reviewed.action == Action::Run {
            let started = admitted.writer.write(reviewed, Some(&planned.resource), &self.how.turn);
            return started.await.map_err(|error| explain(error, reviewed).into());
        }
        if reviewed.deferred {
            planned.decision = self.plan_again(target, &planned.resource).await?;
        }
        for _ in 0..ATTEMPTS {
            let Decision::Changed(change) = &planned.decision else { return Ok(()) };
            match admitted.writer.write(change, Some(&planned.resource), &self.how.turn).await {
                Ok(()) => return Ok(()),
                Err(WriteError::Stale) => {}
                Err(error) => return Err(explain(error, change).into()),
            }
            let fresh = self.plan_again(target, &planned.resource).await?;
            // Something that appeared since is judged by the consents alone, as the plan showed no fields for it.
            let was_new = matches!(change.action, Action::Create | Action::Enroll);
            if fresh.change().is_some_and(|fresh| !was_new && !fresh.looks_like(change)) {
                break;
            }
            planned.decision = fresh;
        }
        Err(explain(WriteError::Stale, reviewed).into())
    }

    async fn plan_again(&self, target: TargetId, resource: &Arc<Resource>) -> Result<Decision, Halt> {
        let surveyed = self.surveyed(target).await?;
        let mut observation =
            surveyed.observe(std::slice::from_ref(resource), Moment::Turn).await.pop().unwrap_or_default();
        let (errors, warnings): (Vec<_>, Vec<_>) = observation.problems.drain(..).partition(Problem::is_error);
        warnings.into_iter().for_each(|warning| self.how.events.emit(Event::Warning(warning)));
        if !errors.is_empty() {
            return Err(Halt::Failed(errors));
        }
        observation.hide_old_values(resource, &self.plan.secrets);
        let Some(mut change) = decide(resource, observation) else { return Ok(Decision::Unchanged) };
        crate::safeguards::guard(&self.plan.safeguards, &mut change);
        match self.how.consents.refusal([&change], self.plan.purpose) {
            Some(refusal) => Err(refusal.into()),
            None => Ok(Decision::Changed(Box::new(change))),
        }
    }
}

fn name(problem: Problem, resource: &Resource) -> Problem {
    if problem.address.is_some() { problem } else { problem.about(&resource.address) }
}

pub(super) fn explain(error: WriteError, change: &Change) -> Problem {
    let problem = match error {
        WriteError::Failed(problem) | WriteError::Postponed(problem) | WriteError::Lingering(problem) => problem,
        WriteError::Stale => Problem::error("it changed after the plan was made, and was left alone")
            .code(Code::Stale)
            .hint("run the command again to see the new plan"),
        WriteError::Interrupted(None) => Problem::warning("interrupted").code(Code::Interrupted),
        WriteError::Interrupted(Some(running)) => Problem::warning(format!("interrupted; still running: {running}"))
            .code(Code::Interrupted)
            .hint("run the same command again to pick it up"),
    };
    problem.about(&change.address)
}
