//! A live object that was read whole.

use serde_json::{Value, json};
use windlass_engine::Owner;
use windlass_model::{Marked, digest};

use crate::basis;
use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::metadata::Metadata;

pub(crate) struct Live {
    pub object: Value,
    pub metadata: Metadata,
    /// The fields that we own, if the object is this stack's.
    pub ours: Option<FieldSet>,
    /// What a plan compares and shows of it.
    pub shown: Marked,
}

impl Live {
    pub fn new(object: Value, desired: &Desired, id: &str) -> Self {
        let metadata = Metadata::of(&object);
        Self { ours: metadata.owned_by(id), shown: desired.shown(object.clone()), metadata, object }
    }

    pub fn owner(&self, id: &str) -> Owner {
        if self.ours.is_some() { Owner::Us } else { Owner::Other(self.metadata.keeper(id)) }
    }

    /// Why an object of ours must be written even if none of its fields changes.
    pub fn why_marks_are_stale(&self, desired: &Desired) -> Option<String> {
        let reason = match self.metadata.mark().filter(|_| self.ours.is_some()) {
            _ if self.metadata.has_unfinished_write() => "its last update was cut short",
            None => "it lacks the stack's marks",
            // The mark is what keeps a value hidden from `call` and from later plans.
            Some(mark) if desired.mark.secret.iter().any(|path| !mark.secret.contains(path)) => "a value is now secret",
            Some(_) => return None,
        };
        Some(reason.into())
    }

    /// Changes with anything but the object's status.
    pub fn revision(&self) -> String {
        let uid = &self.metadata.uid;
        let counter = (!self.shown.secret.is_empty()).then(|| basis::counter(&self.metadata));
        let stack = self.metadata.mark().map(|mark| mark.stack);
        digest(&json!([uid, self.metadata.is_terminating(), self.ours.is_some(), stack, counter, self.shown.masked()]))
    }
}
