//! `unschedulable`: new Pods are refused, or find no Node.
//!
//! This is not a scheduler. It reports only what no order of placing the Pods could mend, so where something is not
//! known it assumes the best.

mod admission;
pub(super) mod amounts;
mod placement;

use std::collections::HashSet;

use windlass_catalog::PodTemplate;
use windlass_engine::EffectKind;

use self::admission::Admission;
use self::amounts::{Demand, Resources};
use self::placement::Placement;
use super::facts::Known;
use super::restart::verb;
use super::rollout::Rollout;
use super::world::{Pod, World, by_workload};
use super::{Findings, nodes};
use crate::kinds::{CRON_JOB, DAEMON_SET, Id, NODE, POD};

/// The fields of a Pod's spec that bear on where it fits, apart from its amounts.
const CONSTRAINTS: [&str; 7] = [
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "priorityClassName",
    "hostNetwork",
    "nodeName",
];

/// The Pods that one workload has to make.
struct Batch<'a> {
    workload: Id<'a>,
    template: PodTemplate<'a>,
    count: usize,
    /// The old Pods that hold their places until a new one is ready.
    waiting: Vec<Pod<'a>>,
    /// Whether each only takes the place of an old Pod that asks for the same.
    is_like_for_like: bool,
    /// Whether they only leave a Node, as they are.
    is_evicted: bool,
}

impl<'a> Batch<'a> {
    fn of(rollout: &Rollout<'a>, evicted: &HashSet<Id>) -> Option<Self> {
        let Rollout { edit, template, .. } = *rollout;
        let count = rollout.starts() + rollout.kept.iter().filter(|pod| evicted.contains(&pod.id())).count();
        let amounts = |pod| Demand::of(pod, &Resources::default()).containers;
        let is_like_for_like = count <= rollout.replaced.len()
            && edit.templates().0.is_some_and(|old| amounts(old) == amounts(template))
            && !CONSTRAINTS.iter().any(|field| edit.touches_template(&["spec", field]));
        let is_blocking = rollout.needs_surge() && rollout.dropped.is_empty() && evicted.is_empty();
        let waiting = if is_blocking { rollout.replaced.clone() } else { Vec::new() };
        (count > 0).then_some(Self { workload: edit.id, template, count, waiting, is_like_for_like, is_evicted: false })
    }

    fn namespace(&self) -> &'a str {
        self.workload.namespace.unwrap_or_default()
    }

    /// A CronJob's Pods come later, when there may be room.
    fn starts_now(&self) -> bool {
        self.workload.kind != CRON_JOB
    }

    /// Whether its Pods go on taking room. A hook has ended before anything else starts.
    fn lasts(&self) -> bool {
        self.template.spec()["restartPolicy"].as_str().is_none_or(|policy| policy == "Always")
    }
}

/// How many Pods of a batch fail, and how.
struct Misfit {
    pods: usize,
    what: Obstacle,
    why: String,
}

enum Obstacle {
    Refused,
    NoNode,
    /// The first new Pod is refused or has no Node while the old ones run, and they wait for it.
    Stuck,
}

pub(super) fn foresee<'a>(world: &World<'a>, found: &mut Findings) {
    let evicted = found.known(EffectKind::Unschedulable, evicted(world)).unwrap_or_default();
    let mut gone: HashSet<_> = evicted.iter().map(Pod::id).collect();
    let mut batches = Vec::new();
    for pods in evicted.chunk_by(|one, other| one.workload() == other.workload()) {
        let (workload, template, count) = (pods[0].workload(), pods[0].object, pods.len());
        if world.rollout(workload).is_ok_and(|it| it.is_none()) && !world.goes(workload) && workload.kind != POD {
            batches.push(Batch {
                workload,
                template,
                count,
                waiting: Vec::new(),
                is_like_for_like: false,
                is_evicted: true,
            });
        }
    }
    let rollouts = world.rollouts().values().map(|it| it.as_ref().map_err(Clone::clone));
    let rollouts: Vec<_> = rollouts.filter_map(|rollout| found.known(EffectKind::Unschedulable, rollout)).collect();
    batches.extend(rollouts.iter().filter_map(|rollout| Batch::of(rollout, &gone)));
    // What is pruned is not among these, since it goes only once the new Pods are ready.
    gone.extend(rollouts.iter().flat_map(|it| it.replaced.iter().chain(&it.dropped)).map(Pod::id));
    // Those that have room now get it back first, so the blame falls on what grows.
    batches.sort_by_key(|batch| (!batch.is_like_for_like, batch.workload.kind != DAEMON_SET));

    let (mut admission, mut placement) = (Admission::new(world, &gone), Placement::new(world, &gone));
    for batch in &batches {
        let misfit = match admission.judge(batch, found) {
            Ok(demand) => placement.judge(batch, &demand, found),
            Err(misfit) => Some(misfit),
        };
        let Some(misfit) = misfit else { continue };
        let Batch { workload, count, is_evicted, .. } = *batch;
        found.add(world, EffectKind::Unschedulable, workload, Some(misfit.pods), sentence(batch, &misfit));
        let ready = evicted.iter().filter(|pod| is_evicted && pod.is_ready && pod.workload() == workload).count();
        let all = || world.workloads(batch.namespace()).ok().and_then(|it| it.get(&workload).map(Vec::len));
        if ready > 0 && misfit.pods == count && batch.lasts() && all() == Some(count) {
            let message =
                format!("{} has no ready Pod left: its Pods lose their Nodes, and fit no other", workload.name);
            found.add(world, EffectKind::Outage, workload, Some(ready), message);
        }
    }
}

/// The Pods that a change of pools drives off their Nodes, in the order of their workloads.
fn evicted<'a>(world: &World<'a>) -> Known<Vec<Pod<'a>>> {
    if world
        .machines
        .pools
        .iter()
        .all(|pool| pool.before.iter().enumerate().all(|(at, it)| pool.after.get(at) == Some(it)))
    {
        return Ok(Vec::new());
    }
    let (nodes, pods) = (nodes::after(world), world.list(POD, None));
    let nodes = nodes?;
    let positions = nodes::by_name(&nodes);
    let is_evicted =
        |pod: &Pod| pod.node().is_some_and(|name| positions.get(name).is_none_or(|&at| nodes[at].is_emptied));
    let workloads = by_workload(pods?).into_iter().filter(|(id, _)| !matches!(id.kind, DAEMON_SET | NODE));
    Ok(workloads.flat_map(|(_, pods)| pods).filter(is_evicted).collect())
}

fn sentence(batch: &Batch, Misfit { pods, what, why }: &Misfit) -> String {
    let (name, which) = (batch.workload.name, if batch.is_evicted { "evicted" } else { "new" });
    let who = match (*pods, batch.count) {
        (1, 1) => format!("{name}'s {which} Pod"),
        (pods, all) if pods == all => format!("{name}'s {all} {which} Pods"),
        (pods, all) => format!("{pods} of {name}'s {all} {which} Pods"),
    };
    match what {
        Obstacle::Refused => format!("{who} {} refused: {why}", if *pods == 1 { "is" } else { "are" }),
        Obstacle::NoNode => format!("{who} {} no Node: {why}", verb(*pods, "fit")),
        Obstacle::Stuck => format!("{name}'s rollout gets stuck, as it must start a Pod before it stops one: {why}"),
    }
}
