//! The provider for one cluster of one stack.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use windlass_engine::{
    Agenda, Change, Draft, Event, Events, Freshness, Health, LockRequest, Moment, Observation, Provider, Purpose,
    Survey, Turn, WriteError,
};
use windlass_kube_client::{Client, Discovery};
use windlass_model::{Address, Ignore, Marked, Problem, Resource, Selector};

use crate::desired::vanishes;
use crate::hooks::{self, HOOK_OF};
use crate::inventory::{Contents, Inventory, job_key};
use crate::kinds::GroupKind;
use crate::lock::{Lock, Refusal};
use crate::marks::PART_OF;
use crate::observe::PlannedAction;
use crate::readiness::{HealthRule, Waiter};
use crate::record::RecordStore;
use crate::rejection::failed;
use crate::revision::Entry;
use crate::survey::{HeadStart, View};
use crate::write::{WritePermit, WrittenVersion};

/// Which stack a [`Cluster`] acts for, and how.
#[derive(Clone)]
pub struct Settings {
    /// The stack's name.
    pub stack: String,
    /// The namespace of the inventory and the lock.
    pub namespace: String,
    /// The entry of `clusters` that this is, which is the prefix of its addresses.
    pub entry: Option<String>,
    /// The name that the entry had before, which the inventory may still have.
    pub former_entry: Option<String>,
    /// All of the stack's entries of `clusters`, which the inventory remembers.
    pub entries: Arc<[String]>,
    /// The UID that `kube-system` must have.
    pub expected_uid: Option<String>,
    /// Whether the stack or `-n` named the stack's namespace.
    pub namespace_is_given: bool,
    /// What the stack's `protect` names.
    pub protect: Vec<Selector>,
    /// The fields that the stack leaves to others.
    pub ignore: Vec<Ignore>,
    /// Whether an apply removes the fields that people add.
    pub reverts_drift: bool,
    /// The stack's own rules of readiness.
    pub health: Vec<HealthRule>,
    /// Reads the documents of a named YAML text, such as the manifest in Helm's record of a release.
    pub read_yaml: fn(&str, &str) -> Result<Vec<serde_json::Value>, Problem>,
    /// Whether the run goes back to an earlier one, which has hooks of its own.
    pub is_rollback: bool,
    /// Whether to dry-run every object, without the quick check.
    pub thorough: bool,
    /// Whether to take the Lease before writing.
    pub locking: bool,
    /// Where progress, notices and warnings go.
    pub events: Events,
}

impl Settings {
    pub(crate) fn inventory_address(&self) -> Address {
        Address::new("", "ConfigMap", Some(&self.namespace), &Inventory::name_for(&self.stack))
            .on(self.entry.as_deref())
    }
}

/// The objects of one stack in one Kubernetes cluster.
pub struct Cluster {
    pub(crate) client: Client,
    pub(crate) settings: Settings,
    pub(crate) inventory: Inventory,
    pub(crate) records: RecordStore,
    pub(crate) lock: Arc<Lock>,
    pub(crate) permit: Arc<WritePermit>,
    pub(crate) waiter: Waiter,
    pub(crate) hooks: hooks::Runner,
    pub(crate) view: Mutex<Option<Arc<View>>>,
    pub(crate) head_start: Mutex<Option<HeadStart>>,
    pub(crate) progress: Mutex<RunState>,
    /// Held while discovering again, so that many objects of a new kind cause one discovery.
    rediscovery: tokio::sync::Mutex<()>,
}

/// What the run has learnt and done since the survey.
#[derive(Default)]
pub(crate) struct RunState {
    pub planned_actions: HashMap<Address, PlannedAction>,
    /// Objects that the plan found to be as the files say.
    pub unchanged: HashSet<Address>,
    /// Objects on which the plan could not get a final verdict.
    pub provisional: HashSet<Address>,
    /// The server's warnings that have been reported.
    pub warned: HashSet<(Address, String)>,
    pub written: HashMap<Address, WrittenVersion>,
    /// Orphans that have not been deleted or released.
    pub remaining: HashSet<Address>,
    /// The orphans that gave the run its rights, and that it has deleted.
    pub rights_given_up: HashSet<Address>,
    /// Orphans that were deleted, and that a finalizer still held.
    pub lingering: HashSet<Address>,
    /// Whether the inventory's Namespace was created ahead of its turn.
    pub made_home: bool,
}

