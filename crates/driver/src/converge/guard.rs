//! The locks of one run: the store's for Google's resources, and a Lease in each cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use windlass_engine::{Event, Freshness, Graph, LockRequest, Plan, Purpose, Surveyed, TargetId, TargetState, Writer};
use windlass_model::Problem;
use windlass_store::{Attempt, Lock, RunStatus, Store};

use super::DesiredState;

/// A run that takes itself back does so under the same guard, so that no other comes between.
pub(super) struct Guard<'a> {
    wanted: &'a DesiredState,
    pub request: LockRequest,
    /// The stack's latest run before planning began. If it differs under the store's lock, the plan may be stale.
    latest_run: Option<(u64, RunStatus)>,
    store_lock: Option<Lock>,
    locked: BTreeMap<TargetId, Locked>,
}

struct Locked {
    surveyed: Arc<dyn Surveyed>,
    writer: Arc<dyn Writer>,
}

impl<'a> Guard<'a> {
    /// Takes no lock yet. Call it before planning.
    pub async fn new(wanted: &'a DesiredState, request: LockRequest) -> Result<Self, Problem> {
        let store = if wanted.graph.targets.platform.selected { wanted.session.existing_store().await? } else { None };
        let latest_run = match store {
            Some(store) => latest_run(&store, wanted).await?,
            None => None,
        };
        Ok(Self { wanted, request, latest_run, store_lock: None, locked: BTreeMap::new() })
    }

    /// Takes the locks that are not ours yet. Every run takes them in the same order, so no two wait for each other.
    ///
    /// A cluster where this plan changes nothing is locked too: another version of the stack might change it meanwhile.
    pub async fn acquire(&mut self, graph: &Graph, plan: &Plan, store: &Store) -> Result<Freshness, Problem> {
        let mut freshness = Freshness::Current;
        if graph.targets.platform.selected && self.store_lock.is_none() {
            self.store_lock = Some(self.lock_store(store).await?);
            let was_running = matches!(self.latest_run, Some((_, RunStatus::Running)));
            if was_running || latest_run(store, self.wanted).await? != self.latest_run {
                freshness = Freshness::Stale;
            }
        }
        let occupied = graph.nodes.iter().map(|node| node.target).filter(|_| plan.purpose == Purpose::Converge);
        let used: BTreeSet<_> = occupied
            .chain(plan.tasks.iter().map(|(on, _)| *on))
            .chain(plan.removals.iter().map(|it| it.target))
            .collect();
        // Google's API comes last. It has no lock, and only says whether it changed before the Leases were ours.
        for id in graph.targets.ids().filter(|id| id.is_cluster()).chain([TargetId::Platform]) {
            let is_due = matches!(plan.targets[id], TargetState::Surveyed(_)) && used.contains(&id);
            let Some(surveyed) = plan.surveyed[id].clone().filter(|_| is_due) else { continue };
            let (writer, found) = surveyed.clone().lock(&self.request).await?;
            let was_ours = self.locked.insert(id, Locked { surveyed, writer }).is_some();
            if !was_ours && found == Freshness::Stale {
                freshness = Freshness::Stale;
            }
        }
        Ok(freshness)
    }

    /// The writers of a plan. One that an earlier plan got would record what that plan saw.
    pub fn writers_for(&self, plan: &Plan) -> BTreeMap<TargetId, Arc<dyn Writer>> {
        let is_current = |id: TargetId, locked: &Locked| {
            matches!(plan.targets[id], TargetState::Surveyed(_))
                && plan.surveyed[id].as_ref().is_some_and(|surveyed| Arc::ptr_eq(surveyed, &locked.surveyed))
        };
        self.locked.iter().filter(|(id, it)| is_current(**id, it)).map(|(id, it)| (*id, it.writer.clone())).collect()
    }

    /// Resolves if any of the locks is lost, and never otherwise.
    pub async fn lost(&self) -> Problem {
        let leases = self.locked.values().map(|it| it.writer.lock_lost());
        let store = self.store_lock.iter().map(|lock| lock.lost().map(Problem::from).boxed());
        match leases.chain(store).collect::<FuturesUnordered<_>>().next().await {
            Some(problem) => problem,
            None => std::future::pending().await,
        }
    }

    pub async fn release(&mut self) {
        // The executor locks the clusters that the run makes.
        self.locked.clear();
        futures::future::join_all(self.wanted.graph.targets.iter().map(|target| target.provider.unlock())).await;
        if let Some(lock) = self.store_lock.take() {
            lock.release().await;
        }
    }

    async fn lock_store(&self, store: &Store) -> Result<Lock, Problem> {
        let (stack, LockRequest { holder, timeout }) = (&self.wanted.fleet.name, &self.request);
        match store.try_lock(stack, holder).await? {
            Attempt::Acquired(lock) => Ok(lock),
            Attempt::HeldBy(other) => {
                self.wanted
                    .session
                    .settings
                    .events
                    .emit(Event::Notice(format!("Waiting for the lock on {stack}, which {other} holds.")));
                Ok(store.lock(stack, holder, *timeout).await?)
            }
        }
    }
}

async fn latest_run(store: &Store, wanted: &DesiredState) -> Result<Option<(u64, RunStatus)>, Problem> {
    Ok(store.runs(&wanted.fleet.name, 1).await?.pop().map(|run| (run.number, run.status)))
}
