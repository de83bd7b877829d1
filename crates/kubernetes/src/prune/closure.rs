//! All that one deletion takes along. It does no I/O.

use std::collections::{HashMap, HashSet, VecDeque};

use windlass_engine::Purpose;
use windlass_model::{Address, Resource, Selector};

use super::census::{Census, Object};
use super::rules::{CLAIM, VOLUME};
use crate::json::items;
use crate::kinds::{self, GroupKind};
use crate::metadata::{Metadata, OwnerReference};

/// No real chain of owners is this long, but nothing stops one from being a circle.
const LONGEST_CHAIN: usize = 12;

/// What the files and the run want of the stack's objects.
pub(super) struct Wishes<'a> {
    /// The value of the stack's label.
    pub id: &'a str,
    /// The inventory, whose name also starts those of the stack's other records.
    pub inventory: Address,
    pub purpose: Purpose,
    pub declared: &'a HashMap<Address, std::sync::Arc<Resource>>,
    pub protect: &'a [Selector],
    pub doomed: &'a Doomed,
}

/// The orphans that the run is to delete, or has.
#[derive(Default)]
pub(super) struct Doomed {
    pub addresses: HashSet<Address>,
    uids: HashSet<String>,
}

impl<'o> FromIterator<&'o Object> for Doomed {
    fn from_iter<T: IntoIterator<Item = &'o Object>>(objects: T) -> Self {
        let (addresses, uids) = objects.into_iter().map(|it| (it.address.clone(), it.metadata.uid.clone())).unzip();
        Self { addresses, uids }
    }
}

impl Wishes<'_> {
    pub fn owns(&self, object: &Object) -> bool {
        object.metadata.owned_by(self.id).is_some()
    }

    /// Whether the object or its file asks that it never be deleted.
    pub fn keeps(&self, object: &Object) -> bool {
        let in_file = |resource: &std::sync::Arc<Resource>| Metadata::of(&resource.body.value).is_kept();
        object.metadata.is_kept() || self.declared.get(&object.address).is_some_and(in_file)
    }

    pub fn declares(&self, address: &Address) -> bool {
        self.purpose == Purpose::Converge && self.declared.contains_key(address)
    }

    /// Whether an object goes in this run: by itself, with its Namespace, or with all of its owners.
    pub fn dooms(&self, object: &Object, census: &Census) -> bool {
        self.dooms_within(object, census, LONGEST_CHAIN)
    }

    fn dooms_within(&self, object: &Object, census: &Census, depth: usize) -> bool {
        let Object { address, metadata, .. } = object;
        let namespace =
            address.scope.as_deref().map(|name| kinds::namespace_address(name).on(address.cluster.as_deref()));
        let owners = &metadata.owner_references;
        let goes = |owner: &OwnerReference| match census.by_uid(&owner.uid) {
            Some(owner) => depth > 0 && self.dooms_within(owner, census, depth - 1),
            None => {
                self.doomed.uids.contains(&owner.uid) || census.unlisted.iter().all(|it| it.kind != owner.group_kind())
            }
        };
        metadata.is_terminating()
            || self.doomed.uids.contains(&metadata.uid)
            || namespace.is_some_and(|namespace| self.doomed.addresses.contains(&namespace))
            || (!owners.is_empty() && !self.detaches(object) && owners.iter().all(goes))
    }

    /// The stack's own objects go by their own decision, and never with an owner.
    fn detaches(&self, object: &Object) -> bool {
        self.keeps(object) || self.declares(&object.address) || self.owns(object)
    }
}

/// Why one object goes with another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edge {
    /// It is in the Namespace, or of the CRD.
    Inside,
    /// The garbage collector deletes it after its owners.
    Owned,
    /// A StatefulSet's or a volume's policy says so.
    Retention,
}

pub(super) struct Member<'c> {
    pub object: &'c Object,
    pub edge: Edge,
}

/// One deletion.
pub(super) struct Deletion<'c> {
    pub root: &'c Object,
    /// For a CRD, its kind.
    pub defines: Option<GroupKind>,
    /// Whether a successor takes over all that it owns.
    pub hands_over: bool,
}

pub(super) struct Closure<'c> {
    pub root: &'c Object,
    /// What goes with it, by address.
    pub members: Vec<Member<'c>>,
    /// What would go with an owner, and stays once that reference is taken off it. Each comes with the owner's UID.
    pub detached: Vec<(&'c Object, &'c str)>,
}

