//! Puts one source's hooks in the graph: as tasks, and in order around the source's objects and their waves.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};
use windlass_engine::{Dependency, Until};
use windlass_model::{Phase, Resource, Task};

use super::annotations::{Hook, has_hook_annotation, wave};
use super::release::short_digest;
use crate::kinds;
use crate::order::step;

/// Whether a document is run as a task, and not kept as an object.
pub fn is_hook(body: &Value) -> bool {
    Hook::of(body).is_some()
}

/// For each of one source's hooks, a task for each phase in which it may run.
///
/// A task's id is a digest of the hook's text without any hook's name, since charts make those up at each render.
pub fn tasks_of(hooks: &[&Resource]) -> Vec<Vec<Task>> {
    let names: HashSet<_> = hooks.iter().map(|hook| hook.address.name.as_str()).collect();
    let mut copies: HashMap<String, usize> = HashMap::new();
    let mut tasks = Vec::new();
    for Resource { address, body, .. } in hooks {
        let mut text = body.masked();
        blank_names(&mut text, &address.name, &names);
        let task = |phase: Phase| {
            let digest = short_digest(&json!([phase, text]));
            let copy = copies.entry(digest.clone()).and_modify(|copy| *copy += 1).or_default();
            Task { phase, id: format!("{digest}-{copy}") }
        };
        tasks.push(Hook::of(&body.value).into_iter().flat_map(Hook::phases).map(task).collect());
    }
    tasks
}

fn blank_names(value: &mut Value, own: &str, names: &HashSet<&str>) {
    match value {
        Value::String(text) if names.contains(text.as_str()) => text.clear(),
        // A name that was made up is long, and a short one also occurs in other words.
        Value::String(text) if own.len() >= 5 => *text = text.replace(own, ""),
        Value::Array(items) => items.iter_mut().for_each(|item| blank_names(item, own, names)),
        Value::Object(map) => map.values_mut().for_each(|item| blank_names(item, own, names)),
        _ => {}
    }
}

/// Where a hook comes among those of its phase. Helm goes by weight and name, and Argo CD by wave, kind and name.
pub(super) fn rank(resource @ Resource { address, body, .. }: &Resource) -> impl Ord + use<> {
    let (hook, step) = (Hook::of(&body.value), step(resource));
    let kind_first = hook.is_some_and(Hook::awaits_health).then(|| (step, address.kind.clone()));
    (hook.map_or(0, Hook::weight), kind_first, address.name.clone(), step, address.kind.clone())
}

