//! `history`: past runs, and one resource's past.

use serde::{Deserialize, Serialize};
use windlass_model::{Failure, Problem, Selector};
use windlass_store::{Run, State, Store};

use crate::files::name_of;
use crate::{Files, ReportedChange, Session};

/// One past run, with what it changed.
#[derive(Debug, Serialize)]
pub struct PastRun {
    /// Who ran what, when, and how it went.
    #[serde(flatten)]
    pub run: Run,
    /// What it reported.
    #[serde(flatten)]
    pub report: PastReport,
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
pub async fn runs(session: &Session, files: &Files, limit: u64) -> Result<Vec<PastRun>, Failure> {
    let Some(store) = session.existing_store().await? else { return Ok(Vec::new()) };
    let mut past = Vec::new();
    for stack in stacks(session, files, &store).await? {
        for run in store.runs(&stack, limit).await? {
            past.push(with_report(&store, run).await?);
        }
    }
    past.sort_by_key(|past| std::cmp::Reverse((past.run.started, past.run.number)));
    past.truncate(usize::try_from(limit).unwrap_or(usize::MAX));
    Ok(past)
}

/// One run of the stack.
pub async fn run(session: &Session, files: &Files, number: u64) -> Result<PastRun, Failure> {
    let stack = name_of(&files.config(session).await?)?;
    let missing = || {
        Problem::error(format!("the store has no run {number} of {stack}")).hint("`windlass history` lists the runs")
    };
    let store = session.existing_store().await?.ok_or_else(missing)?;
    Ok(with_report(&store, store.run(&stack, number).await?.ok_or_else(missing)?).await?)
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
        history.runs = runs(session, files, u64::from(u32::MAX)).await?;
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
    Ok(PastRun { run, report: report.unwrap_or_default() })
}
