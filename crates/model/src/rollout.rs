//! How a change spreads over a stack's sites, as `windlass.yaml` says it.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ClusterPattern;

/// The setting `rollout`, and the sites that are on hold. The default changes all sites at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutPolicy {
    /// A site is in the first stage that chooses it. The others come last.
    pub stages: Vec<RolloutStage>,
    /// How many sites may change at once, where a stage does not say.
    pub max_clusters: Option<usize>,
    /// How many sites of a stage may fail, where it does not say.
    pub max_failures: Option<usize>,
    /// What follows a failure.
    pub on_failure: OnFailure,
    /// The entries of `clusters` that are never written, each with its reason.
    pub holds: BTreeMap<String, String>,
}

/// One entry of `rollout.stages`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutStage {
    /// Its sites.
    pub clusters: Vec<ClusterPattern>,
    /// How long they must stay healthy before the next stage starts.
    pub soak: Duration,
    /// How many of them may change at once.
    pub max_clusters: Option<usize>,
    /// How many of them may fail.
    pub max_failures: Option<usize>,
}

/// What a run does with the sites that it changed, once it has failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    /// It leaves them as they are.
    #[default]
    Stop,
    /// It takes them back to their last good revisions.
    Rollback,
}

impl FromStr for OnFailure {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "stop" => Ok(Self::Stop),
            "rollback" => Ok(Self::Rollback),
            _ => Err("write `stop` or `rollback`".into()),
        }
    }
}
