//! What each run left in a cluster, kept in that cluster, so that a rollback needs no store.
//!
//! The inventory indexes the revisions. The masked resources of one are in ConfigMaps beside it, and the values of its
//! Secrets in a Secret of each one's own namespace, where no more people can read them than could before.

mod history;
mod unready;

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use serde_json::Value;
use windlass_engine::{Event, Snapshot};
use windlass_model::{Code, Problem};

pub use self::history::{Cause, Content, Entry, Fingerprint, History, Pause, Revision, Verdict};
pub use self::unready::{Unready, adoption_key, object_key};
use crate::Cluster;
pub use crate::record::pages::Packed;
use crate::record::pages::Pages;

/// The whole of each Secret of one namespace, by name.
pub type SecretValues = BTreeMap<String, Value>;

/// One of the things that a revision is stored in: its resources, or else the Secrets of a namespace.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    namespace: Option<String>,
    run: u64,
}

fn parts(history: &History) -> BTreeSet<Part> {
    let mut parts = BTreeSet::new();
    for Content { resources, secrets, .. } in history.revisions.iter().map(|revision| &revision.content) {
        parts.extend(resources.map(|run| Part { namespace: None, run }));
        parts.extend(secrets.iter().map(|(namespace, &run)| Part { namespace: Some(namespace.clone()), run }));
    }
    parts
}

/// The revision that a run's first write to a cluster begins. It is known before the cluster may even exist.
#[derive(Clone, Default)]
pub struct NextRevision(std::sync::Arc<parking_lot::Mutex<Option<Entry>>>);

impl NextRevision {
    /// Says which it is.
    pub fn expect(&self, entry: Entry) {
        *self.0.lock() = Some(entry);
    }

    /// Whether the cluster has been told of the one that was expected.
    pub fn has_begun(&self) -> bool {
        self.0.lock().is_none()
    }

    pub(crate) fn take(&self) -> Option<Entry> {
        self.0.lock().take()
    }
}

impl Cluster {
    /// The history as it was last read, which a survey does. It costs no request.
    pub async fn surveyed_history(&self) -> History {
        self.inventory.last_seen().await.history
    }

    /// The history as it is now.
    pub async fn history(&self) -> Result<History, Problem> {
        Ok(self.inventory.load().await?.map(|contents| contents.history).unwrap_or_default())
    }

    /// Whether a revision's run seems to be still at work. It goes by the clock, so it is only for showing.
    pub async fn is_writing(&self, revision: &Revision) -> bool {
        self.inventory.last_seen().await.history.revisions.last() == Some(revision) && self.lock.seems_held().await
    }

    /// Adds a run's entry or replaces it, and deletes what no revision needs any more.
    pub async fn enter(&self, entry: &Entry) -> Result<(), Problem> {
        self.lock.check().await?;
        let edit = |history: &mut History| {
            history.enter(entry);
            history.trim();
        };
        let before = self.inventory.last_seen().await.history;
        let mut after = before.clone();
        edit(&mut after);
        // The parts go first, since nothing could find them once the index has forgotten them.
        self.delete_parts(parts(&before).difference(&parts(&after))).await;
        self.inventory.edit(|contents| edit(&mut contents.history)).await
    }

    /// Stores a run's resources.
    pub async fn keep_resources(&self, run: u64, resources: &Packed) -> Result<(), Problem> {
        self.pages(None, run).write_whole(resources).await
    }

    /// The resources of a revision.
    pub async fn resources_of(&self, revision: &Revision) -> Result<Snapshot, Problem> {
        let found = match revision.content.resources {
            Some(run) => self.pages(None, run).read_whole().await?,
            None => None,
        };
        found.ok_or_else(|| {
            Problem::error(format!("the cluster does not have the resources of run {}", revision.run)).hint(
                "its ConfigMap was deleted or could not be written; choose another run, or apply that run's files",
            )
        })
    }

    /// Stores the Secrets of one namespace.
    pub async fn keep_secrets(&self, namespace: &str, run: u64, secrets: &SecretValues) -> Result<(), Problem> {
        self.pages(Some(namespace), run).write_whole(&Packed::new(secrets)).await
    }

    /// The Secrets that a revision had in one namespace, if they were kept.
    pub async fn secrets_of(&self, revision: &Revision, namespace: &str) -> Result<Option<SecretValues>, Problem> {
        match revision.content.secrets.get(namespace) {
            Some(&run) => self.pages(Some(namespace), run).read_whole().await,
            None => Ok(None),
        }
    }

    pub(crate) async fn delete_revisions(&self) {
        self.delete_parts(parts(&self.inventory.last_seen().await.history).iter()).await;
    }

    async fn delete_parts(&self, parts: impl Iterator<Item = &Part>) {
        let pages: Vec<_> = parts.map(|part| self.pages(part.namespace.as_deref(), part.run)).collect();
        let failures = join_all(pages.iter().map(Pages::delete)).await.into_iter().filter_map(Result::err);
        // A run names its parts before it finds out that it may not write them.
        for failure in failures.filter(|failure| failure.code != Code::Forbidden) {
            self.settings.events.emit(Event::Warning(Problem::warning(failure.message).hint("delete it by hand")));
        }
    }

    fn pages(&self, secrets_in: Option<&str>, run: u64) -> Pages {
        let (client, name, home) = (&self.inventory.client, &self.inventory.name, &self.settings.namespace);
        match secrets_in {
            None => Pages::new(client, home, format!("{name}.revision.{run}")),
            // Two stacks of one name can share a namespace, but not their home.
            Some(namespace) => Pages::secret(client, namespace, format!("{name}.secrets.{home}.{run}")),
        }
    }
}
