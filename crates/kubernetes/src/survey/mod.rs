//! Finding what a stack owns, with one list for each kind.

mod autoscalers;
mod head_start;
mod identity;
mod view;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use serde_json::value::RawValue;
use windlass_engine::{Purpose, Survey};
use windlass_kube_client::{ApiResource, Discovery, Error, ListOptions};
use windlass_model::{Address, Problem, Resource};

pub(crate) use self::head_start::HeadStart;
use self::head_start::{Groundwork, Lists};
use self::view::Declared;
pub(crate) use self::view::{Listed, View};
use crate::desired::needs_salt;
use crate::kinds::{self, GroupKind};
use crate::marks::PART_OF;
use crate::metadata::{Metadata, Partial};
use crate::rejection::failed;
use crate::surveyed::{RunState, SurveyedCluster};
use crate::{Cluster, json};

/// The objects that could be listed, and the first failure.
type Listing<T> = (Vec<T>, Option<Error>);

impl Cluster {
    /// Lists what the stack owns here.
    pub async fn survey(self: &Arc<Self>, declared: &[Arc<Resource>], purpose: Purpose) -> Result<Survey, Problem> {
        let (is_repeat, head_start) = (self.was_surveyed.swap(true, Ordering::Relaxed), self.head_start.lock().take());
        let HeadStart { groundwork, lists } = match head_start {
            Some(head_start) => head_start,
            None => HeadStart { groundwork: self.groundwork(is_repeat).await, lists: Lists::default() },
        };
        let Groundwork { discovery, identity, inventory, record } = groundwork?;
        let wants_salt =
            purpose == Purpose::Converge && declared.iter().any(|it| it.address.task.is_none() && needs_salt(it));
        let salt = async { if wants_salt { self.records.salt.read().await } else { Ok(None) } };
        let has_inventory = inventory.is_some();
        let mut view = View {
            purpose,
            declared: Declared::new(declared, &discovery, &self.settings.namespace),
            inventory: inventory.unwrap_or_default(),
            record,
            ..View::default()
        };
        let home = async { if has_inventory { None } else { self.check_home(declared, purpose).await } };
        let (listed, home, salt) = tokio::join!(self.list_members(&mut view, &discovery, &lists), home, salt);
        view.salt = salt?;
        let mut problems = listed?;
        problems.extend(home.into_iter().chain(self.reserved_names(&view)));
        let orphans = self.orphans(&view, &discovery, has_inventory, &mut problems).await;
        let spared = view.live.keys().filter(|address| view.spares(address));
        let remaining = orphans.iter().map(|orphan| &orphan.address).chain(spared).cloned().collect();
        let progress = Mutex::new(RunState { remaining, ..RunState::default() });
        let remembered_clusters = view.inventory.clusters.clone();
        let surveyed = SurveyedCluster { cluster: self.clone(), view, progress };
        Ok(Survey { target: Some(Arc::new(surveyed)), identity, orphans, remembered_clusters, problems })
    }

    pub(crate) async fn namespace(&self, name: &str) -> Result<Option<Metadata>, Error> {
        let namespace = self.client.get_metadata::<Partial>(namespaces().object(None, name)).await?;
        Ok(namespace.map(|namespace| namespace.metadata))
    }

    /// A new inventory needs a Namespace that exists or is declared, and that was meant.
    async fn check_home(&self, declared: &[Arc<Resource>], purpose: Purpose) -> Option<Problem> {
        if !self.settings.namespace_is_given
            && let Some(other) = self.other_home().await
        {
            let problem =
                Problem::error(format!("this stack's inventory is in the namespace {other}, and the run names none"));
            return Some(problem.hint(format!(
                "pass -n {other}, or write `namespace: {other}` in windlass.yaml; for a second stack of this name, pass -n default"
            )));
        }
        let (name, home) = (&self.settings.namespace, self.home());
        let is_missing = purpose == Purpose::Converge
            && !declared.iter().any(|resource| resource.address == home)
            && matches!(self.namespace(name).await, Ok(None));
        is_missing.then(|| {
            Problem::error(format!("the stack's namespace, {name}, does not exist"))
                .hint("add its Namespace to the files, or create it first")
        })
    }

    /// A namespace that has an inventory of this stack's name, if the user may look for one.
    async fn other_home(&self) -> Option<String> {
        let api = ApiResource::new("v1", "ConfigMap", "configmaps", true);
        let (labels, fields) =
            (Some("applyset.kubernetes.io/id".into()), Some(format!("metadata.name={}", self.inventory.name)));
        let options = ListOptions { labels, fields, metadata_only: true, ..ListOptions::default() };
        let inventories = self.client.list::<Partial>(&api, &options).await.ok()?.items.into_iter();
        inventories.filter_map(|it| it.metadata.namespace).find(|namespace| *namespace != self.settings.namespace)
    }

