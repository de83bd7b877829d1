//! Records a run as it starts and ends.

use jiff::Timestamp;
use serde_json::Value;
use windlass_engine::Snapshot;

use crate::encoding::{now, number};
use crate::{Error, Lock, RunStatus, Store};

/// What is known of a run before it writes anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct NewRun {
    /// The stack's name.
    pub stack: String,
    /// The command, such as `apply`.
    pub verb: String,
    /// Where it writes, as a plan's heading names it.
    pub target: String,
    /// Who ran it.
    pub user: String,
    /// The machine that it ran on.
    pub host: String,
    /// The git commit of the stack's folder.
    pub commit: Option<String>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Everything was done.
    Succeeded,
    /// Something failed or was skipped.
    Failed,
    /// The user stopped it.
    Interrupted,
}

/// A run in progress. If it is dropped unfinished, or its process dies, history shows it as interrupted.
#[derive(Debug)]
pub struct OpenRun {
    store: Store,
    stack: String,
    number: u64,
    pulse: Lock,
}

impl Store {
    /// Records the start of a run under the stack's next number.
    pub async fn start_run(&self, run: &NewRun) -> Result<OpenRun, Error> {
        self.start_run_after(run, 0, Timestamp::now()).await
    }

    /// The same under a number that is also above `last`, which is the last run that is known of elsewhere.
    pub async fn start_run_after(&self, run: &NewRun, last: u64, started: Timestamp) -> Result<OpenRun, Error> {
        let (name, pulse) = self.start_pulse().await?;
        let insert = || {
            sqlx::query(
                "INSERT INTO windlass_runs (stack, number, verb, target, user_name, host, git_commit, pulse, started)
                 SELECT $1, COALESCE(MAX(number), $9) + 1, $2, $3, $4, $5, $6, $7, $8
                 FROM windlass_runs WHERE stack = $1 AND number > $9
                 ON CONFLICT DO NOTHING RETURNING number",
            )
            .bind(&run.stack)
            .bind(&run.verb)
            .bind(&run.target)
            .bind(&run.user)
            .bind(&run.host)
            .bind(run.commit.clone())
            .bind(&name)
            .bind(started.as_millisecond())
            .bind(number(last).min(i64::MAX / 2))
        };
        Ok(OpenRun { store: self.clone(), stack: run.stack.clone(), number: self.append(insert).await?, pulse })
    }
}

impl OpenRun {
    /// Its number within the stack, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Keeps the run's resources for a rollback. A second call replaces the first.
    pub async fn save_snapshot(&self, snapshot: &Snapshot) -> Result<(), Error> {
        let upsert = sqlx::query(
            "INSERT INTO windlass_snapshots (stack, run, snapshot) VALUES ($1, $2, $3)
             ON CONFLICT (stack, run) DO UPDATE SET snapshot = excluded.snapshot",
        );
        self.store.execute(upsert.bind(&self.stack).bind(number(self.number)).bind(self.store.pack(snapshot)?)).await
    }

    /// Records the end, with the counts of changes and the whole report, masked.
    pub async fn finish(self, ending: Ending, summary: &Value, report: &Value) -> Result<(), Error> {
        let update = sqlx::query(
            "UPDATE windlass_runs SET ended = $1, outcome = $2, summary = $3, report = $4 WHERE stack = $5 AND number = $6",
        )
        .bind(now())
        .bind(RunStatus::from(ending).as_str())
        .bind(summary.to_string())
        .bind(self.store.pack(report)?)
        .bind(&self.stack)
        .bind(number(self.number));
        self.store.execute(update).await?;
        self.pulse.release().await;
        Ok(())
    }
}
