//! A cluster's Nodes once a plan has changed its pools, and which Pods each would take.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use windlass_catalog::PodTemplate;
use windlass_engine::effect::{Machine, Pool};

use super::facts::{Known, Unknown};
use super::unschedulable::amounts::{self, Amounts};
use super::world::{World, is_masked};
use crate::json::items;
use crate::kinds::{Id, NODE, selectors};

const HOSTNAME: &str = "kubernetes.io/hostname";
pub(super) const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const CORDON: &str = "node.kubernetes.io/unschedulable";

/// The domains of the labels that a Node is given when it joins.
const PLATFORM_DOMAINS: [&str; 4] = ["kubernetes.io/", "k8s.io/", "gke.io/", "google.com/"];

#[derive(Clone)]
pub(super) struct Node<'a> {
    pub name: Cow<'a, str>,
    pub labels: Cow<'a, Value>,
    taints: Vec<Value>,
    allocatable: Amounts,
    /// Whether it is yet to be made, so that only what its pool says of it is known.
    is_planned: bool,
    /// Whether its Pods have to find a Node again.
    pub is_emptied: bool,
}

/// Why a Node takes no Pod of some sort, whatever room it has.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Refusal {
    Selector,
    Affinity,
    /// It lacks the label that the Pods are to be spread by.
    Topology(String),
    Cordoned,
    Taint(String),
}

/// The Nodes afterwards.
pub(super) fn after<'a>(world: &World<'a>) -> Known<Vec<Node<'a>>> {
    if world.machines.has_unknowns {
        return Err(Unknown::Unknowable);
    }
    let live = world.list(NODE, None)?;
    let mut nodes: Vec<_> = live.iter().map(|object| Some(Node::live(world, object))).collect();
    let mut planned = Vec::new();
    for pool in &world.machines.pools {
        let mut members: Vec<_> = (0..live.len()).filter(|&at| is_in(&live[at], pool)).collect();
        members.sort_by_key(|&at| (Id::listed(NODE, &live[at]).name.len(), at));
        // Nobody can say which of a pool's equal machines go, so all of its Pods are fitted to those that are left.
        let shrinks = pool.after.len() < members.len() && pool.before.iter().all(|it| it.address.is_none());
        let mut paired = HashSet::new();
        for (position, at) in members.into_iter().enumerate() {
            let is_it = |(index, machine): &(usize, &Machine)| match &machine.address {
                Some(address) => addresses(&live[at]).any(|it| it == address),
                None => *index == position,
            };
            let old = pool.before.iter().enumerate().find(is_it).map(|it| it.1).or(pool.before.first());
            let new = pool.after.iter().enumerate().find(is_it).inspect(|(index, _)| _ = paired.insert(*index));
            nodes[at] = nodes[at].take().zip(new).map(|(node, (_, new))| node.remade(old, new, shrinks));
        }
        let unmade = pool.after.iter().enumerate().filter(|(index, _)| !paired.contains(index));
        planned.extend(unmade.map(|(index, machine)| Node::planned(pool, index, machine)));
    }
    if world.is_blank() && !planned.is_empty() {
        let taint = json!({"key": CONTROL_PLANE, "effect": "NoSchedule"});
        let pool = Pool { label: (CONTROL_PLANE, String::new()), before: Vec::new(), after: Vec::new() };
        planned.push(Node::planned(&pool, 0, &Machine { taints: vec![taint], ..Machine::default() }));
    }
    Ok(nodes.into_iter().flatten().chain(planned).collect())
}

fn is_in(node: &Value, Pool { label: (key, value), before, .. }: &Pool) -> bool {
    let is_listed = |address: &str| before.iter().any(|machine| machine.address.as_deref() == Some(address));
    node["metadata"]["labels"][key] == *value || addresses(node).any(is_listed)
}

pub(super) fn addresses(node: &Value) -> impl Iterator<Item = &str> {
    items(&node["status"]["addresses"]).iter().filter_map(|it| it["address"].as_str())
}

pub(super) fn by_name<'n>(nodes: &'n [Node]) -> HashMap<&'n str, usize> {
    nodes.iter().enumerate().map(|(at, node)| (&*node.name, at)).collect()
}

impl<'a> Node<'a> {
    fn live(world: &World<'a>, object: &'a Value) -> Self {
        let id = Id::listed(NODE, object);
        let edited = world.edit(id).map(|edit| edit.after).filter(|after| !after.is_null()).unwrap_or(object);
        // The taints of a Node's conditions come and go by themselves, so they rule nothing out for sure.
        let lasts = |taint: &&Value| !taint["key"].as_str().is_some_and(|key| key.starts_with("node.kubernetes.io/"));
        let cordon = (edited["spec"]["unschedulable"] == true).then(|| json!({"key": CORDON, "effect": "NoSchedule"}));
        Self {
            name: id.name.into(),
            labels: Cow::Borrowed(&edited["metadata"]["labels"]),
            taints: items(&edited["spec"]["taints"]).iter().filter(lasts).cloned().chain(cordon).collect(),
            allocatable: amounts::read(&object["status"]["allocatable"]),
            is_planned: false,
            is_emptied: false,
        }
    }

