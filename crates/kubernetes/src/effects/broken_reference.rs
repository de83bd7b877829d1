//! `broken-reference`: something names an object, a key or a port that will not exist.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;
use windlass_engine::effect::listed;
use windlass_engine::{Action, EffectKind};

use super::Findings;
use super::facts::{Known, Unknown};
use super::stale_config::KEY_MAPS;
use super::world::{Edit, World, is_mask, is_masked};
use crate::json::items;
use crate::kinds::references::{Need, Part, Reference, needed_by, used_by};
use crate::kinds::{
    self, ACCOUNT, CLAIM, CLUSTER_ROLE, CONFIG_MAP, CRON_JOB, DAEMON_SET, DEPLOYMENT, INGRESS, Id, JOB, Kind,
    NAMESPACE, POD, PRIORITY_CLASS, RBAC, ROLE, SECRET, SERVICE, STATEFUL_SET, STORAGE_CLASS,
};

const WORKLOADS: [Kind; 4] = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, CRON_JOB];

/// How the names end of custom kinds that only describe, so that no operator makes anything for them.
const PASSIVE: [&str; 8] = ["Monitor", "Probe", "Rule", "Route", "Policy", "VirtualService", "Middleware", "Dashboard"];

pub(super) fn foresee<'a>(world: &World<'a>, found: &mut Findings) {
    let shrinking: HashSet<_> = world.edits().filter(shrinks).map(|edit| edit.id).collect();
    let mut referrers: BTreeMap<_, _> = world.edits().map(|edit| (edit.id, edit.after)).collect();
    if !shrinking.is_empty() {
        // A Job that has run needs nothing any more. One that has not is found by its Pods.
        referrers.extend(world.unchanged().filter(|(id, _)| id.kind != JOB));
        for (id, object) in others(world, &shrinking, found) {
            referrers.entry(id).or_insert(object);
        }
    }
    let makers = LazyCell::new(|| Makers::of(world));
    for (id, object) in referrers.into_iter().filter(|(id, _)| !world.goes(*id)) {
        let edit = world.edit(id);
        let old = edit.map(|edit| references(id, edit.before));
        let mut missing = BTreeSet::new();
        for reference in references(id, object) {
            let is_new = old
                .as_ref()
                .is_some_and(|old| !old.iter().any(|it| (it.to, it.part) == (reference.to, reference.part)));
            let is_due = match reference.need {
                Need::Required => is_new || shrinking.contains(&reference.to),
                Need::Customary => shrinking.contains(&reference.to),
                Need::Optional => false,
            };
            // A claim needs its class only to get a volume.
            let is_bound = id.kind == CLAIM
                && (edit.is_none_or(|it| !it.change.action.makes_new()) || object["spec"]["volumeName"].is_string());
            if is_due && !is_bound {
                let lack = found.known(EffectKind::BrokenReference, lack(world, &reference, is_new)).flatten();
                let is_issued = id.kind == INGRESS && reference.to.kind == SECRET && asks_for_certificate(object);
                missing.extend(lack.filter(|_| !is_issued && !makers.may_make(reference.to, id)));
            }
        }
        if !missing.is_empty() {
            let message = format!("the {} {} names {}, which will not exist", id.kind.1, id.name, listed(missing));
            found.add(world, EffectKind::BrokenReference, id, None, message);
        }
    }
}

/// A binding whose role is missing grants nothing, and breaks nothing.
fn references<'a>(id: Id<'a>, object: &'a Value) -> Vec<Reference<'a>> {
    needed_by(id, object).into_iter().chain(used_by(id, object)).filter(|it| it.to.kind.0 != RBAC).collect()
}

/// Whether a change takes away something that others could name.
fn shrinks(edit: &Edit) -> bool {
    let keeps = |part| has(edit.after, part);
    match edit.id.kind {
        _ if edit.is_deleted() => true,
        CONFIG_MAP | SECRET => {
            let keys = KEY_MAPS.iter().filter_map(|map| edit.before[map].as_object()).flat_map(|map| map.keys());
            !keys.map(|key| Part::Key(key)).all(keeps)
        }
        SERVICE => {
            let ports = items(&edit.before["spec"]["ports"]).iter().flat_map(|port| [&port["port"], &port["name"]]);
            !ports.filter(|port| !port.is_null()).map(Part::Port).all(keeps)
        }
        _ => false,
    }
}

