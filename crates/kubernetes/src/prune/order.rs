//! The order of removal, which follows from what still needs what. It does no I/O.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use windlass_engine::Needed;
use windlass_model::{Address, Selector};

use super::census::{Census, Object};
use super::closure::{claim_of, holds};
use super::rules::{CLAIM, VOLUME, has_foreign_finalizer, is_holder};
use crate::json::items;
use crate::kinds::{self, ADMISSION, AGGREGATION, GroupKind, RBAC};

/// The steps of a prune, from the last to the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// The Namespace of the inventory, and the account that the run uses.
    Home,
    ClusterRole,
    ClusterRoleBinding,
    Namespace,
    Role,
    RoleBinding,
    Configuration,
    /// Any of these may be the operator of what went before.
    Workload,
    ApiService,
    Definition,
    /// Custom objects, and whatever else has a controller's finalizer.
    Operated,
    /// One whose server is down would refuse the deletions that follow.
    Admission,
}

/// An orphan, with what its closure showed.
pub(super) struct Leaving<'a> {
    pub object: &'a Object,
    /// For a CRD, its kind.
    pub defines: Option<GroupKind>,
    /// For a Namespace, whether something in it that has no removal of its own has a controller's finalizer.
    pub holds_operated: bool,
    /// What its files said that it depends on.
    pub depends_on: Vec<Selector>,
}

fn step(object: &Object, home: &Address, own_rights: &HashSet<Address>) -> Step {
    let address = &object.address;
    match (address.group.as_str(), address.kind.as_str()) {
        // It takes the rights in it along, so it has to go while the others last.
        ("", "Namespace") if own_rights.contains(address) => Step::Admission,
        ("", _) if address == home || own_rights.contains(address) => Step::Home,
        ("", "Namespace") => Step::Namespace,
        _ if kinds::is_definition(address) => Step::Definition,
        (ADMISSION, _) => Step::Admission,
        // Whatever their finalizers, these cannot go while a Pod has them.
        ("", CLAIM | VOLUME) => Step::Configuration,
        _ if has_foreign_finalizer(object) || !kinds::is_built_in(address) => Step::Operated,
        (AGGREGATION, _) => Step::ApiService,
        ("", "Service") | ("networking.k8s.io", "Ingress") | ("autoscaling", _) => Step::Workload,
        _ if kinds::pod_spec_keys(address).is_some() => Step::Workload,
        (RBAC, "RoleBinding") => Step::RoleBinding,
        (RBAC, "Role") => Step::Role,
        (RBAC, "ClusterRoleBinding") => Step::ClusterRoleBinding,
        (RBAC, _) => Step::ClusterRole,
        _ => Step::Configuration,
    }
}

