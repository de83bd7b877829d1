//! Puts the rules together into one verdict on one deletion. It does no I/O.

use std::collections::HashSet;

use windlass_engine::{Loss, Purpose};
use windlass_model::{Address, Problem};

use super::census::Census;
use super::closure::{Closure, Deletion, Edge, Member, Wishes, holds};
use super::rules::{self, in_words};
use crate::kinds::{self, GroupKind};

/// Why an object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Occasion {
    Prune,
    Replacement,
    /// A replacement whose successor adopts all that it owns.
    Handover,
}

#[derive(Debug)]
pub(super) enum Ruling {
    Delete,
    /// Take our marks off it instead, with a warning if it did not ask for that itself.
    Release(Option<Problem>),
    Refuse(Problem),
}

#[derive(Debug)]
pub(super) struct Verdict {
    pub ruling: Ruling,
    pub loss: Option<Loss>,
    /// The objects that the loss is about, but for those that windlass made.
    pub data: HashSet<Address>,
    /// The objects that must first lose their reference to an owner, each with the owner's UID.
    pub detach: Vec<(Address, String)>,
    /// Whether it is gone only once some controller has acted.
    pub needs_a_controller: bool,
    /// Whether that is for something inside it which no other deletion of this run takes first.
    pub holds_operated: bool,
}

impl Verdict {
    pub fn of(ruling: Ruling) -> Self {
        let (loss, data, detach, needs_a_controller, holds_operated) = Default::default();
        Self { ruling, loss, data, detach, needs_a_controller, holds_operated }
    }

    /// `unread` names the kinds that could not be listed in a Namespace or for a CRD.
    pub fn new(deletion: &Deletion, occasion: Occasion, census: &Census, unread: &[String], wishes: &Wishes) -> Self {
        let (closure, root) = (Closure::of(deletion, census, wishes), deletion.root);
        let needs_a_controller =
            kinds::is_definition(&root.address) || closure.objects().any(rules::has_foreign_finalizer);
        let is_left_to_it = |member: &&Member| !wishes.doomed.addresses.contains(&member.object.address);
        let holds_operated = kinds::is_namespace(&root.address)
            && closure.members.iter().filter(is_left_to_it).any(|member| rules::has_foreign_finalizer(member.object));
        let ruling = ruling(&closure, deletion.defines.as_ref(), occasion, census, wishes);
        let mut verdict = Self { needs_a_controller, holds_operated, ..Self::of(ruling) };
        // What is already going is past consenting to.
        if matches!(verdict.ruling, Ruling::Delete) && !root.metadata.is_terminating() {
            let data = rules::data(&closure, census, unread, wishes);
            let of_others = data.objects.into_iter().filter(|object| object.metadata.our_entry().is_none());
            verdict.data = of_others.map(|object| object.address.clone()).collect();
            verdict.loss = data.loss.filter(|_| occasion != Occasion::Handover);
            verdict.detach =
                closure.detached.iter().map(|(it, owner)| (it.address.clone(), (*owner).to_owned())).collect();
        }
        verdict
    }
}

fn ruling(
    closure: &Closure,
    defines: Option<&GroupKind>,
    occasion: Occasion,
    census: &Census,
    wishes: &Wishes,
) -> Ruling {
    let root = closure.root;
    let refuse = |message: String, hint: &str| Ruling::Refuse(Problem::error(message).hint(hint));
    let is_pruned = occasion == Occasion::Prune;
    let kept = rules::kept(closure, Edge::Inside, wishes);
    if !kept.is_empty() && !root.metadata.is_terminating() {
        let holds = format!("it holds what is to be kept: {}", in_words(kept));
        return match is_pruned {
            true => Ruling::Release(Some(Problem::warning(format!("it is released, not deleted, as {holds}")))),
            false => refuse(holds, "put the old value back, or first take the annotation off"),
        };
    }
    // The files put the contents of a replaced Namespace or CRD back.
    if is_pruned && rules::is_holder(&root.address) {
        let hint = "put it back in the files, or annotate it with windlass/keep=true to release it";
        let declared: Vec<_> =
            wishes.declared.keys().filter(|it| wishes.declares(it) && holds(&root.address, defines, it)).collect();
        if !declared.is_empty() {
            return refuse(
                format!("deleting it would take along what is still in the files: {}", in_words(declared)),
                hint,
            );
        }
        if wishes.purpose == Purpose::Converge && holds(&root.address, None, &wishes.inventory) {
            return refuse("deleting it would take along the stack's inventory".into(), hint);
        }
    }
    if root.metadata.is_terminating() {
        return Ruling::Delete;
    }
    let mut staying =
        [rules::kept(closure, Edge::Retention, wishes), rules::declared(closure, Edge::Retention, wishes)].concat();
    if !rules::is_holder(&root.address) {
        staying.extend(rules::declared(closure, Edge::Inside, wishes));
    }
    staying.sort();
    staying.dedup();
    if !staying.is_empty() {
        let message = format!("deleting it would take along what is to stay: {}", in_words(staying));
        return refuse(message, "first set the retention or reclaim policy to Retain, or remove the owner reference");
    }
    // A declared claim may be replaced together with its volume.
    match rules::leftover_claim(root, census, wishes).filter(|claim| is_pruned || !wishes.declares(claim)) {
        Some(claim) => refuse(
            format!("it cannot be deleted while {} is bound to it", in_words([claim])),
            "first delete that claim, or annotate the volume with windlass/keep=true to release it",
        ),
        None => Ruling::Delete,
    }
}