impl Cluster {
    /// The fields that any write may change.
    pub const VOLATILE_FIELDS: &[&str] =
        &["status", "metadata.resourceVersion", "metadata.generation", "metadata.managedFields"];

    /// A provider that has sent no request yet.
    pub fn new(client: Client, settings: Settings) -> Self {
        let name = Inventory::name_for(&settings.stack);
        let lock = Arc::new(Lock::new(&client, &name, &settings.namespace, settings.events.clone()));
        Self::with_lock(client, settings, lock)
    }

    /// A provider that takes back what this one wrote, under the same lock.
    pub fn for_rollback(&self) -> Self {
        let settings = Settings { is_rollback: true, ..self.settings.clone() };
        Self::with_lock(self.inventory.client.clone(), settings, self.lock.clone())
    }

    fn with_lock(client: Client, settings: Settings, lock: Arc<Lock>) -> Self {
        let inventory = Inventory::new(client.clone(), &settings.stack, &settings.namespace);
        let permit = Arc::new(WritePermit { lock: lock.clone(), stop: Default::default() });
        let waiter = |label| Waiter::new(client.clone(), format!("{label}={}", inventory.id), settings.health.clone());
        Self {
            lock,
            waiter: waiter(PART_OF),
            hooks: hooks::Runner::new(waiter(HOOK_OF)),
            records: RecordStore::new(&client, &inventory.name, &settings.namespace),
            inventory,
            client: client.under(permit.clone()),
            permit,
            settings,
            view: Mutex::default(),
            head_start: Mutex::default(),
            progress: Mutex::default(),
            rediscovery: tokio::sync::Mutex::default(),
        }
    }

    /// The entries of `clusters` that the inventory remembers. It needs no survey.
    pub async fn remembered_entries(&self) -> Result<Vec<String>, Problem> {
        Ok(self.inventory.load().await?.map(|contents| contents.clusters).unwrap_or_default())
    }

    /// Makes the inventory forget an entry of `clusters` that was retired or renamed. It needs no survey and no lock.
    pub async fn forget_entry(&self, name: &str) -> Result<(), Problem> {
        let forget = |contents: &mut Contents| {
            contents.clusters.retain(|entry| entry != name);
            if contents.entry.as_deref() == Some(name) && contents.entry == self.settings.former_entry {
                contents.entry.clone_from(&self.settings.entry);
            }
        };
        match self.inventory.load().await? {
            Some(_) => self.inventory.edit(forget).await,
            None => Ok(()),
        }
    }

    /// Records what the stack is about to own, and in the same request that a revision has begun.
    pub async fn begin_revision(&self, entry: Option<&Entry>) -> Result<(), Problem> {
        let view = self.view();
        if view.purpose == Purpose::Destroy {
            return Ok(());
        }
        self.lock.check().await?;
        if !self.settings.locking {
            self.make_home().await?;
        }
        let begin = |contents: &mut Contents| {
            self.grow(&view, contents);
            entry.iter().for_each(|entry| contents.history.enter(entry));
        };
        self.inventory.edit(begin).await
    }

    /// An address with this cluster's prefix.
    pub(crate) fn here(&self, address: Address) -> Address {
        address.on(self.settings.entry.as_deref())
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.view.lock().clone().unwrap_or_default()
    }

    pub(crate) async fn discovery(&self) -> Result<Arc<Discovery>, Problem> {
        self.client.discovery().await.map_err(|error| failed("cannot discover the API", &error))
    }

    /// What the server serves, asked for again if a custom resource's version is not among it.
    pub(crate) async fn discovery_with(&self, resource: &Resource) -> Result<Arc<Discovery>, Problem> {
        let api_version = resource.body.value["apiVersion"].as_str().unwrap_or_default();
        let seen = self.discovery().await?;
        if crate::kinds::is_built_in(&resource.address)
            || matches!(seen.find(api_version, &resource.address.kind), Ok(Some(_)))
        {
            return Ok(seen);
        }
        let _only_one = self.rediscovery.lock().await;
        let latest = self.discovery().await?;
        if !Arc::ptr_eq(&seen, &latest) {
            return Ok(latest);
        }
        self.client.refresh_discovery().await.map_err(|error| failed("cannot discover the API", &error))
    }

    /// Deletes the inventory last, so that a run that is killed before that leaves something to destroy.
    pub(crate) async fn dissolve(&self) -> Result<(), Problem> {
        let (records, ()) = tokio::join!(self.records.delete(), self.delete_revisions());
        records?;
        self.lock.dissolve().await?;
        self.inventory.delete().await
    }

