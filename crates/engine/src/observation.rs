//! What a provider finds, as plain data. None of it may hold a secret, `memo` aside.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_model::secrecy::Secrets;
use windlass_model::{Address, FieldChange, Masked, Problem, Provenance, Resource};

use crate::Action;

/// What a provider knows of a target before it looks at single resources.
#[derive(Debug, Default)]
pub struct Survey {
    /// What can be asked about single resources. A destroy may find that there is no target left.
    pub target: Option<std::sync::Arc<dyn crate::Surveyed>>,
    /// Tells this target from every other, such as a cluster's UID. Saved plans are bound to it.
    pub identity: Option<String>,
    /// What the stack owns here and no longer declares; for a destroy, all that it owns.
    pub orphans: Vec<Orphan>,
    /// The entries of `clusters` that the stack had when it was last applied here.
    pub remembered_clusters: Vec<String>,
    /// Warnings, and errors that stop the run.
    pub problems: Vec<Problem>,
}

/// A live resource that the stack should let go of.
#[derive(Clone, Debug)]
pub struct Orphan {
    /// Its identity.
    pub address: Address,
    /// `Delete`, `Unenroll` or `Release`.
    pub action: Action,
    /// All of it, masked, if it could be read.
    pub object: Option<Value>,
    /// Higher steps are removed first.
    pub step: u8,
    /// Who still needs it.
    pub need: Needed,
    /// Where it was last declared, if that is remembered.
    pub provenance: Option<Provenance>,
    /// What deleting it would lose.
    pub loss: Option<Loss>,
    /// Why it cannot be removed, such as a Namespace that still holds declared objects. Reported only if it is due to go.
    pub objection: Option<Problem>,
    /// The refusal, if the user lacks the right to remove it.
    pub forbidden: Option<Problem>,
    /// See [`Observation::basis`].
    pub basis: Option<String>,
    /// See [`Observation::revision`].
    pub revision: Option<String>,
    /// See [`Observation::memo`].
    pub memo: Memo,
}

/// Who still needs an orphan, beyond what its step says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needed {
    /// The orphans that must be gone before it is removed.
    pub outlives: Vec<Address>,
    /// Whether its removal may take the very things that depend on it, as a CRD's takes its operator.
    pub is_served_by_dependants: bool,
    /// Whether the run itself does, for its rights. It is then removed after [`Provider::finish`](crate::Provider::finish).
    pub by_the_run: bool,
}

/// The data that goes with a resource when it is deleted or replaced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    /// Short phrases such as `3 objects that are not this stack's: Secret/shop/db, …`.
    pub takes: Vec<String>,
    /// Whether, outside a destroy, consent must name the resource.
    pub only_if_named: bool,
}

/// How one desired resource stands against the live system.
#[derive(Debug, Default)]
pub struct Observation {
    /// What was found.
    pub finding: Finding,
    /// What people have added to it, and an apply would leave.
    pub drift: Vec<Drift>,
    /// Why the server could not judge the change, if it could not.
    pub unchecked: Option<String>,
    /// Whether to observe again when its turn comes, because it rests on something that this run makes first.
    /// A body with unknown parts always is.
    pub deferred: bool,
    /// The declared resources or orphans whose change must be carried out before this one, such as the Service that
    /// holds its port. It is observed again once they have been. Any that the plan does not change is ignored.
    pub blocked_by: Vec<Address>,
    /// Changes whenever the live resource does, but not with its status.
    pub revision: Option<String>,
    /// A digest of the live values that the change would do away with, the same with or without the right to dry-run.
    /// Saved plans are bound to it. With none, they go by the change's fields and the revision.
    pub basis: Option<String>,
    /// Warnings, and errors that stop the run.
    pub problems: Vec<Problem>,
    /// Whatever the provider needs again when it writes.
    pub memo: Memo,
}

impl Observation {
    /// Hides the stack's secrets where the live resource has them with no mark, and its file does not show them.
    pub(crate) fn hide_old_values(&mut self, resource: &Resource, secrets: &Secrets) {
        let mut live: Vec<_> = self.drift.iter_mut().map(|drift| &mut drift.value).collect();
        if let Finding::Present(Comparison { fields, before, after, .. }) = &mut self.finding {
            fields.iter_mut().for_each(|field| secrets.hide_old_value(field));
            live.extend(before.iter_mut().chain(after).map(Masked::to_mut));
        }
        if !live.is_empty() {
            let file = resource.body.masked().to_string();
            live.into_iter().for_each(|value| secrets.hide_in(value, &file));
        }
    }
}

/// A field that a person added to a live resource, and that the files do not have.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Drift {
    /// The field, as a plan prints it.
    pub path: String,
    /// Its live value, masked.
    pub value: Value,
    /// Who set it, such as `kubectl-edit`.
    pub by: String,
}

/// What was found for one desired resource.
#[derive(Debug, Default)]
pub enum Finding {
    /// Nothing could be learnt; the observation's problems say why.
    #[default]
    Unreadable,
    /// It is ours and matches the files.
    Unchanged,
    /// It matches the files, but our marks on it are out of date. An apply refreshes them without showing a change.
    StaleMarks,
    /// It does not exist, or is on its way out.
    Absent {
        /// Whether it is to be enrolled instead of created.
        enroll: bool,
        /// Why it is absent, if there is more to say than that it is new.
        reason: Option<String>,
    },
    /// It exists, and differs from the files or is not ours or not in order.
    Present(Comparison),
}

/// The differences between a live resource and the files.
#[derive(Debug, Default)]
pub struct Comparison {
    /// Whose it is.
    pub owner: Owner,
    /// What would change.
    pub fields: Vec<FieldChange>,
    /// All of it as it is, masked.
    pub before: Option<Masked>,
    /// All of it as it would be, masked. `None` stands for what the files say.
    pub after: Option<Masked>,
    /// Whether the files differ from what was last applied.
    pub files_changed: bool,
    /// Who else edited the fields that would change, as far as is known.
    pub edited_by: Vec<String>,
    /// Paths of fields that someone else changed and that this would override.
    pub conflicts: Vec<String>,
    /// Paths of changed fields that cannot change in place.
    pub immutable: Vec<String>,
    /// What the change would lose.
    pub loss: Option<Loss>,
    /// Why it needs attention even if no field changes, such as `state is ERROR` or a running operation.
    pub attention: Option<String>,
}

/// Who manages a live resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    /// This stack.
    #[default]
    Us,
    /// Not this stack. Holds a phrase such as `kubectl` or `the stack "shops"`, when that is known.
    Other(Option<String>),
}

/// A provider's private notes, carried from observing to writing. They are never shown or stored.
#[derive(Clone, Default)]
pub struct Memo(Option<Arc<dyn Any + Send + Sync>>);

impl Memo {
    /// Wraps the notes.
    pub fn new(notes: impl Any + Send + Sync) -> Self {
        Self(Some(Arc::new(notes)))
    }

    /// The notes, or `None` for a change that was planned without observing.
    pub fn read<T: Any + Clone>(&self) -> Option<T> {
        self.0.as_ref()?.downcast_ref().cloned()
    }
}

impl std::fmt::Debug for Memo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Memo")
    }
}
