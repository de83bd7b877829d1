//! Keeps a re-run CI job or a stale checkout from undoing later commits.

use std::collections::BTreeMap;

use windlass_engine::effect::listed;
use windlass_model::{Code, Problem};

use super::DesiredState;
use super::planned::Planned;

/// An error if the files' commit is an ancestor of one that a site runs.
pub(super) async fn refusal(wanted: &DesiredState, planned: &Planned) -> Option<Problem> {
    let mut running: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (site, history) in planned.open_histories().filter(|_| wanted.is_release()) {
        if let Some(commit) = history.running().and_then(|files| files.commit.as_deref()) {
            running.entry(commit).or_default().push((site, history));
        }
    }
    for (later, sites) in running {
        let commit = wanted.commit().await?;
        if sites.iter().any(|(_, history)| history.is_ancestor(&commit.id, later))
            || commit.precedes(later, &wanted.stack.root).await
        {
            let names = listed(sites.iter().map(|(site, _)| site.as_deref().unwrap_or("the cluster")));
            let message = format!("commit {:.10} is older than {later:.10}, which is on {names}", commit.id);
            let hint = "pull the latest commit; to go back on purpose, add --allow-older or use `windlass rollback`";
            return Some(Problem::error(message).code(Code::NeedsConsent).hint(hint));
        }
    }
    None
}
