//! What goes with a Namespace, a CRD, a volume, a claim or whatever has claims.

use std::collections::HashMap;

use futures::future::join_all;
use serde_json::Value;
use windlass_engine::{Address, Loss};
use windlass_kube_client::{ApiResource, Discovery, Error, ListOptions};

use super::View;
use crate::json::items;
use crate::metadata::{Metadata, Partial};
use crate::{Cluster, kinds};

const CLAIM: &str = "PersistentVolumeClaim";

/// How many objects a phrase names.
const NAMED: usize = 5;

/// Kinds that only describe other objects.
const DERIVED_KINDS: [&str; 3] = ["Event", "Endpoints", "PodMetrics"];

/// The objects of some kinds that a deletion would take along.
#[derive(Default)]
struct Census {
    foreign: Vec<Address>,
    unread_kinds: Vec<String>,
}

impl Cluster {
    /// `None` for a kind that holds no data.
    pub(crate) async fn loss(&self, address: &Address, view: &View, discovery: &Discovery) -> Option<Loss> {
        let takes = if kinds::is_namespace(address) {
            let holds_data = |api: &&ApiResource| {
                let is_alias = windlass_kube_convert::canonical_group(&api.group, &api.kind) != api.group;
                api.namespaced && api.supports("list") && !is_alias && !DERIVED_KINDS.contains(&api.kind.as_str())
            };
            let apis: Vec<_> = discovery.preferred_resources().filter(holds_data).collect();
            let mut census = self.census(&apis, Some(&address.name), view).await;
            census.unread_kinds.extend(discovery.failures().iter().map(|failure| failure.group.clone()));
            let is_claim_here = |other: &&Address| other.is("", CLAIM) && other.scope.as_ref() == Some(&address.name);
            let own: Vec<_> = view.live.keys().filter(is_claim_here).collect();
            let own = (!own.is_empty()).then(|| format!("this stack's {}", in_words(own)));
            census.phrases().into_iter().chain(own).collect()
        } else if kinds::is_definition(address) {
            self.census(kind_defined_by(address, discovery).as_slice(), None, view).await.phrases()
        } else if address.is("", CLAIM) {
            self.claim_loss(address).await.into_iter().collect()
        } else if address.is("", "PersistentVolume") {
            self.volume_loss(&address.name).await.into_iter().collect()
        } else if address.is("apps", "StatefulSet") && self.deletes_its_claims(address).await {
            vec!["its Pods' claims, as its retention policy says".into()]
        } else if kinds::is_built_in(address) {
            return None;
        } else {
            let owned = self.claims_by_owner(view).await.get(&view.live.get(address)?.metadata.uid)?;
            vec![format!("the claims that it owns: {}", in_words(owned.iter().collect()))]
        };
        Some(Loss { takes, only_if_named: false })
    }

    async fn census(&self, apis: &[&ApiResource], namespace: Option<&str>, view: &View) -> Census {
        let mut census = Census::default();
        for (api, found) in apis.iter().zip(join_all(apis.iter().map(|api| self.foreign(api, namespace, view))).await) {
            match found {
                Ok(found) => census.foreign.extend(found),
                Err(_) => census.unread_kinds.push(api.kind.clone()),
            }
        }
        census
    }

    /// The objects of a kind that are neither the stack's nor made again by the cluster.
    async fn foreign(&self, api: &ApiResource, namespace: Option<&str>, view: &View) -> Result<Vec<Address>, Error> {
        let options =
            ListOptions { namespace: namespace.map(str::to_owned), metadata_only: true, ..ListOptions::default() };
        let (mut pages, mut found) = (self.client.pages(api, &options)?, Vec::new());
        while let Some(page) = pages.next::<Partial>().await? {
            if page.restarted {
                found.clear();
            }
            for Partial { metadata } in page.items {
                let address = Address::new(&api.group, &api.kind, metadata.namespace.as_deref(), &metadata.name);
                let is_ours = view.live.contains_key(&self.here(address.clone()))
                    && metadata.owned_by(&self.inventory.id).is_some();
                // Every object of a CRD counts, whoever made it.
                let is_furniture = namespace.is_some() && self.is_furniture(&address, &metadata);
                found.extend((!is_ours && !is_furniture).then_some(address));
            }
        }
        Ok(found)
    }

    /// Whether an object in a namespace is there only because the namespace, or something else in it, is.
    fn is_furniture(&self, address: &Address, metadata: &Metadata) -> bool {
        match (address.kind.as_str(), address.name.as_str()) {
            // A StatefulSet's controller makes these, and they hold the data.
            (CLAIM, _) => false,
            ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt") => true,
            ("ConfigMap" | "Lease", name) if name == self.inventory.name => true,
            _ => metadata.is_made_by_a_controller(),
        }
    }

