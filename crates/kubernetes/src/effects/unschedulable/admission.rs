//! Whether the API server lets a batch's Pods be made: Pod security, LimitRanges and quotas.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use windlass_catalog::PodTemplate;
use windlass_engine::EffectKind;

use super::amounts::{self, Amounts, Demand, ONE, Resources, spelt};
use super::{Batch, Misfit, Obstacle};
use crate::effects::Findings;
use crate::effects::facts::{Known, Unknown};
use crate::effects::privileges::objection;
use crate::effects::world::{World, is_masked, unless_pending};
use crate::json::items;
use crate::kinds::{Id, Kind, NAMESPACE, selectors};

const QUOTA: Kind = ("", "ResourceQuota");
const LIMIT_RANGE: Kind = ("", "LimitRange");
const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

pub(super) struct Admission<'w, 'a> {
    world: &'w World<'a>,
    gone: &'w HashSet<Id<'a>>,
    /// What each quota has to count: the Pods that stay, and the batches so far.
    used: HashMap<Id<'a>, Amounts>,
}

/// What is known of a batch once Pod security has had its say.
enum Verdict<'a> {
    Refused(String),
    /// The server admitted such a Pod, and stored it so.
    Admitted(&'a Value),
    Secure,
}

impl<'w, 'a> Admission<'w, 'a> {
    pub fn new(world: &'w World<'a>, gone: &'w HashSet<Id<'a>>) -> Self {
        Self { world, gone, used: HashMap::new() }
    }

    /// What each Pod asks for once it is admitted, or why they are not.
    pub fn judge(&mut self, batch: &Batch<'a>, found: &mut Findings) -> Result<Demand, Misfit> {
        let plain = |pod| Demand::of(pod, &Resources::default());
        let refused = |why| Misfit { pods: batch.count, what: Obstacle::Refused, why };
        if batch.is_evicted {
            return Ok(plain(batch.template));
        }
        match self.security(batch) {
            Ok(Verdict::Refused(why)) => return Err(refused(why)),
            Ok(Verdict::Admitted(pod)) if self.trial_suffices(batch) => return Ok(plain(PodTemplate(pod))),
            Err(Unknown::Pending) => return Ok(plain(batch.template)),
            other => _ = found.known(EffectKind::Unschedulable, other),
        }
        let list = |kind| self.world.list_after(kind, batch.workload.namespace);
        let [ranges, quotas] =
            [LIMIT_RANGE, QUOTA].map(|it| found.known(EffectKind::Unschedulable, list(it)).unwrap_or_default());
        let demand = Demand::of(batch.template, &defaults(&ranges));
        if batch.template.containers().any(|container| is_masked(&container["resources"])) {
            return Ok(demand);
        }
        if let Some(why) = ranges.iter().find_map(|(id, range)| outside(*id, range, &demand)) {
            return Err(refused(why));
        }
        for (id, quota) in quotas.into_iter().filter(|(_, quota)| is_in_scope(quota, batch.template, &demand)) {
            if let Some(misfit) =
                found.known(EffectKind::Unschedulable, self.charge(id, quota, batch, &demand)).flatten()
            {
                return Err(misfit);
            }
        }
        Ok(demand)
    }

    /// Whether one more Pod's being admitted now shows that all will be, which saves two lists.
    fn trial_suffices(&self, batch: &Batch<'a>) -> bool {
        let mut edits =
            [LIMIT_RANGE, QUOTA].into_iter().flat_map(|it| self.world.edits_of(it, batch.workload.namespace));
        batch.is_like_for_like && edits.next().is_none()
    }

