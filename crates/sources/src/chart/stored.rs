//! What the cache keeps of a render, and when that may stand in for Helm.
//!
//! A pure render holds wherever its inputs do. Any other is kept for its own cluster, under all that it looked up there.
//! What it made up is kept only if the cluster already had values of its own, and serves only while it still has. So a
//! made-up value in the cache has never been applied and never is, and the cache gives no password away.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_model::{FieldPath, Problem};

use super::cache::Entry;
use super::cluster::Cluster;
use super::object::{self, Object, sha256};
use super::stand_in::Read;

/// A render as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    output: Arc<str>,
    is_confidential: bool,
    marks: Vec<Marks>,
    /// Digests of the cluster's salted hashes that need no renewal, which is slow to find out.
    pub sound_hashes: BTreeSet<String>,
}

/// What further renders have told of one object.
#[derive(Clone, Serialize, Deserialize)]
struct Marks {
    secret: Vec<FieldPath>,
    made_up: Vec<FieldPath>,
    twin: Option<Arc<Value>>,
}

impl Stored {
    pub fn new(output: &str, is_confidential: bool, objects: &[Object]) -> Self {
        let marks = |it: &Object| Marks {
            secret: it.document.secret.clone(),
            made_up: it.made_up.clone(),
            twin: it.twin.clone(),
        };
        let marks = objects.iter().map(marks).collect();
        Self { output: output.into(), is_confidential, marks, sound_hashes: BTreeSet::new() }
    }

    pub fn objects(&self, namespace: &str) -> Result<Vec<Object>, Problem> {
        let mut objects = object::parse(&self.output, namespace, self.is_confidential)?;
        for (object, Marks { secret, made_up, twin }) in objects.iter_mut().zip(self.marks.clone()) {
            (object.document.secret, object.made_up, object.twin) = (secret, made_up, twin);
        }
        Ok(objects)
    }

    /// The render for this cluster with its lookups, if each still finds what it did.
    pub async fn recall(inputs: &Entry, cluster: &Cluster) -> Option<(Self, Vec<Read>)> {
        let site = inputs.beside(cluster.server()?);
        let paths: Vec<String> = site.read()?;
        let found = try_join_all(paths.iter().map(|path| cluster.get(path))).await.ok()?;
        let lookups: Vec<_> = paths.into_iter().zip(found).collect();
        Some((place(&site, &lookups).read()?, lookups))
    }

    pub fn remember(&self, inputs: &Entry, cluster: &Cluster, lookups: &[Read]) {
        let Some(site) = cluster.server().map(|server| inputs.beside(server)) else { return };
        place(&site, lookups).write(self);
        site.write(&Vec::from_iter(lookups.iter().map(|(path, _)| path)));
    }
}

fn place(site: &Entry, lookups: &[Read]) -> Entry {
    // A list's own version moves with every write to the cluster.
    let content = |(path, found): &Read| {
        let is_list = |found: &&Value| found["metadata"]["name"].is_null();
        json!([path, found.as_ref().filter(is_list).and_then(|list| list.get("items")).or(found.as_ref())])
    };
    let found = Value::from_iter(lookups.iter().map(content)).to_string();
    site.beside("render").locked_with(&sha256([found.as_bytes()]))
}
