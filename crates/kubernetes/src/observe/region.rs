//! Parts of an object that are set to exactly what the file says, whoever owns what is in them.
//!
//! An apply merges. That goes wrong where the file's value cannot stand beside one that the file lacks: a default that
//! has stopped applying, or the other half of an outside edit, such as a port that someone renumbered.

use serde_json::Value;
use windlass_engine::{Address, FieldPath, Step};
use windlass_kube_client::{Cause, Error};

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
        // An apply that takes the last key out of a map leaves a null in its place.
        let mut emptied = Vec::new();
        find_emptied(body, live, declared, FieldPath::default(), &mut emptied);
        regions.extend(emptied.into_iter().filter_map(|path| Self::new(path, body)));
        regions
    }

    /// The list or the map around each field that the server found invalid after merging.
    pub fn blamed(address: &Address, body: &Value, live: &Value, error: &Error) -> Vec<Self> {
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
            regions.extend(rivals_in_spec(body, live, cause).into_iter().map(|key| Self::of_keys(&["spec", key])));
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

/// The fields of `spec` that a complaint names, if the file lacks one of them. All of `spec` would be too much to set.
fn rivals_in_spec<'v>(body: &'v Value, live: &'v Value, cause: &Cause) -> Vec<&'v str> {
    // What comes before the closing brace is a dump of the whole value.
    let complaint = format!("{} {}", cause.field, cause.message.rsplit("}: ").next().unwrap_or_default());
    let is_named =
        |key: &&str| complaint.split(|c: char| !c.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case(key));
    let keys = [body, live].into_iter().filter_map(|object| object["spec"].as_object()).flat_map(|spec| spec.keys());
    let named: Vec<_> = keys.map(String::as_str).filter(is_named).collect();
    let is_clash = cause.field.matches('.').count() <= 1 && named.iter().any(|key| body["spec"].get(key).is_none());
    if is_clash { named } else { Vec::new() }
}

/// The maps that are empty in the file, and that hold only declared keys in the live object.
fn find_emptied(body: &Value, live: &Value, declared: &FieldSet, path: FieldPath, found: &mut Vec<FieldPath>) {
    match (body, live) {
        (Value::Object(wanted), Value::Object(live)) if wanted.is_empty() => {
            found.extend((!live.is_empty() && live.keys().all(|key| declared.field(key).is_some())).then_some(path));
        }
        (Value::Object(wanted), _) => {
            // Our own marks keep the object's labels and annotations from being empty.
            for (key, part) in wanted.iter().filter(|(key, _)| !path.0.is_empty() || *key != "metadata") {
                if let Some(declared) = declared.field(key) {
                    find_emptied(part, &live[key], declared, path.join(key.as_str()), found);
                }
            }
        }
        (Value::Array(wanted), Value::Array(live)) => {
            for (index, (item, declared)) in wanted.iter().zip(declared.match_items(wanted)).enumerate() {
                if let Some((live, declared)) = live.iter().find(|other| other["name"] == item["name"]).zip(declared) {
                    find_emptied(item, live, declared, path.join(index), found);
                }
            }
        }
        _ => {}
    }
}