impl<'c> Closure<'c> {
    pub fn of(deletion: &Deletion<'c>, census: &'c Census, wishes: &Wishes) -> Self {
        let Deletion { root, defines, hands_over } = deletion;
        let mut closure = Self { root, members: Vec::new(), detached: Vec::new() };
        let mut taken = HashSet::from([root.metadata.uid.as_str()]);
        let mut queue = VecDeque::from_iter((!hands_over).then_some(*root));
        while let Some(parent) = queue.pop_front() {
            let defines = defines.as_ref().filter(|_| parent.address == root.address);
            let held = inside(parent, defines, census).into_iter().map(|it| (it, Edge::Inside));
            let retained = under_policy(parent, census).into_iter().map(|it| (it, Edge::Retention));
            let owned = census.dependants(parent).map(|it| (it, Edge::Owned));
            for (object, edge) in held.chain(retained).chain(owned) {
                if object.metadata.is_terminating() && edge != Edge::Inside || taken.contains(&*object.metadata.uid) {
                    continue;
                }
                if edge == Edge::Owned && wishes.detaches(object) {
                    closure.detached.push((object, &parent.metadata.uid));
                    continue;
                }
                // An owner that cannot be seen is not relied on to stay.
                let stays = |owner: &OwnerReference| {
                    !taken.contains(&*owner.uid)
                        && census.by_uid(&owner.uid).is_some_and(|it| !wishes.dooms(it, census))
                };
                if edge != Edge::Owned || !object.metadata.owner_references.iter().any(stays) {
                    taken.insert(&object.metadata.uid);
                    closure.members.push(Member { object, edge });
                    queue.push_back(object);
                }
            }
        }
        closure.detached.retain(|(object, _)| !taken.contains(&*object.metadata.uid));
        closure.members.sort_by_key(|member| &member.object.address);
        closure
    }

    /// The object itself, and then its members.
    pub fn objects(&self) -> impl Iterator<Item = &'c Object> {
        std::iter::once(self.root).chain(self.members.iter().map(|member| member.object))
    }
}

/// Whether an address is in a Namespace, or of the kind that a CRD defines.
pub(super) fn holds(holder: &Address, defines: Option<&GroupKind>, other: &Address) -> bool {
    match defines {
        Some(defined) => other.is(&defined.group, &defined.kind),
        None => kinds::is_namespace(holder) && other.scope.as_ref() == Some(&holder.name),
    }
}

fn inside<'c>(holder: &Object, defines: Option<&GroupKind>, census: &'c Census) -> Vec<&'c Object> {
    if defines.is_none() && !kinds::is_namespace(&holder.address) {
        return Vec::new();
    }
    census.objects().filter(|it| holds(&holder.address, defines, &it.address)).collect()
}

/// The claims of a StatefulSet, and the volume of a claim, where a policy says to delete them.
fn under_policy<'c>(parent: &Object, census: &'c Census) -> Vec<&'c Object> {
    let Object { address, body, .. } = parent;
    if !deletes_its_claims(parent) {
        let is_deleted = |volume: &&Object| volume.body["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
        return volume_of(parent, census).filter(is_deleted).into_iter().collect();
    }
    let templates = items(&body["spec"]["volumeClaimTemplates"]).iter();
    let prefixes: Vec<_> =
        templates.filter_map(|it| Some(format!("{}-{}-", it["metadata"]["name"].as_str()?, address.name))).collect();
    let is_made_for_a_pod = |name: &str| {
        prefixes.iter().any(|prefix| name.strip_prefix(prefix).is_some_and(|ordinal| ordinal.parse::<u32>().is_ok()))
    };
    let claims = census.objects().filter(|it| it.address.is("", CLAIM) && it.address.scope == address.scope);
    claims.filter(|claim| is_made_for_a_pod(&claim.address.name)).collect()
}

pub(super) fn deletes_its_claims(Object { address, body, .. }: &Object) -> bool {
    address.is("apps", "StatefulSet")
        && body["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        && !items(&body["spec"]["volumeClaimTemplates"]).is_empty()
}

pub(super) fn volume_of<'c>(claim: &Object, census: &'c Census) -> Option<&'c Object> {
    let name = claim.body["spec"]["volumeName"].as_str().filter(|_| claim.address.is("", CLAIM))?;
    census.at(&Address::new("", VOLUME, None, name).on(claim.address.cluster.as_deref()))
}

pub(super) fn claim_of<'c>(volume: &Object, census: &'c Census) -> Option<&'c Object> {
    let claim = &volume.body["spec"]["claimRef"];
    census.by_uid(claim["uid"].as_str().filter(|_| volume.address.is("", VOLUME))?)
}
