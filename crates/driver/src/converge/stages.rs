//! The stages of a run, from the setting `rollout` and the flags that override it.

use std::time::Duration;

use windlass_engine::{Pace, Rollout};
use windlass_model::{ClusterPattern, OnFailure, RolloutPolicy, RolloutStage};
use windlass_stack::ClusterEntry;

/// The flags that override `rollout`.
#[derive(Clone, Debug, Default)]
pub struct RolloutOptions {
    /// `--stage`.
    pub stages: Vec<ClusterPattern>,
    /// `--soak`.
    pub soak: Option<Duration>,
    /// `--max-clusters`.
    pub max_clusters: Option<usize>,
    /// `--max-failures`.
    pub max_failures: Option<usize>,
    /// `--on-failure`.
    pub on_failure: Option<OnFailure>,
}

impl RolloutOptions {
    pub(super) fn over(&self, policy: &RolloutPolicy, entries: &[ClusterEntry]) -> Rollout {
        let pace = |stage: &RolloutStage| Pace {
            soak: self.soak.unwrap_or(stage.soak),
            max_sites: self.max_clusters.or(stage.max_clusters).or(policy.max_clusters),
            max_failures: self.max_failures.or(stage.max_failures).or(policy.max_failures).unwrap_or(0),
        };
        let sites = |stage: &RolloutStage| {
            let chosen = entries.iter().filter(|it| ClusterPattern::choose(&stage.clusters, &it.name, &it.labels));
            chosen.map(|entry| entry.name.clone()).collect()
        };
        let of_flag = |pattern: &ClusterPattern| RolloutStage { clusters: vec![pattern.clone()], ..Default::default() };
        let flagged: Vec<_> = self.stages.iter().map(of_flag).collect();
        let stages = if flagged.is_empty() { &policy.stages } else { &flagged };
        Rollout {
            stages: stages.iter().map(|stage| (sites(stage), pace(stage))).collect(),
            rest: Pace { soak: Duration::ZERO, ..pace(&RolloutStage::default()) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_wins_over_a_stage_and_a_stage_over_the_whole_rollout() {
        let entries = ["a", "b"].map(|name| ClusterEntry { name: name.into(), ..ClusterEntry::default() });
        let soak = Duration::from_secs(60);
        let stage =
            RolloutStage { clusters: vec!["a".parse().unwrap()], soak, max_clusters: Some(1), max_failures: None };
        let policy =
            RolloutPolicy { stages: vec![stage], max_clusters: Some(5), max_failures: Some(2), ..Default::default() };

        let rollout = RolloutOptions::default().over(&policy, &entries);
        assert_eq!(rollout.stages, [(["a".into()].into(), Pace { soak, max_sites: Some(1), max_failures: 2 })]);
        assert_eq!(rollout.rest.max_sites, Some(5));

        let flags = RolloutOptions { stages: vec!["b".parse().unwrap()], max_failures: Some(0), ..Default::default() };
        let pace = Pace { soak: Duration::ZERO, max_sites: Some(5), max_failures: 0 };
        assert_eq!(flags.over(&policy, &entries).stages, [(["b".into()].into(), pace)]);
    }
}
