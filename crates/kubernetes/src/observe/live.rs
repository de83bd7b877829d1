//! A live object that was read whole.

use serde_json::{Value, json};
use windlass_engine::{Marked, Owner, digest};

use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::marks::strip_bookkeeping;
use crate::metadata::Metadata;
use crate::secrecy::guard;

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
        Self { ours: metadata.owned_by(id), shown: shown(object.clone(), desired), metadata, object }
    }

    pub fn owner(&self, id: &str) -> Owner {
        if self.ours.is_some() { Owner::Us } else { Owner::Other(self.metadata.keeper(id)) }
    }

    /// Changes with anything but the object's status. Counters stand in for secret values, whose hash could be guessed.
    pub fn revision(&self) -> String {
        let Metadata { uid, generation, resource_version, .. } = &self.metadata;
        let counter = (!self.shown.secret.is_empty()).then(|| generation.map_or(json!(resource_version), Value::from));
        let stack = self.metadata.mark().map(|mark| mark.stack);
        digest(&json!([uid, self.metadata.is_terminating(), self.ours.is_some(), stack, counter, self.shown.masked()]))
    }

    /// Whether a Job or a Pod has ended in failure.
    pub fn has_failed(&self) -> bool {
        let status = &self.object["status"];
        let is_failure = |condition: &Value| condition["type"] == "Failed" && condition["status"] == "True";
        status["phase"] == "Failed" || crate::json::items(&status["conditions"]).iter().any(is_failure)
    }
}

/// An object from the server without its bookkeeping, and with what is or was secret in it marked.
pub(super) fn shown(object: Value, desired: &Desired) -> Marked {
    let mut shown = guard(object, &desired.mark.secret);
    strip_bookkeeping(&mut shown.value);
    shown
}