    /// The claims that the garbage collector would delete with their owners, by the owner's UID.
    async fn claims_by_owner<'v>(&self, view: &'v View) -> &'v HashMap<String, Vec<Address>> {
        let list = async || {
            let (claims, _) = self.list_across::<Partial>(&claims(), &self.namespaces_of(view), None, true).await;
            let mut owned: HashMap<_, Vec<_>> = HashMap::new();
            for Partial { metadata } in claims {
                let claim = Address::new("", CLAIM, metadata.namespace.as_deref(), &metadata.name);
                metadata
                    .owner_references
                    .into_iter()
                    .for_each(|owner| owned.entry(owner.uid).or_default().push(claim.clone()));
            }
            owned
        };
        view.claims_by_owner.get_or_init(list).await
    }

    /// For a claim, a Pod on a Node that mounts it, if one can be seen.
    pub(crate) async fn pod_using(&self, claim: &Address) -> Option<Address> {
        let options = ListOptions { namespace: claim.scope.clone(), ..ListOptions::default() };
        let api = claim.is("", CLAIM).then(|| ApiResource::new("v1", "Pod", "pods", true))?;
        let is_it = |volume: &Value| volume["persistentVolumeClaim"]["claimName"] == *claim.name;
        let uses_it =
            |pod: &&Value| pod["spec"]["nodeName"].is_string() && items(&pod["spec"]["volumes"]).iter().any(is_it);
        let mut pages = self.client.pages(&api, &options).ok()?;
        loop {
            if let Some(pod) = pages.next::<Value>().await.ok()??.items.iter().find(uses_it) {
                return Some(Address::new("", "Pod", claim.scope.as_deref(), pod["metadata"]["name"].as_str()?));
            }
        }
    }

    /// If the policy cannot be read, it may.
    async fn deletes_its_claims(&self, set: &Address) -> bool {
        let sets = ApiResource::new("apps/v1", "StatefulSet", "statefulsets", true);
        let Ok(set) = self.client.get::<Value>(sets.object(set.scope.as_deref(), &set.name)).await else { return true };
        let spec = &set.unwrap_or_default()["spec"];
        spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
            && spec["volumeClaimTemplates"].is_array()
    }

    async fn claim_loss(&self, claim: &Address) -> Option<String> {
        let claim: Value = self.client.get(claims().object(claim.scope.as_deref(), &claim.name)).await.ok()??;
        let volume = claim["spec"]["volumeName"].as_str()?;
        Some(self.volume_loss(volume).await.unwrap_or_else(|| format!("the data in the volume {volume}")))
    }

    async fn volume_loss(&self, name: &str) -> Option<String> {
        let volumes = ApiResource::new("v1", "PersistentVolume", "persistentvolumes", false);
        let volume: Value = self.client.get(volumes.object(None, name)).await.ok()??;
        let size = volume["spec"]["capacity"]["storage"].as_str()?;
        Some(match volume["spec"]["persistentVolumeReclaimPolicy"].as_str()? {
            "Retain" => format!("the link to the data in the volume {name} ({size}), whose storage is retained"),
            _ => format!("the data in the volume {name} ({size})"),
        })
    }
}

fn claims() -> ApiResource {
    ApiResource::new("v1", CLAIM, "persistentvolumeclaims", true)
}

impl Census {
    fn phrases(mut self) -> Vec<String> {
        let mut phrases = Vec::new();
        match self.foreign.len() {
            0 => {}
            1 => phrases.push(format!("1 object that is not this stack's: {}", self.foreign[0])),
            count => phrases.push(format!(
                "{count} objects that are not this stack's: {}",
                in_words(self.foreign.iter().collect())
            )),
        }
        if !self.unread_kinds.is_empty() {
            let more = if self.unread_kinds.len() > NAMED { ", …" } else { "" };
            self.unread_kinds.truncate(NAMED);
            phrases.push(format!(
                "whatever there is of kinds that could not be listed ({}{more})",
                self.unread_kinds.join(", ")
            ));
        }
        phrases
    }
}

/// The first few of some addresses, claims first.
pub(super) fn in_words(mut addresses: Vec<&Address>) -> String {
    addresses.sort_by_key(|address| (address.kind != CLAIM, *address));
    let named: Vec<_> = addresses.iter().take(NAMED).map(ToString::to_string).collect();
    match addresses.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// A CRD is named `plural.group`.
pub(super) fn kind_defined_by<'d>(definition: &Address, discovery: &'d Discovery) -> Option<&'d ApiResource> {
    let (plural, group) = definition.name.split_once('.').filter(|_| kinds::is_definition(definition))?;
    discovery.resources().iter().find(|api| api.plural == plural && api.group == group)
}
