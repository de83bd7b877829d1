//! `doctor`: whether a stack could be planned and applied from here. It only reads.

mod cluster;
mod google;

use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;
use windlass_model::{Failure, Problem};
use windlass_store::Store;

use crate::blueprint::Narrowing;
use crate::converge::{DesiredState, PlanOptions};
use crate::{Files, Report, Session};

/// What `doctor` found.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// The stack's name.
    pub stack: Option<String>,
    /// Whether no check failed.
    pub healthy: bool,
    /// The checks, in the order in which a run would meet them.
    pub checks: Vec<Check>,
}

/// One question, asked of one project, cluster or store.
#[derive(Debug, Serialize)]
pub struct Check {
    /// Such as `credentials` or `rights`.
    pub name: &'static str,
    /// Such as `project acme-edge` or `cluster shop-1`.
    pub subject: String,
    /// How it came out.
    pub verdict: Verdict,
    /// What was found, if it passed, or why it was skipped.
    pub detail: Option<String>,
    /// What is wrong, each with a next step.
    pub problems: Vec<Problem>,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Nothing is wrong.
    Passed,
    /// Something is doubtful, or could not be asked.
    Warning,
    /// A run would fail.
    Failed,
    /// There is nothing to ask yet.
    Skipped,
}

/// The checks of one subject.
struct Checks {
    subject: String,
    done: Vec<Check>,
}

impl Checks {
    fn of(subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), done: Vec::new() }
    }

    /// Adds a check, which passes with `detail` if it has no problems.
    fn add(&mut self, name: &'static str, detail: impl Into<String>, problems: impl IntoIterator<Item = Problem>) {
        let problems = Vec::from_iter(problems);
        let verdict = match &problems[..] {
            [] => Verdict::Passed,
            some if some.iter().any(Problem::is_error) => Verdict::Failed,
            _ => Verdict::Warning,
        };
        let detail = problems.is_empty().then(|| detail.into());
        self.done.push(Check { name, subject: self.subject.clone(), verdict, detail, problems });
    }

    /// Ends with a failure that leaves nothing else to ask.
    fn fail(mut self, name: &'static str, problems: impl IntoIterator<Item = Problem>) -> Vec<Check> {
        self.add(name, "", problems);
        self.done
    }

    fn skip(mut self, name: &'static str, why: &str) -> Vec<Check> {
        let (verdict, detail) = (Verdict::Skipped, Some(why.to_owned()));
        self.done.push(Check { name, subject: self.subject, verdict, detail, problems: Vec::new() });
        self.done
    }
}

/// Checks the files, Google, each cluster and the store. One that fails does not stop the others.
pub async fn diagnose(session: &Arc<Session>, files: Files, narrowing: Narrowing) -> Diagnosis {
    let (options, mut report) = (PlanOptions { files, narrowing, ..PlanOptions::default() }, Report::default());
    let mut stack = Checks::of("stack");
    let mut live = Vec::new();
    match DesiredState::gather(session, &options, false, &mut report).await {
        Ok(wanted) => {
            stack.add("files", "they can be read", std::mem::take(&mut report.problems));
            live = google::check(&wanted).await;
            let is_google_down = google::is_down(&live);
            let clusters =
                wanted.graph.targets.ids().filter(|&it| it.is_cluster() && wanted.graph.targets[it].selected);
            live.extend(
                join_all(clusters.map(|it| cluster::check(&wanted, it, is_google_down))).await.into_iter().flatten(),
            );
        }
        Err(Failure(problems)) => stack.add("files", "", problems),
    }
    match check_store(session).await {
        Ok(detail) => stack.add("store", detail, None),
        Err(problem) => stack.add("store", "", Some(problem)),
    }
    let checks: Vec<_> = stack.done.into_iter().chain(live).collect();
    Diagnosis { stack: report.stack, healthy: checks.iter().all(|check| check.verdict != Verdict::Failed), checks }
}

async fn check_store(session: &Session) -> Result<String, Problem> {
    let location = session.store_location()?;
    let state = if Store::inspect(&location).await? { "can be written" } else { "will be set up by the first apply" };
    Ok(format!("{location} {state}"))
}