    fn grow(&self, view: &View, contents: &mut Contents) {
        contents.kinds.extend(view.declared.kinds.iter().cloned());
        contents.namespaces.extend(view.declared.namespaces.iter().cloned());
        contents.clusters.extend(self.settings.entries.iter().cloned());
        contents.clusters.sort();
        contents.clusters.dedup();
        contents.entry.clone_from(&self.settings.entry);
    }
}

#[async_trait]
impl Provider for Cluster {
    async fn survey(&self, declared: &[Arc<Resource>], purpose: Purpose) -> Result<Survey, Problem> {
        self.survey_cluster(declared, purpose).await
    }

    async fn observe(&self, resources: &[Arc<Resource>], moment: Moment) -> Vec<Observation> {
        self.observe_all(resources, moment).await
    }

    async fn tasks(&self, draft: &Draft<'_>) -> Agenda {
        let (mut agenda, hooks) = tokio::join!(self.plan_helm_handover(draft), self.plan_hooks(draft));
        agenda.tasks.extend(hooks.tasks);
        agenda.problems.extend(hooks.problems);
        agenda
    }

    async fn read(&self, selector: &Selector) -> Result<Option<Marked>, Problem> {
        self.read_one(selector).await
    }

    fn volatile_fields(&self) -> &'static [&'static str] {
        Self::VOLATILE_FIELDS
    }

    async fn lock(&self, request: &LockRequest) -> Result<Freshness, Problem> {
        if !self.settings.locking {
            return Ok(Freshness::Current);
        }
        let mut taken = self.lock.acquire(request).await;
        if matches!(taken, Err(Refusal::NoNamespace(_))) {
            // A destroy has nowhere to put a lock, and an apply could not start either.
            if self.view().purpose == Purpose::Destroy {
                return Ok(Freshness::Current);
            }
            if self.make_home().await? {
                taken = self.lock.acquire(request).await;
            }
        }
        taken.map_err(|(Refusal::NoNamespace(problem) | Refusal::Other(problem))| problem)
    }

    async fn lock_lost(&self) -> Problem {
        self.lock.lost().await
    }

    async fn begin(&self) -> Result<(), Problem> {
        self.begin_revision(None).await
    }

    async fn write(&self, change: &Change, resource: Option<&Resource>, turn: &Turn) -> Result<(), WriteError> {
        self.carry_out(change, resource, turn).await
    }

    async fn wait(&self, resource: &Resource, turn: &Turn) -> Result<(), Problem> {
        self.await_ready(resource, false, turn).await
    }

    async fn wait_as_prerequisite(&self, resource: &Resource, turn: &Turn) -> Result<(), Problem> {
        self.await_ready(resource, true, turn).await
    }

    async fn finish(&self) -> Result<(), Problem> {
        let view = self.view();
        let (left, is_home_gone): (Vec<_>, _) = {
            let progress = self.progress.lock();
            let is_home_gone = view.purpose == Purpose::Destroy && progress.lingering.contains(&self.home());
            (progress.remaining.union(&progress.lingering).cloned().collect(), is_home_gone)
        };
        if view.purpose == Purpose::Destroy {
            return match self.incomplete_destroy(&view) {
                Some(problem) => Err(problem),
                None if self.hooks.is_unfinished() && !is_home_gone => Ok(()),
                // The run's own rights go after this, which needs them.
                None if left.iter().all(|it| view.pruning.gives_rights(it)) || is_home_gone => self.dissolve().await,
                None => Ok(()),
            };
        }
        self.lock.check().await?;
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
            self.grow(&view, contents);
        };
        let kept: Vec<_> = view.declared.resources.keys().chain(&left).collect();
        let (inventory, record) =
            tokio::join!(self.inventory.edit(shrink), self.records.save(&view.record, &kept, &view.unlisted));
        // The objects are right without it, so the run has not failed.
        if let Err(problem) = record {
            let warning = Problem::warning(problem.message).hint("until it can be, plans dry-run what it lacks");
            self.settings.events.emit(Event::Warning(warning));
        }
        inventory
    }

    async fn unlock(&self) {
        self.lock.release().await;
    }

    async fn health(&self, resources: &[Arc<Resource>]) -> Vec<Health> {
        self.health_of(resources).await
    }
}
