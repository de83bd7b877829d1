//! Keeps a run in the store: who, when and from which commit, and then what came of it.

use std::sync::Arc;

use jiff::Timestamp;
use windlass_engine::{Journal, Purpose, Results, SiteOutcome, Snapshot};
use windlass_kubernetes::revision::Revision;
use windlass_model::Problem;
use windlass_store::{Ending, NewRun, OpenRun, Store};

use super::DesiredState;
use super::planned::Planned;
use crate::{Report, variable};

pub(super) struct Recorder {
    store: Store,
    run: OpenRun,
    /// The part of the record that the clusters keep too.
    pub revision: Revision,
}

impl Recorder {
    /// Records that a run begins, and puts its number in the report. That is above those of the clusters' revisions, so
    /// that machines with stores of their own agree.
    pub async fn start(
        store: Store,
        wanted: &DesiredState,
        planned: &Planned,
        report: &mut Report,
    ) -> Result<Self, Problem> {
        let verb = match wanted.purpose {
            Purpose::Destroy => "destroy",
            Purpose::Converge if wanted.rollback.is_some() => "rollback",
            Purpose::Converge => "apply",
        };
        let details = NewRun {
            stack: wanted.fleet.name.clone(),
            verb: verb.into(),
            target: report.target.clone().unwrap_or_default(),
            user: user(),
            host: host(),
            commit: wanted.commit().await.map(|it| format!("{}{}", it.id, if it.is_dirty { "-dirty" } else { "" })),
        };
        let known = planned.histories.values().flat_map(|history| &history.revisions).map(|revision| revision.run);
        let last = known.chain(wanted.rollback.iter().map(|rollback| rollback.last_run)).max().unwrap_or(0);
        // The store keeps no finer time.
        let started = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).map_err(Problem::error)?;
        let run = store.start_run_after(&details, last, started).await?;
        if wanted.purpose == Purpose::Converge {
            let covered =
                wanted.graph.targets.iter().filter(|target| target.selected).filter_map(|target| target.site.clone());
            store.remember_clusters(&details.stack, &covered.collect::<Vec<_>>()).await?;
        }
        report.run = Some(run.number());
        let (NewRun { user, host, .. }, narrowed) =
            (details, !wanted.is_release() || wanted.narrowing.narrows() || !wanted.is_whole);
        let revision = Revision { run: run.number(), user, host, started, narrowed, ..Revision::default() };
        Ok(Self { store, run, revision })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn journal(&self) -> Arc<dyn Journal> {
        Arc::new(self.store.clone())
    }

    /// Records the end. If that fails the report still says what was applied, with one more error.
    pub async fn finish(self, wanted: &DesiredState, results: &Results, mut snapshot: Snapshot, report: &mut Report) {
        let ending = match (wanted.session.settings.stop.is_cancelled(), report.failed()) {
            (true, _) => Ending::Interrupted,
            (false, true) => Ending::Failed,
            (false, false) => Ending::Succeeded,
        };
        let record = async {
            if wanted.purpose == Purpose::Converge {
                if ending == Ending::Failed {
                    let done = results.sites.iter().filter(|(_, outcome)| **outcome == SiteOutcome::Done);
                    snapshot.succeeded = done.map(|(site, _)| site.clone().unwrap_or_default()).collect();
                }
                self.run.save_snapshot(&snapshot).await?;
            }
            self.run.finish(ending, &serde_json::json!(report.summary), &report.for_history()).await
        };
        if let Err(error) = record.await {
            let mut problem = Problem::from(error);
            problem.message = format!("the changes stand, but history has no record of them: {}", problem.message);
            report.add([problem]);
        }
    }
}

/// Who holds a lock, as others are told.
pub(super) fn holder() -> String {
    format!("{}@{}", user(), host())
}

pub(crate) fn user() -> String {
    let named = ["WINDLASS_USER", "USER", "LOGNAME"].into_iter().find_map(variable);
    named.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}

fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
