//! A site's own steps in a run: letting it in, pruning it, and watching it while it soaks.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use tokio::time::Instant;
use windlass_model::{Address, Code, Phase, Problem, Resource};

use super::removal::Pruning;
use super::tasks::Reached;
use super::{Results, Run};
use crate::{Condition, Event, Health, Purpose, TargetId, Timing};

const LOOKS_IN_A_SOAK: u32 = 10;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Knows each site's past, which the engine does not.
#[async_trait]
pub trait Gatekeeper: Send + Sync {
    /// Called when a site's turn has come, before anything is written there. `existing` are the objects that the run
    /// waits for and does not make.
    async fn admit(&self, site: Option<&str>, existing: &[Arc<Resource>]) -> Admission;
}

/// What is known of a site as its turn begins.
#[derive(Debug, Default)]
pub struct Admission {
    /// The objects that are not this run's fault if they are not ready.
    pub excused: HashSet<Address>,
    /// Whether it gets something new, and so must soak.
    pub soaks: bool,
}

impl Run {
    /// Runs a target's closing tasks and removes its orphans, or skips those unless `may_prune`. Returns whether nothing
    /// failed.
    pub(super) async fn close(&self, target: TargetId, reached: &[Reached], may_prune: bool) -> (bool, Results) {
        let (is_settled, mut results) = self.settle_sources(target, reached).await;
        let mut pruning = Pruning::new(self, target, may_prune && is_settled);
        pruning.run_tasks(Phase::BeforeRemoval).await;
        pruning.remove(&[Timing::First, Timing::ForSuccessor, Timing::Prune]).await;
        pruning.run_tasks(Phase::AfterRemoval).await;
        if let Some(writer) = self.gates[target].writer().filter(|_| self.plan.writes()) {
            let failure = writer.finish().await.err();
            pruning.all_well &= failure.is_none();
            pruning.results.problems.extend(failure);
        }
        pruning.remove(&[Timing::Last]).await;
        // A cluster that may be the next thing to go is unlocked now.
        if self.plan.purpose == Purpose::Destroy || self.graph.nodes.iter().all(|node| node.target != target) {
            self.graph.targets[target].provider.unlock().await;
        }
        let went_well = is_settled && (pruning.all_well || !may_prune || pruning.results.changes.is_empty());
        results.changes.extend(pruning.results.changes);
        results.problems.extend(pruning.results.problems);
        (went_well, results)
    }

    /// Watches a site's nodes for a time. Returns what went wrong, or `None` if the run ended first.
    pub(super) async fn soak(
        &self,
        site: &str,
        mut nodes: Vec<(usize, Arc<Resource>)>,
        time: Duration,
    ) -> Option<Vec<Problem>> {
        self.how.events.emit(Event::Notice(format!("Soaking {site} for {}.", humantime::format_duration(time))));
        let watch = async {
            let (began, pause) = (Instant::now(), (time / LOOKS_IN_A_SOAK).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
            let mut suspects = HashSet::new();
            loop {
                tokio::time::sleep(pause.min(time.saturating_sub(began.elapsed()))).await;
                let mut unwell = self.unwell(&nodes).await;
                if began.elapsed() >= time && unwell.iter().all(|(_, it)| it.condition != Condition::Unhealthy) {
                    nodes.retain(|(node, _)| unwell.iter().any(|(other, _)| other == node));
                    // What is on its way, as after an autoscaler's move, gets the usual time to arrive.
                    let waits = join_all(nodes.iter().map(|(node, resource)| self.wait(*node, resource, false))).await;
                    return waits.into_iter().flat_map(|ending| ending.problems).collect();
                }
                // One look can catch a Pod between two Nodes, so it takes two in a row.
                unwell.retain(|(_, health)| health.condition == Condition::Unhealthy);
                let failed = unwell.iter().filter(|(node, _)| suspects.contains(node));
                let problems: Vec<_> = failed.map(|(_, health)| broke_in_soak(health)).collect();
                if !problems.is_empty() {
                    return problems;
                }
                suspects = unwell.into_iter().map(|(node, _)| node).collect();
                if began.elapsed() >= time {
                    tokio::time::sleep(pause).await;
                }
            }
        };
        self.halt.run_until_cancelled(watch).await.filter(|_| !self.how.turn.stop.is_cancelled())
    }

    async fn unwell(&self, nodes: &[(usize, Arc<Resource>)]) -> Vec<(usize, Health)> {
        let mut unwell = Vec::new();
        for target in self.graph.targets.ids() {
            let is_watched = |node: usize| self.graph.nodes[node].target == target && !self.excused().contains(&node);
            let (here, resources): (Vec<_>, Vec<_>) =
                nodes.iter().filter(|(node, _)| is_watched(*node)).cloned().unzip();
            if !here.is_empty()
                && let Ok(surveyed) = self.surveyed(target).await
            {
                unwell.extend(here.into_iter().zip(surveyed.health(&resources).await));
            }
        }
        unwell.retain(|(_, health)| health.condition != Condition::Healthy);
        unwell
    }
}

fn broke_in_soak(Health { address, detail, .. }: &Health) -> Problem {
    let why = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
    Problem::error(format!("it became unhealthy during the soak{why}")).code(Code::NotReady).about(address)
}
