//! `restart`, `delete`, and the `outage` of a workload.

use serde_json::Value;
use windlass_engine::{Action, Effect, EffectKind};

use super::Findings;
use super::facts::Known;
use super::rollout::{Rollout, live_pods, moves};
use super::world::{Edit, Pod, World, controller};
use crate::kinds::{self, DAEMON_SET, DEPLOYMENT, NAMESPACE, NODE, POD, STATEFUL_SET};

/// The fields of an operator's `spec` that it hands on to its Pods.
const HANDED_ON: [&str; 7] = ["image", "imageName", "version", "template", "podTemplate", "containers", "resources"];

pub(super) fn foresee(world: &World, found: &mut Findings) {
    for (&id, rollout) in world.rollouts() {
        let rollout = || rollout.as_ref().map_err(Clone::clone);
        found.known(EffectKind::Outage, rollout());
        let Some(rollout) = found.known(EffectKind::Restart, rollout()) else { continue };
        // With no Nodes to go by, it is taken to keep its Pods.
        if moves(rollout.edit) && !rollout.edit.is_new() {
            found.known(EffectKind::Outage, world.list(NODE, None));
        }
        let restarts = running(&rollout.replaced);
        if restarts > 0 {
            let message = format!("{} {}", share(id.name, restarts, running(&rollout.kept)), verb(restarts, "restart"));
            found.add(world, EffectKind::Restart, id, Some(restarts), message);
        }
        if let Some((pods, message)) = outage(rollout) {
            found.add(world, EffectKind::Outage, id, Some(pods), message);
        }
    }
    for edit in world.edits() {
        let pods = lost_pods(world, edit).unwrap_or_default();
        found.forecast.effects.extend(Effect::of_deletion(edit.change, pods));
        if let Some(pods @ 1..) = found.known(EffectKind::Restart, by_operator(world, edit)) {
            let message = format!("{} {}, once its operator acts", share(edit.id.name, pods, 0), verb(pods, "restart"));
            found.add(world, EffectKind::Restart, edit.id, Some(pods), message);
        }
    }
}

pub(super) fn running(pods: &[Pod]) -> usize {
    pods.iter().filter(|pod| pod.is_running).count()
}

/// Such as `web's 3 Pods`, or `1 of web's 3 Pods` if it has two others.
pub(super) fn share(workload: &str, pods: usize, others: usize) -> String {
    match (pods, others) {
        (1, 0) => format!("{workload}'s Pod"),
        (_, 0) => format!("{workload}'s {pods} Pods"),
        _ => format!("{pods} of {workload}'s {} Pods", pods + others),
    }
}

/// A regular verb, to follow that many.
pub(super) fn verb(count: usize, verb: &str) -> String {
    format!("{verb}{}", if count == 1 { "s" } else { "" })
}

fn outage(rollout: &Rollout) -> Option<(usize, String)> {
    let ready = |pods: &[Pod]| pods.iter().filter(|pod| pod.is_ready).count();
    let (Edit { id, change, .. }, pods) = (rollout.edit, ready(&rollout.replaced) + ready(&rollout.dropped));
    // What runs to an end serves nobody.
    let ends = rollout.template.spec()["restartPolicy"].as_str().is_some_and(|policy| policy != "Always");
    if pods == 0 || ends || ready(&rollout.kept) > 0 {
        return None;
    }
    let why = match rollout.wanted {
        0 if id.kind == DAEMON_SET => "left: it selects no Node any more",
        0 => "left: it is scaled to 0",
        _ if ready(&rollout.replaced) == 0 => "for a time: its Pods all stop before their successors start",
        _ if rollout.most_down() < rollout.wanted => return None,
        _ if change.action == Action::Replace => "for a time: it is deleted before it is made again",
        _ if rollout.most_down() == usize::MAX => "for a time: its strategy is Recreate",
        1 => "for a time: its only Pod stops before the new one starts",
        _ => "for a time: its maxUnavailable lets all of them stop at once",
    };
    Some((pods, format!("{} has no ready Pod {why}", id.name)))
}

/// The running Pods that go with a deletion. The effect stands without them, so their lack raises no doubt.
fn lost_pods<'a>(world: &World<'a>, edit: Edit<'a>) -> Known<usize> {
    Ok(match edit.id.kind {
        _ if !edit.is_deleted() => 0,
        NAMESPACE => world.workloads(edit.id.name)?.values().map(|pods| running(pods)).sum(),
        kind if kind != POD && edit.templates().0.is_some() => running(&live_pods(world, edit)?),
        _ => 0,
    })
}

/// The running Pods of a custom object whose image or template changes.
fn by_operator<'a>(world: &World<'a>, edit: Edit<'a>) -> Known<usize> {
    let is_update = matches!(edit.change.action, Action::Update | Action::Adopt);
    let is_handed_on = is_update && HANDED_ON.iter().any(|field| edit.touches(&["spec", field]));
    let may_roll = is_handed_on && !kinds::is_built_in(&edit.change.address) && edit.after["spec"]["paused"] != true;
    let Some(namespace) = edit.id.namespace.filter(|_| may_roll) else { return Ok(0) };
    let workloads = world.workloads(namespace)?;
    let mut pods = workloads.get(&edit.id).map_or(0, |pods| running(pods));
    for kind in [STATEFUL_SET, DEPLOYMENT, DAEMON_SET, ("apps", "ReplicaSet")] {
        let mut of_kind = workloads.iter().filter(|(id, _)| id.kind == kind).peekable();
        if of_kind.peek().is_some() {
            world.list(kind, Some(namespace))?;
        }
        for (&id, its_pods) in of_kind {
            let owner = controller(id, world.live(id)?.unwrap_or(&Value::Null));
            pods += if owner == Some(edit.id) { running(its_pods) } else { 0 };
        }
    }
    Ok(pods)
}
