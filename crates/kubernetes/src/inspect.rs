//! Reading live objects: one by its address, until it is ready, or all at once for their health.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use windlass_engine::{Condition, Event, Health, Turn};
use windlass_kube_client::{ApiResource, Discovery};
use windlass_kube_convert::canonical_group;
use windlass_model::{Address, Marked, Problem, Resource, Selector};

use crate::desired::{Desired, scoped, vanishes};
use crate::inventory::job_key;
use crate::kinds::{self, GroupKind};
use crate::readiness::{FOR_A_PREREQUISITE, Patience, Readiness, Subject};
use crate::rejection::failed;
use crate::secrecy::{SecretPath, guard};
use crate::survey::{View, api_of};
use crate::surveyed::SurveyedCluster;
use crate::write::DEFAULT_TIMEOUT;
use crate::{Cluster, json};

/// How many objects are judged at once. The others wait as text, which takes far less memory.
const IN_PARALLEL: usize = 64;

/// The objects of one kind.
type Texts = HashMap<Name, Box<RawValue>>;

#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Name {
    namespace: Option<String>,
    name: String,
}

impl Cluster {
    /// A live object, with no knowledge of the files.
    pub async fn read(&self, selector: &Selector) -> Result<Option<Marked>, Problem> {
        self.read_as_declared(selector, &View::default()).await
    }

    pub(crate) async fn read_as_declared(&self, selector: &Selector, view: &View) -> Result<Option<Marked>, Problem> {
        let mut discovery = self.discovery().await?;
        if !matches!(self.api_for(selector, &discovery), Ok(Some(_))) {
            discovery =
                self.client.refresh_discovery().await.map_err(|error| failed("cannot discover the API", &error))?;
        }
        let Some(api) = self.api_for(selector, &discovery)? else { return Ok(None) };
        let address =
            Address::new(canonical_group(&api.group, &api.kind), &api.kind, selector.scope.as_deref(), &selector.name);
        let address = self.here(scoped(&address, api, &self.settings.namespace));
        let declared = view.declared.resources.get(&address);
        // A declared object is read in the version that its author knows.
        let desired =
            declared.and_then(|resource| Desired::served(resource, &discovery, &self.settings).ok().flatten());
        let api = desired.as_ref().map_or(api, |desired| &desired.api);
        let object = self.client.get(api.object(address.scope.as_deref(), &address.name)).await;
        let object = object.map_err(|error| failed(format!("cannot read {selector}"), &error))?;
        let secret: &[SecretPath] = desired.as_ref().map_or(&[], |desired| &desired.mark.secret);
        Ok(object.map(|object| guard(object, secret)))
    }

    /// The kind that an address names. A built-in kind wins over a custom one of the same name.
    fn api_for<'d>(&self, selector: &Selector, discovery: &'d Discovery) -> Result<Option<&'d ApiResource>, Problem> {
        let in_group =
            |group: &str| selector.group.as_ref().is_none_or(|wanted| wanted == canonical_group(group, &selector.kind));
        let is_named = |api: &&ApiResource| api.kind.eq_ignore_ascii_case(&selector.kind) && in_group(&api.group);
        let named: Vec<_> = discovery.preferred_resources().filter(is_named).collect();
        let is_built_in = |api: &&ApiResource| kinds::is_built_in(&Address::new(&api.group, &api.kind, None, ""));
        match (named.iter().copied().find(is_built_in), named.as_slice()) {
            (Some(api), _) | (None, &[api]) => Ok(Some(api)),
            (None, []) => match discovery.failures().iter().find(|failure| in_group(&failure.group)) {
                Some(failure) => Err(Problem::error(format!("cannot tell whether {selector} exists: {failure}"))),
                None => Ok(None),
            },
            (None, several) => {
                let kinds: Vec<_> = several.iter().map(|api| format!("{}.{}", api.kind, api.group)).collect();
                Err(Problem::error(format!("{selector} is ambiguous"))
                    .hint(format!("write its kind as {}", kinds.join(" or "))))
            }
        }
    }
}

impl SurveyedCluster {
    pub(crate) async fn await_ready(
        &self,
        resource: &Resource,
        is_prerequisite: bool,
        turn: &Turn,
    ) -> Result<(), Problem> {
        if resource.address.task.is_some() {
            return self.await_hook(resource, turn).await;
        }
        let discovery = self.cluster.discovery_with(resource).await?;
        let found = api_of(&discovery, &GroupKind::of(&resource.address)).map_err(Problem::error)?;
        let Some(api) = found.filter(|api| self.cluster.waiter.needs_wait(api, &resource.body.value)) else {
            return Ok(());
        };
        // The version in the file may need no conversion webhook where the preferred one does.
        let own_version = discovery.find(resource.body.value["apiVersion"].as_str().unwrap_or_default(), &api.kind);
        let api = own_version.ok().flatten().filter(|_| !kinds::is_built_in(&resource.address)).unwrap_or(api);
        let key = scoped(&resource.address, api, &self.cluster.settings.namespace);
        let receipt = self.progress.lock().written.get(&resource.address).cloned();
        let subject = Subject {
            resource: api,
            namespace: key.scope.as_deref(),
            name: &key.name,
            uid: receipt.as_ref().map(|receipt| receipt.uid.as_str()),
            resource_version: receipt.as_ref().map(|receipt| receipt.resource_version.as_str()),
        };
        let progress =
            |text: &str| self.cluster.settings.events.progress(&resource.address, resource.body.scrub(text), None);
        let age = if receipt.is_some() { Duration::ZERO } else { self.time_since_write(&key) };
        let first_report = self.cluster.waiter.first_report(api, age, is_prerequisite).await;
        let patience =
            Patience { limit: turn.timeout.unwrap_or(DEFAULT_TIMEOUT), first_report, may_vanish: vanishes(resource) };
        let waited = self.cluster.waiter.ready(subject, patience, &progress).await;
        if first_report.is_expected && waited == Ok(Readiness::Assumed) {
            let seconds = FOR_A_PREREQUISITE.as_secs();
            let warning =
                Problem::warning(format!("no controller has reported on it in {seconds}s, so it counts as ready"))
                    .hint("check that its controller is running, or say in `health` when this kind is ready");
            self.cluster.settings.events.emit(Event::Warning(warning.about(&resource.address)));
        }
        if waited.is_err() && vanishes(resource) {
            // It has not been seen to succeed, so once it is gone it runs again.
            self.cluster.inventory.edit(|contents| drop(contents.jobs.remove(&job_key(&key)))).await?;
        }
        waited.map(drop).map_err(|problem| resource.blame(problem))
    }

