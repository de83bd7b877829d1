//! What changes between two versions besides `apiVersion`: one function per move, named in the table.

pub mod access;
pub mod autoscaler;
pub mod cluster;
pub mod crd;
pub mod devices;
mod edit;
pub mod network;
pub mod webhooks;
pub mod workloads;

use serde_json::Value;

/// Rewrites an object, in place, for the next version.
pub type Reshape = fn(&mut Value, &mut Findings);

/// What a step has to tell the user.
#[derive(Debug, Default)]
pub struct Findings {
    pub notes: Vec<String>,
    /// The first thing found that the next version cannot express.
    pub refusal: Option<Refusal>,
}

#[derive(Debug)]
pub struct Refusal {
    pub field: String,
    pub reason: String,
    pub hint: &'static str,
}

impl Findings {
    fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn refuse(&mut self, field: impl Into<String>, reason: impl Into<String>, hint: &'static str) {
        self.refusal.get_or_insert_with(|| Refusal { field: field.into(), reason: reason.into(), hint });
    }

    /// Writes out a default of the old version that the new one does not share.
    fn keep_default(&mut self, object: &mut Value, path: &str, default: impl Into<Value>) {
        let default = default.into();
        let note = format!("{path} keeps its old default, {default}");
        if edit::fill(object, path, default) {
            self.note(note);
        }
    }

    /// Moves a field that has another name in the new version.
    fn rename(&mut self, object: &mut Value, from: &str, to: &str) {
        if edit::relocate(object, from, to) {
            self.note(format!("{from} is now {to}"));
        }
    }
}