/// The live objects that could name what shrinks, whoever owns them.
fn others<'a>(world: &World<'a>, shrinking: &HashSet<Id<'a>>, found: &mut Findings) -> Vec<(Id<'a>, &'a Value)> {
    let mut lists = BTreeSet::new();
    for id in shrinking.iter().filter(|id| id.namespace.is_none_or(|it| !world.goes(Id::global(NAMESPACE, it)))) {
        let kinds: &[Kind] = match id.kind {
            SECRET => &[DEPLOYMENT, STATEFUL_SET, DAEMON_SET, CRON_JOB, POD, INGRESS],
            CONFIG_MAP | CLAIM | ACCOUNT => &[DEPLOYMENT, STATEFUL_SET, DAEMON_SET, CRON_JOB, POD],
            PRIORITY_CLASS | (_, "RuntimeClass") => &WORKLOADS,
            SERVICE | (_, "IngressClass") => &[INGRESS],
            STORAGE_CLASS => &[STATEFUL_SET],
            _ => &[],
        };
        lists.extend(kinds.iter().map(|kind| (*kind, id.namespace)));
    }
    let mut objects = Vec::new();
    for (kind, namespace) in lists {
        if let (POD, Some(namespace)) = (kind, namespace) {
            let workloads = found.known(EffectKind::BrokenReference, world.workloads(namespace)).unwrap_or_default();
            // A workload's template speaks for its Pods.
            let loose = workloads.iter().filter(|(id, _)| !WORKLOADS.contains(&id.kind) && !world.goes(**id));
            let loose = loose.filter(|(id, _)| world.edit(**id).is_none());
            objects.extend(loose.filter_map(|(_, pods)| pods.first()).map(|pod| (pod.id(), pod.object.0)));
        } else {
            let list = found.known(EffectKind::BrokenReference, world.list(kind, namespace)).unwrap_or_default();
            objects.extend(list.iter().map(|object| (Id::listed(kind, object), object)));
        }
    }
    objects
}

/// What a reference will lack, in words. One that is not new counts only if the plan breaks it.
fn lack<'a>(world: &World<'a>, &Reference { to, part, .. }: &Reference<'a>, is_new: bool) -> Known<Option<String>> {
    if is_mask(to.name) || to.namespace.is_some_and(is_mask) {
        return Err(Unknown::Unknowable);
    }
    if !is_new && !world.edit(to).is_some_and(|edit| edit.before.is_null() || has(edit.before, part)) {
        return Ok(None);
    }
    let whole = format!("the {} {}", to.kind.1, to.name);
    let Some(target) = world.after(to)? else {
        // Volumes that are made by hand are matched by a class's name alone.
        let volumes =
            if to.kind == STORAGE_CLASS { world.list_after(("", "PersistentVolume"), None)? } else { Vec::new() };
        let is_spare =
            |volume: &Value| volume["spec"]["storageClassName"] == to.name && volume["status"]["phase"] != "Bound";
        return Ok((!volumes.iter().any(|(_, volume)| is_spare(volume))).then_some(whole));
    };
    // Others may have added to what the file says.
    let is_file = world.edit(to).is_none() && world.declared(to).is_some();
    if has(target, part) || (is_file && world.live(to)?.is_some_and(|live| has(live, part))) {
        return Ok(None);
    }
    Ok(match part {
        Part::Key(key) => Some(format!("the key {key} of {whole}")),
        Part::Port(port) => {
            Some(format!("the port {} of {whole}", port.as_str().map_or(port.to_string(), str::to_owned)))
        }
        Part::Whole => None,
    })
}

/// Whether an object has a part, or may have.
fn has(object: &Value, part: Part) -> bool {
    match part {
        Part::Whole => true,
        Part::Key(key) => {
            is_mask(key)
                || object["type"] == "kubernetes.io/service-account-token"
                || KEY_MAPS.iter().any(|map| object[map].get(key).is_some() || object[map].is_string())
        }
        Part::Port(port) => {
            let ports = &object["spec"]["ports"];
            object["spec"]["type"] == "ExternalName"
                || is_masked(port)
                || ports.is_string()
                || items(ports)
                    .iter()
                    .any(|it| [&it["port"], &it["name"]].iter().any(|it| *it == port || is_masked(it)))
        }
    }
}

fn asks_for_certificate(ingress: &Value) -> bool {
    let mut keys = ingress["metadata"]["annotations"].as_object().into_iter().flat_map(|map| map.keys());
    keys.any(|key| key.starts_with("cert-manager.io/") || key == "kubernetes.io/tls-acme")
}

