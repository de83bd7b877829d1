//! Parts of an object that are set to exactly what the file says, whoever owns what is in them.
//!
//! An apply merges. That goes wrong where the file's value cannot stand beside one that the file lacks: a default that
//! has stopped applying, or the other half of an outside edit, such as a port that someone renumbered.

use serde_json::Value;
use windlass_engine::{Address, FieldPath, Step};
use windlass_kube_client::Error;

use crate::field_set::FieldSet;
use crate::json::{self, items};
use crate::kinds;
use crate::rejection::{field_path, immutable_fields, is_invalid};

/// What a Service has only while it is exposed on the Nodes. Old servers do not drop these by themselves.
const EXPOSURE: [&str; 4] = ["type", "ports", "externalTrafficPolicy", "healthCheckNodePort"];

/// A field, by its place in the file. A list item on the way is found in other documents by its name.
#[derive(Clone, PartialEq)]
pub(super) struct Region {
    path: FieldPath,
    item_names: Vec<Value>,
}

impl Region {
    fn new(path: FieldPath, body: &Value) -> Option<Self> {
        let ends_of_items = (1..=path.0.len()).filter(|&end| matches!(path.0[end - 1], Step::Index(_)));
        let name = |end: usize| FieldPath(path.0[..end].to_vec()).get(body)?.get("name").cloned();
        Some(Self { item_names: ends_of_items.map(name).collect::<Option<_>>()?, path })
    }

    fn of_keys(keys: &[&str]) -> Self {
        Self { path: FieldPath::keys(keys.iter().copied()), item_names: Vec::new() }
    }

    /// The regions that are known to need this. `declared` holds the fields that a manifest used to set.
    pub fn known(address: &Address, body: &Value, live: &Value, declared: &FieldSet) -> Vec<Self> {
        let mut regions = Vec::new();
        if let Some(strategy) = kinds::strategy_key(address) {
            let stops_rolling = body["spec"][strategy]["type"].as_str().is_some_and(|kind| kind != "RollingUpdate");
            if stops_rolling && live["spec"][strategy]["type"] == "RollingUpdate" {
                regions.push(Self::of_keys(&["spec", strategy]));
            }
        }
        // The server restores each of these two from the other.
        if let Some(pod) = kinds::pod_spec_keys(address) {
            let fields = ["serviceAccountName", "serviceAccount"].map(|field| [pod, &[field]].concat());
            let is_blank = |keys: &Vec<&str>, document| json::at(document, keys).as_str().is_none_or(str::is_empty);
            if fields.iter().all(|keys| is_blank(keys, body))
                && fields.iter().any(|keys| declared.at(keys).is_some() && !is_blank(keys, live))
            {
                regions.extend(fields.iter().map(|keys| Self::of_keys(keys)));
            }
        }
        regions
    }

    /// The list or the map around each field that the server found invalid after merging.
    pub fn blamed(address: &Address, body: &Value, error: &Error) -> Vec<Self> {
        let refusal = error.api().filter(|_| is_invalid(error) && immutable_fields(error).is_empty());
        let mut regions = Vec::new();
        for cause in refusal.iter().flat_map(|refusal| &refusal.causes) {
            let mut path = field_path(&cause.field, body);
            path.0.pop();
            path.0.pop_if(|step| matches!(step, Step::Index(_)));
            if address.is("", "Service")
                && body["spec"]["type"] != "LoadBalancer"
                && cause.message.contains("ClusterIP")
            {
                regions.extend(EXPOSURE.map(|field| Self::of_keys(&["spec", field])));
            } else if path.0.len() > 1 && path.0[0] != "metadata".into() {
                regions.extend(Self::new(path, body));
            }
        }
        regions
    }

    fn find_in(&self, document: &Value) -> Option<FieldPath> {
        let (mut found, mut names) = (FieldPath::default(), self.item_names.iter());
        for step in &self.path.0 {
            found.0.push(match step {
                Step::Key(_) => step.clone(),
                Step::Index(_) => {
                    let name = names.next()?;
                    items(found.get(document)?).iter().position(|item| item["name"] == *name)?.into()
                }
            });
        }
        Some(found)
    }

    /// Makes this part of one document what it is in another, which may lack it.
    pub fn copy(&self, from: &Value, to: &mut Value) {
        let value = self.find_in(from).and_then(|path| path.get(from));
        let Some(mut parent) = self.find_in(to) else { return };
        let (Some(Step::Key(key)), Some(parent)) = (parent.0.pop(), parent.get_mut(to)) else { return };
        match value {
            Some(value) => json::set(parent, &[&key], value.clone()),
            None => drop(json::remove(parent, &[&key])),
        }
    }
}
