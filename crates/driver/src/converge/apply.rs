//! Plans, asks, locks, writes and records, and takes back a run that failed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use windlass_engine::{
    Consents, Event, Execution, Freshness, LockRequest, Moment, Pace, Purpose, Results, Rollout, Snapshot, TargetState,
    Turn, execute,
};
use windlass_model::{Code, Failure, OnFailure, Problem};

use super::guard::Guard;
use super::pause::Pauses;
use super::planned::Planned;
use super::record::{self, Recorder};
use super::revisions::Revisions;
use super::{DesiredState, PlanOptions, RolloutOptions, identity, older, on_failure, retire};
use crate::blueprint::unmatched;
use crate::effects::gate;
use crate::files::stop_at_errors;
use crate::report::in_order;
use crate::{Report, Session, SiteName, SiteState};

/// How to apply.
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    /// The consent flags.
    pub consents: Consents,
    /// Whether the files may be from an ancestor of the commit that a site runs.
    pub allow_older: bool,
    /// What overrides the setting `rollout`.
    pub rollout: RolloutOptions,
    /// Whether to skip the wait for readiness.
    pub no_wait: bool,
    /// How long one wait may take, if not the provider's default.
    pub timeout: Option<Duration>,
    /// How long to wait for another run.
    pub lock_timeout: Duration,
    /// Whether to write without the clusters' Leases.
    pub no_lock: bool,
    /// Whether no person asked for this run. It then leaves alone a site where these files have failed or were rolled
    /// back, or that has had a later commit, and it is not recorded unless it has something to do.
    pub unattended: bool,
}

/// Whoever decides whether a plan goes ahead.
#[async_trait]
pub trait Review: Sync {
    /// Shows a plan, which may yet be refused.
    fn show(&self, plan: &Report);

    /// Whether approving waits for a person.
    fn asks(&self) -> bool {
        false
    }

    /// Agrees to the plan that was shown last, or says why not.
    async fn approve(&self) -> Result<(), Problem>;
}

/// Brings the live system to what is wanted. Anything that can be known to fail stops it before the first write.
pub async fn apply(session: &Arc<Session>, what: &PlanOptions, how: &ApplyOptions, review: &dyn Review) -> Report {
    let mut report = Report::default();
    if let Err(Failure(problems)) = attempt(session, what, how, review, &mut report).await {
        report.add(problems);
    }
    report
}

async fn attempt(
    session: &Arc<Session>,
    what: &PlanOptions,
    how: &ApplyOptions,
    review: &dyn Review,
    report: &mut Report,
) -> Result<(), Failure> {
    let wanted = until_stopped(session, DesiredState::gather(session, what, how.no_lock, report)).await?;
    stop_at_errors(&mut unmatched("--stage", &how.rollout.stages, &wanted.fleet.entries))?;
    let mut guard = Guard::new(&wanted, LockRequest { holder: record::holder(), timeout: how.lock_timeout }).await?;
    let outcome = async {
        let failed = Run::new(&wanted, how, review).carry_out(&mut guard, report).await?;
        if !failed.is_empty() {
            Box::pin(on_failure::take_back(&wanted, failed, how, &mut guard, report)).await;
        }
        Ok(())
    };
    let outcome = outcome.await;
    guard.release().await;
    outcome
}

/// Gives up at the first Ctrl-C. It is only for work that has written nothing that needs finishing.
async fn until_stopped<T>(session: &Session, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    session
        .settings
        .stop
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(Problem::error("interrupted; nothing was changed").code(Code::Interrupted).into()))
}

/// One run, from its plan to its record.
pub(super) struct Run<'a> {
    wanted: &'a DesiredState,
    how: &'a ApplyOptions,
    review: &'a dyn Review,
    pub rollout: Rollout,
    /// Whether a deletion that lacks consent is left for a later run, and does not stop this one.
    pub spares_data: bool,
}

impl<'a> Run<'a> {
    pub fn new(wanted: &'a DesiredState, how: &'a ApplyOptions, review: &'a dyn Review) -> Self {
        // Only new files have to prove themselves.
        let soak = if wanted.is_release() { how.rollout.soak } else { Some(Duration::ZERO) };
        let rollout = RolloutOptions { soak, ..how.rollout.clone() }.over(&wanted.stack.rollout, &wanted.fleet.entries);
        Self { wanted, how, review, rollout, spares_data: false }
    }

