//! Carrying out a change, from wherever an earlier run left it.

use serde_json::Value;
use windlass_engine::{Action, Change, Condition, Event, Owner, Turn, WriteError};
use windlass_model::{Code, Problem, Resource, Severity};

use super::{Doomed, SurveyedOnPrem};
use crate::delta::{Delta, Patch, creation, is_enrolment_of};
use crate::document::Document;
use crate::job::{Job, Quiet, Sent};
use crate::kind::Tier;
use crate::live::Live;
use crate::name::Name;
use crate::requests::{Removal, Write};
use crate::update::StepsDone;

impl SurveyedOnPrem {
    pub(super) async fn carry_out(
        &self,
        change: &Change,
        resource: Option<&Resource>,
        turn: &Turn,
    ) -> Result<(), WriteError> {
        let Some(resource) = resource else { return self.remove(change, None, turn).await };
        let (document, name) = Document::named(resource)?;
        if !self.inventory().upgraded_first(document, &name).is_empty() {
            return self.postpone(change, document, &name, turn).await;
        }
        if change.action != Action::Replace {
            return self.put(change, document, &name, turn, false).await;
        }
        self.remove(change, Some(document), turn).await?;
        self.put(change, document, &name, turn, false).await.map_err(WriteError::after_deletion)
    }

    /// `has_begun` says that this run has already written to it, so that it is no longer as the plan found it.
    pub(super) async fn put(
        &self,
        change: &Change,
        document: Document<'_>,
        name: &Name,
        turn: &Turn,
        has_begun: bool,
    ) -> Result<(), WriteError> {
        self.api.client.gateways().forget(name);
        let lane = self.lane(name);
        let _turn = turn.stop.run_until_cancelled(lane.lock()).await.ok_or(WriteError::Interrupted(None))?;
        let mut job = Job::new(&self.api.client, &self.api.settings.events, turn, name, Some(document.resource));
        let live = self.converge(&mut job, change, document, name, has_begun).await?;
        let verdict = Live(&live).verdict();
        let mut inventory = self.inventory();
        inventory.running.remove(name);
        inventory.set(name, Some(live));
        verdict.map_err(|problem| job.failure(problem))
    }

    /// Sends what is left to do until nothing is, and returns the resource.
    async fn converge(
        &self,
        job: &mut Job<'_>,
        change: &Change,
        document: Document<'_>,
        name: &Name,
        mut has_begun: bool,
    ) -> Result<Value, WriteError> {
        let (mut making, mut patching, mut done) = (Sent::Refused, Sent::Refused, StepsDone::default());
        loop {
            let quiet = if making == Sent::Done || patching == Sent::Done { Quiet::Itself } else { Quiet::Cluster };
            let Some(found) = job.settle(quiet).await? else {
                if making == Sent::Done || patching == Sent::Done {
                    let problem = Problem::error("the service reported success, but the resource does not exist");
                    return Err(job.failure(problem.hint("someone may have removed it; plan again")));
                }
                if !change.action.makes_new() {
                    return Err(WriteError::Stale);
                }
                let write = match document.enroll() {
                    Some(_) => Write::enroll(name, document.enroll_request()),
                    None => Write::create(name, creation(document, self.stack())),
                };
                making = job.submit(write.with_options(document.options())).await?;
                continue;
            };
            let live = Live(&found);
            self.note_if_only_recorded(name, Some(&found)).await;
            let situation = self.inventory().situation(document, name, live, false);
            let delta = Delta::new(document, live, self.stack(), &situation).map_err(|problem| job.failure(problem))?;
            if delta.patch.is_empty() {
                return Ok(found);
            }
            let step = done.next(delta.steps(name.kind, live)).map_err(|problem| job.failure(problem))?;
            let Some(step) = step.filter(|_| making != Sent::Done || document.enroll().is_some()) else {
                self.warn_of_leftovers(document, &delta);
                return Ok(found);
            };
            let may_be_ours = making == Sent::Unsure && live.stack().is_none() && is_enrolment_of(document, live);
            let is_our_enrolment =
                change.action == Action::Enroll && (making == Sent::Done || may_be_ours || delta.awaits_marks);
            let is_rest_of_plan = has_begun
                && (delta.owner == Owner::Us || change.action != Action::Update)
                && delta.fields.iter().all(|field| change.fields.contains(field));
            let is_as_planned = change.revision.as_deref() == Some(&live.revision(name.kind, Some(document)));
            let is_only_marks = delta.owner == Owner::Us && delta.fields.is_empty();
            if !is_our_enrolment && !is_as_planned && !is_rest_of_plan && !is_only_marks {
                if change.action.makes_new() && making == Sent::Refused && live.stack() == self.stack() {
                    let problem = Problem::error("another run made it after the plan, from other files");
                    return Err(job.failure(problem.hint("run the command again to see the new plan")));
                }
                return Err(WriteError::Stale);
            }
            if let Some(field) = delta.immutable.first() {
                let problem =
                    Problem::error(format!("`{field}` differs from the enrolled cluster's, and cannot change"));
                return Err(job.failure(problem.hint(format!("`windlass export {}` shows its value", name.address()))));
            }
            // The plan could not see the machines of what it enrolls, and nothing has consented to losing them.
            if delta.loss.is_some() && change.loss.is_none() {
                return Err(WriteError::Stale);
            }
            patching = job.submit(Write::patch(name, step.patch, live).with_options(document.options())).await?;
            has_begun |= patching != Sent::Refused;
            done.0.extend((patching == Sent::Done).then_some(step.part));
        }
    }

