//! Taking an object over from its previous tool.
//!
//! An apply only removes what its own manager set, and shares the rest. Left at that, the previous tool would keep
//! removed fields alive and make each later edit a conflict.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_engine::Marked;

use super::live::Live;
use crate::desired::fold_string_data;
use crate::field_set::FieldSet;
use crate::marks::{APPLIED, LAST_APPLIED};
use crate::metadata::{Entry, Metadata};

/// The tool that made an object before it was adopted.
#[derive(Clone, Copy)]
enum Predecessor {
    /// `kubectl apply`. Its entry has the server's defaults too, and its annotation says what was declared.
    ClientSide,
    /// `kubectl apply --server-side`.
    ServerSide,
    Helm,
    /// `kubectl create` and its like, whose fields stay on the object with no owner.
    Creator,
}

impl Predecessor {
    /// Old releases of kubectl have one name for all that they do.
    fn of(entry: &Entry, has_last_applied: bool) -> Option<Self> {
        Some(match entry.manager.as_str() {
            _ if entry.subresource.is_some() => return None,
            "kubectl" | "kubectl-last-applied" if entry.is_apply() => Self::ServerSide,
            "kubectl-client-side-apply" | "kubectl" | "before-first-apply" if has_last_applied => Self::ClientSide,
            "helm" => Self::Helm,
            "kubectl-client-side-apply" | "kubectl" | "before-first-apply" => Self::Creator,
            "kubectl-create" | "kubectl-expose" | "kubectl-run" | "kubectl-replace" => Self::Creator,
            _ => return None,
        })
    }
}

/// What the previous tool of a live object has in it. An object that is already ours has no previous tool.
pub(super) struct Handover {
    is_adoption: bool,
    last_applied: Option<Value>,
}

impl Handover {
    pub fn of(live: &Live) -> Self {
        let is_adoption = live.ours.is_none();
        let last_applied = live.object["metadata"]["annotations"][LAST_APPLIED].as_str().filter(|_| is_adoption);
        let last_applied = last_applied.and_then(|text| serde_json::from_str::<Value>(text).ok()).map(|document| {
            let mut document = Marked::from(document);
            fold_string_data(&mut document);
            document.value
        });
        Self { is_adoption, last_applied }
    }

    fn predecessor(&self, entry: &Entry) -> Option<Predecessor> {
        Predecessor::of(entry, self.last_applied.is_some()).filter(|_| self.is_adoption)
    }

    /// Whether changing this manager's fields is part of adopting. These two own every default, set or not.
    pub fn supersedes(&self, entry: &Entry) -> bool {
        matches!(self.predecessor(entry), Some(Predecessor::ClientSide | Predecessor::Helm))
    }

    /// The fields that the previous tool's manifest had.
    pub fn inheritance(&self, metadata: &Metadata) -> FieldSet {
        let mut fields = FieldSet::default();
        for entry in &metadata.managed_fields {
            match (self.predecessor(entry), &self.last_applied) {
                (Some(Predecessor::ClientSide), Some(document)) => fields.merge(&entry.fields().within(document)),
                (Some(Predecessor::ServerSide | Predecessor::Helm), _) => fields.merge(&entry.fields()),
                _ => {}
            }
        }
        fields.remove(&["status"]);
        // An export leaves them out, and they may be all that guards someone's data.
        fields.remove(&["metadata", "finalizers"]);
        // Server-side kubectl owns the keys of a Secret's `stringData`, though the values are in `data`.
        fields.alias("stringData", "data");
        fields
    }

    /// Whether the manager is a previous tool, whose fields may be removed without a conflict.
    pub fn inherits_from(&self, entry: &Entry) -> bool {
        self.predecessor(entry).is_some()
    }

    /// Removes from the result of an apply whatever nobody wants of `abandoned` and of what the previous tool set.
    pub fn remove_unwanted(&self, object: &mut Value, merged: &Metadata, mut abandoned: FieldSet) {
        abandoned.merge(&self.inheritance(merged));
        if !abandoned.is_empty() {
            let mut kept = FieldSet::default();
            let staying = merged.managed_fields.iter().filter(|entry| !self.inherits_from(entry));
            staying.for_each(|entry| kept.merge(&entry.fields()));
            abandoned.remove_from(object, &kept);
        }
    }

    /// How `managedFields` must change before the apply, if at all. `merged` is from the apply's dry-run.
    pub fn tidying(&self, merged: &Metadata, is_patched: bool) -> Option<Tidying> {
        let is_needed = self.is_adoption || is_patched || merged.has_unfinished_write();
        let applied = merged.our_entry().filter(|_| is_needed)?;
        Some(Tidying { is_adoption: self.is_adoption, applied: applied.clone() })
    }
}

/// Leaves our apply as the only owner of what it sets.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tidying {
    is_adoption: bool,
    applied: Entry,
}

impl Tidying {
    pub fn apply_to(&self, entries: &[Entry]) -> Vec<Entry> {
        let own_entry = entries.iter().find(|entry| entry.is_ours());
        let mut ours = own_entry.map(Entry::fields).unwrap_or_default();
        // Not the label: until the apply itself, an adopted object is not ours.
        ours.insert(&["metadata", "annotations", APPLIED]);
        let mut taken = FieldSet::default();
        if self.is_adoption {
            // Owning it is what makes the apply remove it.
            ours.insert(&["metadata", "annotations", LAST_APPLIED]);
            taken = self.applied.fields();
            taken.merge(&ours);
        }
        let is_dropped = |entry: &Entry| {
            entry.is_ours() || entry.is_our_patch() || (self.is_adoption && Predecessor::of(entry, false).is_some())
        };
        let rest = |entry: &Entry| {
            let fields = entry.fields().without(&taken);
            (!fields.is_empty()).then(|| entry.with_fields(&fields))
        };
        let others = entries.iter().filter(|entry| !is_dropped(entry)).filter_map(rest);
        others.chain([own_entry.unwrap_or(&self.applied).with_fields(&ours)]).collect()
    }
}
