//! What a workload's controller does to its Pods when the workload changes.

use std::collections::HashSet;

use serde_json::Value;
use windlass_catalog::PodTemplate;
use windlass_engine::Action;

use super::facts::{Known, Unknown};
use super::nodes;
use super::world::{Edit, Pod, World, unless_pending};
use crate::kinds::{self, CRON_JOB, DAEMON_SET, DEPLOYMENT, JOB, Kind, POD, STATEFUL_SET};

/// The fields of `spec`, apart from the template, that can make a controller start or stop Pods.
const CONTROLS: [&str; 6] = ["replicas", "parallelism", "ordinals", "paused", "suspend", "updateStrategy"];

/// The fields of a Pod's spec that choose a DaemonSet's Nodes.
const PLACEMENT: [&str; 3] = ["nodeSelector", "affinity", "tolerations"];

pub(super) struct Rollout<'a> {
    pub edit: Edit<'a>,
    /// What new Pods are made from.
    pub template: PodTemplate<'a>,
    /// How many Pods it is to have.
    pub wanted: usize,
    /// The live Pods that stay as they are.
    pub kept: Vec<Pod<'a>>,
    /// Those that make way for a new one.
    pub replaced: Vec<Pod<'a>>,
    /// Those that go with no successor.
    pub dropped: Vec<Pod<'a>>,
}

impl<'a> Rollout<'a> {
    /// `None` if the change leaves all Pods alone and makes none, which costs no request.
    pub fn of(world: &World<'a>, edit: Edit<'a>) -> Known<Option<Self>> {
        let Edit { id, change, before, after } = edit;
        let (old, Some(new)) = edit.templates() else { return Ok(None) };
        let is_remade =
            change.action == Action::Replace && !kinds::hands_over(&change.address, before, after, &change.fields);
        let is_revised = match id.kind {
            POD => old.is_none_or(|old| !old.containers().map(image).eq(new.containers().map(image))),
            _ => edit.touches_template(&[]),
        };
        let is_steered = CONTROLS.iter().any(|field| edit.touches(&["spec", field]));
        if id.kind == ("", "PodTemplate") || !(is_remade || is_revised || is_steered) {
            return Ok(None);
        }
        let spec = &after["spec"];
        let mut pods = if edit.is_new() || id.kind == CRON_JOB { Vec::new() } else { live_pods(world, edit)? };
        let (wanted, dropped) = scale(world, edit, new, &mut pods)?;
        let is_outdated: Box<dyn Fn(&Pod) -> bool> = match old {
            _ if is_remade || (id.kind == POD && is_revised) => Box::new(|_| true),
            _ if !rolls(id.kind, spec) => Box::new(|_| false),
            // Taking back a rollout that is stuck leaves the Pods that it never reached.
            Some(old) if is_revised => Box::new(move |pod| fits(pod.object, old) || !fits(pod.object, new)),
            _ if !rolls(id.kind, &before["spec"]) || partition(spec) < partition(&before["spec"]) => {
                Box::new(held_back(world, edit, new)?)
            }
            _ => Box::new(|_| false),
        };
        let first = spec["ordinals"]["start"].as_u64().unwrap_or(0) + partition(spec);
        let is_held = |pod: &Pod| id.kind == STATEFUL_SET && !is_remade && pod.ordinal.is_some_and(|it| it < first);
        let (replaced, kept) = pods.into_iter().partition(|pod| is_outdated(pod) && !is_held(pod));
        // A paused Deployment still scales, with the template that it had.
        let (template, wanted) = match old.filter(|_| !is_remade) {
            Some(old) if spec["paused"] == true => (old, wanted),
            None if spec["paused"] == true => (new, 0),
            _ => (new, wanted),
        };
        Ok(Some(Self { edit, template, wanted, kept, replaced, dropped }))
    }

    /// How many Pods are made. A Pod whose image changes is only restarted.
    pub fn starts(&self) -> usize {
        let is_in_place = self.edit.id.kind == POD && !self.edit.is_new() && self.edit.change.action != Action::Replace;
        if is_in_place { 0 } else { self.wanted.saturating_sub(self.kept.len()) }
    }

    /// How many Pods its strategy lets be down at once.
    pub fn most_down(&self) -> usize {
        let spec = &self.edit.after["spec"];
        let strategy = spec.get("strategy").unwrap_or(&spec["updateStrategy"]);
        let share = |field: &str, default: &str, round: fn(f64) -> f64| {
            let value = &strategy["rollingUpdate"][field];
            let text = if value.is_number() { value.to_string() } else { value.as_str().unwrap_or(default).to_owned() };
            let percent = text.strip_suffix('%').and_then(|percent| percent.parse::<f64>().ok());
            percent.map_or(text.parse().unwrap_or(0), |percent| round(percent * self.wanted as f64 / 100.0) as usize)
        };
        match self.edit.id.kind {
            _ if self.edit.change.action == Action::Replace || strategy["type"] == "Recreate" => usize::MAX,
            DEPLOYMENT if share("maxSurge", "25%", f64::ceil) > 0 => share("maxUnavailable", "25%", f64::floor),
            DEPLOYMENT => share("maxUnavailable", "25%", f64::floor).max(1),
            DAEMON_SET if share("maxSurge", "0", f64::ceil) > 0 => 0,
            _ => share("maxUnavailable", "1", f64::ceil).max(1),
        }
    }

    /// Whether no old Pod goes before a new one is ready beside it.
    pub fn needs_surge(&self) -> bool {
        let ready = self.replaced.iter().filter(|pod| pod.is_ready).count();
        self.edit.id.kind == DEPLOYMENT && ready > 0 && ready == self.replaced.len() && self.most_down() == 0
    }
}

