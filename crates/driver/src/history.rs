//! `history`: past runs, and one resource's past. The store has each run whole, and the clusters know of the latest.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use windlass_engine::{Event, Summary};
use windlass_kubernetes::revision::{Revision, Verdict};
use windlass_model::{Failure, Problem, Selector, Severity};
use windlass_store::{NewRun, Run, RunStatus, State, Store};

use crate::files::name_of;
use crate::fleet::{ClusterOptions, Fleet};
use crate::{Files, ReportedChange, Session, SiteName};

/// One past run, with what it changed.
#[derive(Debug, Serialize)]
pub struct PastRun {
    /// Who ran what, when, and how it went.
    #[serde(flatten)]
    pub run: Run,
    /// What it reported.
    #[serde(flatten)]
    pub report: PastReport,
    /// Whether only the clusters know of it. They keep the counts of its changes, and no list.
    #[serde(rename = "fromClusters", skip_serializing_if = "std::ops::Not::not")]
    pub from_clusters: bool,
}

/// The lasting part of a run's report. A run that was killed has none.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PastReport {
    /// Its changes, with their results.
    pub changes: Vec<ReportedChange>,
    /// Its warnings and errors, as JSON reports them.
    pub problems: Vec<serde_json::Value>,
}

/// One resource's past, newest first.
#[derive(Debug, Default, Serialize)]
pub struct ResourceHistory {
    /// The results of `run` methods on it.
    pub states: Vec<State>,
    /// The runs that changed it, each with that change alone.
    pub runs: Vec<PastRun>,
}

/// The stack's latest runs, newest first.
pub async fn runs(session: &Arc<Session>, files: &Files, limit: u64) -> Result<Vec<PastRun>, Failure> {
    let (stored, elsewhere) = tokio::join!(stored_runs(session, files, limit), in_clusters(session, files));
    let (mut past, mut elsewhere) = (stored?, elsewhere?);
    elsewhere.retain(|it| !past.iter().any(|own| (own.run.number, own.run.started) == (it.run.number, it.run.started)));
    past.append(&mut elsewhere);
    Ok(latest(past, limit))
}

/// One run of the stack.
pub async fn run(session: &Arc<Session>, files: &Files, number: u64) -> Result<PastRun, Failure> {
    let stack = name_of(&files.config(session).await?)?;
    if let Some(store) = session.existing_store().await?
        && let Some(run) = store.run(&stack, number).await?
    {
        return Ok(with_report(&store, run).await?);
    }
    let missing =
        Problem::error(format!("there is no run {number} of {stack}")).hint("`windlass history` lists the runs");
    Ok(in_clusters(session, files).await?.into_iter().rfind(|it| it.run.number == number).ok_or(missing)?)
}

async fn stored_runs(session: &Session, files: &Files, limit: u64) -> Result<Vec<PastRun>, Failure> {
    let Some(store) = session.existing_store().await? else { return Ok(Vec::new()) };
    let mut past = Vec::new();
    for stack in stacks(session, files, &store).await? {
        for run in store.runs(&stack, limit).await? {
            past.push(with_report(&store, run).await?);
        }
    }
    Ok(latest(past, limit))
}

fn latest(mut past: Vec<PastRun>, limit: u64) -> Vec<PastRun> {
    past.sort_by_key(|past| std::cmp::Reverse((past.run.started, past.run.number)));
    past.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
    past
}

/// The runs that have left revisions. A cluster that does not answer is a warning.
async fn in_clusters(session: &Arc<Session>, files: &Files) -> Result<Vec<PastRun>, Failure> {
    let stack = files.config(session).await?;
    if stack.name.is_none() {
        return Ok(Vec::new());
    }
    let fleet = Fleet::for_history(session, files, &stack, ClusterOptions::default()).await?;
    let mut runs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (site, history) in fleet.histories(|_| true).await {
        match history {
            Ok(history) => {
                history.revisions.into_iter().for_each(|it| runs.entry(it.id()).or_default().push((site.clone(), it)))
            }
            Err(problem) => {
                let message = format!("the runs of other machines may be missing: {problem}");
                session.settings.events.emit(Event::Warning(Problem {
                    severity: Severity::Warning,
                    message,
                    ..problem
                }));
            }
        }
    }
    let mut past = Vec::new();
    for revisions in runs.into_values() {
        let mut is_running = false;
        if let Some((site, revision)) = revisions.iter().find(|(_, it)| it.verdict == Verdict::Unfinished)
            && let Ok(cluster) = fleet.cluster(site).await
        {
            is_running = cluster.is_writing(revision).await;
        }
        past.push(of_revisions(&fleet, &revisions, is_running));
    }
    Ok(past)
}

