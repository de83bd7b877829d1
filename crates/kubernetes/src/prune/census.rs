//! The live objects by which a deletion is judged, and the lists that find them.
//!
//! Nothing on an object says what it owns. So a census starts from the kinds that must not be lost by accident, and
//! follows their owner references upwards, one list for each kind of owner.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use windlass_kube_client::{ApiResource, Discovery, Error, ListOptions};
use windlass_model::Address;

use super::rules::{CLAIM, DATA_KINDS, VOLUME};
use crate::Cluster;
use crate::kinds::{self, GroupKind, RBAC};
use crate::metadata::{Metadata, Partial};
use crate::survey::{View, api_of};

/// The kinds whose `spec` the rules read. Of all others the metadata is enough.
const READ_WHOLE: [(&str, &str); 5] =
    [("", CLAIM), ("", VOLUME), ("apps", "StatefulSet"), (RBAC, "RoleBinding"), (RBAC, "ClusterRoleBinding")];

/// The kinds that run, or will, on what they name.
const USERS: [(&str, &str); 2] = [("", "Pod"), ("batch", "Job")];

/// Kinds that only describe other objects.
const DERIVED_KINDS: [&str; 4] = ["Event", "Endpoints", "PodMetrics", "Lease"];

/// A live object.
#[derive(Clone, Debug)]
pub(super) struct Object {
    pub address: Address,
    pub metadata: Metadata,
    /// Null, unless its kind is read whole.
    pub body: Value,
}

/// Where a census looks, and for what.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scope {
    /// For what a namespaced object may own.
    StackNamespaces,
    /// For what an object with no namespace may own.
    Cluster,
    /// For the Pods and Jobs of one namespace.
    Users(String),
}

/// A kind whose objects could not all be listed.
#[derive(Clone, Debug)]
pub(super) struct Unlisted {
    pub kind: GroupKind,
    pub is_forbidden: bool,
}

#[derive(Clone, Default)]
pub(super) struct Census {
    objects: HashMap<String, Arc<Object>>,
    uids: HashMap<Address, String>,
    /// For an owner's UID, those of the objects that name it.
    dependants: HashMap<String, Vec<String>>,
    pub unlisted: Vec<Unlisted>,
}

impl Census {
    pub fn add(&mut self, object: Object) {
        let uid = object.metadata.uid.clone();
        if self.objects.contains_key(&uid) {
            return;
        }
        for owner in &object.metadata.owner_references {
            self.dependants.entry(owner.uid.clone()).or_default().push(uid.clone());
        }
        self.uids.insert(object.address.clone(), uid.clone());
        self.objects.insert(uid, Arc::new(object));
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values().map(Arc::as_ref)
    }

    pub fn by_uid(&self, uid: &str) -> Option<&Object> {
        self.objects.get(uid).map(Arc::as_ref)
    }

    pub fn at(&self, address: &Address) -> Option<&Object> {
        self.by_uid(self.uids.get(address)?)
    }

    pub fn dependants(&self, owner: &Object) -> impl Iterator<Item = &Object> {
        self.dependants.get(&owner.metadata.uid).into_iter().flatten().filter_map(|uid| self.by_uid(uid))
    }
}

impl Cluster {
    pub(super) async fn take_census(&self, scope: &Scope, view: &View, discovery: &Discovery) -> Census {
        let named = |(group, kind): (&str, &str)| GroupKind { group: group.into(), kind: kind.into() };
        let mut due: BTreeSet<_> = match scope {
            Scope::Users(_) => USERS.map(named).into(),
            Scope::StackNamespaces | Scope::Cluster => {
                // A pattern for every kind would have the whole cluster listed.
                let patterns = || self.settings.protect.iter().filter(|pattern| pattern.kind != "*");
                let is_protected = |api: &&ApiResource| patterns().any(|it| it.matches_kind(&api.group, &api.kind));
                let protected = discovery.preferred_resources().filter(is_protected);
                let others = DATA_KINDS.into_iter().chain([("", "Secret"), ("", "ConfigMap"), ("apps", "StatefulSet")]);
                let others = others.chain(protected.map(|api| (api.group.as_str(), api.kind.as_str()))).map(named);
                others.chain(view.inventory.kinds.union(&view.declared.kinds).cloned()).collect()
            }
        };
        let namespaces = match scope {
            Scope::Users(namespace) => [namespace.clone()].into(),
            Scope::StackNamespaces | Scope::Cluster => self.namespaces_of(view),
        };
        let (mut census, mut asked) = (Census::default(), HashSet::new());
        if *scope == Scope::StackNamespaces {
            // Nothing in a namespace can own these. A claim leads to its volume, though.
            due.retain(|kind| !api_of(discovery, kind).is_ok_and(|api| api.is_some_and(|api| !api.namespaced)));
        }
        while !due.is_empty() {
            let apis: Vec<_> = due.iter().filter_map(|kind| api_of(discovery, kind).ok().flatten()).collect();
            let lists = join_all(apis.iter().map(|api| self.list_for(scope, api, &namespaces))).await;
            asked.extend(std::mem::take(&mut due));
            for (api, (objects, failure)) in apis.into_iter().zip(lists) {
                census.unlisted.extend(failure.map(|error| unlisted(api, &error)));
                for object in objects {
                    due.extend(object.metadata.owner_references.iter().map(|owner| owner.group_kind()));
                    due.extend(object.address.is("", CLAIM).then(|| named(("", VOLUME))));
                    census.add(object);
                }
            }
            due.retain(|kind| !asked.contains(kind));
        }
        census
    }

