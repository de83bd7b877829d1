//! `drain`: the Pods on Nodes that are taken out of service, and the disruption budgets that stand in the way.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;
use windlass_engine::effect::{Drain, Drained, counted};
use windlass_engine::{Effect, EffectKind};

use super::Findings;
use super::exposure::contains;
use super::facts::Known;
use super::nodes::{CONTROL_PLANE, addresses};
use super::population::{Look, Member, Population, When};
use super::world::{Pod, Workloads, World, by_workload};
use crate::kinds::{DAEMON_SET, Id, Kind, NODE, POD};

const BUDGET: Kind = ("policy", "PodDisruptionBudget");

pub(super) fn foresee<'a>(world: &World<'a>, found: &mut Findings) {
    let mut down = BTreeMap::new();
    for drain in &world.machines.drains {
        let (mut message, mut pods) = (drain.message.clone(), None);
        // The drain is sure whatever can be read. What it leads to is not.
        if let Some((workloads, nodes)) = found.known(EffectKind::Outage, drained(world, drain)) {
            let is_evicted = |pod: &Pod| pod.node().is_some_and(|node| nodes.contains(node));
            let staying = workloads.iter().filter(|(id, _)| !matches!(id.kind, DAEMON_SET | NODE));
            let staying: Vec<_> = staying.filter(|(id, _)| !drain.comes_last || !world.goes(**id)).collect();
            let count = staying.iter().flat_map(|(_, pods)| *pods).filter(|pod| is_evicted(pod)).count();
            let is_sure = !matches!(drain.nodes, Drained::PartOfPool(_));
            if count > 0 {
                let pods = counted(count, "Pod");
                message += &if is_sure {
                    format!(", which evicts {pods}")
                } else {
                    format!(", which between them run {pods}")
                };
            }
            pods = Some(count);
            let Protection { blocking: budgets, guarded } =
                found.known(EffectKind::Drain, protection(world, drain, &staying, &is_evicted)).unwrap_or_default();
            if !budgets.is_empty() {
                let noun = if budgets.len() == 1 { "budget" } else { "budgets" };
                message += &format!("; the disruption {noun} {} would block this", budgets.join(", "));
            }
            // Nodes are drained in turn, and a Pod that runs to an end serves nobody.
            let go_together = |pods: &[Pod]| {
                pods.iter().all(|pod| is_evicted(pod) && pod.node() == pods[0].node())
                    && pods.iter().any(|pod| pod.is_ready && pod.object.spec()["restartPolicy"] == "Always")
            };
            let open =
                staying.iter().filter(|(id, _)| is_sure && world.declared(**id).is_some() && !guarded.contains(*id));
            down.extend(open.filter(|(_, pods)| go_together(pods)).map(|(id, pods)| (**id, pods.len())));
        }
        found.forecast.effects.push(Effect { kind: EffectKind::Drain, address: drain.address.clone(), pods, message });
    }
    let is_told = |effect: &Effect| effect.kind == EffectKind::Outage;
    let told: Vec<_> = found.forecast.effects.iter().filter(|it| is_told(it)).map(|it| it.address.clone()).collect();
    let told: HashSet<_> = told.iter().map(Id::of).collect();
    for (id, pods) in down.into_iter().filter(|(id, _)| !told.contains(id)) {
        let whose = if pods == 1 { "its only Pod" } else { "all its Pods" };
        let message = format!("{} has no ready Pod for a time: the Node of {whose} is drained", id.name);
        found.add(world, EffectKind::Outage, id, Some(pods), message);
    }
}

/// All Pods, and the names of the Nodes that a drain may take.
fn drained<'a>(world: &World<'a>, drain: &Drain) -> Known<(Workloads<'a>, HashSet<&'a str>)> {
    let is_drained = |node: &&Value| {
        let labels = &node["metadata"]["labels"];
        match &drain.nodes {
            Drained::Pool((key, value)) | Drained::PartOfPool((key, value)) => labels[key] == *value,
            Drained::At(ranges) => addresses(node).any(|address| ranges.iter().any(|range| contains(range, address))),
            Drained::ControlPlane => !labels[CONTROL_PLANE].is_null(),
            Drained::AllBut(pools) => pools.iter().all(|(key, value)| labels[key] != *value),
        }
    };
    let (nodes, pods) = (world.list(NODE, None), world.list(POD, None));
    let names = nodes?.iter().filter(is_drained).map(|node| Id::listed(NODE, node).name).collect();
    Ok((by_workload(pods?), names))
}

/// What disruption budgets do about a drain.
#[derive(Default)]
struct Protection<'a> {
    /// The budgets that let none of their Pods go, and have one that must.
    blocking: Vec<String>,
    /// The workloads whose budget keeps a Pod ready.
    guarded: HashSet<Id<'a>>,
}

fn protection<'a>(
    world: &World<'a>,
    drain: &Drain,
    workloads: &[(&Id<'a>, &Vec<Pod<'a>>)],
    is_evicted: &dyn Fn(&Pod) -> bool,
) -> Known<Protection<'a>> {
    let mut by_namespace: HashMap<_, Vec<Pod>> = HashMap::new();
    workloads.iter().for_each(|(id, pods)| by_namespace.entry(id.namespace).or_default().extend(*pods));
    by_namespace.retain(|_, pods| pods.iter().any(is_evicted));
    if by_namespace.is_empty() {
        return Ok(Protection::default());
    }
    let member = |pod: &Pod<'a>| {
        let before = Some(Look { labels: Cow::Borrowed(pod.object.labels()), pod: pod.object });
        Member { workload: pod.workload(), is_ready: pod.is_ready, before, after: None }
    };
    let index =
        |(namespace, pods): (_, Vec<Pod<'a>>)| (namespace, (Population::new(pods.iter().map(member).collect()), pods));
    let by_namespace: HashMap<_, _> = by_namespace.into_iter().map(index).collect();
    let budgets = match drain.comes_last {
        true => world.list_after(BUDGET, None)?,
        false => world.list(BUDGET, None)?.iter().map(|budget| (Id::listed(BUDGET, budget), budget)).collect(),
    };
    let mut protection = Protection::default();
    for (id, budget) in budgets {
        let Some((population, pods)) = by_namespace.get(&id.namespace) else { continue };
        let selected: Vec<_> =
            population.select(When::Before, &budget["spec"]["selector"]).into_iter().map(|at| pods[at]).collect();
        let (ready, least) =
            (selected.iter().filter(|pod| pod.is_ready).count(), must_stay(&budget["spec"], selected.len()));
        if least > 0 {
            protection.guarded.extend(selected.iter().map(Pod::workload));
        }
        if selected.iter().any(|pod| pod.is_running && is_evicted(pod)) && ready <= least {
            protection.blocking.push(format!("{}/{}", id.namespace.unwrap_or_default(), id.name));
        }
    }
    Ok(protection)
}

/// How many of its Pods a budget wants ready.
fn must_stay(spec: &Value, pods: usize) -> usize {
    let count = |value: &Value| {
        let share = || Some((value.as_str()?.strip_suffix('%')?.parse::<usize>().ok()? * pods).div_ceil(100));
        value.as_u64().map(|count| count as usize).or_else(share)
    };
    count(&spec["maxUnavailable"]).map(|most| pods.saturating_sub(most)).or(count(&spec["minAvailable"])).unwrap_or(0)
}
