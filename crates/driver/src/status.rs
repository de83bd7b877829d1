//! `status`: health, versions, drift and running operations, from admin clusters down to workloads.

use std::sync::Arc;

use futures::future::join_all;
use serde::Serialize;
use windlass_engine::{Cause, Change, Condition, Coverage, Drift, Graph, Health, Moment, Plan, TargetId, TargetState};
use windlass_model::{Address, Failure, Origin, Problem, Resource};

use crate::blueprint::Narrowing;
use crate::converge::{DesiredState, PlanOptions};
use crate::report::in_order;
use crate::versions::{self, SiteVersions};
use crate::{Files, Report, Session};

/// How a stack is doing.
#[derive(Debug, Default, Serialize)]
pub struct Status {
    /// The stack's name.
    pub stack: Option<String>,
    /// Where it runs.
    pub target: Option<String>,
    /// Whether every resource is healthy or on its way, and everything could be read.
    pub healthy: bool,
    /// What each site runs.
    pub sites: Vec<SiteVersions>,
    /// Its resources, each after its parent.
    pub resources: Vec<ResourceStatus>,
    /// Warnings and errors.
    pub problems: Vec<Problem>,
}

/// How one resource is doing.
#[derive(Debug, Serialize)]
pub struct ResourceStatus {
    /// The resource.
    pub address: String,
    /// The resource above it in the tree: its admin cluster or its cluster.
    pub parent: Option<String>,
    /// The entry of `clusters` that holds it, for an object.
    pub cluster: Option<String>,
    /// The verdict.
    pub health: Condition,
    /// A few words on the verdict.
    pub detail: Option<String>,
    /// Its version or images.
    pub version: Option<String>,
    /// The operation that is running on it.
    pub operation: Option<String>,
    /// What others have changed, if anything.
    pub drift: Option<String>,
    /// The fields that people have added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<Drift>,
    /// What the files ask for that is not applied yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<String>,
}

impl ResourceStatus {
    fn new(address: &Address, parent: Option<&Address>, health: Health) -> Self {
        let Health { condition, detail, version, operation, .. } = health;
        let (cluster, parent) = (address.cluster.clone(), parent.map(ToString::to_string));
        Self {
            address: address.to_string(),
            parent,
            cluster,
            health: condition,
            detail,
            version,
            operation,
            drift: None,
            added: Vec::new(),
            pending: None,
        }
    }
}

/// A stack whose files are read, so that its status can be taken again and again.
pub struct Watcher(DesiredState);

impl Watcher {
    /// Reads the files.
    pub async fn new(session: &Arc<Session>, files: Files, narrowing: Narrowing) -> Result<Self, Failure> {
        let options = PlanOptions { files, narrowing, ..PlanOptions::default() };
        Ok(Self(DesiredState::gather(session, &options, false, &mut Report::default()).await?))
    }

    /// The status now. It writes nothing.
    pub async fn status(&self) -> Status {
        let DesiredState { graph, fleet, .. } = &self.0;
        let plan = self.0.plan_regardless(Moment::Status).await;
        let mut health: Vec<Option<Health>> = vec![None; graph.nodes.len()];
        for (node, found) in
            join_all(graph.targets.ids().map(|target| health_on(graph, &plan, target))).await.into_iter().flatten()
        {
            health[node] = Some(found);
        }
        let covered =
            in_order(graph).into_iter().filter_map(|node| Some(describe(graph, &plan, node, health[node].take()?)));
        let mut resources: Vec<_> = covered.collect();
        resources.extend(
            join_all(graph.targets.ids().map(|target| orphans_on(graph, &plan, target))).await.into_iter().flatten(),
        );
        let mut report = Report::default();
        report.add(plan.unreachable().chain(&plan.problems).cloned());
        Status {
            stack: Some(fleet.name.clone()),
            target: Some(fleet.heading(graph)),
            healthy: !report.failed() && resources.iter().all(|resource| resource.health <= Condition::Progressing),
            sites: versions::of_sites(graph, &self.0.histories(&plan).await, &resources),
            resources,
            problems: report.problems,
        }
    }
}