    fn reserved_names(&self, view: &View) -> Vec<Problem> {
        let clash = Problem::error("this name is kept for the stack's own records").hint("remove or rename the object");
        let declared = view.declared.resources.iter();
        declared.filter(|(address, _)| self.is_bookkeeping(address)).map(|(_, it)| it.blame(clash.clone())).collect()
    }

    /// Whether an object is the stack's inventory, its lock or a part of its record.
    pub(crate) fn is_bookkeeping(&self, address: &Address) -> bool {
        let is_lock = address.is("coordination.k8s.io", "Lease")
            && address.name == self.inventory.name
            && address.scope.as_ref() == Some(&self.settings.namespace);
        is_lock || self.inventory.is_at(address) || self.records.includes(address)
    }

    /// Fills in what is live. Returns a warning for each kind that could not be listed.
    async fn list_members(
        &self,
        view: &mut View,
        discovery: &Discovery,
        early: &Lists,
    ) -> Result<Vec<Problem>, Problem> {
        let kinds: Vec<_> = view.inventory.kinds.union(&view.declared.kinds).cloned().collect();
        let namespaces = self.namespaces_of(view);
        let declared_versions: HashSet<_> = (view.declared.resources.values())
            .map(|resource| {
                (resource.address.kind.as_str(), resource.body.value["apiVersion"].as_str().unwrap_or_default())
            })
            .collect();
        let is_declared =
            |api: &ApiResource| declared_versions.contains(&(api.kind.as_str(), api.api_version().as_str()));
        let list = async |kind: &GroupKind| match api_of(discovery, kind)? {
            Some(_) => Ok(self.list_in_any_version(kind, discovery, &is_declared, &namespaces, early).await),
            None if view.inventory.kinds.contains(kind) && self.is_dormant(kind, discovery).await => {
                Err("its CRD serves no version".to_owned())
            }
            None => Ok((Vec::new(), None)),
        };
        let listings = join_all(kinds.iter().map(list)).await;
        let mut warnings = Vec::new();
        for (kind, listing) in kinds.iter().zip(listings) {
            let (members, failure) = match listing {
                Ok((_, Some(error))) if error.api().is_none() => {
                    return Err(failed(format!("cannot list {kind}"), &error));
                }
                Ok((members, error)) => (members, error.map(|error| error.to_string())),
                Err(reason) => (Vec::new(), Some(reason)),
            };
            for member in members {
                let address =
                    Address::new(&kind.group, &kind.kind, member.metadata.namespace.as_deref(), &member.metadata.name);
                view.live.insert(self.here(address), member);
            }
            if let Some(reason) = failure.filter(|_| view.inventory.kinds.contains(kind)) {
                view.unlisted.insert(kind.clone());
                warnings.push(
                    Problem::warning(format!("cannot list {kind}: {reason}"))
                        .hint("what could not be listed is not pruned, and stays in the inventory for a later run"),
                );
            }
        }
        Ok(warnings)
    }

    /// Every namespace in which the stack may own something.
    pub(crate) fn namespaces_of(&self, view: &View) -> BTreeSet<String> {
        view.inventory.namespaces.union(&view.declared.namespaces).chain([&self.settings.namespace]).cloned().collect()
    }

    /// Only the stored version of a custom kind can be read while its conversion webhook is down, and discovery does
    /// not say which that is. The version in the files is the likeliest.
    async fn list_in_any_version(
        &self,
        kind: &GroupKind,
        discovery: &Discovery,
        is_declared: &(dyn Fn(&ApiResource) -> bool + Sync),
        namespaces: &BTreeSet<String>,
        early: &Lists,
    ) -> Listing<Listed> {
        let mut versions = versions_of(discovery, kind);
        versions.sort_by_key(|api| !is_declared(api));
        let mut listing = (Vec::new(), None);
        for api in versions {
            listing = match early.take(api, namespaces) {
                Some(listing) => listing,
                None => self.list_kind(api, namespaces).await,
            };
            if !listing.1.as_ref().is_some_and(|error| error.api().is_some() && error.is_transient()) {
                break;
            }
        }
        listing
    }

