//! A Service and its Pods: the `outage` of losing the last one, and a `broken-reference` to a named port.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use windlass_engine::EffectKind;
use windlass_engine::effect::listed;

use super::Findings;
use super::population::{Member, Population, Populations, When};
use super::world::{Edit, World, is_mask, is_masked};
use crate::json::{self, items};
use crate::kinds::{Id, NAMESPACE, SERVICE};

pub(super) fn foresee<'a>(world: &World<'a>, found: &mut Findings) {
    let mut services = BTreeMap::new();
    for edit in world.edits_of(SERVICE, None).filter(|edit| !edit.is_deleted()) {
        let is_rewired = edit.touches(&["spec", "selector"]) || edit.touches(&["spec", "ports"]);
        if is_rewired && (!edit.is_new() || named_ports(edit.after).next().is_some()) {
            services.insert(edit.id, edit.after);
        }
    }
    let namespaces: BTreeSet<_> = world.edits().filter(|it| may_leave(world, *it)).map(|it| it.id.namespace).collect();
    for namespace in namespaces {
        let all = world.list_after(SERVICE, namespace);
        found.known(EffectKind::BrokenReference, all.clone());
        services.extend(found.known(EffectKind::Outage, all).unwrap_or_default());
    }
    let mut populations = Populations::new(world);
    for (id, after) in services {
        let before = world.edit(id).map_or(after, |edit| edit.before);
        if [before, after].iter().any(|it| is_masked(&it["spec"]["selector"]))
            || json::is_empty(&after["spec"]["selector"])
        {
            continue;
        }
        let population = populations.of(id.namespace.unwrap_or_default());
        if named_ports(after).next().is_some() {
            found.known(EffectKind::BrokenReference, population.clone());
        }
        let population = if before.is_null() { population.ok() } else { found.known(EffectKind::Outage, population) };
        if let Some(population) = population {
            judge(world, id, (before, after), population, found);
        }
    }
}

/// Whether a change may take a workload's Pods, or a port of theirs, away from a Service.
fn may_leave<'a>(world: &World<'a>, edit: Edit<'a>) -> bool {
    match edit.templates() {
        (Some(old), Some(new)) => {
            old.labels().as_object().into_iter().flatten().any(|(key, value)| new.labels()[key] != *value)
                || old.ports().any(|port| new.ports().all(|it| it["name"] != port["name"]))
                || world.rollout(edit.id).is_ok_and(|rollout| rollout.is_some_and(|it| !it.dropped.is_empty()))
        }
        (old, _) => old.is_some() && edit.id.namespace.is_some_and(|it| !world.goes(Id::global(NAMESPACE, it))),
    }
}

fn judge(world: &World, id: Id, (before, after): (&Value, &Value), population: &Population, found: &mut Findings) {
    let [old, new] = [(When::Before, before), (When::After, after)].map(|(when, service)| {
        let selector = &service["spec"]["selector"];
        let selected = if json::is_empty(selector) {
            Vec::new()
        } else {
            population.select(when, &json!({"matchLabels": selector}))
        };
        Side { service, when, pods: selected.into_iter().map(|at| &population.members[at]).collect() }
    });
    let missing: BTreeSet<_> = new.missing_ports().filter(|name| old.missing_ports().all(|it| it != *name)).collect();
    if !missing.is_empty() {
        let message =
            format!("the Service {} names the port {}, which none of its Pods will have", id.name, listed(&missing));
        found.add(world, EffectKind::BrokenReference, id, None, message);
    }
    let ready = old.backends().filter(|member| member.is_ready).count();
    if ready > 0 && new.backends().next().is_none() {
        let why = match new.pods.is_empty() {
            true if before["spec"]["selector"] != after["spec"]["selector"] => "its new selector matches no Pod",
            true if old.pods.iter().all(|member| member.after.is_none()) => "its Pods are gone",
            true => "its Pods' new labels do not match its selector",
            false => "none of its Pods has its port",
        };
        let message = format!("the Service {} loses its last backend: {why}", id.name);
        found.add(world, EffectKind::Outage, id, Some(ready), message);
    }
}

/// A Service and the Pods that it selects, on one side of the plan.
struct Side<'s> {
    service: &'s Value,
    when: When,
    pods: Vec<&'s Member<'s>>,
}

impl Side<'_> {
    fn has_port(&self, member: &Member, name: &str) -> bool {
        member
            .look(self.when)
            .is_some_and(|look| look.pod.ports().any(|it| it["name"] == name || is_masked(&it["name"])))
    }

    fn missing_ports(&self) -> impl Iterator<Item = &str> {
        let is_missing = |name: &&str| !self.pods.is_empty() && !self.pods.iter().any(|it| self.has_port(it, name));
        named_ports(self.service).filter(is_missing)
    }

    /// A port that is given by its number needs no declaring.
    fn backends(&self) -> impl Iterator<Item = &&Member<'_>> {
        let ports = items(&self.service["spec"]["ports"]).len();
        let needs_a_name = ports > 0 && named_ports(self.service).count() == ports;
        self.pods
            .iter()
            .filter(move |it| !needs_a_name || named_ports(self.service).any(|name| self.has_port(it, name)))
    }
}

fn named_ports(service: &Value) -> impl Iterator<Item = &str> {
    let names = items(&service["spec"]["ports"]).iter().filter_map(|port| port["targetPort"].as_str());
    names.filter(|name| !name.is_empty() && !is_mask(name))
}
