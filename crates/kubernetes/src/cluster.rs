//! One cluster of one stack: its connection and its records. A survey of it gives a [`crate::surveyed::SurveyedCluster`].

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use windlass_engine::Events;
use windlass_kube_client::{Client, Discovery};
use windlass_model::{Address, Ignore, Problem, Resource, Selector};

use crate::hooks::{self, HOOK_OF};
use crate::inventory::{Contents, Inventory};
use crate::lock::Lock;
use crate::marks::PART_OF;
use crate::readiness::{HealthRule, Waiter};
use crate::record::RecordStore;
use crate::rejection::failed;
use crate::revision::NextRevision;
use crate::survey::HeadStart;
use crate::write::WritePermit;

/// Which stack a [`Cluster`] acts for, and how.
#[derive(Clone)]
pub struct ClusterSettings {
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

impl ClusterSettings {
    /// The same problem, saying which cluster it is about.
    pub fn name(&self, mut problem: Problem) -> Problem {
        if let Some(entry) = &self.entry {
            problem.message = format!("cluster {entry}: {}", problem.message);
        }
        problem
    }

    pub(crate) fn inventory_address(&self) -> Address {
        Address::new("", "ConfigMap", Some(&self.namespace), &Inventory::name_for(&self.stack))
            .on(self.entry.as_deref())
    }
}

/// The objects of one stack in one Kubernetes cluster.
pub struct Cluster {
    pub(crate) client: Client,
    pub(crate) settings: ClusterSettings,
    pub(crate) inventory: Inventory,
    pub(crate) records: RecordStore,
    pub(crate) lock: Arc<Lock>,
    pub(crate) permit: Arc<WritePermit>,
    pub(crate) waiter: Waiter,
    pub(crate) hooks: hooks::Runner,
    pub(crate) next_revision: NextRevision,
    /// A second survey must not trust the first one's discovery.
    pub(crate) was_surveyed: AtomicBool,
    pub(crate) head_start: Mutex<Option<HeadStart>>,
    /// Held while discovering again, so that many objects of a new kind cause one discovery.
    rediscovery: tokio::sync::Mutex<()>,
}

impl Cluster {
    /// The fields that any write may change.
    pub const VOLATILE_FIELDS: &[&str] =
        &["status", "metadata.resourceVersion", "metadata.generation", "metadata.managedFields"];

    /// Sends no request.
    pub fn new(client: Client, settings: ClusterSettings, next_revision: NextRevision) -> Self {
        let name = Inventory::name_for(&settings.stack);
        let lock = Arc::new(Lock::new(&client, &name, &settings.namespace, settings.events.clone()));
        Self::with_lock(client, settings, next_revision, lock)
    }

    /// A cluster that takes back what this one wrote, under the same lock.
    pub fn for_rollback(&self) -> Self {
        let settings = ClusterSettings { is_rollback: true, ..self.settings.clone() };
        Self::with_lock(self.inventory.client.clone(), settings, self.next_revision.clone(), self.lock.clone())
    }

    fn with_lock(client: Client, settings: ClusterSettings, next_revision: NextRevision, lock: Arc<Lock>) -> Self {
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
            next_revision,
            was_surveyed: AtomicBool::new(false),
            head_start: Mutex::default(),
            rediscovery: tokio::sync::Mutex::default(),
        }
    }

    /// The entries of `clusters` that the inventory remembers.
    pub async fn remembered_entries(&self) -> Result<Vec<String>, Problem> {
        Ok(self.inventory.load().await?.map(|contents| contents.clusters).unwrap_or_default())
    }

    /// Makes the inventory forget an entry of `clusters` that was retired or renamed. It needs no lock.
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

    /// Gives up the Lease, if it is held.
    pub async fn unlock(&self) {
        self.lock.release().await;
    }

    /// An address with this cluster's prefix.
    pub(crate) fn here(&self, address: Address) -> Address {
        address.on(self.settings.entry.as_deref())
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
}
