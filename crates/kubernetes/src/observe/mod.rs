//! Comparing the files with the cluster, in as few requests as tell the truth.

mod absent;
mod addresses;
mod clash;
mod conflicts;
mod drift;
mod handover;
mod hazards;
mod intent;
mod live;
mod merge;
mod predict;
mod present;
mod provisional;
mod shape;
mod unchecked;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, join_all};
use futures::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use rayon::prelude::*;
use serde_json::Value;
use windlass_catalog::Catalog;
use windlass_engine::{Finding, Memo, Moment, Observation};
use windlass_kube_client::{ApiResource, Discovery};
use windlass_model::{Address, Problem, Resource};

use self::absent::absent;
pub(crate) use self::handover::{OWNER_MARKS, Tidying};
pub(crate) use self::intent::Intent;
pub(crate) use self::live::Live;
pub(crate) use self::merge::Files;
use crate::Cluster;
use crate::desired::Desired;
use crate::kinds::{self, GroupKind};
use crate::record::Validity;
use crate::survey::View;
use crate::surveyed::SurveyedCluster;
use crate::write::Notes;

/// One list is cheaper than reading each of this many objects of a kind, or of a quarter of them.
const WORTH_A_LIST: usize = 12;
/// Admission works from caches, which take a moment to show that what stood in an object's way has changed.
const CACHE_LAG_IN_MS: [u64; 5] = [100, 200, 400, 1000, 3000];

/// How many objects are observed at once. The client's budget bounds the requests; this bounds the memory.
const IN_PARALLEL: usize = 256;

/// What this run will do to a Namespace or a CRD, which decides how its contents can be checked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PlannedAction {
    /// It will be created, perhaps after being deleted, so nothing is in it.
    New,
    Changed,
}

struct Observer<'c> {
    cluster: &'c Cluster,
    surveyed: &'c SurveyedCluster,
    view: &'c View,
    discovery: Arc<Discovery>,
    moment: Moment,
    catalogs: Mutex<HashMap<GroupKind, Catalog>>,
    /// Refusals that stand unless something that they rest on turns out to change.
    set_aside: Mutex<HashMap<Address, Vec<Problem>>>,
}

