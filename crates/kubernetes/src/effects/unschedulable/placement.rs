//! Whether the Nodes have places for a batch's Pods, at best.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use windlass_catalog::PodTemplate;
use windlass_engine::EffectKind;
use windlass_engine::effect::listed;

use super::amounts::{self, Amounts, Demand, ONE, Resources, spelt};
use super::{Batch, Misfit, Obstacle};
use crate::effects::Findings;
use crate::effects::exposure::host_port;
use crate::effects::facts::Known;
use crate::effects::nodes::{self, Node, Refusal};
use crate::effects::population::{Populations, When};
use crate::effects::world::{Pod, SMALL_CLUSTER, World, is_masked, unless_pending};
use crate::json::items;
use crate::kinds::{CONFIG_MAP, DAEMON_SET, Id, NODE, POD, PRIORITY_CLASS, selectors};

/// Beyond this many Nodes a plan does not list all Pods, and takes the Nodes to be empty.
const LARGE_CLUSTER: usize = 100;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// What the Pods on one Node take.
#[derive(Clone, Default)]
struct Load {
    used: Amounts,
    ports: HashSet<String>,
}

impl Load {
    fn add(&mut self, pod: PodTemplate) {
        amounts::add(&mut self.used, &Demand::of(pod, &Resources::default()).footprint(), 1);
        self.ports.extend(ports(pod));
    }
}

/// How many more Pods of a batch some Nodes take, and what sets that limit.
struct Places {
    count: usize,
    /// The Nodes that have no place.
    full: usize,
    limits: BTreeSet<String>,
}

pub(super) struct Placement<'w, 'a> {
    world: &'w World<'a>,
    gone: &'w HashSet<Id<'a>>,
    populations: Populations<'w, 'a>,
    nodes: Option<Known<Vec<Node<'a>>>>,
    /// Each Node's load, by the lowest priority that cannot be preempted. `None` stands for empty Nodes.
    loads: HashMap<Option<i64>, Vec<Load>>,
    /// The places that earlier batches take, by their Nodes and their footprint.
    taken: HashMap<(Vec<usize>, Amounts), usize>,
    /// What earlier batches ask for in all, by their Nodes.
    asked: HashMap<Vec<usize>, Amounts>,
}

impl<'w, 'a> Placement<'w, 'a> {
    pub fn new(world: &'w World<'a>, gone: &'w HashSet<Id<'a>>) -> Self {
        let (loads, taken, asked) = Default::default();
        Self { world, gone, populations: Populations::new(world), nodes: None, loads, taken, asked }
    }

    pub fn judge(&mut self, batch: &Batch<'a>, demand: &Demand, found: &mut Findings) -> Option<Misfit> {
        let spec = batch.template.spec();
        let has_other_scheduler = spec["schedulerName"].as_str().is_some_and(|name| name != "default-scheduler");
        let is_pinned = spec["nodeName"].is_string() && !batch.is_evicted;
        if has_other_scheduler || is_pinned || !batch.template.list("schedulingGates").is_empty() {
            return None;
        }
        let nodes = self.nodes.take().unwrap_or_else(|| nodes::after(self.world));
        let misfit = nodes.as_ref().map_err(Clone::clone).and_then(|nodes| self.fit(nodes, batch, demand, found));
        self.nodes = Some(nodes);
        found.known(EffectKind::Unschedulable, misfit).flatten()
    }

    fn fit(
        &mut self,
        nodes: &[Node],
        batch: &Batch<'a>,
        demand: &Demand,
        found: &mut Findings,
    ) -> Known<Option<Misfit>> {
        let no_node = |pods, why| Some(Misfit { pods, what: Obstacle::NoNode, why });
        if nodes.is_empty() {
            // A cluster that has no Nodes yet is waiting for them.
            return Ok(no_node(batch.count, "none is left".into()).filter(|_| batch.is_evicted));
        }
        let is_daemon = batch.workload.kind == DAEMON_SET;
        let refusals: Vec<_> = nodes.iter().map(|node| node.refuses(batch.template, is_daemon)).collect();
        let suited: Vec<_> = (0..nodes.len()).filter(|&at| refusals[at].is_none()).collect();
        let misfit = if suited.is_empty() {
            // A DaemonSet makes no Pod for a Node that would not have it.
            no_node(batch.count, refused_by_all(batch.template, refusals)).filter(|_| !is_daemon)
        } else if self.lacks_company(batch) {
            no_node(batch.count, "no Pod matches its podAffinity".into())
        } else {
            self.find_room(nodes, suited, batch, demand, found)?
        };
        Ok(if misfit.is_some() && self.grows_by_itself()? { None } else { misfit })
    }

