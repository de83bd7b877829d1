//! Past runs as the store has them. It knows what no cluster does: the runs of releases that left no revisions, and the
//! resources that belong to no site.

use std::collections::{BTreeMap, BTreeSet};

use windlass_engine::Snapshot;
use windlass_model::Problem;
use windlass_stack::ClusterEntry;
use windlass_store::{Run, RunStatus, Store};

use crate::SiteName;

/// How far back a rollback that is given no run looks.
const RECENT: u64 = 20;

pub(super) struct StoredRun {
    pub run: Run,
    /// The sites that it covered.
    pub sites: BTreeMap<SiteName, StoredSite>,
    /// Those of them that the stack no longer has.
    pub retired: BTreeSet<String>,
}

pub(super) struct StoredSite {
    pub resources: Snapshot,
    pub digest: String,
    pub is_good: bool,
    /// The identity of its cluster.
    pub reached: Option<String>,
}

impl StoredRun {
    pub async fn read(store: &Store, run: Run, entries: &[ClusterEntry]) -> Result<Option<Self>, Problem> {
        Ok(store.snapshot(&run.details.stack, run.number).await?.map(|past| Self::new(run, past, entries)))
    }

    /// The latest runs since the last destroy, newest first.
    pub async fn recent(store: &Store, stack: &str, entries: &[ClusterEntry]) -> Result<Vec<Self>, Problem> {
        let mut recent = Vec::new();
        for run in store.runs(stack, RECENT).await?.into_iter().take_while(|run| run.details.verb != "destroy") {
            recent.extend(Self::read(store, run, entries).await?);
        }
        Ok(recent)
    }

    pub(super) fn new(run: Run, mut past: Snapshot, entries: &[ClusterEntry]) -> Self {
        for (former, entry) in entries.iter().filter_map(|entry| Some((entry.renamed_from.as_deref()?, entry))) {
            past.rename_site(former, &entry.name);
        }
        let is_retired = |site: &String| !entries.iter().any(|entry| entry.name == *site);
        let named: BTreeSet<_> = past.resources.iter().filter_map(|it| it.site.clone()).collect();
        let retired: BTreeSet<_> = named.into_iter().filter(is_retired).collect();
        // Such an entry may only have been renamed, and all of its objects would look like orphans.
        past.partial |= !retired.is_empty();
        let (reached, succeeded) = (std::mem::take(&mut past.reached), std::mem::take(&mut past.succeeded));
        let empty = Snapshot { partial: past.partial, ..Snapshot::default() };
        let mut parts = past.by_site();
        for name in reached.keys() {
            parts.entry(Some(name.clone()).filter(|name| !name.is_empty())).or_insert_with(|| empty.clone());
        }
        let site = |(site, resources): (SiteName, Snapshot)| {
            let name = site.clone().unwrap_or_default();
            let is_covered = reached.contains_key(&name) || resources.resources.iter().any(|it| !it.outside);
            let is_good = run.status == RunStatus::Succeeded || succeeded.contains(&name);
            let stored =
                StoredSite { digest: resources.digest(), resources, is_good, reached: reached.get(&name).cloned() };
            (is_covered && !site.as_ref().is_some_and(is_retired)).then_some((site, stored))
        };
        Self { sites: parts.into_iter().filter_map(site).collect(), retired, run }
    }
}