    fn warn_of_leftovers(&self, document: Document, delta: &Delta) {
        let fields: Vec<_> = delta.fields.iter().map(|field| field.path.as_str()).collect();
        let fields = if fields.is_empty() { "windlass's annotations".to_owned() } else { fields.join(", ") };
        let warning = Problem::warning(format!("the service accepted the request but did not keep {fields}"))
            .hint("the next plan shows what it has instead");
        self.api.settings.events.emit(Event::Warning(document.resource.blame(warning)));
    }

    /// Deletes, unenrolls or releases an orphan, or deletes what `replacement` is to take the place of.
    async fn remove(&self, change: &Change, replacement: Option<Document<'_>>, turn: &Turn) -> Result<(), WriteError> {
        let doomed: Doomed = change.memo.read().ok_or(WriteError::Stale)?;
        let name = Name::parse(&doomed.name).ok_or(WriteError::Stale)?;
        self.api.client.gateways().forget(&name);
        let lane = self.lane(&name);
        let _turn = turn.stop.run_until_cancelled(lane.lock()).await.ok_or(WriteError::Interrupted(None))?;
        let mut job =
            Job::new(&self.api.client, &self.api.settings.events, turn, &name, replacement.map(|it| it.resource));
        let mut sent = Sent::Refused;
        while let Some(found) = job.settle(Quiet::Operations).await? {
            let live = Live(&found);
            if change.action == Action::Release && live.stack() != self.stack() {
                return Ok(());
            }
            if change.revision.as_deref() != Some(&live.revision(name.kind, replacement)) {
                return Err(WriteError::Stale);
            }
            if sent == Sent::Done {
                let problem = Problem::error("the service reported success, but the resource is still there");
                return Err(job.failure(problem.hint("run the command again")));
            }
            let write = match change.action {
                Action::Release => Write::patch(&name, Patch::release(live), live),
                action => {
                    let removal = if action == Action::Unenroll { Removal::Unenroll } else { Removal::Delete };
                    Write::remove(&name, removal, live, self.has_pools(&name, &doomed, &job).await?)
                }
            };
            sent = job.submit(write.with_options(replacement.map_or(&Value::Null, Document::options))).await?;
        }
        self.inventory().set(&name, None);
        Ok(())
    }

    /// Whether pools would go with a cluster. Consent covers only those that the plan listed.
    async fn has_pools(&self, name: &Name, doomed: &Doomed, job: &Job<'_>) -> Result<bool, WriteError> {
        if name.kind.tier != Tier::User {
            return Ok(false);
        }
        let pools = self.api.client.pools(name).await.map_err(|error| job.failure(error.into()))?;
        if let Some((newcomer, _)) = pools.iter().find(|(pool, _)| !doomed.pools.contains(&pool.id)) {
            let problem =
                Problem::error(format!("{} appeared after the plan, and would go with it", newcomer.address()));
            return Err(job.failure(problem.hint("plan again to see what is lost")));
        }
        Ok(!pools.is_empty())
    }

    pub(super) async fn await_ready(&self, resource: &Resource, turn: &Turn) -> Result<(), Problem> {
        let (_, name) = Document::named(resource)?;
        {
            let inventory = self.inventory();
            let is_healthy = inventory.get(&name).is_some_and(|live| live.condition() == Condition::Healthy);
            if is_healthy && !inventory.running.contains_key(&name) {
                return Ok(());
            }
        }
        let mut job = Job::new(&self.api.client, &self.api.settings.events, turn, &name, Some(resource));
        let live = match job.settle(Quiet::Itself).await {
            Ok(Some(live)) => live,
            Ok(None) => return Err(resource.blame(Problem::error("it does not exist").hint("apply it first"))),
            Err(WriteError::Failed(problem)) => return Err(problem),
            Err(_) => {
                return Err(resource.blame(Problem::error("interrupted before it was ready").code(Code::Interrupted)));
            }
        };
        let verdict = Live(&live).verdict().map_err(|problem| resource.blame(problem));
        let still_serves = name.kind.tier == Tier::User && Live(&live).state() == "DEGRADED";
        self.inventory().set(&name, Some(live));
        match verdict {
            // A run that covers the cluster has failed on it before now. One that does not may be changing a pool to mend it.
            Err(problem) if still_serves => {
                self.api.settings.events.emit(Event::Warning(Problem {
                    severity: Severity::Warning,
                    hint: None,
                    ..problem
                }));
                Ok(())
            }
            verdict => verdict,
        }
    }
}