    fn find_room(
        &mut self,
        nodes: &[Node],
        suited: Vec<usize>,
        batch: &Batch<'a>,
        demand: &Demand,
        found: &mut Findings,
    ) -> Known<Option<Misfit>> {
        let footprint = demand.footprint();
        let largest = if batch.is_like_for_like { SMALL_CLUSTER } else { LARGE_CLUSTER };
        let counts_others = batch.starts_now() && (batch.is_evicted || nodes.len() <= largest);
        let priority = if counts_others { Some(self.priority(batch)?) } else { None };
        if !self.loads.contains_key(&priority) {
            let pods = priority.and_then(|_| found.known(EffectKind::Unschedulable, self.world.list(POD, None)));
            self.loads.insert(priority, self.load(nodes, pods.unwrap_or_default(), priority));
        }
        let is_apart = !apart_from(batch).is_empty();
        let neighbours = if is_apart {
            found.known(EffectKind::Unschedulable, self.world.workloads(batch.namespace()))
        } else {
            None
        };
        let staying = neighbours.iter().flat_map(|workloads| workloads.values().flatten());
        let mut neighbours: Vec<_> =
            staying.filter(|pod| batch.starts_now() && !self.gone.contains(&pod.id())).copied().collect();
        let loads = &self.loads[&priority];
        let Places { count, full, mut limits } = places(nodes, &suited, loads, &neighbours, batch, &footprint);
        let why = |limits: BTreeSet<String>, places: usize| match places {
            0 => format!("none has {}", Vec::from_iter(limits).join(" and ")),
            _ => format!("each needs {}, and there is room for {places}", Vec::from_iter(limits).join(" and ")),
        };
        if batch.workload.kind == DAEMON_SET {
            let why = format!("{} Node lacks {}", if full == 1 { "its" } else { "each one's" }, listed(limits));
            return Ok((full > 0).then(|| Misfit { pods: full.min(batch.count), what: Obstacle::NoNode, why }));
        }

        // The plan's other new Pods come first if they are alike, or if all together ask for more than is free.
        let key = (suited.clone(), footprint.clone());
        let is_plain = !is_apart && ports(batch.template).next().is_none() && batch.starts_now();
        let mut fit = count.saturating_sub(self.taken.get(&key).copied().filter(|_| is_plain).unwrap_or(0));
        for (name, each) in footprint.iter().filter(|_| batch.starts_now()) {
            let free = suited.iter().map(|&at| free(&nodes[at], &loads[at], name)).sum::<Option<i128>>();
            let asked = self.asked.get(&suited).and_then(|asked| asked.get(name)).unwrap_or(&0);
            if let Some(left) =
                free.map(|free| ((free - asked).max(0) / each) as usize).filter(|left| *left < fit.min(batch.count))
            {
                (fit, limits) = (left, BTreeSet::from([lack(name, *each)]));
            }
        }
        let fit = fit.min(batch.count);
        if batch.starts_now() && batch.lasts() {
            *self.taken.entry(key).or_default() += fit;
            amounts::add(self.asked.entry(suited.clone()).or_default(), &footprint, fit);
        }
        // A Job's Pods can take turns.
        if fit < batch.count && (fit == 0 || batch.lasts()) {
            let beside = if fit < count { " beside the plan's other new Pods" } else { "" };
            return Ok(Some(Misfit {
                pods: batch.count - fit,
                what: Obstacle::NoNode,
                why: why(limits, fit) + beside,
            }));
        }
        if batch.waiting.is_empty() {
            return Ok(None);
        }
        let (mut loads, positions) = (loads.clone(), nodes::by_name(nodes));
        for pod in &batch.waiting {
            pod.node().and_then(|name| positions.get(name)).into_iter().for_each(|&at| loads[at].add(pod.object));
        }
        neighbours.extend(&batch.waiting);
        let Places { count, limits, .. } = places(nodes, &suited, &loads, &neighbours, batch, &footprint);
        let why = format!("no Node has {}", Vec::from_iter(limits).join(" and "));
        Ok((count == 0).then_some(Misfit { pods: batch.count, what: Obstacle::Stuck, why }))
    }

