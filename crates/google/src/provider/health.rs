//! How each resource is doing right now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use windlass_engine::{Condition, Health};
use windlass_model::Resource;

use crate::client::Client;
use crate::document::Document;
use crate::live::Live;

pub(super) async fn of_all(client: &Client, resources: &[Arc<Resource>]) -> Vec<Health> {
    let names = resources.iter().filter_map(|resource| Document::named(resource).ok());
    let places: BTreeSet<_> = names.map(|(_, name)| name.place).collect();
    let (operations, mut healths) = tokio::join!(
        join_all(places.iter().map(|place| client.running_operations(place))),
        join_all(resources.iter().map(|resource| of_one(client, resource))),
    );
    let running: BTreeMap<_, _> = operations.into_iter().flatten().flatten().collect();
    for (health, resource) in healths.iter_mut().zip(resources) {
        health.operation = Document::named(resource).ok().and_then(|(_, name)| Some(running.get(&name)?.summary()));
    }
    healths
}

async fn of_one(client: &Client, resource: &Resource) -> Health {
    let health = |condition, detail: Option<String>, version: Option<&str>| Health {
        address: resource.address.clone(),
        condition,
        detail: detail.map(|detail| resource.body.scrub(&detail)),
        version: version.map(str::to_owned),
        operation: None,
    };
    let name = match Document::named(resource) {
        Ok((_, name)) => name,
        Err(problem) => return health(Condition::Unknown, Some(problem.message), None),
    };
    match client.get(&name).await {
        Ok(Some(found)) => {
            let live = Live(&found);
            let detail = live.trouble().unwrap_or_else(|| live.state().to_owned());
            health(live.condition(), Some(detail), live.version(name.kind).or(found["status"]["version"].as_str()))
        }
        Ok(None) => health(Condition::Missing, None, None),
        Err(error) => health(Condition::Unknown, Some(error.to_string()), None),
    }
}
