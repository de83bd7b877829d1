//! What the controllers will do about a change.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_model::Address;

use crate::{Action, Change};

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

impl Effect {
    /// The effect of a change that deletes or replaces its resource, given the running Pods that go with it.
    pub fn of_deletion(change: &Change, pods: usize) -> Option<Self> {
        let Address { kind, name, .. } = &change.address;
        let (what, link) = match change.action {
            Action::Delete => ("deleted", "and with it"),
            Action::Replace => ("deleted and made again", "and loses"),
            _ => return None,
        };
        let mut takes = Vec::from_iter((pods > 0).then(|| format!("its {}", counted(pods, "Pod"))));
        match change.loss.as_ref().map(|loss| &loss.takes[..]) {
            Some([]) => takes.push("all that it holds".into()),
            lost => takes.extend_from_slice(lost.unwrap_or_default()),
        }
        let along = if takes.is_empty() { String::new() } else { format!(", {link} {}", takes.join(", and ")) };
        let message = format!("the {kind} {name} is {what}{along}");
        Some(Self {
            kind: EffectKind::Delete,
            address: change.address.clone(),
            pods: (pods > 0).then_some(pods),
            message,
        })
    }
}

/// A number with its noun, such as `1 Pod` or `3 Pods`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of some phrases, as in `a, b and c` or `a, b, c and 4 more`.
pub fn listed(phrases: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 3;
    let mut phrases: Vec<_> = phrases.into_iter().map(|phrase| phrase.to_string()).collect();
    if phrases.len() > SHOWN + 1 {
        let more = phrases.split_off(SHOWN).len();
        phrases.push(format!("{more} more"));
    }
    let last = phrases.pop().unwrap_or_default();
    if phrases.is_empty() { last } else { format!("{} and {last}", phrases.join(", ")) }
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

/// What a plan does to one cluster's machines. The API that makes the cluster says so, and the cluster knows what runs
/// on them.
#[derive(Clone, Debug, Default)]
pub struct NodeChanges {
    /// The pools that it makes, changes or deletes, and those that grow by themselves.
    pub pools: Vec<Pool>,
    /// The Nodes that it takes out of service.
    pub drains: Vec<Drain>,
    /// Whether some pool's machines are not known until the apply.
    pub has_unknowns: bool,
}

/// A node pool, before and after a plan.
#[derive(Clone, Debug)]
pub struct Pool {
    /// The label that its Nodes have, and the value.
    pub label: (&'static str, String),
    /// Its machines now.
    pub before: Vec<Machine>,
    /// Its machines afterwards: as many as it may have, if it grows by itself.
    pub after: Vec<Machine>,
}

/// A machine of a pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    /// Its IP address, if the pool lists its machines. Otherwise they are all alike.
    pub address: Option<String>,
    /// Its processors, if the pool says.
    pub cpus: Option<u64>,
    /// Its memory in MiB, if the pool says.
    pub memory_mib: Option<u64>,
    /// The labels that the pool gives its Node.
    pub labels: BTreeMap<String, String>,
    /// The taints that the pool gives its Node, as Kubernetes writes them.
    pub taints: Vec<Value>,
}

/// Some Nodes that are taken out of service, for a time or for good.
#[derive(Clone, Debug)]
pub struct Drain {
    /// The cluster or the pool whose change causes it.
    pub address: Address,
    /// What happens, such as `the pool workers loses 1 of its 3 Nodes`.
    pub message: String,
    /// Which Nodes.
    pub nodes: Drained,
    /// Whether it comes after the cluster's objects are written, as a prune does. All else comes before them.
    pub comes_last: bool,
}

/// The Nodes of a [`Drain`].
#[derive(Clone, Debug, PartialEq)]
pub enum Drained {
    /// All that have this label and value.
    Pool((&'static str, String)),
    /// Some of those, and nobody can say which.
    PartOfPool((&'static str, String)),
    /// Those at these IP addresses.
    At(Vec<String>),
    /// The control plane's.
    ControlPlane,
    /// All but those of these pools.
    AllBut(Vec<(&'static str, String)>),
}