    fn planned(pool: &Pool, index: usize, machine: &Machine) -> Self {
        let (name, mut labels) = (format!("{} #{index}", pool.label.1), json!(machine.labels));
        labels[pool.label.0] = pool.label.1.as_str().into();
        let (taints, allocatable) = (machine.taints.clone(), size(machine));
        Self { name: name.into(), labels: Cow::Owned(labels), taints, allocatable, is_planned: true, is_emptied: false }
    }

    /// The Node once its pool asks for another machine.
    fn remade(mut self, old: Option<&Machine>, new: &Machine, shrinks: bool) -> Self {
        let old = old.unwrap_or(new);
        if let Some(labels) = self.labels.to_mut().as_object_mut() {
            labels.retain(|key, _| !old.labels.contains_key(key));
            labels.extend(new.labels.iter().map(|(key, value)| (key.clone(), value.as_str().into())));
        }
        self.taints.retain(|taint| !old.taints.iter().any(|it| it["key"] == taint["key"]));
        self.taints.extend(new.taints.iter().cloned());
        let is_resized = size(old) != size(new);
        if is_resized {
            self.allocatable.extend(size(new));
        }
        // A physical machine stays, and so do its Pods unless a taint evicts them.
        let drives_off =
            |taint: &Value| !old.taints.contains(taint) && (new.address.is_none() || taint["effect"] == "NoExecute");
        self.is_emptied = shrinks || is_resized || new.taints.iter().any(drives_off);
        self
    }

    /// How much it has of a resource. `None` if that is not known.
    pub fn allocatable(&self, resource: &str) -> Option<i128> {
        self.allocatable.get(resource).copied().or((!self.is_planned).then_some(0))
    }

    /// The zone, rack or host that it is in.
    pub fn domain(&self, key: &str) -> Option<&str> {
        self.labels[key].as_str().or((self.is_planned && key == HOSTNAME).then_some(&self.name))
    }

    /// A DaemonSet's Pods tolerate a cordon without saying so.
    pub fn refuses(&self, pod: PodTemplate, is_daemon: bool) -> Option<Refusal> {
        let spec = pod.spec();
        let is_open = |key: &str| {
            self.is_planned && self.labels[key].is_null() && PLATFORM_DOMAINS.iter().any(|domain| key.contains(domain))
        };
        let mut wanted = spec["nodeSelector"].as_object().into_iter().flatten();
        if wanted.any(|(key, value)| self.labels[key] != *value && !is_masked(value) && !is_open(key)) {
            return Some(Refusal::Selector);
        }
        let excludes = |expression: &Value, labels: &Value| {
            !is_masked(expression)
                && !expression["key"].as_str().is_some_and(is_open)
                && selectors::excludes(expression, labels)
        };
        let fits = |term: &Value| {
            let is_misnamed = |it: &Value| !self.is_planned && excludes(it, &json!({"metadata.name": self.name}));
            !items(&term["matchExpressions"]).iter().any(|it| excludes(it, &self.labels))
                && !items(&term["matchFields"]).iter().any(is_misnamed)
        };
        let terms =
            &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
        if terms.is_array() && !items(terms).iter().any(fits) {
            return Some(Refusal::Affinity);
        }
        let spread =
            pod.list("topologySpreadConstraints").iter().filter(|it| it["whenUnsatisfiable"] == "DoNotSchedule");
        let mut keys = spread.filter_map(|it| it["topologyKey"].as_str()).filter(|_| !is_daemon);
        if let Some(key) = keys.find(|key| self.labels[key].is_null() && !is_open(key)) {
            return Some(Refusal::Topology(key.into()));
        }
        // A RuntimeClass may add tolerations of its own.
        let may_tolerate = is_masked(&spec["tolerations"]) || spec["runtimeClassName"].is_string();
        let bars = |taint: &&Value| {
            taint["effect"] != "PreferNoSchedule"
                && !(may_tolerate || (is_daemon && taint["key"] == CORDON))
                && !pod.list("tolerations").iter().any(|toleration| tolerates(toleration, taint))
        };
        let key = self.taints.iter().find(bars)?["key"].as_str()?;
        Some(if key == CORDON { Refusal::Cordoned } else { Refusal::Taint(key.into()) })
    }
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let text = |holder: &'_ Value, field: &str| holder[field].as_str().unwrap_or_default().to_owned();
    let agrees = |field| text(toleration, field).is_empty() || text(toleration, field) == text(taint, field);
    agrees("key")
        && agrees("effect")
        && (toleration["operator"] == "Exists" || text(toleration, "value") == text(taint, "value"))
}

fn size(machine: &Machine) -> Amounts {
    amounts::read(&json!({"cpu": machine.cpus, "memory": machine.memory_mib.map(|size| format!("{size}Mi"))}))
}
