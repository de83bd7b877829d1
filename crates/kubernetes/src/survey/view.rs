//! What a survey found, and what the files declare, indexed for the rest of the run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::OnceCell;
use windlass_engine::{Address, Purpose, Resource};
use windlass_kube_client::Discovery;

use crate::desired::{Desired, scoped};
use crate::inventory::{Contents, job_key};
use crate::json::items;
use crate::kinds::{self, ADMISSION, AGGREGATION, GroupKind};
use crate::metadata::Metadata;

/// A live object that has the stack's label.
pub(crate) struct Listed {
    pub metadata: Metadata,
    /// The whole object, for a Secret.
    pub object: Option<Value>,
}

pub(crate) struct View {
    pub purpose: Purpose,
    pub declared: Declared,
    pub inventory: Contents,
    pub live: HashMap<Address, Listed>,
    /// Kinds of the inventory whose objects could not all be listed. They are never taken to be gone.
    pub unlisted: BTreeSet<GroupKind>,
    /// Listed only when a custom object is to be deleted.
    pub claims_by_owner: OnceCell<HashMap<String, Vec<Address>>>,
}

impl Default for View {
    fn default() -> Self {
        let (declared, inventory, live, unlisted, claims_by_owner) = Default::default();
        Self { purpose: Purpose::Converge, declared, inventory, live, unlisted, claims_by_owner }
    }
}

impl View {
    /// Whether the inventory lacks nothing that it should say about this object.
    pub fn records(&self, desired: &Desired, home: &str) -> bool {
        let (key, inventory) = (&desired.key, &self.inventory);
        inventory.kinds.contains(&GroupKind::of(key))
            && key.scope.as_ref().is_none_or(|namespace| namespace == home || inventory.namespaces.contains(namespace))
            && desired.vanishing_hash().is_none_or(|hash| inventory.jobs.get(&job_key(key)) == Some(&hash))
    }

    /// Whether this very version of a Job that removes itself has been run.
    pub fn has_run(&self, desired: &Desired) -> bool {
        desired.vanishing_hash().is_some_and(|hash| self.inventory.jobs.get(&job_key(&desired.key)) == Some(&hash))
    }
}

/// All that the files put on this cluster.
#[derive(Default)]
pub(crate) struct Declared {
    pub resources: HashMap<Address, Arc<Resource>>,
    pub kinds: BTreeSet<GroupKind>,
    pub namespaces: BTreeSet<String>,
    /// The CRD of each kind that the files define.
    pub definitions: HashMap<GroupKind, Arc<Resource>>,
    /// The groups that the files serve through an APIService.
    pub aggregated_groups: HashSet<String>,
    /// The names of admission webhooks.
    pub webhooks: HashSet<String>,
    /// The workloads that a HorizontalPodAutoscaler scales.
    pub autoscaled: HashSet<Address>,
    /// The ResourceQuotas and LimitRanges of each namespace.
    pub limits: HashMap<String, Vec<Address>>,
}

impl Declared {
    pub fn new(resources: &[Arc<Resource>], discovery: &Discovery, home: &str) -> Self {
        let mut declared = Self::default();
        for resource in resources {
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
            (ADMISSION, _) => {
                self.webhooks.extend(items(&body["webhooks"]).iter().filter_map(|hook| text(&hook["name"])))
            }
            (AGGREGATION, _) => self.aggregated_groups.extend(text(&body["spec"]["group"])),
            ("autoscaling", _) => self.autoscaled.extend(scale_target(address, &body["spec"]["scaleTargetRef"])),
            ("", "ResourceQuota" | "LimitRange") => {
                self.limits.entry(address.scope.clone().unwrap_or_default()).or_default().push(address.clone());
            }
            _ if kinds::is_definition(address) => {
                self.definitions.extend(kinds::defined_kind(body).map(|kind| (kind, resource.clone())));
            }
            _ => {}
        }
    }
}

fn scale_target(autoscaler: &Address, target: &Value) -> Option<Address> {
    let (kind, name) = (target["kind"].as_str()?, target["name"].as_str()?);
    let group = target["apiVersion"].as_str()?.split_once('/').map_or("", |(group, _)| group);
    let group = windlass_kube_convert::canonical_group(group, kind);
    Some(Address::new(group, kind, autoscaler.scope.as_deref(), name).on(autoscaler.cluster.as_deref()))
}
