//! A live system in memory, which logs what is done to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use windlass_engine::*;
use windlass_model::*;

/// What happened to a resource, in the order in which it did.
#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    Wrote(String),
    Readied(String),
    Removed(String),
}

#[derive(Default)]
pub struct State {
    pub live: BTreeMap<Address, Value>,
    pub deeds: Vec<Deed>,
    pub rejects: BTreeSet<String>,
    pub never_ready: BTreeSet<String>,
    pub unreachable: BTreeSet<String>,
    /// For a resource's name, what has to change before it can.
    pub blockers: BTreeMap<String, Vec<Address>>,
}

#[derive(Clone, Default)]
pub struct World(Arc<Mutex<State>>);

/// One resource of a test's stack. Its name is `r` and its position.
#[derive(Clone, Debug)]
pub struct Thing {
    pub site: usize,
    pub step: u8,
    pub value: u8,
}

pub const SITES: [&str; 3] = ["a", "b", "c"];

pub fn name(position: usize) -> String {
    format!("r{position}")
}

pub fn address(site: usize, name: &str) -> Address {
    Address::new("", "Thing", None, name).on(Some(SITES[site]))
}

impl World {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn graph(&self, things: &[Thing], dependencies: Vec<Dependency>) -> Graph {
        let node = |(position, thing): (usize, &Thing)| Node {
            resource: Arc::new(Resource {
                address: address(thing.site, &name(position)),
                body: Arc::new(json!({"value": thing.value}).into()),
                origin: Origin::default(),
            }),
            target: TargetId::Cluster(thing.site),
            site: Some(SITES[thing.site].into()),
            step: thing.step,
            template: None,
            coverage: Coverage::Selected,
            wait: true,
            sources: Vec::new(),
        };
        let target = |site: &'static str| Target {
            provider: Arc::new(FakeCluster { world: self.clone(), site }),
            site: Some(site.into()),
            host: None,
            is_behind_platform: false,
            parallel: 2,
            selected: true,
        };
        let nodes: Vec<_> = things.iter().enumerate().map(node).collect();
        let order = Order::new(&nodes.iter().map(|node| &*node.resource).collect::<Vec<_>>(), dependencies, Vec::new())
            .unwrap();
        let platform = Target { site: None, selected: false, ..target(SITES[0]) };
        Graph { targets: ByTarget { platform, clusters: SITES.map(target).into() }, nodes, order }
    }
}

pub fn make_plan(graph: &Graph) -> Plan {
    let site_of = |address: &Address| address.cluster.clone();
    block_on(plan(
        graph,
        Goal {
            purpose: Purpose::Converge,
            moment: Moment::BeforeApply,
            safeguards: &Safeguards::default(),
            prunes: &|_, _| true,
            site_of: &site_of,
        },
    ))
}

/// The names of the resources that were broken before.
struct Excuses(&'static [&'static str]);

#[async_trait]
impl windlass_engine::Gatekeeper for Excuses {
    async fn admit(&self, _site: Option<&str>, existing: &[Arc<Resource>]) -> windlass_engine::Admission {
        let excused = existing.iter().map(|it| it.address.clone()).filter(|it| self.0.contains(&it.name.as_str()));
        windlass_engine::Admission { excused: excused.collect(), soaks: false }
    }
}

pub fn carry_out(graph: &Graph, plan: Plan, rollout: Rollout) -> Results {
    carry_out_excusing(graph, plan, rollout, &[])
}

pub fn carry_out_excusing(graph: &Graph, plan: Plan, rollout: Rollout, excused: &'static [&'static str]) -> Results {
    let how = Execution {
        consents: Consents::default(),
        rollout,
        gatekeeper: Arc::new(Excuses(excused)),
        writers: BTreeMap::new(),
        lock: LockRequest { holder: "test".into(), timeout: Duration::ZERO },
        turn: Turn { journal: Arc::new(NoJournal), stop: Default::default(), timeout: None, waits: true },
        events: Events::default(),
    };
    block_on(execute(Arc::new(graph.clone()), plan, how))
}