/// What it takes to observe one resource.
enum Task<'r> {
    Settled(Observation),
    Unserved(&'r Resource),
    InNewNamespace(Desired<'r>),
    Listed(Desired<'r>),
    Unlisted(Desired<'r>),
}

impl<'r> Task<'r> {
    fn desired(&self) -> Option<&Desired<'r>> {
        match self {
            Self::InNewNamespace(desired) | Self::Listed(desired) | Self::Unlisted(desired) => Some(desired),
            Self::Settled(_) | Self::Unserved(_) => None,
        }
    }
}

impl SurveyedCluster {
    pub(crate) async fn observe_all(&self, resources: &[Arc<Resource>], moment: Moment) -> Vec<Observation> {
        let mut observed = self.observe_once(resources, moment).await;
        let was_provisional = |it: &Arc<Resource>| self.progress.lock().provisional.contains(&it.address);
        for pause in CACHE_LAG_IN_MS.into_iter().filter(|_| moment == Moment::Turn) {
            if !resources
                .iter()
                .zip(&observed)
                .any(|(it, seen)| matches!(seen.finding, Finding::Unreadable) && was_provisional(it))
            {
                break;
            }
            tokio::time::sleep(Duration::from_millis(pause)).await;
            observed = self.observe_once(resources, moment).await;
        }
        observed
    }

    async fn observe_once(&self, resources: &[Arc<Resource>], moment: Moment) -> Vec<Observation> {
        let discovery = match resources {
            [resource] if moment == Moment::Turn => self.cluster.discovery_with(resource).await,
            _ => self.cluster.discovery().await,
        };
        let discovery = match discovery {
            Ok(discovery) => discovery,
            Err(problem) => {
                return resources.iter().map(|resource| unreadable(vec![resource.blame(problem.clone())])).collect();
            }
        };
        let (catalogs, set_aside) = Default::default();
        let observer = Observer {
            cluster: &self.cluster,
            surveyed: self,
            view: &self.view,
            discovery,
            moment,
            catalogs,
            set_aside,
        };
        if observer.view.record.relies_on_autoscalers() {
            self.cluster.autoscaled(observer.view).await;
        }
        let is_container =
            |resource: &Resource| kinds::is_namespace(&resource.address) || kinds::is_definition(&resource.address);
        let (containers, contents): (Vec<_>, Vec<_>) =
            resources.iter().map(AsRef::as_ref).partition(|it| is_container(it));
        let of_containers = observer.observe(&containers).await;
        for (container, observation) in containers.iter().zip(&of_containers) {
            let planned_action = match &observation.finding {
                Finding::Absent { .. } => PlannedAction::New,
                Finding::Present(found) if !found.immutable.is_empty() => PlannedAction::New,
                Finding::Present(found) if !found.fields.is_empty() => PlannedAction::Changed,
                _ => continue,
            };
            self.progress.lock().planned_actions.insert(container.address.clone(), planned_action);
        }
        let mut observed = [observer.observe(&contents).await.into_iter(), of_containers.into_iter()];
        resources
            .iter()
            .map(|resource| observed[usize::from(is_container(resource))].next().unwrap_or_default())
            .collect()
    }
}

impl Observer<'_> {
    fn id(&self) -> &str {
        &self.cluster.inventory.id
    }

    fn home(&self) -> &str {
        &self.cluster.settings.namespace
    }

    /// By a resource's turn, what it rests on is in place.
    fn planned_action(&self, container: &Address) -> Option<PlannedAction> {
        self.surveyed.progress.lock().planned_actions.get(container).copied().filter(|_| self.moment != Moment::Turn)
    }

    fn is_new(&self, container: &Address) -> bool {
        self.planned_action(container) == Some(PlannedAction::New)
    }

    async fn observe(&self, resources: &[&Resource]) -> Vec<Observation> {
        // Hashing is most of the work of a plan with no changes. A small batch stays on this thread.
        let prepared = resources.par_iter().with_min_len(16).map(|resource| self.prepare(resource));
        let (tasks, warnings): (Vec<_>, Vec<_>) = prepared.unzip();
        let unsettled: Vec<_> = tasks.iter().filter_map(Task::desired).collect();
        let (mut fetched, ()) = tokio::join!(self.prefetch(&tasks), self.find_holders(&unsettled));
        let mut homeless = Vec::new();
        let mut pending = Vec::new();
        for task in &tasks {
            match task {
                Task::Settled(_) => {}
                Task::InNewNamespace(desired) => homeless.push(desired),
                Task::Unserved(resource) => pending.push(self.unserved(resource).boxed()),
                Task::Listed(desired) => pending.push(self.listed(desired, fetched.remove(&desired.key)).boxed()),
                Task::Unlisted(desired) => pending.push(self.unlisted(desired).boxed()),
            }
        }
        let (homeless, pending) = tokio::join!(self.in_new_namespaces(&homeless), in_parallel(pending));
        let (mut homeless, mut pending) = (homeless.into_iter(), pending.into_iter());
        let finish = |(task, warnings): (Task, Vec<Problem>)| {
            let mut observation = match task {
                Task::Settled(observation) => observation,
                Task::Unserved(_) => pending.next().unwrap_or_default(),
                Task::InNewNamespace(desired) => self.beyond_the_dry_run(&desired, homeless.next()),
                Task::Listed(desired) | Task::Unlisted(desired) => self.beyond_the_dry_run(&desired, pending.next()),
            };
            observation.problems.extend(warnings.into_iter().filter(|_| self.moment != Moment::Turn));
            observation
        };
        let mut observed: Vec<_> = tasks.into_iter().zip(warnings).map(finish).collect();
        self.settle_refusals(resources.iter().map(|resource| &resource.address).zip(&mut observed));
        observed
    }

    /// Adds what only a real write would run into.
    fn beyond_the_dry_run(&self, desired: &Desired, observation: Option<Observation>) -> Observation {
        let mut observation = observation.unwrap_or_default();
        if matches!(observation.finding, Finding::Absent { .. }) {
            observation.problems.extend(hazards::too_large(desired, None));
        }
        self.await_holders(desired, &mut observation);
        observation
    }

    /// A resource's task, and the warnings of its conversion.
    fn prepare<'r>(&self, resource: &'r Resource) -> (Task<'r>, Vec<Problem>) {
        match Desired::served(resource, &self.discovery, &self.cluster.settings) {
            Ok(Some(mut desired)) => {
                let warnings = std::mem::take(&mut desired.warnings);
                (self.task(desired), warnings)
            }
            Ok(None) => (Task::Unserved(resource), Vec::new()),
            Err(problem) => (Task::Settled(unreadable(vec![problem])), Vec::new()),
        }
    }

    fn task<'r>(&self, desired: Desired<'r>) -> Task<'r> {
        let key = &desired.key;
        let definition = self.view.declared.definitions.get(&GroupKind::of(key));
        if definition.is_some_and(|definition| self.is_new(&definition.address)) {
            let unchecked = self.changing_definition(desired.resource);
            return Task::Settled(Observation {
                unchecked,
                deferred: true,
                ..absent(Some("it goes with its CRD".into()))
            });
        }
        if key.scope.as_deref().is_some_and(|name| self.is_new(&self.cluster.here(kinds::namespace_address(name)))) {
            return Task::InNewNamespace(desired);
        }
        if self.moment == Moment::Turn || !self.view.live.contains_key(key) {
            return Task::Unlisted(desired);
        }
        let has_moved = self.view.record.receipt(key).is_some_and(|receipt| receipt.has_moved(&desired));
        let may_have_drifted = drift::is_possible(&self.view.live[key].metadata);
        if !has_moved
            && !may_have_drifted
            && self.may_skip_dry_run(&desired)
            && self.validity(&desired) == Validity::Valid
        {
            return Task::Settled(self.unchanged(&desired, true));
        }
        Task::Listed(desired)
    }

    fn may_skip_dry_run(&self, desired: &Desired) -> bool {
        !self.cluster.settings.thorough && self.changing_definition(desired.resource).is_none()
    }

    /// What an object's receipt says of it as the survey listed it.
    fn validity(&self, desired: &Desired) -> Validity {
        let listed = self.view.live.get(&desired.key);
        listed.map_or(Validity::Void, |it| self.view.validity(desired, &it.metadata, it.object.as_ref(), self.id()))
    }

    /// For an object that is as the files say. An apply may still have to bring the stack's own records up to date.
    fn unchanged(&self, desired: &Desired, is_recorded: bool) -> Observation {
        if is_recorded && self.view.records(desired, self.home()) {
            return Observation { finding: Finding::Unchanged, ..Observation::default() };
        }
        Observation { finding: Finding::StaleMarks, memo: Memo::new(Notes::Record), ..Observation::default() }
    }

    /// Lists whole the kinds of which many objects must be compared. Whatever this misses is read singly.
    async fn prefetch(&self, tasks: &[Task<'_>]) -> HashMap<Address, Value> {
        let mut wanted: HashMap<&ApiResource, HashMap<_, &Address>> = HashMap::new();
        for task in tasks {
            if let Task::Listed(Desired { api, key, .. }) = task {
                wanted.entry(api).or_default().insert((key.scope.clone(), key.name.clone()), key);
            }
        }
        let all_of = |api: &ApiResource| self.view.live.keys().filter(|it| it.is(&api.group, &api.kind)).count();
        wanted.retain(|api, keys| keys.len() >= (all_of(api) / 4).clamp(2, WORTH_A_LIST));
        if wanted.is_empty() {
            return HashMap::new();
        }
        let namespaces = self.cluster.namespaces_of(self.view);
        let lists =
            join_all(wanted.keys().map(|api| self.cluster.list_whole(api, &namespaces)).collect::<Vec<_>>()).await;
        let mut fetched = HashMap::new();
        for (keys, (objects, _)) in wanted.values().zip(lists) {
            for object in objects {
                let text = |field: &str| object["metadata"][field].as_str().map(str::to_owned);
                if let Some(&key) = keys.get(&(text("namespace"), text("name").unwrap_or_default())) {
                    fetched.insert(key.clone(), object);
                }
            }
        }
        fetched
    }

    async fn listed(&self, desired: &Desired<'_>, fetched: Option<Value>) -> Observation {
        self.present(desired, fetched).await.unwrap_or_else(|| self.missing(desired))
    }
}

fn unreadable(problems: Vec<Problem>) -> Observation {
    Observation { problems, ..Observation::default() }
}

/// Awaits observations a bounded number at a time, and returns them in order.
async fn in_parallel(pending: Vec<BoxFuture<'_, Observation>>) -> Vec<Observation> {
    stream::iter(pending).buffered(IN_PARALLEL).collect().await
}