    /// Returns the sites that are to be taken back.
    pub async fn carry_out(&self, guard: &mut Guard<'_>, report: &mut Report) -> Result<BTreeSet<SiteName>, Failure> {
        let (planned, unfinished, recorder) = until_stopped(&self.wanted.session, async {
            let (planned, unfinished) = self.plan(report).await?;
            report.add(self.unguarded(&planned));
            self.approve(&planned, report).await?;
            if self.is_idle(&planned) {
                return Ok((planned, unfinished, None));
            }
            // Before any lock, so that a store that cannot be used stops the run with nothing written.
            // The record will name the commit, so git is asked meanwhile.
            let store = tokio::join!(self.wanted.session.store(), self.wanted.commit()).0?;
            if self.has_work(&planned) {
                store.check_writable().await?;
            }
            let planned = self.lock(planned, guard, report, &store).await?;
            let recorder = match self.is_idle(&planned) {
                true => None,
                false => Some(Recorder::start(store, self.wanted, &planned, report).await?),
            };
            Ok((planned, unfinished, recorder))
        })
        .await?;
        let Some(recorder) = recorder else { return Ok(unfinished) };
        Ok(self.write(planned, guard, recorder, report).await.into_iter().chain(unfinished).collect())
    }

    fn waits(&self) -> bool {
        !self.how.no_wait || self.rollout.is_gradual()
    }

    fn has_work(&self, planned: &Planned) -> bool {
        planned.has_work(self.waits())
    }

    /// A warning if a release passes a stage that could not stop it.
    fn unguarded(&self, planned: &Planned) -> Option<Problem> {
        let changed = planned.plan.changed_sites(&self.wanted.graph);
        let last = changed.iter().flatten().map(|site| self.rollout.stage_of(site)).max()?;
        let is_idle = |(stage, (sites, pace)): &(usize, &(BTreeSet<String>, Pace))| {
            let own = sites.iter().filter(|site| self.rollout.stage_of(site) == *stage);
            let tried = own.filter(|site| !planned.left_alone.contains(&Some(site.to_string())));
            !sites.is_empty() && tried.count() <= pace.max_failures
        };
        let (stage, _) =
            self.rollout.stages[..last].iter().enumerate().find(is_idle).filter(|_| self.wanted.is_release())?;
        let problem = Problem::warning(format!("stage {} cannot stop this rollout", stage + 1));
        Some(problem.hint("its sites are on hold or skipped, or `max-failures` lets all of them fail"))
    }

    fn is_idle(&self, planned: &Planned) -> bool {
        self.how.unattended && !self.has_work(planned)
    }

    /// Also returns the sites whose rollback an earlier run did not finish.
    async fn plan(&self, report: &mut Report) -> Result<(Planned, BTreeSet<SiteName>), Failure> {
        let Self { wanted, how, .. } = *self;
        let mut planned = wanted.plan(Moment::BeforeApply, report).await?;
        if self.spares_data {
            report.add(on_failure::spare_data(&mut planned.plan, &how.consents));
        }
        if !(how.unattended && wanted.is_release()) {
            return Ok((planned, BTreeSet::new()));
        }
        let pauses = Pauses::find(wanted, &planned, &self.rollout, how.allow_older).await;
        report.add(pauses.warning());
        stop_at_errors(&mut planned.leave_alone(&wanted.graph, pauses.reasons, SiteState::Skipped, report))?;
        Ok((planned, pauses.to_take_back))
    }

    async fn approve(&self, planned: &Planned, report: &Report) -> Result<(), Failure> {
        self.review.show(report);
        if planned.plan.changes().next().is_some() {
            gate(&self.wanted.fail_on, report)?;
        }
        self.check_commit(planned).await?;
        if let Some(refusal) = self.how.consents.refusal(planned.plan.changes(), planned.plan.purpose) {
            return Err(refusal.into());
        }
        if planned.plan.changes().next().is_some() {
            self.review.approve().await?;
        }
        Ok(())
    }

    async fn check_commit(&self, planned: &Planned) -> Result<(), Problem> {
        if self.how.allow_older { Ok(()) } else { older::refusal(self.wanted, planned).await.map_or(Ok(()), Err) }
    }

