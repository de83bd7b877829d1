//! What the controllers will do about a change.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use windlass_model::Address;

/// One consequence of a plan. It holds no secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    /// What sort it is.
    pub kind: EffectKind,
    /// The resource that it happens to.
    pub address: Address,
    /// How many Pods it concerns, if it concerns Pods.
    pub pods: Option<usize>,
    /// One sentence with no full stop. It leaves the site out, so that equal effects at many sites read the same.
    pub message: String,
}

/// The sorts of effect, worst first. Scripts go by their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EffectKind {
    /// A workload has no ready Pod for a time, or a Service loses its last backend.
    Outage,
    /// Pods will find no Node, or be refused by a quota or by Pod security.
    Unschedulable,
    /// Something names an object, a key or a port that will not exist.
    BrokenReference,
    /// Someone gains rights, or a Pod gains privileges over its Node.
    Access,
    /// Something becomes reachable from outside, or loses its NetworkPolicy.
    Exposure,
    /// A resource is deleted or replaced.
    Delete,
    /// Nodes are replaced or removed.
    Drain,
    /// Running Pods are replaced.
    Restart,
    /// Configuration changes, and Pods that read it only at start are not restarted.
    StaleConfig,
}

impl EffectKind {
    /// Every sort, worst first.
    pub const ALL: [Self; 9] = [
        Self::Outage,
        Self::Unschedulable,
        Self::BrokenReference,
        Self::Access,
        Self::Exposure,
        Self::Delete,
        Self::Drain,
        Self::Restart,
        Self::StaleConfig,
    ];

    /// Its name, as in JSON and `--fail-on`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Outage => "outage",
            Self::Unschedulable => "unschedulable",
            Self::BrokenReference => "broken-reference",
            Self::Access => "access",
            Self::Exposure => "exposure",
            Self::Delete => "delete",
            Self::Drain => "drain",
            Self::Restart => "restart",
            Self::StaleConfig => "stale-config",
        }
    }
}

impl FromStr for EffectKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || format!("the effects are {}", Self::ALL.map(Self::name).join(", "));
        Self::ALL.into_iter().find(|kind| kind.name() == name.trim()).ok_or_else(unknown)
    }
}