    /// Only the server knows its exemptions and its default level. The Namespace's label must do where it cannot be asked.
    fn security(&self, batch: &Batch<'a>) -> Known<Verdict<'a>> {
        let (pod, namespace) = (batch.template, Id::global(NAMESPACE, batch.namespace()));
        let refusal = |level: &str| {
            let why = objection(level, pod)?;
            Some(Verdict::Refused(format!("Pod security in {} is {level}, which {why}", namespace.name)))
        };
        let strictest = objection("restricted", pod);
        if strictest.is_none() && !self.trial_suffices(batch) {
            return Ok(Verdict::Secure);
        }
        let edit = self.world.edit(namespace).filter(|edit| edit.touches(&["metadata", "labels", ENFORCE]));
        if edit.is_none() && !self.world.is_blank() {
            let mut likeness = strictest.unwrap_or_default();
            if self.trial_suffices(batch) {
                let amounts = Demand::of(pod, &Resources::default());
                likeness +=
                    &format!("{amounts:?} {} {}", pod.spec()["priorityClassName"], pod.spec()["activeDeadlineSeconds"]);
            }
            match unless_pending(self.world.trial(namespace.name, likeness, as_pod(batch, self.world)))? {
                Some(Ok(admitted)) => return Ok(Verdict::Admitted(admitted)),
                Some(Err(words)) => {
                    let level = if words.contains("PodSecurity \"restricted") { "restricted" } else { "baseline" };
                    let otherwise = || Verdict::Refused(format!("Pod security in {} is {level}", namespace.name));
                    return Ok(refusal(level).unwrap_or_else(otherwise));
                }
                None => {}
            }
        }
        let object = edit.map_or_else(|| self.world.live(namespace), |edit| Ok(Some(edit.after)))?;
        let level = object.and_then(|object| object["metadata"]["labels"][ENFORCE].as_str());
        Ok(level.and_then(refusal).unwrap_or(Verdict::Secure))
    }

    /// Counts a batch against a quota.
    fn charge(&mut self, id: Id<'a>, quota: &Value, batch: &Batch<'a>, demand: &Demand) -> Known<Option<Misfit>> {
        let hard = amounts::read(&quota["spec"]["hard"]);
        let misfit = |pods, what, why| Ok(Some(Misfit { pods, what, why }));
        let is_computing = |name: &&String| name.ends_with("cpu") || name.ends_with("memory");
        let lacks = |name: &&String| demand.containers.iter().any(|container| share(container, name).is_none());
        if let Some(name) =
            hard.keys().filter(is_computing).find(lacks).filter(|_| batch.template.spec()["resources"].is_null())
        {
            return misfit(
                batch.count,
                Obstacle::Refused,
                format!("the quota {} wants {name} on every container", id.name),
            );
        }
        let cost = |pod: PodTemplate| {
            let demand = Demand::of(pod, &Resources::default());
            if is_in_scope(quota, pod, &demand) { costs(&hard, &demand) } else { Amounts::new() }
        };
        if !self.used.contains_key(&id) {
            let mut used = Amounts::new();
            let workloads = self.world.workloads(batch.namespace())?;
            let staying = workloads.values().flatten().filter(|pod| !self.gone.contains(&pod.id()));
            staying.for_each(|pod| amounts::add(&mut used, &cost(pod.object), 1));
            self.used.insert(id, used);
        }
        let (used, each) = (self.used.entry(id).or_default(), costs(&hard, demand));
        let room = |used: &Amounts| {
            let room = |(name, each): (&String, &i128)| {
                ((hard[name] - used.get(name).unwrap_or(&0)).max(0) / each, name.clone())
            };
            each.iter().filter(|(_, each)| **each > 0).map(room).min()
        };
        let why = |name: &str, used: &Amounts, pods: usize| {
            let needed = spelt(name, used.get(name).unwrap_or(&0) + each[name] * pods as i128);
            format!("the quota {} allows {} of {name}, and it would take {needed}", id.name, spelt(name, hard[name]))
        };
        let (before, mut crowded) = (if batch.starts_now() { used.clone() } else { Amounts::new() }, used.clone());
        batch.waiting.iter().for_each(|pod| amounts::add(&mut crowded, &cost(pod.object), 1));
        let Some((fit, name)) = room(&before) else { return Ok(None) };
        let fit = fit.min(batch.count as i128) as usize;
        if batch.starts_now() && batch.lasts() {
            amounts::add(used, &each, fit);
        }
        match room(&crowded) {
            // A Job's Pods can take turns.
            _ if fit < batch.count && (fit == 0 || batch.lasts()) => {
                misfit(batch.count - fit, Obstacle::Refused, why(&name, &before, batch.count))
            }
            Some((0, name)) if !batch.waiting.is_empty() => {
                misfit(batch.count, Obstacle::Stuck, why(&name, &crowded, 1))
            }
            _ => Ok(None),
        }
    }
}

/// A template with the volumes that a StatefulSet would add, without which the server would refuse its mounts.
fn as_pod<'a>(batch: &Batch<'a>, world: &World<'a>) -> Value {
    let mut pod = batch.template.0.clone();
    let claims = world.edit(batch.workload).map_or(&[][..], |edit| items(&edit.after["spec"]["volumeClaimTemplates"]));
    let names = claims.iter().map(|claim| &claim["metadata"]["name"]);
    let own = batch.template.list("volumes").iter().filter(|volume| names.clone().all(|name| *name != volume["name"]));
    let added =
        names.clone().map(|name| serde_json::json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    crate::json::set(&mut pod, &["spec", "volumes"], Vec::from_iter(own.cloned().chain(added)));
    pod
}

/// The amount that a quota's name, such as `limits.cpu`, counts.
fn share(resources: &Resources, name: &str) -> Option<i128> {
    match name.strip_prefix("limits.") {
        Some(resource) => resources.limits.get(resource).copied(),
        None => resources.requests.get(name.strip_prefix("requests.").unwrap_or(name)).copied(),
    }
}

fn costs(hard: &Amounts, demand: &Demand) -> Amounts {
    let cost = |name: &str| if matches!(name, "pods" | "count/pods") { Some(ONE) } else { share(&demand.pod, name) };
    hard.keys().filter_map(|name| Some((name.clone(), cost(name)?))).collect()
}

fn is_in_scope(quota: &Value, pod: PodTemplate, demand: &Demand) -> bool {
    let is_best_effort =
        !["cpu", "memory"].iter().any(|it| demand.pod.requests.get(*it).is_some_and(|amount| *amount > 0));
    let ends = !pod.spec()["activeDeadlineSeconds"].is_null();
    let holds = |scope: &Value, expression: &Value| match scope.as_str() {
        Some("Terminating") => ends,
        Some("NotTerminating") => !ends,
        Some("BestEffort") => is_best_effort,
        Some("NotBestEffort") => !is_best_effort,
        Some("PriorityClass") => {
            let class = Value::from_iter(pod.spec().get("priorityClassName").map(|name| ("class", name.clone())));
            let operator = expression["operator"].as_str().unwrap_or("Exists");
            !selectors::excludes(
                &serde_json::json!({"key": "class", "operator": operator, "values": expression["values"]}),
                &class,
            )
        }
        _ => false,
    };
    items(&quota["spec"]["scopes"]).iter().all(|scope| holds(scope, &Value::Null))
        && items(&quota["spec"]["scopeSelector"]["matchExpressions"]).iter().all(|it| holds(&it["scopeName"], it))
}

/// The server fills in a LimitRange's defaults from its bounds, which one that is yet to be created still lacks.
fn defaults(ranges: &[(Id, &Value)]) -> Resources {
    let mut defaults = Resources::default();
    for limit in
        ranges.iter().flat_map(|(_, range)| items(&range["spec"]["limits"])).filter(|it| it["type"] == "Container")
    {
        ["default", "max"].iter().for_each(|field| amounts::fill(&mut defaults.limits, &amounts::read(&limit[field])));
        for field in ["defaultRequest", "default", "max", "min"] {
            amounts::fill(&mut defaults.requests, &amounts::read(&limit[field]));
        }
    }
    defaults
}

/// Why a LimitRange refuses a Pod.
fn outside(id: Id, range: &Value, demand: &Demand) -> Option<String> {
    let is_inverted = |it: &Resources| {
        it.limits.iter().find(|(name, limit)| it.requests.get(*name) > Some(limit)).map(|it| it.0.clone())
    };
    let breach = |limit: &Value| {
        let (each, what) = match limit["type"].as_str()? {
            "Container" => (&demand.containers[..], "container"),
            "Pod" => (std::slice::from_ref(&demand.pod), "Pod"),
            _ => return None,
        };
        let find = |field: &str, breaks: fn(Option<i128>, Option<i128>, i128) -> bool| {
            let is_broken = |(name, bound): &(String, i128)| {
                each.iter().any(|it| breaks(it.requests.get(name).copied(), it.limits.get(name).copied(), *bound))
            };
            amounts::read(&limit[field]).into_iter().find(is_broken)
        };
        let most = find("max", |request, limit, most| limit.is_none() || limit.max(request) > Some(most));
        let least = find("min", |request, _, least| request < Some(least));
        let ratio = find("maxLimitRequestRatio", |request, limit, most| {
            request.zip(limit).is_none_or(|(request, limit)| limit as f64 * ONE as f64 > request as f64 * most as f64)
        });
        let most =
            most.map(|(name, most)| format!("wants a limit of at most {} of {name} for a {what}", spelt(&name, most)));
        let least = least.map(|(name, least)| format!("wants at least {} of {name} for a {what}", spelt(&name, least)));
        let ratio = ratio.map(|(name, most)| {
            format!("wants a limit on {name} of at most {} times the request", most as f64 / ONE as f64)
        });
        let inverted = || {
            each.iter()
                .find_map(is_inverted)
                .map(|name| format!("sets a default limit on {name} that is below the request"))
        };
        most.or(least).or(ratio).or_else(inverted)
    };
    items(&range["spec"]["limits"]).iter().find_map(breach).map(|why| format!("the LimitRange {} {why}", id.name))
}
