//! Taking fields over from others before an apply, so that the apply removes them.
//!
//! An apply only removes what its own manager set. That leaves behind the fields of an object's previous tool, and
//! values that the server filled in from a field that has since left the file.

use serde_json::Value;
use windlass_engine::{Address, Marked};

use crate::desired::fold_string_data;
use crate::field_set::FieldSet;
use crate::marks::{APPLIED, LAST_APPLIED};
use crate::metadata::{Entry, Metadata};
use crate::{json, kinds};

/// The tool that made an object before it was adopted.
#[derive(Clone, Copy, PartialEq)]
enum Predecessor {
    /// `kubectl apply`. Its entry has the server's defaults too, and its annotation says what was declared.
    ClientSide,
    /// `kubectl apply --server-side`.
    ServerSide,
    Helm,
    /// `kubectl create` and its like, whose fields stay on the object with no owner.
    Creator,
}

pub(super) struct Handover {
    is_adoption: bool,
    last_applied: Option<Value>,
    /// Fields that are removed whoever owns them.
    leftovers: Vec<Vec<&'static str>>,
}

impl Handover {
    pub fn new(address: &Address, body: &Value, live: &Value, metadata: &Metadata, is_adoption: bool) -> Self {
        let last_applied = live["metadata"]["annotations"][LAST_APPLIED].as_str().filter(|_| is_adoption);
        let last_applied = last_applied.and_then(|text| serde_json::from_str::<Value>(text).ok()).map(|document| {
            let mut document = Marked::from(document);
            fold_string_data(&mut document);
            document.value
        });
        let mut handover = Self { is_adoption, last_applied, leftovers: Vec::new() };
        if let Some(strategy) = kinds::strategy_key(address) {
            let wanted = &body["spec"][strategy];
            let stops_rolling = wanted["type"].as_str().is_some_and(|kind| kind != "RollingUpdate");
            if stops_rolling && wanted["rollingUpdate"].is_null() && live["spec"][strategy]["type"] == "RollingUpdate" {
                handover.leftovers.push(vec!["spec", strategy, "rollingUpdate"]);
            }
        }
        if let Some(pod) = kinds::pod_spec_keys(address) {
            let fields = ["serviceAccountName", "serviceAccount"].map(|field| [pod, &[field]].concat());
            let was_declared = |entry: &Entry| {
                let declared = if entry.is_ours() { entry.fields() } else { handover.declared_by(entry) };
                fields.iter().any(|keys| declared.at(keys).is_some())
            };
            let is_blank = |keys: &Vec<&str>| json::at(body, keys).as_str().is_none_or(str::is_empty);
            if fields.iter().all(is_blank) && metadata.managed_fields.iter().any(was_declared) {
                let is_left = |keys: &Vec<&str>| json::at(body, keys).is_null() && !json::at(live, keys).is_null();
                handover.leftovers.extend(fields.into_iter().filter(is_left));
            }
        }
        handover
    }

    fn predecessor(&self, entry: &Entry) -> Option<Predecessor> {
        if !self.is_adoption || entry.subresource.is_some() {
            return None;
        }
        Some(match entry.manager.as_str() {
            "kubectl" | "kubectl-last-applied" if entry.is_apply() => Predecessor::ServerSide,
            "kubectl-client-side-apply" | "kubectl" | "before-first-apply" if self.last_applied.is_some() => {
                Predecessor::ClientSide
            }
            "helm" => Predecessor::Helm,
            "kubectl-client-side-apply" | "kubectl" | "before-first-apply" => Predecessor::Creator,
            "kubectl-create" | "kubectl-expose" | "kubectl-run" | "kubectl-replace" => Predecessor::Creator,
            _ => return None,
        })
    }

    /// The fields that a predecessor's manifest had.
    fn declared_by(&self, entry: &Entry) -> FieldSet {
        let mut fields = match (self.predecessor(entry), &self.last_applied) {
            (Some(Predecessor::ClientSide), Some(document)) => entry.fields().within(document),
            (Some(Predecessor::ServerSide | Predecessor::Helm), _) => entry.fields(),
            _ => FieldSet::default(),
        };
        fields.remove(&["status"]);
        fields
    }

    /// Whether changing this manager's fields is part of adopting. These two own every default, set or not.
    pub fn supersedes(&self, entry: &Entry) -> bool {
        matches!(self.predecessor(entry), Some(Predecessor::ClientSide | Predecessor::Helm))
    }

    /// The field that a dry-run must leave as it is, because the server refuses a change to it while leftovers remain.
    pub fn blocked_field(&self) -> Option<[&'static str; 3]> {
        self.leftovers.iter().find_map(|keys| match **keys {
            [spec, strategy, "rollingUpdate"] => Some([spec, strategy, "type"]),
            _ => None,
        })
    }

    /// What another manager still owns once the leftovers are gone.
    pub fn rest_of(&self, entry: &Entry) -> FieldSet {
        let mut fields = entry.fields();
        self.leftovers.iter().for_each(|keys| fields.remove(keys));
        fields
    }

    /// Removes from a dry-run's result what only the real apply would. `merged` is the result's metadata.
    pub fn remove_from(&self, object: &mut Value, merged: &Metadata) {
        if self.is_adoption {
            let mut kept = FieldSet::default();
            let staying = merged.managed_fields.iter().filter(|entry| self.predecessor(entry).is_none());
            staying.for_each(|entry| kept.merge(&entry.fields()));
            self.inheritance(merged).remove_from(object, &kept);
        }
        for keys in &self.leftovers {
            json::remove(object, keys);
        }
    }

    fn inheritance(&self, merged: &Metadata) -> FieldSet {
        let mut fields = FieldSet::default();
        merged.managed_fields.iter().for_each(|entry| fields.merge(&self.declared_by(entry)));
        fields
    }

    /// The `managedFields` to put on the live object before the apply, if they need to change.
    pub fn managed_fields(&self, live: &Value, before: &Metadata, merged: &Metadata) -> Option<Vec<Entry>> {
        if !self.is_adoption && self.leftovers.is_empty() {
            return None;
        }
        let applied = merged.our_entry()?;
        let applied_fields = applied.fields();
        let mut ours = before.our_entry().map(Entry::fields).unwrap_or_default();
        ours.merge(&self.inheritance(merged));
        // Not the label: until the apply itself, the object is not ours.
        ours.insert(&["metadata", "annotations", APPLIED]);
        if self.is_adoption {
            ours.insert(&["metadata", "annotations", LAST_APPLIED]);
        }
        for keys in &self.leftovers {
            ours.insert(keys);
            for below in json::at(live, keys).as_object().into_iter().flat_map(|map| map.keys()) {
                ours.insert(&[keys.as_slice(), &[below.as_str()]].concat());
            }
        }
        let mut entries = vec![before.our_entry().unwrap_or(applied).with_fields(&ours)];
        for entry in before.managed_fields.iter().filter(|entry| !entry.is_ours() && self.predecessor(entry).is_none())
        {
            let mut rest = self.rest_of(entry);
            if self.is_adoption {
                // A co-owner would keep a field alive after it left the file, and make each edit a conflict.
                rest = rest.without(&applied_fields);
                rest.remove(&["metadata", "annotations", LAST_APPLIED]);
            }
            entries.extend((!rest.is_empty()).then(|| entry.with_fields(&rest)));
        }
        Some(entries)
    }
}