    fn load(&self, nodes: &[Node], pods: &'a [Value], priority: Option<i64>) -> Vec<Load> {
        let (mut loads, positions) = (vec![Load::default(); nodes.len()], nodes::by_name(nodes));
        let stays = |pod: &Pod<'a>| {
            !self.gone.contains(&pod.id()) && pod.object.spec()["priority"].as_i64().or(Some(0)) >= priority
        };
        for pod in pods.iter().filter_map(Pod::of).filter(stays) {
            pod.node().and_then(|name| positions.get(name)).into_iter().for_each(|&at| loads[at].add(pod.object));
        }
        loads
    }

    /// The lowest priority of the Pods that a batch cannot preempt.
    fn priority(&self, batch: &Batch<'a>) -> Known<i64> {
        let spec = batch.template.spec();
        let Some(name) = spec["priorityClassName"].as_str().filter(|name| !name.is_empty()) else { return Ok(0) };
        Ok(match unless_pending(self.world.after(Id::global(PRIORITY_CLASS, name)))?.flatten() {
            Some(class) if class["preemptionPolicy"] == "Never" => i64::MIN,
            class => class.and_then(|class| class["value"].as_i64()).unwrap_or(i64::MAX),
        })
    }

    /// Whether it must run beside Pods that its namespace will not have.
    fn lacks_company(&mut self, batch: &Batch<'a>) -> bool {
        let wanted = own_terms(&batch.template.spec()["affinity"]["podAffinity"][REQUIRED]);
        let is_unmet = |population: &crate::effects::population::Population| {
            wanted.iter().any(|term| population.select(When::After, &term["labelSelector"]).is_empty())
        };
        !wanted.is_empty() && self.populations.of(batch.namespace()).is_ok_and(is_unmet)
    }

    /// Whether an autoscaler that the stack does not describe may add Nodes of any sort.
    fn grows_by_itself(&self) -> Known<bool> {
        let has_karpenter = |node: &Value| !node["metadata"]["labels"]["karpenter.sh/nodepool"].is_null();
        let status = Id { kind: CONFIG_MAP, namespace: Some("kube-system"), name: "cluster-autoscaler-status" };
        Ok(self.world.machines.pools.is_empty()
            && (self.world.list(NODE, None)?.iter().any(has_karpenter)
                || unless_pending(self.world.live(status))?.flatten().is_some()))
    }
}

/// The terms of an affinity that are about the Pod's own namespace, and that can be judged by their selector alone.
fn own_terms(terms: &Value) -> Vec<&Value> {
    let is_plain = |term: &&Value| {
        ["namespaces", "namespaceSelector", "matchLabelKeys", "mismatchLabelKeys"]
            .iter()
            .all(|field| term[field].is_null())
    };
    items(terms).iter().filter(is_plain).filter(|term| !is_masked(term)).collect()
}

fn apart_from<'a>(batch: &Batch<'a>) -> Vec<&'a Value> {
    own_terms(&batch.template.spec()["affinity"]["podAntiAffinity"][REQUIRED])
}

fn ports(pod: PodTemplate<'_>) -> impl Iterator<Item = String> {
    let on_every_address = pod.ports().filter(|port| port["hostIP"].as_str().is_none_or(|it| it == "0.0.0.0"));
    on_every_address.filter_map(move |port| {
        Some(format!("{}/{}", host_port(pod, port)?, port["protocol"].as_str().unwrap_or("TCP")))
    })
}

