//! Taking an object over from its previous tool.
//!
//! An apply only removes what its own manager set, and shares the rest. Left at that, the previous tool would keep
//! removed fields alive and make each later edit a conflict.

use serde_json::Value;
use windlass_model::{FieldChange, FieldPath, Marked};

use super::live::Live;
use crate::desired::fold_string_data;
use crate::field_set::FieldSet;
use crate::marks::{APPLIED, LAST_APPLIED, PART_OF};
use crate::metadata::{Entry, Metadata};

/// The labels and annotations by which Flux and Argo CD would still prune or overwrite an object.
pub(crate) const OWNER_MARKS: [[&str; 3]; 7] = [
    ["metadata", "labels", "kustomize.toolkit.fluxcd.io/name"],
    ["metadata", "labels", "kustomize.toolkit.fluxcd.io/namespace"],
    ["metadata", "labels", "helm.toolkit.fluxcd.io/name"],
    ["metadata", "labels", "helm.toolkit.fluxcd.io/namespace"],
    ["metadata", "labels", "argocd.argoproj.io/instance"],
    ["metadata", "annotations", "argocd.argoproj.io/tracking-id"],
    ["metadata", "annotations", "argocd.argoproj.io/installation-id"],
];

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
            "helm" | "helm-controller" => Self::Helm,
            "kubectl-client-side-apply" | "kubectl" | "before-first-apply" => Self::Creator,
            "kubectl-create" | "kubectl-expose" | "kubectl-run" | "kubectl-replace" => Self::Creator,
            _ => return None,
        })
    }
}

/// What the previous tool of a live object has in it. An object that is already ours has no previous tool.
pub(super) struct Handover {
    is_adoption: bool,
    pub last_applied: Option<Value>,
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
        OWNER_MARKS.iter().filter(|_| self.is_adoption).for_each(|keys| fields.insert(keys));
        fields
    }

    /// Whether a change only removes what the previous tool left, which is part of adopting and no conflict.
    pub fn allows(&self, change: &FieldChange, entry: &Entry) -> bool {
        let is_owner_mark = self.is_adoption && OWNER_MARKS.iter().any(|keys| change.at == FieldPath::keys(*keys));
        change.after.is_null() && (is_owner_mark || self.predecessor(entry).is_some())
    }

    /// How `managedFields` must change before the apply of a file, if at all.
    pub fn tidying(&self, live: &Metadata, file: &Value, is_patched: bool) -> Option<Tidying> {
        (self.is_adoption || is_patched || live.has_unfinished_write()).then(|| Tidying {
            is_adoption: self.is_adoption,
            is_patched,
            file: file.clone(),
        })
    }
}

/// Leaves our apply as the only owner of what it sets.
#[derive(Clone)]
pub(crate) struct Tidying {
    is_adoption: bool,
    is_patched: bool,
    file: Value,
}

impl Tidying {
    pub fn apply_to(&self, entries: &[Entry]) -> Vec<Entry> {
        let blank = Entry::of_our_apply(self.file["apiVersion"].as_str().unwrap_or_default());
        let own_entry = entries.iter().find(|entry| entry.is_ours()).unwrap_or(&blank);
        let mut ours = own_entry.fields();
        if self.is_patched {
            // The patch has removed all that is to go. The apply must not take more, such as a map that it emptied.
            let label = ours.at(&["metadata", "labels", PART_OF]).map(|_| ["metadata", "labels", PART_OF]);
            ours = ours.within(&self.file);
            label.inspect(|label| ours.insert(label));
        }
        // Not the label: until the apply itself, an adopted object is not ours.
        ours.insert(&["metadata", "annotations", APPLIED]);
        if self.is_adoption {
            // Owning it is what makes the apply remove it.
            ours.insert(&["metadata", "annotations", LAST_APPLIED]);
        }
        let is_dropped = |entry: &Entry| {
            entry.is_ours() || entry.is_our_patch() || (self.is_adoption && Predecessor::of(entry, false).is_some())
        };
        let rest = |entry: &Entry| {
            let mut fields = entry.fields();
            if self.is_adoption {
                fields = fields.without(&fields.within(&self.file)).without(&ours);
            }
            (!fields.is_empty()).then(|| entry.with_fields(&fields))
        };
        let others = entries.iter().filter(|entry| !is_dropped(entry)).filter_map(rest);
        others.chain([own_entry.with_fields(&ours)]).collect()
    }
}