async fn health_on(graph: &Graph, plan: &Plan, target: TargetId) -> Vec<(usize, Health)> {
    let is_here = |&node: &usize| graph.nodes[node].target == target && graph.nodes[node].coverage != Coverage::Outside;
    let nodes: Vec<_> = (0..graph.nodes.len()).filter(is_here).collect();
    let resources: Vec<_> = nodes.iter().map(|&node| plan.nodes[node].resource.clone()).collect();
    let all = |condition, detail| {
        resources.iter().map(|resource| Health::new(&resource.address, condition, detail)).collect()
    };
    let health = match &plan.surveyed[target] {
        Some(surveyed) => surveyed.health(&resources).await,
        None if plan.targets[target] == TargetState::ToBeCreated => {
            all(Condition::Missing, "its cluster is not running")
        }
        None => all(Condition::Unknown, "out of reach"),
    };
    // A hook is only worth a line while a run has left it undone.
    let is_surveyed = plan.surveyed[target].is_some();
    let is_shown = |(_, health): &(usize, Health)| {
        health.address.task.is_none() || (is_surveyed && health.condition != Condition::Healthy)
    };
    nodes.into_iter().zip(health).filter(is_shown).collect()
}

fn describe(graph: &Graph, plan: &Plan, node: usize, health: Health) -> ResourceStatus {
    let address = &graph.nodes[node].resource.address;
    let parent = match graph.nodes[node].target {
        TargetId::Platform => graph.order.waits(node).iter().map(|wait| wait.on).find(|&other| {
            let other = &graph.nodes[other].resource.address;
            if address.scope.is_some() {
                *other == windlass_google::cluster_of(address)
            } else {
                other.kind.ends_with("AdminCluster")
            }
        }),
        target => graph.targets[target].host,
    };
    let change =
        plan.nodes[node].decision.change().filter(|it| !it.fields.is_empty() && health.condition != Condition::Missing);
    let in_words = |change: &Change| {
        let fields: Vec<_> = change.fields.iter().map(|field| field.path.as_str()).collect();
        format!("{}: {}", change.reason, fields.join(", "))
    };
    let added = plan.nodes[node].drift.clone();
    ResourceStatus {
        drift: change.filter(|it| it.cause != Cause::Files).map(in_words),
        pending: change.filter(|it| it.cause == Cause::Files).map(in_words),
        added,
        ..ResourceStatus::new(address, parent.map(|parent| &graph.nodes[parent].resource.address), health)
    }
}

/// The resources of a target that have left the files, and still run until they are pruned.
async fn orphans_on(graph: &Graph, plan: &Plan, target: TargetId) -> Vec<ResourceStatus> {
    let changes: Vec<_> = plan.removals.iter().filter(|it| it.target == target).map(|it| &it.change).collect();
    let Some(surveyed) = plan.surveyed[target].as_ref().filter(|_| !changes.is_empty()) else { return Vec::new() };
    let stand_in = async |change: &&Change| {
        // An address does not say in which project a cluster is.
        let live = if target == TargetId::Platform {
            surveyed.read(&(&change.address).into()).await.ok().flatten()
        } else {
            None
        };
        let body = live.map(|live| windlass_google::bare_document(&live.value)).unwrap_or_default();
        Arc::new(Resource { address: change.address.clone(), body: Arc::new(body.into()), origin: Origin::default() })
    };
    let healths = surveyed.health(&join_all(changes.iter().map(stand_in)).await).await;
    let parent = graph.targets[target].host.map(|host| &graph.nodes[host].resource.address);
    let describe = |(change, health): (&Change, _)| ResourceStatus {
        pending: Some(change.reason.clone()),
        ..ResourceStatus::new(&change.address, parent, health)
    };
    changes.into_iter().zip(healths).map(describe).collect()
}