fn free(node: &Node, load: &Load, resource: &str) -> Option<i128> {
    Some((node.allocatable(resource)? - load.used.get(resource).unwrap_or(&0)).max(0))
}

/// What a Node would need, to follow `none has`.
fn lack(resource: &str, amount: i128) -> String {
    match resource {
        "pods" => "a place for one more Pod".to_owned(),
        "cpu" if amount % ONE == 0 => {
            format!("{} free", windlass_engine::effect::counted((amount / ONE) as usize, "CPU"))
        }
        _ => format!("{} of {resource} free", spelt(resource, amount)),
    }
}

fn places(
    nodes: &[Node],
    suited: &[usize],
    loads: &[Load],
    neighbours: &[Pod],
    batch: &Batch,
    footprint: &Amounts,
) -> Places {
    let (wanted_ports, positions): (Vec<_>, _) =
        (ports(batch.template).collect(), (!neighbours.is_empty()).then(|| nodes::by_name(nodes)));
    // For each term, the domains that have a Pod to keep away from.
    let mut crowded = Vec::new();
    for term in apart_from(batch) {
        let (key, selector) = (term["topologyKey"].as_str().unwrap_or_default(), &term["labelSelector"]);
        let shunned = neighbours.iter().filter(|pod| selectors::selects(selector, pod.object.labels()));
        let domains: HashSet<_> =
            shunned.filter_map(|pod| nodes[*positions.as_ref()?.get(pod.node()?)?].domain(key)).collect();
        crowded.push((key, selectors::selects(selector, batch.template.labels()), domains));
    }
    let mut places = Places { count: 0, full: 0, limits: BTreeSet::new() };
    for (node, load) in suited.iter().map(|&at| (&nodes[at], &loads[at])) {
        let by_amount =
            footprint.iter().filter_map(|(name, each)| Some((free(node, load, name)? / each, name, *each))).min();
        let mut limits =
            Vec::from_iter(by_amount.map(|(room, name, each)| (room.min(u32::MAX.into()) as usize, lack(name, each))));
        for port in &wanted_ports {
            limits.push((
                usize::from(!load.ports.contains(port)),
                format!("port {} free", port.trim_end_matches("/TCP")),
            ));
        }
        for (key, shuns_itself, domains) in &crowded {
            let Some(domain) = node.domain(key) else { continue };
            let room = if domains.contains(domain) { Some(0) } else { shuns_itself.then_some(1) };
            limits.extend(room.map(|room| (room, "a place that its podAntiAffinity allows".to_owned())));
        }
        let (room, limit) = limits.into_iter().min().unwrap_or((u32::MAX as usize, String::new()));
        // With several terms, which Node takes a domain matters, so only the first is followed.
        if let Some((key, true, domains)) = crowded.first_mut().filter(|_| room > 0) {
            domains.extend(node.domain(key));
        }
        places.count += room;
        places.full += usize::from(room == 0);
        places.limits.extend(
            Some(limit).filter(|_| room < batch.count.max(1) && (room == 0 || batch.workload.kind != DAEMON_SET)),
        );
    }
    places
}

fn refused_by_all(pod: PodTemplate, refusals: Vec<Option<Refusal>>) -> String {
    let refusals: BTreeSet<_> = refusals.into_iter().flatten().collect();
    // The Nodes that come closest are those that only keep the Pod off.
    let keeps_off = |refusal: &Refusal| match refusal {
        Refusal::Taint(key) => Some(format!("has the taint {key}")),
        Refusal::Cordoned => Some("is cordoned".to_owned()),
        _ => None,
    };
    let bars = Vec::from_iter(refusals.iter().filter_map(keeps_off));
    match refusals.last() {
        _ if !bars.is_empty() => format!("each that it could use {}", bars.join(" or ")),
        Some(Refusal::Topology(key)) => format!("none has the label {key} that it is spread by"),
        Some(Refusal::Affinity) => "none matches its nodeAffinity".to_owned(),
        _ => {
            let wanted = pod.spec()["nodeSelector"].as_object().into_iter().flatten();
            format!(
                "none is labelled {}",
                listed(wanted.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())))
            )
        }
    }
}
