//! Keeps a run in the store: who, when and from which commit, and then what came of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use windlass_engine::{Journal, Purpose, Results, Snapshot};
use windlass_model::Problem;
use windlass_store::{Ending, NewRun, OpenRun, Store};

use super::DesiredState;
use crate::{Report, variable};

pub(super) struct Recorder {
    store: Store,
    run: OpenRun,
}

impl Recorder {
    /// Records that a run begins, and puts its number in the report.
    pub async fn start(store: Store, wanted: &DesiredState, verb: &str, report: &mut Report) -> Result<Self, Problem> {
        let verb = if wanted.purpose == Purpose::Destroy { "destroy" } else { verb };
        let details = NewRun {
            stack: wanted.fleet.name.clone(),
            verb: verb.into(),
            target: report.target.clone().unwrap_or_default(),
            user: user(),
            host: host(),
            commit: commit(&wanted.stack.root).await,
        };
        let run = store.start_run(&details).await?;
        if wanted.purpose == Purpose::Converge {
            let covered =
                wanted.graph.targets.iter().filter(|target| target.selected).filter_map(|target| target.site.clone());
            store.remember_clusters(&details.stack, &covered.collect::<Vec<_>>()).await?;
        }
        report.run = Some(run.number());
        Ok(Self { store, run })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn journal(&self) -> Arc<dyn Journal> {
        Arc::new(self.store.clone())
    }

    /// Records the end. If that fails the report still says what was applied, with one more error.
    pub async fn finish(
        self,
        wanted: &DesiredState,
        results: &Results,
        reached: BTreeMap<String, String>,
        report: &mut Report,
    ) {
        let ending = match (wanted.session.settings.stop.is_cancelled(), report.failed()) {
            (true, _) => Ending::Interrupted,
            (false, true) => Ending::Failed,
            (false, false) => Ending::Succeeded,
        };
        let record = async {
            if wanted.purpose == Purpose::Converge {
                let mut snapshot = Snapshot { reached, ..wanted.snapshot(results.resources.iter().map(Arc::as_ref)) };
                if ending == Ending::Failed {
                    snapshot.succeeded = sites_that_succeeded(&snapshot, &results.unfinished);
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

/// The sites that a run covered, but for those of the nodes that it did not finish.
fn sites_that_succeeded(snapshot: &Snapshot, unfinished: &[usize]) -> BTreeSet<String> {
    let site = |node: usize| snapshot.resources[node].site.clone().unwrap_or_default();
    let failed: BTreeSet<_> = unfinished.iter().copied().map(site).collect();
    let covered = (0..snapshot.resources.len()).filter(|&node| !snapshot.resources[node].outside).map(site);
    covered.chain(snapshot.reached.keys().cloned()).filter(|site| !failed.contains(site)).collect()
}

/// Who holds a lock, as others are told.
pub(super) fn holder() -> String {
    format!("{}@{}", user(), host())
}

fn user() -> String {
    let named = ["WINDLASS_USER", "USER", "LOGNAME"].into_iter().find_map(variable);
    named.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}

fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The commit that the folder is at, with `-dirty` after it if the folder has changes.
async fn commit(folder: &Path) -> Option<String> {
    let arguments = ["--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--", "."];
    let status = tokio::process::Command::new("git").args(arguments).current_dir(folder).output().await.ok()?;
    let status = String::from_utf8_lossy(&status.stdout);
    let commit =
        status.lines().find_map(|line| line.strip_prefix("# branch.oid ")).filter(|commit| *commit != "(initial)")?;
    let is_dirty = status.lines().any(|line| !line.starts_with('#'));
    Some(format!("{commit}{}", if is_dirty { "-dirty" } else { "" }))
}