pub fn converge(graph: &Graph) -> Results {
    carry_out(graph, make_plan(graph), Rollout::default())
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

#[derive(Clone)]
struct FakeCluster {
    world: World,
    site: &'static str,
}

#[async_trait]
impl Provider for FakeCluster {
    async fn survey(&self, declared: &[Arc<Resource>], _: Purpose) -> Result<Survey, Problem> {
        let state = self.world.state();
        if state.unreachable.contains(self.site) {
            return Err(Problem::error("no route"));
        }
        let is_orphan = |address: &&Address| {
            address.cluster.as_deref() == Some(self.site)
                && !declared.iter().any(|resource| resource.address == **address)
        };
        let orphan = |address: &Address| Orphan {
            object: None,
            forbidden: None,
            basis: None,
            address: address.clone(),
            action: Action::Delete,
            step: 0,
            need: Needed::default(),
            provenance: None,
            loss: None,
            objection: None,
            revision: None,
            memo: Memo::default(),
        };
        Ok(Survey {
            target: Some(Arc::new(self.clone())),
            orphans: state.live.keys().filter(is_orphan).map(orphan).collect(),
            ..Survey::default()
        })
    }

    fn volatile_fields(&self) -> &'static [&'static str] {
        &[]
    }
}

#[async_trait]
impl Surveyed for FakeCluster {
    async fn lock(self: Arc<Self>, _: &LockRequest) -> Result<(Arc<dyn Writer>, Freshness), Problem> {
        Ok((self, Freshness::Current))
    }

    async fn observe(&self, resources: &[Arc<Resource>], _: Moment) -> Vec<Observation> {
        let observe = |resource: &Arc<Resource>| {
            let live = self.world.state().live.get(&resource.address).cloned();
            let finding = match &live {
                None => Finding::Absent { enroll: false, reason: None },
                Some(live) => Finding::Present(Comparison {
                    fields: diff(&live.clone().into(), &resource.body),
                    ..Comparison::default()
                }),
            };
            let blocked_by = self.world.state().blockers.get(&resource.address.name).cloned().unwrap_or_default();
            Observation { finding, blocked_by, revision: live.as_ref().map(digest), ..Observation::default() }
        };
        resources.iter().map(observe).collect()
    }

    async fn wait(&self, resource: &Resource, _: &Turn) -> Result<(), Problem> {
        for _ in 0..3 {
            tokio::task::yield_now().await;
        }
        let mut state = self.world.state();
        if state.never_ready.contains(&resource.address.name) {
            return Err(Problem::error("stuck"));
        }
        state.deeds.push(Deed::Readied(resource.address.name.clone()));
        Ok(())
    }

    async fn health(&self, resources: &[Arc<Resource>]) -> Vec<Health> {
        resources.iter().map(|resource| Health::new(&resource.address, Condition::Healthy, "fine")).collect()
    }
}

#[async_trait]
impl Reader for FakeCluster {
    async fn read(&self, selector: &Selector) -> Result<Option<Marked>, Problem> {
        Ok(self
            .world
            .state()
            .live
            .iter()
            .find(|(address, _)| selector.matches(address))
            .map(|(_, value)| value.clone().into()))
    }
}

#[async_trait]
impl Writer for FakeCluster {
    async fn write(&self, change: &Change, resource: Option<&Resource>, _: &Turn) -> Result<(), WriteError> {
        tokio::task::yield_now().await;
        let (mut state, name) = (self.world.state(), change.address.name.clone());
        if state.rejects.contains(&name) {
            return Err(Problem::error("rejected").into());
        }
        match resource {
            Some(_) if state.live.get(&change.address).map(digest) != change.revision => return Err(WriteError::Stale),
            Some(resource) => state.live.insert(change.address.clone(), resource.body.value.clone()),
            None => state.live.remove(&change.address),
        };
        state.deeds.push(if resource.is_some() { Deed::Wrote(name) } else { Deed::Removed(name) });
        Ok(())
    }
}
