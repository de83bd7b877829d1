//! `stale-config`: a ConfigMap or a Secret changes under Pods that read it only at start.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use windlass_engine::effect::listed;
use windlass_engine::{Action, EffectKind};

use super::Findings;
use super::restart::{running, share, verb};
use super::world::{Edit, Pod, World};
use crate::kinds::references::{Need, Part, Reference, needed_by};
use crate::kinds::{CONFIG_MAP, SECRET};

pub(super) const KEY_MAPS: [&str; 3] = ["data", "binaryData", "stringData"];

pub(super) fn foresee<'a>(world: &World<'a>, found: &mut Findings) {
    let edits = world.edits_of(CONFIG_MAP, None).chain(world.edits_of(SECRET, None));
    // A hook is written again at each run, changed or not.
    let is_news = |edit: &Edit| edit.change.action != Action::Run && KEY_MAPS.iter().any(|map| edit.touches(&[map]));
    let edits: BTreeMap<_, _> = edits.filter(is_news).map(|edit| (edit.id, edit)).collect();
    for namespace in edits.keys().filter_map(|id| id.namespace).collect::<BTreeSet<_>>() {
        let Some(workloads) = found.known(EffectKind::StaleConfig, world.workloads(namespace)) else { continue };
        for (&id, pods) in workloads.iter().filter(|(id, _)| !world.goes(**id)) {
            let Some(rollout) = found.known(EffectKind::StaleConfig, world.rollout(id)) else { continue };
            let staying = rollout.map_or(pods, |rollout| &rollout.kept);
            let mut stale = BTreeSet::new();
            let mut is_stale = |pod: &&Pod<'a>| {
                let is_outdated = |it: &Reference<'a>| edits.get(&it.to).is_some_and(|edit| outdates(*edit, it));
                let read: Vec<_> = needed_by(pod.id(), pod.object.0).into_iter().filter(is_outdated).collect();
                stale.extend(read.iter().map(|it| format!("the {} {}", it.to.kind.1, it.to.name)));
                !read.is_empty()
            };
            // A Pod that runs to an end is followed by one that reads afresh.
            let lasts = |pod: &&Pod| pod.is_running && pod.object.spec()["restartPolicy"] == "Always";
            let count = staying.iter().filter(lasts).filter(|pod| is_stale(pod)).count();
            if count > 0 && !world.declared(id).is_some_and(is_reloaded) {
                let (pods, keep) = (share(id.name, count, running(pods) - count), verb(count, "keep"));
                let message = format!("{pods} {keep} the old values of {} until restarted", listed(stale));
                found.add(world, EffectKind::StaleConfig, id, Some(count), message);
            }
        }
    }
}

/// Whether a change leaves a running Pod with other values than a new one would read.
fn outdates(edit: Edit, reference: &Reference) -> bool {
    // The kubelet keeps mounted files up to date, but stops watching what is immutable.
    if !reference.is_read_once && edit.before["immutable"] != true {
        return false;
    }
    let has = |object: &Value| match reference.part {
        Part::Key(key) => KEY_MAPS.iter().any(|map| !object[map][key].is_null() || object[map].is_string()),
        _ => !object.is_null(),
    };
    let is_touched = match reference.part {
        Part::Key(key) => KEY_MAPS.iter().any(|map| edit.touches(&[map, key])),
        _ => true,
    };
    // Without a required part the Pod is broken, which is another matter.
    let sides = [edit.before, edit.after].into_iter().filter(|side| has(side)).count();
    is_touched && sides >= if reference.need == Need::Optional { 1 } else { 2 }
}

/// Whether a workload asks Stakater's Reloader to restart it.
fn is_reloaded(workload: &Value) -> bool {
    let mut annotations = workload["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.any(|(key, value)| key.contains("reloader.stakater.com/") && value != "false")
}
