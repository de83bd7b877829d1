//! What a survey found, and what the files declare, indexed for the rest of the run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::OnceCell;
use windlass_engine::Purpose;
use windlass_kube_client::{ApiResource, Discovery};
use windlass_model::{Address, Resource};

use crate::desired::{Desired, needs_salt, scoped};
use crate::inventory::{Contents, job_key};
use crate::json::items;
use crate::kinds::{self, ADMISSION, AGGREGATION, GroupKind};
use crate::metadata::Metadata;
use crate::prune::Pruning;
use crate::record::{Record, Validity};

/// A live object that has the stack's label.
pub(crate) struct Listed {
    pub metadata: Metadata,
    /// The whole object but for its `managedFields`, if its kind is listed whole.
    pub object: Option<Value>,
    /// Its kind, in the version that could be listed.
    pub api: Arc<ApiResource>,
}

pub(crate) struct View {
    pub purpose: Purpose,
    pub declared: Declared,
    pub inventory: Contents,
    pub live: HashMap<Address, Listed>,
    /// Kinds of the inventory whose objects could not all be listed. They are never taken to be gone.
    pub unlisted: BTreeSet<GroupKind>,
    pub record: Record,
    /// Read only if a Job that removes itself holds a secret.
    pub salt: Option<String>,
    /// The stack's Services, listed whole only when one asks for a particular address.
    pub services: OnceCell<Vec<Value>>,
    /// Found only when a count of replicas is at stake.
    pub autoscaled: OnceCell<HashSet<Address>>,
    pub pruning: Pruning,
}

impl Default for View {
    fn default() -> Self {
        let (declared, inventory, live, unlisted, pruning) = Default::default();
        let (record, salt, services, autoscaled) = Default::default();
        let purpose = Purpose::Converge;
        Self { purpose, declared, inventory, live, unlisted, record, salt, services, autoscaled, pruning }
    }
}

impl View {
    /// Whether the inventory lacks nothing that it should say about this object.
    pub fn records(&self, desired: &Desired, home: &str) -> bool {
        let (key, inventory) = (&desired.key, &self.inventory);
        inventory.kinds.contains(&GroupKind::of(key))
            && key.scope.as_ref().is_none_or(|namespace| namespace == home || inventory.namespaces.contains(namespace))
            && self.job_hash(desired).is_none_or(|hash| inventory.jobs.get(&job_key(key)) == Some(&hash))
            && (self.salt.is_some() || !needs_salt(desired.resource))
    }

    /// Whether this very version of a Job that removes itself has been run. Format 1 began with no salt.
    pub fn has_run(&self, desired: &Desired) -> bool {
        let recorded = self.inventory.jobs.get(&job_key(&desired.key));
        recorded.is_some() && [self.job_hash(desired), desired.vanishing_hash(None)].contains(&recorded.cloned())
    }

    fn job_hash(&self, desired: &Desired) -> Option<String> {
        desired.vanishing_hash(self.salt.as_deref())
    }

    /// Whether an object is left for its hook to replace.
    pub fn spares(&self, address: &Address) -> bool {
        self.purpose == Purpose::Converge && self.declared.spared.contains(address)
    }

    pub fn is_ours(&self, address: &Address, id: &str) -> bool {
        self.live.get(address).is_some_and(|listed| listed.metadata.owned_by(id).is_some())
    }

    /// What an object's receipt says of it.
    pub fn validity(&self, desired: &Desired, metadata: &Metadata, object: Option<&Value>, id: &str) -> Validity {
        let Some(receipt) = self.record.receipt(&desired.key) else { return Validity::Void };
        let has_lost_autoscaler =
            receipt.autoscaled && !self.autoscaled.get().is_some_and(|it| it.contains(&desired.key));
        // The content leaves out our marks and who owns what, and both are as they were while the version is.
        let is_intact =
            || metadata.owned_by(id).is_some() && metadata.mark().is_some() && !metadata.has_unfinished_write();
        if has_lost_autoscaler || (receipt.resource_version != metadata.resource_version && !is_intact()) {
            return Validity::Void;
        }
        receipt.validity(desired, metadata, object)
    }

    /// The stack's admission configurations, as they are and as they will be.
    fn admission(&self) -> impl Iterator<Item = (&Address, &Value)> {
        let declared = self.declared.resources.iter().map(|(address, resource)| (address, &resource.body.value));
        let live = self.live.iter().filter_map(|(address, listed)| Some((address, listed.object.as_ref()?)));
        declared.chain(live).filter(|(address, _)| address.group == ADMISSION)
    }

    /// Those of them that have a webhook.
    pub fn configurations_of(&self, webhook: &str) -> Vec<Address> {
        let has_it = |object: &Value| items(&object["webhooks"]).iter().any(|hook| hook["name"] == webhook);
        self.admission().filter(|(_, object)| has_it(object)).map(|(address, _)| address.clone()).collect()
    }

    /// The names of the objects that configure the stack's admission policies.
    pub fn policy_parameters(&self) -> HashSet<&str> {
        self.admission().filter_map(|(_, binding)| binding["spec"]["paramRef"]["name"].as_str()).collect()
    }
}

/// All that the files put on this cluster.
#[derive(Default)]
pub(crate) struct Declared {
    pub resources: HashMap<Address, Arc<Resource>>,
    /// The addresses of hooks' objects, which are not pruned even if they have the stack's label.
    pub spared: HashSet<Address>,
    pub kinds: BTreeSet<GroupKind>,
    pub namespaces: BTreeSet<String>,
    /// The CRD of each kind that the files define.
    pub definitions: HashMap<GroupKind, Arc<Resource>>,
    /// The groups that the files serve through an APIService.
    pub aggregated_groups: HashSet<String>,
}

impl Declared {
    pub fn new(resources: &[Arc<Resource>], discovery: &Discovery, home: &str) -> Self {
        let spared = resources.iter().filter_map(|resource| crate::hooks::once_owned(resource)).collect();
        let mut declared = Self { spared, ..Self::default() };
        for resource in resources.iter().filter(|resource| resource.address.task.is_none()) {
            let address = match discovery.preferred(&resource.address.group, &resource.address.kind) {
                Ok(Some(api)) => scoped(&resource.address, api, home),
                _ => resource.address.clone(),
            };
            declared.index(&address, resource);
            declared.resources.insert(address, resource.clone());
        }
        declared
    }

    fn index(&mut self, address: &Address, resource: &Arc<Resource>) {
        self.kinds.insert(GroupKind::of(address));
        self.namespaces.extend(address.scope.clone());
        let body = &resource.body.value;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        match (address.group.as_str(), address.kind.as_str()) {
            (AGGREGATION, _) => self.aggregated_groups.extend(text(&body["spec"]["group"])),
            _ if kinds::is_definition(address) => {
                self.definitions.extend(kinds::defined_kind(body).map(|kind| (kind, resource.clone())));
            }
            _ => {}
        }
    }
}