    /// Adds all that is in a Namespace or of a CRD. Returns the kinds and groups that could not be listed.
    pub(super) async fn add_contents(
        &self,
        census: &mut Census,
        holder: &Address,
        discovery: &Discovery,
    ) -> Vec<String> {
        let may_be_inside = |api: &&ApiResource| {
            let is_alias = windlass_kube_convert::canonical_group(&api.group, &api.kind) != api.group;
            api.namespaced && api.supports("list") && !is_alias && !DERIVED_KINDS.contains(&api.kind.as_str())
        };
        let namespace = kinds::is_namespace(holder).then_some(holder.name.as_str());
        let (apis, mut unread): (Vec<_>, Vec<_>) = match namespace {
            Some(_) => (
                discovery.preferred_resources().filter(may_be_inside).collect(),
                discovery.failures().iter().map(|failure| failure.group.clone()).collect(),
            ),
            None => (kind_defined_by(holder, discovery).into_iter().collect(), Vec::new()),
        };
        let lists = join_all(apis.iter().map(|api| self.list_objects(api, namespace, is_in(&READ_WHOLE, api)))).await;
        for (api, list) in apis.into_iter().zip(lists) {
            match list {
                Ok(objects) => objects.into_iter().for_each(|object| census.add(object)),
                Err(_) => unread.push(api.kind.clone()),
            }
        }
        unread
    }

    /// One list across the cluster where that is wanted and allowed, and otherwise one for each namespace.
    async fn list_for(
        &self,
        scope: &Scope,
        api: &ApiResource,
        namespaces: &BTreeSet<String>,
    ) -> (Vec<Object>, Option<Error>) {
        let is_whole = is_in(if matches!(scope, Scope::Users(_)) { &USERS } else { &READ_WHOLE }, api);
        if !api.namespaced || *scope == Scope::Cluster || namespaces.len() > FEW_NAMESPACES {
            match self.list_objects(api, None, is_whole).await {
                Ok(objects) => return (objects, None),
                Err(error) if api.namespaced && error.is_forbidden() => {}
                Err(error) => return (Vec::new(), Some(error)),
            }
        }
        let (mut objects, mut failure) = (Vec::new(), None);
        for list in join_all(namespaces.iter().map(|it| self.list_objects(api, Some(it), is_whole))).await {
            match list {
                Ok(list) => objects.extend(list),
                Err(error) => failure = Some(error),
            }
        }
        (objects, failure)
    }

    async fn list_objects(
        &self,
        api: &ApiResource,
        namespace: Option<&str>,
        is_whole: bool,
    ) -> Result<Vec<Object>, Error> {
        let options =
            ListOptions { namespace: namespace.map(str::to_owned), metadata_only: !is_whole, ..ListOptions::default() };
        let object = |metadata: Metadata, body| {
            let address = self.here(Address::new(&api.group, &api.kind, metadata.namespace.as_deref(), &metadata.name));
            Object { address, metadata, body }
        };
        let objects = if is_whole {
            let list = self.client.list::<Value>(api, &options).await;
            list.map(|list| list.items.into_iter().map(|body| object(Metadata::of(&body), body)).collect())
        } else {
            let list = self.client.list::<Partial>(api, &options).await;
            list.map(|list| list.items.into_iter().map(|it| object(it.metadata, Value::Null)).collect())
        };
        // This run may have deleted the kind's CRD.
        objects.or_else(|error| if error.code() == Some(404) { Ok(Vec::new()) } else { Err(error) })
    }
}

/// Up to this many, namespaces are listed one by one, which spares a large cluster's other tenants.
const FEW_NAMESPACES: usize = 3;

fn is_in(table: &[(&str, &str)], api: &ApiResource) -> bool {
    table.contains(&(&api.group, &api.kind))
}

fn unlisted(api: &ApiResource, error: &Error) -> Unlisted {
    Unlisted {
        kind: GroupKind { group: api.group.clone(), kind: api.kind.clone() },
        is_forbidden: error.is_forbidden(),
    }
}

/// A CRD is named `plural.group`.
pub(super) fn kind_defined_by<'d>(definition: &Address, discovery: &'d Discovery) -> Option<&'d ApiResource> {
    let (plural, group) = definition.name.split_once('.').filter(|_| kinds::is_definition(definition))?;
    discovery.resources().iter().find(|api| api.plural == plural && api.group == group)
}