fn image(container: &Value) -> &Value {
    &container["image"]
}

/// Whether its controller brings Pods up to date by itself.
fn rolls(kind: Kind, spec: &Value) -> bool {
    match kind {
        DEPLOYMENT => spec["paused"] != true,
        STATEFUL_SET | DAEMON_SET => spec["updateStrategy"]["type"] != "OnDelete",
        _ => false,
    }
}

fn partition(spec: &Value) -> u64 {
    spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0)
}

/// A workload's Pods. For a user who may not list Pods, its template stands in for as many as its status counts.
pub(super) fn live_pods<'a>(world: &World<'a>, edit: Edit<'a>) -> Known<Vec<Pod<'a>>> {
    let unknown = match world.workloads(edit.id.namespace.unwrap_or_default()) {
        Ok(workloads) => return Ok(workloads.get(&edit.id).cloned().unwrap_or_default()),
        Err(Unknown::Pending) => return Err(Unknown::Pending),
        Err(unknown) => unknown,
    };
    let (live, object) = unless_pending(world.live(edit.id))?.flatten().zip(edit.templates().0).ok_or(unknown)?;
    let ready = ["readyReplicas", "numberReady", "ready"].iter().find_map(|field| live["status"][field].as_u64());
    let first = live["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
    let stand_in = |number| Pod { object, is_running: true, is_ready: true, ordinal: Some(first + number) };
    Ok((0..ready.unwrap_or(0)).map(stand_in).collect())
}

/// How many Pods a workload is to have. Those that it has no place for are taken out of `pods`, and returned too.
fn scale<'a>(
    world: &World<'a>,
    edit: Edit<'a>,
    template: PodTemplate<'a>,
    pods: &mut Vec<Pod<'a>>,
) -> Known<(usize, Vec<Pod<'a>>)> {
    let spec = &edit.after["spec"];
    // A count that is masked is taken to stay.
    let count = |field: &str, default: usize| match &spec[field] {
        Value::Null => default,
        count => count.as_u64().map_or(pods.len().max(1), |count| count as usize),
    };
    let wanted = match edit.id.kind {
        JOB | CRON_JOB if spec["suspend"] == true => 0,
        JOB => count("parallelism", 1).min(count("completions", usize::MAX)),
        DAEMON_SET => return spread(world, edit, template, pods),
        _ => count("replicas", 1),
    };
    if edit.id.kind == STATEFUL_SET {
        let first = spec["ordinals"]["start"].as_u64().unwrap_or(0);
        let is_outside = |pod: &mut Pod| pod.ordinal.is_some_and(|it| !(first..first + wanted as u64).contains(&it));
        return Ok((wanted, pods.extract_if(.., is_outside).collect()));
    }
    pods.sort_by_key(|pod| (!pod.is_ready, !pod.is_running));
    Ok((wanted, pods.split_off(wanted.min(pods.len()))))
}

/// The same for a DaemonSet, which has a Pod on each Node that it selects.
fn spread<'a>(
    world: &World<'a>,
    edit: Edit<'a>,
    template: PodTemplate<'a>,
    pods: &mut Vec<Pod<'a>>,
) -> Known<(usize, Vec<Pod<'a>>)> {
    let nodes = if moves(edit) { unless_pending(nodes::after(world))?.filter(|nodes| !nodes.is_empty()) } else { None };
    let Some(nodes) = nodes else { return Ok((pods.len().max(edit.is_new().into()), Vec::new())) };
    let selected: HashSet<_> =
        nodes.iter().filter(|it| it.refuses(template, true).is_none()).map(|it| &*it.name).collect();
    let is_outside = |pod: &mut Pod| pod.node().map_or(selected.is_empty(), |node| !selected.contains(node));
    Ok((selected.len(), pods.extract_if(.., is_outside).collect()))
}

/// Whether a change may give a DaemonSet other Nodes.
pub(super) fn moves(edit: Edit) -> bool {
    edit.id.kind == DAEMON_SET && PLACEMENT.iter().any(|field| edit.touches_template(&["spec", field]))
}

/// Tells the Pods that a pause, a partition or `OnDelete` has kept from an earlier change.
fn held_back<'a>(world: &World<'a>, edit: Edit<'a>, template: PodTemplate<'a>) -> Known<impl Fn(&Pod) -> bool + 'a> {
    let status = world.live(edit.id)?.map_or(&Value::Null, |live| &live["status"]);
    let any = |fields: [&str; 2]| fields.iter().find_map(|field| status[field].as_u64()).unwrap_or(0);
    let (all, updated) =
        (any(["replicas", "currentNumberScheduled"]), any(["updatedReplicas", "updatedNumberScheduled"]));
    Ok(move |pod: &Pod| match pod.object.labels().get("controller-revision-hash").zip(status.get("updateRevision")) {
        Some((its, latest)) => its != latest,
        None => updated < all && (updated == 0 || !fits(pod.object, template)),
    })
}

/// Whether a Pod could have been made from a template. Admission only adds to a Pod, as a rule.
fn fits(pod: PodTemplate, template: PodTemplate) -> bool {
    fn has(whole: &Value, part: &Value) -> bool {
        match (whole, part) {
            (_, Value::Object(fields)) => fields.iter().all(|(key, part)| has(&whole[key], part)),
            (Value::Array(items), Value::Array(parts)) => parts.iter().all(|part| items.iter().any(|it| has(it, part))),
            _ => part.is_null() || whole == part || part == windlass_model::SECRET,
        }
    }
    has(pod.0, template.0)
}