/// What the plan starts that may make objects of its own: operators' objects, Jobs and controllers.
#[derive(Default)]
struct Makers<'a> {
    /// Each word that one of them is given, such as the name in `--secret-name=tls`, with who is given it.
    mentions: HashMap<&'a str, Vec<Id<'a>>>,
    /// The names that they build their objects' names on.
    stems: HashMap<String, Vec<Id<'a>>>,
    /// What their roles name and let them create. A ClusterRole's has no namespace.
    granted: HashSet<Id<'a>>,
}

impl<'a> Makers<'a> {
    fn of(world: &World<'a>) -> Self {
        let mut makers = Self::default();
        for Edit { id, change, after, .. } in world.edits().filter(|edit| !edit.is_deleted()) {
            let is_operated = !kinds::is_built_in(&change.address) && !PASSIVE.iter().any(|it| id.kind.1.ends_with(it));
            if is_operated {
                makers.note_words(id, &after["spec"]);
                makers.stems.entry(id.kind.1.to_lowercase()).or_default().push(id);
            }
            if is_operated || id.kind == STATEFUL_SET {
                makers.stems.entry(id.name.to_owned()).or_default().push(id);
            }
            if matches!(id.kind, ROLE | CLUSTER_ROLE) {
                makers.note_role(id, items(&after["rules"]));
            }
            // With the default account a Pod has no right to make anything.
            let may_write =
                |pod: &windlass_catalog::PodTemplate| change.action == Action::Run || pod.account().is_some();
            for container in id.pod_template(after).filter(may_write).into_iter().flat_map(|pod| pod.containers()) {
                let values = items(&container["env"]).iter().map(|variable| &variable["value"]);
                values.chain([&container["command"], &container["args"]]).for_each(|it| makers.note_words(id, it));
            }
        }
        makers
    }

    /// A program may have a name built in. `create` cannot be limited to a name, so a rule beside it gives that away.
    fn note_role(&mut self, role: Id<'a>, rules: &'a [Value]) {
        let has = |rule: &Value, field: &str, word: &str| items(&rule[field]).iter().any(|it| it == word);
        for (kind, resource) in [(SECRET, "secrets"), (CONFIG_MAP, "configmaps")] {
            let rules = || rules.iter().filter(|rule| has(rule, "resources", resource));
            if rules().any(|rule| has(rule, "verbs", "create")) {
                let names = rules().flat_map(|rule| items(&rule["resourceNames"])).filter_map(Value::as_str);
                self.granted.extend(names.map(|name| Id { kind, name, ..role }));
            }
        }
    }

    fn note_words(&mut self, maker: Id<'a>, value: &'a Value) {
        match value {
            Value::Object(map) => map.values().for_each(|value| self.note_words(maker, value)),
            Value::Array(items) => items.iter().for_each(|value| self.note_words(maker, value)),
            Value::String(text) => {
                let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-./".contains(c));
                // A path names a file, and `namespace/name` an object.
                for word in words.filter(|word| !word.starts_with('/')).filter_map(|word| word.rsplit('/').next()) {
                    self.mentions.entry(word).or_default().push(maker);
                }
            }
            _ => {}
        }
    }

    /// Whether something other than the referrer may make an object, or fill it in.
    fn may_make(&self, object: Id, referrer: Id) -> bool {
        let can = |maker: &Id| {
            let is_beside = maker.namespace.is_none() || maker.namespace == object.namespace;
            let is_program = windlass_catalog::pod_spec_keys(maker.kind.0, maker.kind.1).is_some();
            is_beside && *maker != referrer && (!is_program || matches!(object.kind, SECRET | CONFIG_MAP))
        };
        let breaks = || object.name.match_indices(['-', '.']).map(|(at, _)| at);
        let starts = breaks().map(|at| at + 1).chain([0]);
        let mut stems = starts
            .flat_map(|start| breaks().chain([object.name.len()]).filter_map(move |end| object.name.get(start..end)));
        let names_so = |maker: &Id| {
            if maker.kind == STATEFUL_SET {
                object.kind == CLAIM && maker.namespace == object.namespace
            } else {
                can(maker)
            }
        };
        [object.namespace, None].into_iter().any(|namespace| self.granted.contains(&Id { namespace, ..object }))
            || self.mentions.get(object.name).is_some_and(|makers| makers.iter().any(can))
            || stems.any(|stem| self.stems.get(stem).is_some_and(|makers| makers.iter().any(names_so)))
    }
}