/// A run, from the revisions that it left at one site or more.
fn of_revisions(fleet: &Fleet, revisions: &[(SiteName, Revision)], is_running: bool) -> PastRun {
    let all = || revisions.iter().map(|(_, revision)| revision);
    let (first, any) = (&revisions[0].1, |verdict| all().any(|it| it.overall.unwrap_or(it.verdict) == verdict));
    let sum = |count: fn(&Summary) -> usize| all().map(|it| count(&it.summary)).sum();
    let summary = Summary {
        create: sum(|it| it.create),
        update: sum(|it| it.update),
        replace: sum(|it| it.replace),
        delete: sum(|it| it.delete),
        run: sum(|it| it.run),
        unchanged: 0,
    };
    let status = match (any(Verdict::Failed), any(Verdict::Unfinished)) {
        _ if is_running => RunStatus::Running,
        (true, _) => RunStatus::Failed,
        (false, true) => RunStatus::Interrupted,
        (false, false) => RunStatus::Succeeded,
    };
    let name = |(site, _): &(SiteName, _)| site.clone().or_else(|| fleet.site_named(site)?.label().map(str::to_owned));
    let details = NewRun {
        stack: fleet.name.clone(),
        verb: if first.restores.is_some() { "rollback" } else { "apply" }.into(),
        target: windlass_engine::effect::listed(revisions.iter().filter_map(name)),
        user: first.user.clone(),
        host: first.host.clone(),
        commit: first.files.label(),
    };
    let (started, ended) = (first.started, all().filter_map(|it| it.ended).max());
    let run = Run { number: first.run, details, started, ended, status, summary: serde_json::json!(summary) };
    PastRun { run, report: PastReport::default(), from_clusters: true }
}

/// The past of a resource, named by its address or as a swamp model.
pub async fn resource(session: &Session, files: &Files, name: &str, limit: u64) -> Result<ResourceHistory, Failure> {
    let mut history = ResourceHistory::default();
    if let Some(store) = session.existing_store().await? {
        history.states = crate::run::states(session, files, &store, name, limit).await?;
    }
    if let Ok(wanted) = name.parse::<Selector>() {
        let is_wanted = |change: &ReportedChange| {
            change.address.parse::<Selector>().is_ok_and(|changed| {
                // A report spells out a group only where kinds clash.
                let group = changed.group.clone().or_else(|| wanted.group.clone());
                wanted.matches(&Selector { group, ..changed }.into())
            })
        };
        history.runs = stored_runs(session, files, u64::from(u32::MAX)).await?;
        history.runs.iter_mut().for_each(|past| {
            past.report =
                PastReport { changes: past.report.changes.drain(..).filter(is_wanted).collect(), problems: Vec::new() }
        });
        history.runs.retain(|past| !past.report.changes.is_empty());
        history.runs.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
    }
    Ok(history)
}

/// The stack that the folder or `--stack` names; outside any stack, all that the store has.
async fn stacks(session: &Session, files: &Files, store: &Store) -> Result<Vec<String>, Failure> {
    Ok(match files.config(session).await?.name {
        Some(name) => vec![name],
        None => store.stacks().await?,
    })
}

async fn with_report(store: &Store, run: Run) -> Result<PastRun, Problem> {
    let report = store.report(&run.details.stack, run.number).await?.map(serde_json::from_value).transpose();
    let report =
        report.map_err(|error| Problem::error(format!("the record of run {} is damaged: {error}", run.number)))?;
    Ok(PastRun { run, report: report.unwrap_or_default(), from_clusters: false })
}