/// What the tasks and objects of one source wait for: the hooks before, then each wave, then the hooks after.
///
/// `is_shared` tells the objects that another source declares too. They wait for nothing, as each source may need them.
pub fn release_order(resources: &[&Resource], is_shared: &dyn Fn(usize) -> bool) -> Vec<Dependency> {
    let (all, body) = (0..resources.len(), |position: usize| &resources[position].body.value);
    let in_phase = |phase: Phase| {
        let mut tasks: Vec<_> = all.clone().filter(|&it| resources[it].address.phase() == Some(phase)).collect();
        tasks.sort_by_cached_key(|&task| rank(resources[task]));
        tasks
    };
    let (before, after) = (in_phase(Phase::Before), in_phase(Phase::After));
    let mut waves: BTreeMap<i64, Vec<usize>> = BTreeMap::new();
    for object in all.clone().filter(|&it| resources[it].address.phase().is_none_or(|it| it == Phase::Alongside)) {
        waves.entry(wave(body(object))).or_default().push(object);
    }

    let mut dependencies = Vec::new();
    let mut wait = |dependant, on, until| dependencies.push(Dependency { dependant, on, until });
    before.windows(2).chain(after.windows(2)).for_each(|pair| wait(pair[1], pair[0], Until::Ready));
    let twins: HashSet<_> = before.iter().map(|&task| resources[task].address.without_task()).collect();
    for (number, &object) in waves.values().enumerate().flat_map(|(n, wave)| wave.iter().map(move |it| (n, it))) {
        let address = &resources[object].address;
        let stands_for_a_hook = address.task.is_none()
            && !kinds::runs_once(address)
            && (twins.contains(address) || has_hook_annotation(body(object)));
        if stands_for_a_hook {
            before.first().inspect(|&&first| wait(first, object, Until::PreferablyWritten));
        } else if !(kinds::is_namespace(address) || kinds::is_definition(address) || is_shared(object)) {
            // It waits for every earlier wave, since the one just before may have nothing to write.
            let earlier = waves.values().take(number).flatten().chain(before.last());
            earlier.for_each(|&on| wait(object, on, Until::Ready));
        }
        for (position, &task) in after.iter().enumerate() {
            // Helm does not wait for readiness, and a workload may need such a hook in order to become ready.
            if address.task.is_some() || Hook::of(body(task)).is_some_and(Hook::awaits_health) {
                wait(task, object, Until::Ready);
            } else if position == 0 {
                wait(task, object, Until::Written);
            }
        }
    }
    after.first().zip(before.last()).inspect(|&(&first, &last)| wait(first, last, Until::Ready));
    dependencies
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::order::tests::{printed, resource};

    pub fn job(name: &str, annotations: Value) -> Resource {
        resource("batch/v1", "Job", name, json!({"metadata": {"annotations": annotations}}))
    }

    pub fn helm(name: &str, events: &str, weight: i64) -> Resource {
        job(name, json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight.to_string()}))
    }

    /// The resources of a source, with a copy of each hook for each of its tasks.
    pub fn expanded(resources: &[Resource]) -> Vec<Resource> {
        let (hooks, objects): (Vec<_>, Vec<_>) = resources.iter().partition(|it| is_hook(&it.body.value));
        let copies = hooks.iter().zip(tasks_of(&hooks)).flat_map(|(&hook, tasks)| {
            tasks.into_iter().map(|task| Resource { address: hook.address.clone().for_task(task), ..hook.clone() })
        });
        objects.into_iter().cloned().chain(copies).collect()
    }

    fn order(resources: &[Resource]) -> Vec<String> {
        printed(&expanded(resources), |resources| release_order(resources, &|_| false))
    }

    #[test]
    fn helms_hooks_run_one_at_a_time_by_weight_and_then_by_name() {
        let found = order(&[
            helm("announce", "post-install", 0),
            resource("apps/v1", "Deployment", "web", json!({})),
            helm("b", "pre-install", 10),
            helm("a", "pre-upgrade", 10),
            helm("z", "pre-upgrade", -5),
            resource("v1", "Namespace", "shop", json!({})),
        ]);
        let chain = ["a > z Ready", "b > a Ready", "web > b Ready", "announce > web Written"];
        assert_eq!(found[..4], chain);
        assert!(!found.iter().any(|edge| edge.starts_with("shop")), "{found:?}");
    }

    #[test]
    fn each_wave_waits_until_the_earlier_ones_are_ready() {
        let in_wave = |name, wave: &str| job(name, json!({"argocd.argoproj.io/sync-wave": wave}));
        let smoke = job("smoke", json!({"argocd.argoproj.io/hook": "PostSync"}));
        let found = order(&[in_wave("c", "10"), in_wave("b", "2"), in_wave("a", "-1"), smoke]);
        let expected =
            ["smoke > a Ready", "b > a Ready", "smoke > b Ready", "c > a Ready", "c > b Ready", "smoke > c Ready"];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_hook_is_the_same_task_under_a_random_name_and_two_hooks_never_are() {
        let (first, second) = (helm("check-x7k2p", "pre-upgrade", 0), helm("check-9fq4d", "pre-upgrade", 0));
        assert_eq!(tasks_of(&[&first]), tasks_of(&[&second]));
        let twice = tasks_of(&[&first, &first]);
        assert_ne!(twice[0], twice[1]);
    }
}