    /// How long ago an earlier run last wrote an object, by the server's note of it.
    fn time_since_write(&self, key: &Address) -> Duration {
        let view = &self.view;
        let entry = view.live.get(key).and_then(|listed| listed.metadata.our_entry());
        let written = entry.and_then(|entry| entry.time.as_deref()?.parse::<jiff::Timestamp>().ok());
        written.map_or(Duration::MAX, |written| {
            jiff::Timestamp::now().duration_since(written).try_into().unwrap_or_default()
        })
    }

    pub(crate) async fn health_of(&self, resources: &[Arc<Resource>]) -> Vec<Health> {
        let discovery = match self.cluster.discovery().await {
            Ok(discovery) => discovery,
            Err(problem) => {
                return resources.iter().map(|it| plain(&it.address, Condition::Unknown, &problem.message)).collect();
            }
        };
        let api = |resource: &Resource| api_of(&discovery, &GroupKind::of(&resource.address));
        let mut namespaces = self.cluster.namespaces_of(&self.view);
        namespaces.extend(resources.iter().filter_map(|resource| resource.address.scope.clone()));
        let mut lists: HashMap<&ApiResource, Texts> = resources
            .iter()
            .filter(|it| it.address.task.is_none())
            .filter_map(|resource| Some((api(resource).ok()??, HashMap::new())))
            .collect();
        let listed =
            join_all(lists.keys().map(|api| self.cluster.list_as_text(api, &namespaces)).collect::<Vec<_>>()).await;
        for (list, (objects, _)) in lists.values_mut().zip(listed) {
            let named = |text: Box<RawValue>| Some((serde_json::from_str::<Named>(text.get()).ok()?.metadata, text));
            list.extend(objects.into_iter().filter_map(named));
        }
        let judge = |at: usize| self.health_of_one(&resources[at], api(&resources[at]), &lists).boxed();
        stream::iter(0..resources.len()).map(judge).buffered(IN_PARALLEL).collect().await
    }

    async fn health_of_one(
        &self,
        resource: &Resource,
        api: Result<Option<&ApiResource>, String>,
        lists: &HashMap<&ApiResource, Texts>,
    ) -> Health {
        let address = &resource.address;
        if address.task.is_some() && !self.is_left_to_run(resource) {
            return plain(address, Condition::Healthy, "not due");
        }
        let api = match api {
            Ok(Some(api)) => api,
            Ok(None) => return plain(address, Condition::Missing, "its kind is not served"),
            Err(reason) => return plain(address, Condition::Unknown, &reason),
        };
        let key = scoped(address, api, &self.cluster.settings.namespace);
        let (namespace, name) = (key.scope.as_deref(), key.name.as_str());
        let listed =
            lists.get(api).and_then(|list| list.get(&Name { namespace: key.scope.clone(), name: name.into() }));
        let live = match listed.and_then(|text| serde_json::from_str::<Value>(text.get()).ok()) {
            Some(mut object) => {
                json::set(&mut object, &["apiVersion"], api.api_version());
                json::set(&mut object, &["kind"], api.kind.as_str());
                Some(object)
            }
            // Absence from a labelled list proves nothing.
            None => match self.cluster.client.get(api.object(namespace, name)).await {
                Ok(object) => object,
                Err(error) => return plain(address, Condition::Unknown, &error.to_string()),
            },
        };
        if live.is_none() && address.task.is_some() {
            return plain(address, Condition::Progressing, "the next apply runs this hook");
        }
        if live.is_none() && vanishes(resource) && self.view.inventory.jobs.contains_key(&job_key(&key)) {
            return plain(address, Condition::Healthy, "finished and removed");
        }
        let live = live.map(|object| guard(object, &SecretPath::all_in(&resource.body)));
        let health = self.cluster.waiter.health(address, api, live.as_ref().map(|live| &live.value)).await;
        let scrub = |text: String| live.iter().fold(text, |text, live| live.scrub(&text));
        Health { detail: health.detail.map(scrub), version: health.version.map(scrub), ..health }
    }
}

fn plain(address: &Address, condition: Condition, detail: &str) -> Health {
    Health { address: address.clone(), condition, detail: Some(detail.into()), version: None, operation: None }
}