    /// Takes the locks that the plan needs, planning again whenever another run may have come between.
    async fn lock(
        &self,
        mut planned: Planned,
        guard: &mut Guard<'_>,
        report: &mut Report,
        store: &windlass_store::Store,
    ) -> Result<Planned, Failure> {
        let mut notice = "Another run came between, so the plan is made again.";
        while self.has_work(&planned)
            && guard.acquire(&self.wanted.graph, &planned.plan, store).await? == Freshness::Stale
        {
            self.wanted.session.settings.events.emit(Event::Notice(notice.into()));
            let (approved, left_alone) = (std::mem::take(&mut report.changes), planned.left_alone);
            (planned, _) = self.plan(report).await?;
            self.check_commit(&planned).await?;
            if planned.left_alone != left_alone
                || report.changes.len() != approved.len()
                || !report.changes.iter().zip(&approved).all(|(now, then)| now.looks_like(then))
            {
                // Nobody else should have to wait for an answer.
                if self.review.asks() {
                    guard.release().await;
                    notice = "The lock was free while you were asked, so the plan is checked again.";
                }
                self.approve(&planned, report).await?;
            }
        }
        Ok(planned)
    }

    /// Returns the sites that are to be taken back.
    async fn write(
        &self,
        planned: Planned,
        guard: &Guard<'_>,
        recorder: Recorder,
        report: &mut Report,
    ) -> BTreeSet<SiteName> {
        let (wanted, settings) = (self.wanted, &self.wanted.session.settings);
        for target in planned.plan.targets.ids().filter(|&it| planned.plan.targets[it] == TargetState::ToBeCreated) {
            if let Some(site) = wanted.fleet.site(target) {
                site.expect_new().await;
            }
        }
        let revisions = Arc::new(match wanted.purpose == Purpose::Converge && self.has_work(&planned) {
            true => Revisions::new(wanted, &planned, &recorder.revision, self.waits()).await,
            false => Revisions::default(),
        });
        let Planned { plan, left_alone, .. } = planned;
        let (reached, stop) = (identity::reached(&wanted.graph, &plan), settings.stop.child_token());
        let execution = Execution {
            consents: self.how.consents.clone(),
            rollout: self.rollout.clone(),
            gatekeeper: revisions.clone(),
            writers: guard.writers_for(&plan),
            lock: guard.request.clone(),
            turn: Turn {
                journal: recorder.journal(),
                stop: stop.clone(),
                timeout: self.how.timeout,
                waits: !self.how.no_wait,
            },
            events: settings.events.clone(),
        };
        let mut running = std::pin::pin!(execute(wanted.graph.clone(), plan, execution));
        let mut results = tokio::select! {
            results = &mut running => results,
            lost = guard.lost() => {
                report.add([lost]);
                stop.cancel();
                running.await
            }
        };

        let goes_back = self.how.rollout.on_failure.unwrap_or(wanted.stack.rollout.on_failure) == OnFailure::Rollback;
        let failed = match goes_back && wanted.is_release() && !stop.is_cancelled() {
            true => revisions.to_take_back(&results),
            false => BTreeSet::new(),
        };
        let snapshot = Snapshot { reached, ..wanted.snapshot(results.resources.iter().map(Arc::as_ref), &left_alone) };
        let unrecorded = revisions.finish(wanted, &results, &snapshot, &failed, report).await;
        crate::sites::conclude(&mut report.sites, &results, stop.is_cancelled(), |site| revisions.commit_at(site));
        self.show(&mut results, &left_alone, report);
        report.add(unrecorded);
        if settings.stop.is_cancelled() {
            report.add([Problem::error("interrupted")
                .code(Code::Interrupted)
                .hint("run the same command again to finish")]);
        } else if !report.failed() {
            report.add(retire::forget_entries(wanted, &left_alone, recorder.store()).await);
        }
        results.sites.retain(|site, _| !failed.contains(site));
        recorder.finish(wanted, &results, snapshot, report).await;
        failed
    }

    fn show(&self, results: &mut Results, left_alone: &BTreeSet<SiteName>, report: &mut Report) {
        let graph = &self.wanted.graph;
        if self.wanted.purpose == Purpose::Converge {
            let places: HashMap<_, _> =
                in_order(graph).into_iter().map(|it| &graph.nodes[it].resource.address).zip(0..).collect();
            results.changes.sort_by_key(|(change, _)| places.get(&change.address).copied().unwrap_or(usize::MAX));
        }
        report.show_results(&results.changes, results.unchanged, left_alone);
        report.add(std::mem::take(&mut results.problems));
    }
}
