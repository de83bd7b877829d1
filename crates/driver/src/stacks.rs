//! `stacks`: what a cluster holds.

use jiff::Timestamp;
use serde::Serialize;
use windlass_engine::Event;
use windlass_kubernetes::revision::Verdict;
use windlass_kubernetes::stacks::FoundStack;
use windlass_model::Failure;

use crate::Session;

/// One stack in a cluster.
#[derive(Debug, Serialize)]
pub struct ListedStack {
    /// Its name.
    pub name: String,
    /// The namespace of its inventory.
    pub namespace: String,
    /// Its entry of `clusters` that this cluster is.
    pub cluster: Option<String>,
    /// Every namespace that it may have objects in.
    pub namespaces: Vec<String>,
    /// The kinds of its objects.
    pub kinds: Vec<String>,
    /// Its latest run here, if that left a revision.
    #[serde(flatten)]
    pub latest: Option<LatestRun>,
}

/// The run that left a cluster's latest revision.
#[derive(Debug, Serialize)]
pub struct LatestRun {
    /// Its number.
    pub run: u64,
    /// How it came out here.
    pub status: Verdict,
    /// The commit that the cluster runs.
    pub commit: Option<String>,
    /// When it started.
    pub started: Timestamp,
    /// Who ran it.
    pub user: String,
}

/// The stacks of the cluster that the flags choose, by namespace and name. With `-n`, only those of that namespace.
pub async fn list(session: &Session) -> Result<Vec<ListedStack>, Failure> {
    let client = session.kubernetes(None).await?.client;
    let mut stacks = Vec::new();
    for found in windlass_kubernetes::stacks::list(&client, session.settings.namespace.as_deref()).await? {
        found
            .map_or_else(|warning| session.settings.events.emit(Event::Warning(warning)), |it| stacks.push(listed(it)));
    }
    Ok(stacks)
}

fn listed(FoundStack { name, namespace, entry, kinds, other_namespaces, mut history }: FoundStack) -> ListedStack {
    let latest = history.revisions.pop().map(|it| LatestRun {
        run: it.run,
        status: it.verdict,
        commit: it.files.label(),
        started: it.started,
        user: it.user,
    });
    let namespaces = [namespace.clone()].into_iter().chain(other_namespaces).collect();
    ListedStack { name, namespace, cluster: entry, namespaces, kinds, latest }
}
