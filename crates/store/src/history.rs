//! Reads past runs.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use windlass_engine::Snapshot;

use crate::encoding::number;
use crate::{Ending, Error, NewRun, Store};

/// One run of a stack.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    /// Its number within the stack, from 1.
    #[serde(rename = "run")]
    pub number: u64,
    /// Who ran what, and where.
    #[serde(flatten)]
    pub details: NewRun,
    /// When it started.
    pub started: Timestamp,
    /// When it ended, unless it is running or its process died.
    pub ended: Option<Timestamp>,
    /// How it went.
    pub status: RunStatus,
    /// The counts of its changes, or null until it has ended.
    pub summary: Value,
}

/// How a run went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// Its process is still at work.
    Running,
    /// Everything was done.
    Succeeded,
    /// Something failed or was skipped.
    Failed,
    /// The user stopped it, or its process died.
    Interrupted,
}

impl RunStatus {
    /// The word for it, which is also what is stored.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }
}

impl From<Ending> for RunStatus {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Succeeded => Self::Succeeded,
            Ending::Failed => Self::Failed,
            Ending::Interrupted => Self::Interrupted,
        }
    }
}

type Row =
    (i64, String, String, String, String, Option<String>, String, i64, Option<i64>, Option<String>, Option<String>);

impl Store {
    /// The stacks that have runs, sorted.
    pub async fn stacks(&self) -> Result<Vec<String>, Error> {
        self.names(sqlx::query("SELECT DISTINCT stack FROM windlass_runs")).await
    }

    /// At most `limit` runs of a stack, newest first.
    pub async fn runs(&self, stack: &str, limit: u64) -> Result<Vec<Run>, Error> {
        self.runs_among(stack, 0..=u64::MAX, limit).await
    }

    /// One run.
    pub async fn run(&self, stack: &str, run: u64) -> Result<Option<Run>, Error> {
        Ok(self.runs_among(stack, run..=run, 1).await?.pop())
    }

    /// The report that a run ended with.
    pub async fn report(&self, stack: &str, run: u64) -> Result<Option<Value>, Error> {
        let select =
            sqlx::query("SELECT report FROM windlass_runs WHERE stack = $1 AND number = $2 AND report IS NOT NULL");
        let found = self.fetch::<(Vec<u8>,)>(select.bind(stack).bind(number(run))).await?.pop();
        found.map(|(packed,)| self.unpack(&packed)).transpose()
    }

    /// The resources that a run applied.
    pub async fn snapshot(&self, stack: &str, run: u64) -> Result<Option<Snapshot>, Error> {
        let select = sqlx::query("SELECT snapshot FROM windlass_snapshots WHERE stack = $1 AND run = $2");
        let found = self.fetch::<(Vec<u8>,)>(select.bind(stack).bind(number(run))).await?.pop();
        found.map(|(packed,)| self.unpack(&packed)).transpose()
    }

    async fn runs_among(&self, stack: &str, numbers: RangeInclusive<u64>, limit: u64) -> Result<Vec<Run>, Error> {
        // Pulses are read before the runs, so that a run which ends in between is not taken for dead.
        let dead = self.dead_pulses(stack).await?;
        let select = sqlx::query(
            "SELECT number, verb, target, user_name, host, git_commit, pulse, started, ended, outcome, summary
             FROM windlass_runs WHERE stack = $1 AND number BETWEEN $2 AND $3 ORDER BY number DESC LIMIT $4",
        );
        let select = select.bind(stack).bind(number(*numbers.start())).bind(number(*numbers.end())).bind(number(limit));
        self.fetch(select).await?.into_iter().map(|row| self.run_from(stack, row, &dead)).collect()
    }

    async fn dead_pulses(&self, stack: &str) -> Result<Vec<String>, Error> {
        let unfinished = sqlx::query("SELECT pulse FROM windlass_runs WHERE stack = $1 AND ended IS NULL").bind(stack);
        let mut dead = Vec::new();
        for pulse in self.names(unfinished).await? {
            if self.holder(&pulse).await?.is_none() {
                dead.push(pulse);
            }
        }
        Ok(dead)
    }

    fn run_from(&self, stack: &str, row: Row, dead: &[String]) -> Result<Run, Error> {
        let (number, verb, target, user, host, commit, pulse, started, ended, outcome, summary) = row;
        let status = match outcome {
            None if dead.contains(&pulse) => RunStatus::Interrupted,
            None => RunStatus::Running,
            Some(word) => [RunStatus::Succeeded, RunStatus::Failed, RunStatus::Interrupted]
                .into_iter()
                .find(|status| status.as_str() == word)
                .ok_or_else(|| Error::damaged(self.location(), format!("run {number} has no known outcome")))?,
        };
        Ok(Run {
            number: number.unsigned_abs(),
            details: NewRun { stack: stack.to_owned(), verb, target, user, host, commit },
            started: self.time(started)?,
            ended: ended.map(|ended| self.time(ended)).transpose()?,
            status,
            summary: summary.map(|json| self.parse(json.as_bytes())).transpose()?.unwrap_or_default(),
        })
    }
}