    /// Whether a kind that is not served may still have objects, which come back when its CRD serves a version again.
    async fn is_dormant(&self, kind: &GroupKind, discovery: &Discovery) -> bool {
        let Ok(Some(api)) = discovery.preferred(kinds::EXTENSIONS, "CustomResourceDefinition") else { return false };
        let (definitions, _) = self.list_across::<Partial>(api, &BTreeSet::new(), None, true).await;
        let is_served =
            |plural: &str| discovery.resources().iter().any(|api| api.plural == plural && api.group == kind.group);
        let mut names = definitions.iter().filter_map(|definition| definition.metadata.name.split_once('.'));
        names.any(|(plural, group)| group == kind.group && !is_served(plural))
    }

    async fn list_kind(&self, api: &ApiResource, namespaces: &BTreeSet<String>) -> Listing<Listed> {
        let (kind, shared) = (Address::new(&api.group, &api.kind, None, ""), Arc::new(api.clone()));
        // A receipt alone cannot vouch for the first two, and a refusal may rest on the third.
        if kinds::is_secret(&kind) || !kinds::is_built_in(&kind) || api.group == kinds::ADMISSION {
            let (objects, failure) = self.list_whole(api, namespaces).await;
            let listed = |mut object: Value| {
                let metadata = Metadata::of(&object);
                json::remove(&mut object, &["metadata", "managedFields"]);
                Listed { metadata, object: Some(object), api: shared.clone() }
            };
            return (objects.into_iter().map(listed).collect(), failure);
        }
        let (members, failure) = self.list_across::<Partial>(api, namespaces, Some(self.label()), true).await;
        (
            members
                .into_iter()
                .map(|Partial { metadata }| Listed { metadata, object: None, api: shared.clone() })
                .collect(),
            failure,
        )
    }

    /// The whole of each object of a kind that has the stack's label.
    pub(crate) async fn list_whole(&self, api: &ApiResource, namespaces: &BTreeSet<String>) -> Listing<Value> {
        let (mut objects, failure) = self.list_across::<Value>(api, namespaces, Some(self.label()), false).await;
        for object in &mut objects {
            json::set(object, &["apiVersion"], api.api_version());
            json::set(object, &["kind"], api.kind.as_str());
        }
        (objects, failure)
    }

    /// The same as text, which takes a tenth of the memory, and lacks `apiVersion` and `kind`.
    pub(crate) async fn list_as_text(
        &self,
        api: &ApiResource,
        namespaces: &BTreeSet<String>,
    ) -> Listing<Box<RawValue>> {
        self.list_across(api, namespaces, Some(self.label()), false).await
    }

    fn label(&self) -> String {
        format!("{PART_OF}={}", self.inventory.id)
    }

    /// One list across all namespaces where the user may, and otherwise one for each.
    async fn list_across<T>(
        &self,
        api: &ApiResource,
        namespaces: &BTreeSet<String>,
        labels: Option<String>,
        metadata_only: bool,
    ) -> Listing<T>
    where
        T: serde::de::DeserializeOwned,
    {
        let list = async |namespace: Option<String>| {
            let labels = labels.clone();
            self.client
                .list::<T>(api, &ListOptions { namespace, labels, metadata_only, ..ListOptions::default() })
                .await
        };
        if !api.namespaced || namespaces.len() > 1 {
            match list(None).await {
                Ok(all) => return (all.items, None),
                Err(error) if api.namespaced && error.is_forbidden() => {}
                Err(error) => return (Vec::new(), Some(error)),
            }
        }
        let mut listing = (Vec::new(), None);
        for result in join_all(namespaces.iter().cloned().map(Some).map(list)).await {
            match result {
                Ok(part) => listing.0.extend(part.items),
                Err(error) => drop(listing.1.get_or_insert(error)),
            }
        }
        listing
    }

    /// The address of the Namespace that holds the inventory.
    pub(crate) fn home(&self) -> Address {
        self.here(kinds::namespace_address(&self.settings.namespace))
    }
}

pub(crate) fn namespaces() -> ApiResource {
    ApiResource::new("v1", "Namespace", "namespaces", false)
}

fn versions_of<'d>(discovery: &'d Discovery, kind: &GroupKind) -> Vec<&'d ApiResource> {
    discovery.resources().iter().filter(|api| api.kind == kind.kind && api.group == kind.group).collect()
}

/// How to reach a kind's objects in any version. `Ok(None)` means that there certainly are none.
pub(crate) fn api_of<'d>(discovery: &'d Discovery, kind: &GroupKind) -> Result<Option<&'d ApiResource>, String> {
    Ok(discovery.preferred(&kind.group, &kind.kind).map_err(ToString::to_string)?.filter(|api| api.supports("list")))
}