/// For each orphan, its step and who still needs it.
pub(super) fn order(
    all: &[Leaving],
    census: &Census,
    home: &Address,
    own_rights: &HashSet<Address>,
) -> Vec<(Step, Needed)> {
    let addresses = || all.iter().map(|it| &it.object.address);
    let mut by_name: HashMap<&str, Vec<&Address>> = HashMap::new();
    addresses().for_each(|address| by_name.entry(&address.name).or_default().push(address));
    let mut outlives: HashMap<Address, Vec<Address>> = HashMap::new();
    let mut edge = |later: &Address, earlier: &Address| {
        if later != earlier && !own_rights.contains(earlier) {
            outlives.entry(later.clone()).or_default().push(earlier.clone());
        }
    };
    for Leaving { object, defines, holds_operated, depends_on } in all {
        let address = &object.address;
        for selector in depends_on {
            let named = by_name.get(selector.name.as_str()).into_iter().flatten();
            let is_it =
                |it: &Address| selector.matches(it) || (it.scope == address.scope && selector.matches_in_any_scope(it));
            named.filter(|it| is_it(it) && !kinds::is_definition(it)).for_each(|parent| edge(parent, address));
        }
        let owners = object.metadata.owner_references.iter().filter_map(|owner| census.by_uid(&owner.uid));
        owners.for_each(|owner| edge(&owner.address, address));
        if let Some(claim) = claim_of(object, census) {
            edge(address, &claim.address);
            let namespace = claim.address.scope.as_deref().map(kinds::namespace_address);
            let namespace = namespace.filter(|_| addresses().all(|it| *it != claim.address));
            namespace.into_iter().for_each(|it| edge(address, &it.on(address.cluster.as_deref())));
        }
        // An account that a Job still uses is no good without its rights.
        role_of(object).into_iter().for_each(|role| edge(&role, address));
        accounts_of(object).for_each(|account| edge(address, &account));
        if address == home || own_rights.contains(address) {
            addresses().filter(|other| *other != home).for_each(|other| edge(address, other));
        } else if is_holder(address) {
            addresses().filter(|it| holds(address, defines.as_ref(), it)).for_each(|it| edge(address, it));
        }
        if *holds_operated && address != home {
            let may_be_its_operator = |it: &&Address| kinds::pod_spec_keys(it).is_some() && !holds(address, None, it);
            addresses().filter(may_be_its_operator).for_each(|operator| edge(operator, address));
        }
    }
    let place = |Leaving { object, .. }: &Leaving| {
        let need = Needed {
            outlives: outlives.remove(&object.address).unwrap_or_default(),
            is_served_by_dependants: kinds::is_definition(&object.address),
            by_the_run: own_rights.contains(&object.address),
        };
        (step(object, home, own_rights), need)
    };
    all.iter().map(place).collect()
}

/// The orphans by which a user has rights: the bindings that name them, the roles of those, their account with its
/// tokens, and the Namespaces that hold any of these. `user` is the `userInfo` of a SelfSubjectReview.
pub(super) fn own_rights(orphans: &[&Object], user: &Value) -> HashSet<Address> {
    let groups = items(&user["groups"]);
    let is_account = |namespace: Option<&str>, name: &str| {
        user["username"] == format!("system:serviceaccount:{}:{name}", namespace.unwrap_or_default())
    };
    // These members pass every check with no role at all.
    let needs_roles = !groups.contains(&"system:masters".into());
    let mut own = HashSet::new();
    for object in orphans {
        let Object { address, metadata, body } = object;
        let names_user = |subject: &Value| match subject["kind"].as_str() {
            Some("User") => subject["name"] == user["username"],
            Some("Group") => groups.contains(&subject["name"]),
            _ => false,
        };
        let binds_user = items(&body["subjects"]).iter().any(names_user)
            || accounts_of(object).any(|account| is_account(account.scope.as_deref(), &account.name));
        let account = if address.is("", "ServiceAccount") { Some(address.name.as_str()) } else { metadata.token_for() };
        if (binds_user && needs_roles) || account.is_some_and(|name| is_account(address.scope.as_deref(), name)) {
            own.extend([address.clone()].into_iter().chain(role_of(object)));
        }
    }
    let addresses = || orphans.iter().map(|object| &object.address);
    let holds_some = |holder: &&Address| own.iter().any(|right| holds(holder, None, right));
    addresses().filter(|address| own.contains(address) || holds_some(address)).cloned().collect()
}

fn role_of(Object { address, body, .. }: &Object) -> Option<Address> {
    let (kind, name) = (body["roleRef"]["kind"].as_str()?, body["roleRef"]["name"].as_str()?);
    Some(
        Address::new(RBAC, kind, address.scope.as_deref().filter(|_| kind == "Role"), name)
            .on(address.cluster.as_deref()),
    )
}

fn accounts_of(Object { address, body, .. }: &Object) -> impl Iterator<Item = Address> {
    items(&body["subjects"]).iter().filter(|subject| subject["kind"] == "ServiceAccount").filter_map(|subject| {
        let namespace = subject["namespace"].as_str().or(address.scope.as_deref());
        Some(Address::new("", "ServiceAccount", namespace, subject["name"].as_str()?).on(address.cluster.as_deref()))
    })
}
