//! What came of one turn of the loop.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_driver::{Report, ReportedChange, ReportedSite, SiteState};
use windlass_model::Problem;

use crate::view::count;
use crate::view::history::short;

/// Webhooks and metrics go by these names, so none may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// There was nothing to change.
    InSync,
    /// A run wrote, and succeeded.
    Applied,
    /// There are changes, and the agent is not to make them.
    Pending,
    /// The git server is away, and there is nothing else to say.
    Unfetched,
    /// The files could not be read.
    Unreadable,
    /// An error stopped the run before its first write.
    Blocked,
    /// A run wrote, and failed.
    Failed,
}

impl Outcome {
    pub const ALL: [Self; 7] =
        [Self::InSync, Self::Applied, Self::Pending, Self::Unfetched, Self::Unreadable, Self::Blocked, Self::Failed];

    fn of(report: &Report) -> Self {
        match (report.run, report.failed()) {
            (Some(_), true) => Self::Failed,
            (Some(_), false) => Self::Applied,
            (None, true) if report.target.is_none() => Self::Unreadable,
            (None, true) => Self::Blocked,
            (None, false) if report.changes.is_empty() => Self::InSync,
            (None, false) => Self::Pending,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::InSync => "in-sync",
            Self::Applied => "applied",
            Self::Pending => "pending",
            Self::Unfetched => "unfetched",
            Self::Unreadable => "unreadable",
            Self::Blocked => "blocked",
            Self::Failed => "failed",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Unreadable | Self::Blocked | Self::Failed)
    }
}

#[derive(Clone)]
pub struct Cycle {
    pub outcome: Outcome,
    pub report: Arc<Report>,
    /// The commit that is followed.
    pub commit: Option<String>,
    pub ended: Timestamp,
    pub took: Duration,
}

impl Cycle {
    /// `unfetched` is why the git server did not answer the last poll.
    pub fn new(mut report: Report, commit: Option<String>, unfetched: Option<Problem>, took: Duration) -> Self {
        let outcome = match Outcome::of(&report) {
            Outcome::InSync if unfetched.is_some() => Outcome::Unfetched,
            outcome => outcome,
        };
        report.problems.extend(unfetched);
        Self { outcome, report: Arc::new(report), commit, ended: Timestamp::now(), took }
    }

    /// Whether it is worth a line and a message. A state that lasts, or a failure that recurs, is told once.
    pub fn is_news_after(&self, last: Option<&Self>) -> bool {
        self.outcome == Outcome::Applied || last.is_none_or(|last| last.state() != self.state())
    }

    /// What it left behind. Messages are not compared, as they quote times and ports.
    fn state(&self) -> impl PartialEq + '_ {
        let errors = self.report.problems.iter().filter(|problem| problem.is_error());
        let errors: Vec<_> = errors.map(|problem| (problem.code, &problem.address, &problem.location)).collect();
        let changes: Vec<_> = pending(&self.report).map(|change| (&change.address, &change.fields)).collect();
        let absent = self.report.sites.iter().filter(|site| site.state == SiteState::Unreachable);
        (&self.commit, errors, changes, absent.map(|site| &site.name).collect::<Vec<_>>())
    }

    /// The outcome in words, with nothing in it that a repository could have written.
    pub fn sentence(&self) -> String {
        let left = pending(&self.report).count();
        let (made, left) = (count(self.report.changes.len() - left, "change"), count(left, "change"));
        let run = self.report.run.unwrap_or_default();
        match self.outcome {
            Outcome::InSync => "in sync".into(),
            Outcome::Applied => format!("run {run} made {made}"),
            Outcome::Pending => format!("{left} pending"),
            Outcome::Unfetched => "the repository cannot be fetched".into(),
            Outcome::Unreadable => "the files cannot be read, so the sites are left alone".into(),
            Outcome::Blocked => "the plan has errors, and nothing was written".into(),
            Outcome::Failed => match self.report.rolled_back_by {
                Some(other) => format!("run {run} failed, and run {other} rolled it back"),
                None => format!("run {run} failed"),
            },
        }
    }

    /// The stack, the commit and the outcome on one line.
    pub fn line(&self, stack: Option<&str>) -> String {
        let at = self.commit.as_deref().map(|commit| format!(" at {}", short(commit))).unwrap_or_default();
        format!("{}{at}: {}", stack.unwrap_or("windlass"), self.sentence())
    }

    /// What a webhook is sent. It names the changes, and leaves their values out.
    pub fn message(&self, stack: Option<&str>) -> Value {
        let Report { run, rolled_back_by, summary, sites, effects, changes, problems, .. } = &*self.report;
        let change = |it: &ReportedChange| json!({"address": it.address, "action": it.action, "result": it.result});
        json!({
            "text": self.line(stack),
            "outcome": self.outcome.name(),
            "time": self.ended,
            "stack": stack,
            "commit": self.commit,
            "run": run,
            "rolledBackBy": rolled_back_by,
            "summary": summary,
            "sites": sites,
            "effects": effects,
            "changes": changes.iter().map(change).collect::<Vec<_>>(),
            "problems": problems,
        })
    }
}

/// The changes that are still to be made.
pub fn pending(report: &Report) -> impl Iterator<Item = &ReportedChange> {
    report.changes.iter().filter(|change| change.result != Some(windlass_engine::Outcome::Done))
}

/// How many changes are still to be made at a site.
pub fn pending_at(report: &Report, site: &ReportedSite) -> usize {
    pending(report).filter(|change| change.site.as_ref() == Some(&site.name)).count()
}
