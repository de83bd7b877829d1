//! What the stack owns and no longer declares, and what goes with it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use windlass_engine::{Action, Loss, Memo, Needed, Orphan, Purpose};
use windlass_model::Problem;

use super::Doomed;
use super::inventory::Inventory;
use crate::export::shown;
use crate::kind::{ADMIN_MEMBERSHIP, Tier};
use crate::live::Live;
use crate::marks::KEEP;
use crate::name::{Membership, Name};

pub(super) fn find(inventory: &Inventory, stack: &str, purpose: Purpose, problems: &mut Vec<Problem>) -> Vec<Orphan> {
    let converging = purpose == Purpose::Converge;
    let declared = inventory.declared.keys().filter(|_| converging);
    let declared: BTreeMap<_, _> = declared.map(|name| (name.address(), name)).collect();
    let mut seen = BTreeSet::new();
    let mut orphans = Vec::new();
    for (name, live) in inventory.live.iter().filter(|(_, live)| Live(live).stack() == Some(stack)) {
        let address = name.address();
        // One that a file still declares elsewhere is being moved, which is a replacement.
        if let Some(twin) = declared.get(&address) {
            if inventory.get(twin).is_some_and(|twin| twin.0["uid"] != live["uid"]) {
                problems.push(namesake(name).hint("remove it with `windlass run`, giving its project and location"));
            }
        } else if seen.insert(address) {
            orphans.push(orphan(inventory, name, Live(live), stack, purpose));
        } else {
            problems.push(namesake(name).hint("run the command again to remove it too"));
        }
    }
    orphans
}

fn namesake(name: &Name) -> Problem {
    Problem::warning(format!("the stack also owns {name}, which has the same address")).about(&name.address())
}

/// What becomes of a resource when it leaves the files.
pub(super) fn removal(name: &Name, is_kept: bool, is_enrolled: bool) -> Action {
    if is_kept {
        Action::Release
    } else if is_enrolled || name.kind.tier == Tier::Admin {
        Action::Unenroll
    } else {
        Action::Delete
    }
}

/// The mark counts in the file too, where it may not have been applied yet.
fn is_kept(inventory: &Inventory, name: &Name, live: Live) -> bool {
    live.is_kept() || inventory.document(name).is_some_and(|file| file.wanted()["annotations"][KEEP] == "true")
}

fn orphan(inventory: &Inventory, name: &Name, live: Live, stack: &str, purpose: Purpose) -> Orphan {
    let action = removal(name, is_kept(inventory, name, live), live.is_enrolled());
    Orphan {
        address: name.address(),
        action,
        object: Some(shown(name, live, inventory.document(name))),
        step: name.kind.tier as u8,
        need: Needed::default(),
        provenance: None,
        forbidden: None,
        basis: None,
        loss: (action == Action::Delete && !live.is_leaving()).then(|| loss(inventory, name, stack)),
        objection: objection(inventory, name, action, purpose)
            .or_else(|| others_clusters(inventory, name, action, stack))
            .or_else(|| others_pools(inventory, name, action, stack))
            .map(|problem| problem.about(&name.address())),
        revision: Some(live.revision(name.kind, None)),
        memo: doomed(inventory, name),
    }
}

fn objection(inventory: &Inventory, name: &Name, action: Action, purpose: Purpose) -> Option<Problem> {
    if action == Action::Release {
        return None;
    }
    let rests_on_it = |other: &&Name| {
        other.kind.tier > name.kind.tier
            && inventory.document(other).and_then(|document| inventory.above(document, other)).as_ref() == Some(name)
    };
    let dependant = match name.kind.tier {
        _ if purpose != Purpose::Converge => None,
        Tier::Admin => inventory.declared.keys().find(rests_on_it),
        Tier::User => inventory.declared.range(name.pool("")..).next().map(|(pool, _)| pool).filter(rests_on_it),
        Tier::Pool => None,
    };
    if let Some(dependant) = dependant {
        return Some(Problem::error(format!("it left the files, but {} still needs it", dependant.address()))
            .hint("remove that too, or put this file back; to hand it over instead, first apply it with `windlass/keep: \"true\"`"));
    }
    kept_pool(inventory, name).filter(|_| action == Action::Delete)
}

/// Only a warning, since it is not confirmed that the service refuses this.
fn others_clusters(inventory: &Inventory, admin: &Name, action: Action, stack: &str) -> Option<Problem> {
    let live = inventory.get(admin).filter(|_| admin.kind.tier == Tier::Admin && action == Action::Unenroll)?;
    let stays = |user: Live| user.stack() != Some(stack) || user.is_kept();
    let is_its = |user: &Value| {
        Membership::same(&user[ADMIN_MEMBERSHIP], &live.0["fleet"]["membership"])
            || user["adminClusterName"] == live.0["name"]
    };
    let (user, _) = inventory.live.iter().find(|(_, user)| is_its(user) && stays(Live(user)))?;
    Some(
        Problem::warning(format!(
            "{} stays and still uses it, so the service may refuse to unenroll it",
            user.address()
        ))
        .hint("to leave it enrolled, first apply it with `windlass/keep: \"true\"`"),
    )
}

/// A warning of the pools that leave the API with a cluster, though the plan does not unenroll them.
fn others_pools(inventory: &Inventory, cluster: &Name, action: Action, stack: &str) -> Option<Problem> {
    let unplanned = inventory.pools_of(cluster).filter(|(_, pool)| pool.stack() != Some(stack) || pool.is_kept());
    let pools: Vec<_> = unplanned.map(|(pool, _)| pool.address().to_string()).collect();
    (action == Action::Unenroll && !pools.is_empty()).then(|| {
        Problem::warning(format!("unenrolling it also unenrolls {}; the machines keep running", pools.join(", ")))
            .hint("to leave them all enrolled, first apply it with `windlass/keep: \"true\"`")
    })
}

/// An objection to deleting a cluster that has a pool which must outlive the stack.
pub(super) fn kept_pool(inventory: &Inventory, cluster: &Name) -> Option<Problem> {
    let (pool, _) = inventory.pools_of(cluster).find(|(name, pool)| is_kept(inventory, name, *pool))?;
    Some(
        Problem::error(format!("deleting it would delete {}, which has `windlass/keep`", pool.address()))
            .hint("keep the cluster too, or take the annotation off the pool"),
    )
}

/// What is lost when a cluster or a pool is deleted.
pub(super) fn loss(inventory: &Inventory, name: &Name, stack: &str) -> Loss {
    if name.kind.tier == Tier::Pool {
        return Loss { takes: vec!["its nodes, and the data on their disks".into()], only_if_named: false };
    }
    let describe = |(pool, live): (&Name, Live)| match live.stack() == Some(stack) {
        true => pool.address().to_string(),
        false => format!("{} (not this stack's)", pool.address()),
    };
    let takes = std::iter::once("every object in the cluster".to_owned()).chain(inventory.pools_of(name).map(describe));
    Loss { takes: takes.collect(), only_if_named: true }
}

pub(super) fn doomed(inventory: &Inventory, name: &Name) -> Memo {
    Memo::new(Doomed {
        name: name.to_string(),
        pools: inventory.pools_of(name).map(|(pool, _)| pool.id.clone()).collect(),
    })
}
