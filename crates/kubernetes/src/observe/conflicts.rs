//! Which of a plan's changes override someone else's. A field that changes hands but not its value is no conflict.

use serde_json::Value;
use windlass_model::{FieldChange, FieldPath, Step};

use super::handover::Handover;
use super::live::Live;
use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::marks::MANAGER;
use crate::metadata::{Entry, Metadata};

#[derive(Default)]
pub(crate) struct Conflicts {
    pub paths: Vec<String>,
    pub managers: Vec<String>,
    /// The changes that only take back what a person added, to which `drift: revert` has consented.
    pub reverted: Vec<String>,
}

impl Conflicts {
    /// From a forced dry-run and its metadata: the changed fields that other managers lose in it.
    pub(super) fn taken(
        changes: &[FieldChange],
        desired: &Desired,
        live: &Live,
        (after, result): (&Value, &Metadata),
        handover: &Handover,
    ) -> Self {
        let lost = |entry: &Entry| {
            let rest = result.managed_fields.iter().find(|later| later.continues(entry));
            entry.fields().without(&rest.map(Entry::fields).unwrap_or_default())
        };
        let mut conflicts = Self::default();
        for entry in rivals(live, handover).filter(|_| !changes.is_empty()) {
            let lost = lost(entry);
            let contested = changes.iter().filter(|change| !handover.allows(change, entry));
            let is_in_vain =
                !conflicts.add(entry, contested.clone().filter(|change| touches(&lost, change, live, after)));
            // An entry in another API version spells its fields another way, so any change may be one of them.
            if is_in_vain && lost.at(&["spec"]).is_some() && entry.api_version != desired.api.api_version() {
                conflicts.add(entry, contested);
            }
        }
        conflicts
    }

    /// For an object whose file has not changed. Reordering a list leaves no trace in `managedFields`, and on old
    /// servers neither does scaling.
    pub(super) fn add_traceless(&mut self, changes: &[FieldChange]) {
        let is_traceless =
            |change: &&FieldChange| is_reordering(change) || change.at.0 == ["spec", "replicas"].map(Step::from);
        self.add_paths(changes.iter().filter(is_traceless));
    }

    /// With no dry-run to go by: the changed fields in which other managers have a stake.
    pub(super) fn likely(changes: &[FieldChange], live: &Live, after: &Value, handover: &Handover) -> Self {
        let mut conflicts = Self::default();
        for entry in rivals(live, handover) {
            let (theirs, is_ours) = (entry.fields(), |change: &FieldChange| {
                live.ours.as_ref().is_some_and(|ours| touches(ours, change, live, after))
            });
            let is_overridden = |change: &&FieldChange| {
                let is_removal = change.after.is_null();
                !change.before.is_null()
                    && !handover.allows(change, entry)
                    && touches(&theirs, change, live, after)
                    && (is_removal || !is_ours(change))
            };
            conflicts.add(entry, changes.iter().filter(is_overridden));
        }
        conflicts
    }

    /// Takes the changes at some places for reverts, and not for conflicts.
    pub(super) fn allowing(mut self, places: &[FieldPath], changes: &[FieldChange]) -> Self {
        let reverts = changes.iter().filter(|change| places.iter().any(|place| place.overlaps(&change.at)));
        self.reverted = reverts.map(|change| change.path.clone()).collect();
        self.paths.retain(|path| !self.reverted.contains(path));
        self
    }

    /// Returns whether there were any.
    fn add<'c>(&mut self, entry: &Entry, changes: impl Iterator<Item = &'c FieldChange>) -> bool {
        let any = self.add_paths(changes);
        if any && !self.managers.contains(&entry.manager) {
            self.managers.push(entry.manager.clone());
        }
        any
    }

    fn add_paths<'c>(&mut self, changes: impl Iterator<Item = &'c FieldChange>) -> bool {
        let mut any = false;
        for change in changes {
            any = true;
            if !self.paths.contains(&change.path) {
                self.paths.push(change.path.clone());
            }
        }
        any
    }
}

fn rivals<'l>(live: &'l Live, handover: &Handover) -> impl Iterator<Item = &'l Entry> {
    live.metadata.managed_fields.iter().filter(|entry| entry.manager != MANAGER && !handover.supersedes(entry))
}

fn touches(fields: &FieldSet, change: &FieldChange, live: &Live, after: &Value) -> bool {
    // An item that the plan shows as changed may have another key on each side.
    let sides = [(&change.before, &live.shown.value), (&change.after, after)];
    sides.iter().any(|(value, object)| !value.is_null() && fields.touches(&change.at, object))
}

fn is_reordering(change: &FieldChange) -> bool {
    let (Some(before), Some(after)) = (change.before.as_array(), change.after.as_array()) else { return false };
    before.len() == after.len() && before.iter().all(|item| after.contains(item))
}
