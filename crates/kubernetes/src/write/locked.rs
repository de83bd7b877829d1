//! What a run does in a cluster around its writes: it takes the Lease, and keeps the inventory true before and after.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use windlass_engine::{Change, Event, Freshness, LockRequest, Purpose, Turn, WriteError, Writer};
use windlass_model::{Problem, Resource};

use crate::desired::vanishes;
use crate::inventory::{Contents, job_key};
use crate::kinds::GroupKind;
use crate::lock::Refusal;
use crate::surveyed::SurveyedCluster;

/// A surveyed cluster whose Lease this run holds, or may do without.
pub(crate) struct LockedCluster(Arc<SurveyedCluster>);

impl LockedCluster {
    pub async fn acquire(surveyed: Arc<SurveyedCluster>, request: &LockRequest) -> Result<(Self, Freshness), Problem> {
        let locked = Self(surveyed);
        let freshness = locked.0.take_lease(request).await.map_err(|problem| locked.name(problem))?;
        Ok((locked, freshness))
    }

    fn name(&self, problem: Problem) -> Problem {
        self.0.cluster.settings.name(problem)
    }
}

#[async_trait]
impl Writer for LockedCluster {
    async fn lock_lost(&self) -> Problem {
        self.name(self.0.cluster.lock.lost().await)
    }

    async fn begin(&self) -> Result<(), Problem> {
        self.0.record_intent().await.map_err(|problem| self.name(problem))
    }

    async fn write(&self, change: &Change, resource: Option<&Resource>, turn: &Turn) -> Result<(), WriteError> {
        self.0.carry_out(change, resource, turn).await
    }

    async fn finish(&self) -> Result<(), Problem> {
        self.0.record_result().await.map_err(|problem| self.name(problem))
    }
}

impl SurveyedCluster {
    async fn take_lease(&self, request: &LockRequest) -> Result<Freshness, Problem> {
        if !self.cluster.settings.locking {
            return Ok(Freshness::Current);
        }
        let mut taken = self.cluster.lock.acquire(request).await;
        if matches!(taken, Err(Refusal::NoNamespace(_))) {
            // A destroy has nowhere to put a lock, and an apply could not start either.
            if self.view.purpose == Purpose::Destroy {
                return Ok(Freshness::Current);
            }
            if self.make_home().await? {
                taken = self.cluster.lock.acquire(request).await;
            }
        }
        taken.map_err(|(Refusal::NoNamespace(problem) | Refusal::Other(problem))| problem)
    }

    /// Records what the stack is about to own, and in the same request that a revision has begun.
    async fn record_intent(&self) -> Result<(), Problem> {
        let entry = self.cluster.next_revision.take();
        if self.view.purpose == Purpose::Destroy {
            return Ok(());
        }
        self.cluster.lock.check().await?;
        if !self.cluster.settings.locking {
            self.make_home().await?;
        }
        let begin = |contents: &mut Contents| {
            self.grow(contents);
            entry.iter().for_each(|entry| contents.history.enter(entry));
        };
        self.cluster.inventory.edit(begin).await
    }

    async fn record_result(&self) -> Result<(), Problem> {
        let view = &self.view;
        let (left, is_home_gone): (Vec<_>, _) = {
            let progress = self.progress.lock();
            let is_home_gone = view.purpose == Purpose::Destroy && progress.lingering.contains(&self.cluster.home());
            (progress.remaining.union(&progress.lingering).cloned().collect(), is_home_gone)
        };
        if view.purpose == Purpose::Destroy {
            return match self.cluster.incomplete_destroy(view) {
                Some(problem) => Err(problem),
                None if self.cluster.hooks.is_unfinished() && !is_home_gone => Ok(()),
                // The run's own rights go after this, which needs them.
                None if left.iter().all(|it| view.pruning.gives_rights(it)) || is_home_gone => {
                    self.cluster.dissolve().await
                }
                None => Ok(()),
            };
        }
        self.cluster.lock.check().await?;
        let kinds: BTreeSet<_> = left.iter().map(GroupKind::of).chain(view.unlisted.iter().cloned()).collect();
        let namespaces: BTreeSet<_> = left.iter().filter_map(|address| address.scope.as_ref()).collect();
        let jobs: BTreeSet<_> =
            view.declared.resources.iter().filter(|(_, it)| vanishes(it)).map(|(key, _)| job_key(key)).collect();
        // Only what the survey saw is dropped: a run with no lock may have added more since.
        let seen = &view.inventory;
        let shrink = |contents: &mut Contents| {
            contents.kinds.retain(|kind| kinds.contains(kind) || !seen.kinds.contains(kind));
            contents
                .namespaces
                .retain(|it| namespaces.contains(it) || !seen.namespaces.contains(it) || !view.unlisted.is_empty());
            contents.jobs.retain(|job, _| jobs.contains(job) || !seen.jobs.contains_key(job));
            self.grow(contents);
        };
        let kept: Vec<_> = view.declared.resources.keys().chain(&left).collect();
        let (inventory, record) = tokio::join!(
            self.cluster.inventory.edit(shrink),
            self.cluster.records.save(&view.record, &kept, &view.unlisted)
        );
        // The objects are right without it, so the run has not failed.
        if let Err(problem) = record {
            let warning = Problem::warning(problem.message).hint("until it can be, plans dry-run what it lacks");
            self.cluster.settings.events.emit(Event::Warning(warning));
        }
        inventory
    }

    fn grow(&self, contents: &mut Contents) {
        contents.kinds.extend(self.view.declared.kinds.iter().cloned());
        contents.namespaces.extend(self.view.declared.namespaces.iter().cloned());
        contents.clusters.extend(self.cluster.settings.entries.iter().cloned());
        contents.clusters.sort();
        contents.clusters.dedup();
        contents.entry.clone_from(&self.cluster.settings.entry);
    }
}
