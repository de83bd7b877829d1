//! Plans, asks, locks, writes and records.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use windlass_engine::{
    Consents, Event, Execution, Freshness, LockRequest, Moment, Plan, Rollout, TargetState, Turn, execute,
};
use windlass_model::{ClusterPattern, Code, Failure, Problem};

use super::guard::Guard;
use super::record::{self, Recorder};
use super::{DesiredState, PlanOptions, identity, retire};
use crate::blueprint::unmatched;
use crate::effects::gate;
use crate::files::stop_at_errors;
use crate::report::in_order;
use crate::{Report, Session};

/// How to apply.
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    /// The consent flags.
    pub consents: Consents,
    /// `--stage`.
    pub stages: Vec<ClusterPattern>,
    /// `--max-clusters`.
    pub max_clusters: Option<usize>,
    /// Whether to skip the wait for readiness.
    pub no_wait: bool,
    /// How long one wait may take, if not the provider's default.
    pub timeout: Option<Duration>,
    /// How long to wait for another run.
    pub lock_timeout: Duration,
    /// Whether to write without the clusters' Leases.
    pub no_lock: bool,
    /// Whether no person asked for this run. It then leaves alone a site where these files have failed or were rolled
    /// back, or that runs a later commit.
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
    stop_at_errors(&mut unmatched("--stage", &how.stages, &wanted.fleet.entries))?;
    let request = LockRequest { holder: record::holder(), timeout: how.lock_timeout };
    let mut guard = Guard::new(&wanted, request.clone()).await?;
    let outcome = async {
        let (plan, recorder) = until_stopped(session, async {
            let plan = wanted.plan(Moment::BeforeApply, report).await?;
            approve(&wanted, &plan, how, review, report).await?;
            // Before any lock, so that a store that cannot be used stops the run with nothing written.
            let store = session.store().await?;
            if plan.writes() {
                store.check_writable().await?;
            }
            let plan = locked_plan(&wanted, plan, &mut guard, how, review, report, &store).await?;
            Ok((plan, Recorder::start(store, &wanted, what.mode.verb(), report).await?))
        })
        .await?;
        run(&wanted, plan, how, request, &guard, recorder, report).await;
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

async fn approve(
    wanted: &DesiredState,
    planned: &Plan,
    how: &ApplyOptions,
    review: &dyn Review,
    report: &Report,
) -> Result<(), Failure> {
    review.show(report);
    gate(&wanted.fail_on, report)?;
    if let Some(refusal) = how.consents.refusal(planned.changes(), planned.purpose) {
        return Err(refusal.into());
    }
    if !report.changes.is_empty() {
        review.approve().await?;
    }
    Ok(())
}

/// Takes the locks that the plan needs, planning again whenever another run may have come between.
async fn locked_plan(
    wanted: &DesiredState,
    mut plan: Plan,
    guard: &mut Guard<'_>,
    how: &ApplyOptions,
    review: &dyn Review,
    report: &mut Report,
    store: &windlass_store::Store,
) -> Result<Plan, Failure> {
    let mut notice = "Another run came between, so the plan is made again.";
    while plan.writes() && guard.acquire(&plan, store).await? == Freshness::Stale {
        wanted.session.settings.events.emit(Event::Notice(notice.into()));
        let approved = std::mem::take(&mut report.changes);
        plan = wanted.plan(Moment::BeforeApply, report).await?;
        if report.changes.len() != approved.len()
            || !report.changes.iter().zip(&approved).all(|(now, then)| now.looks_like(then))
        {
            // Nobody else should have to wait for an answer.
            if review.asks() {
                guard.release().await;
                notice = "The lock was free while you were asked, so the plan is checked again.";
            }
            approve(wanted, &plan, how, review, report).await?;
        }
    }
    Ok(plan)
}

async fn run(
    wanted: &DesiredState,
    plan: Plan,
    how: &ApplyOptions,
    lock: LockRequest,
    guard: &Guard<'_>,
    recorder: Recorder,
    report: &mut Report,
) {
    for target in plan.targets.ids().filter(|&target| plan.targets[target] == TargetState::ToBeCreated) {
        if let Some(site) = wanted.fleet.site(target) {
            site.expect_new().await;
        }
    }
    let reached = identity::reached(&wanted.graph, &plan);
    let settings = &wanted.session.settings;
    let stop = settings.stop.child_token();
    let turn = Turn { journal: recorder.journal(), stop: stop.clone(), timeout: how.timeout, waits: !how.no_wait };
    let sites_of = |stage: &ClusterPattern| {
        let entries = wanted.fleet.entries.iter();
        let chosen = entries.filter(|it| ClusterPattern::choose(std::slice::from_ref(stage), &it.name, &it.labels));
        chosen.map(|entry| entry.name.clone()).collect()
    };
    let execution = Execution {
        consents: how.consents.clone(),
        rollout: Rollout { stages: how.stages.iter().map(sites_of).collect(), max_sites: how.max_clusters },
        lock,
        turn,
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
    let place: std::collections::HashMap<_, _> = in_order(&wanted.graph)
        .into_iter()
        .enumerate()
        .map(|(place, node)| (&wanted.graph.nodes[node].resource.address, place))
        .collect();
    results.changes.sort_by_key(|(change, _)| {
        place
            .get(&change.address)
            .copied()
            .filter(|_| wanted.purpose == windlass_engine::Purpose::Converge)
            .unwrap_or(usize::MAX)
    });
    report.show_results(&results.changes, results.unchanged);
    report.add(std::mem::take(&mut results.problems));
    if settings.stop.is_cancelled() {
        let again = if wanted.reviewed.is_some() { "make a new plan" } else { "run the same command again" };
        report.add([Problem::error("interrupted").code(Code::Interrupted).hint(format!("{again} to finish"))]);
    } else if !report.failed() {
        report.add(retire::forget_entries(wanted, recorder.store()).await);
    }
    recorder.finish(wanted, &results, reached, report).await;
}
