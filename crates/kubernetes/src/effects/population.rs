//! The Pods of a namespace before and after a plan, for the rules about what selects them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::Value;
use windlass_catalog::PodTemplate;

use super::facts::Known;
use super::world::{Edit, World, is_masked};
use crate::kinds::{self, Id, selectors};

/// A live Pod and its successor, or the new Pods of one workload.
pub(super) struct Member<'a> {
    pub workload: Id<'a>,
    pub is_ready: bool,
    pub before: Option<Look<'a>>,
    pub after: Option<Look<'a>>,
}

#[derive(Clone)]
pub(super) struct Look<'a> {
    pub labels: Cow<'a, Value>,
    pub pod: PodTemplate<'a>,
}

impl<'a> Look<'a> {
    fn of(pod: PodTemplate<'a>) -> Self {
        Self { labels: Cow::Borrowed(pod.labels()), pod }
    }
}

/// Which side of a plan.
#[derive(Clone, Copy)]
pub(super) enum When {
    Before,
    After,
}

impl<'a> Member<'a> {
    pub fn look(&self, when: When) -> Option<&Look<'a>> {
        match when {
            When::Before => self.before.as_ref(),
            When::After => self.after.as_ref(),
        }
    }
}

pub(super) struct Population<'a> {
    pub members: Vec<Member<'a>>,
    /// For each `key=value`, the members that have it on either side.
    by_label: HashMap<String, Vec<usize>>,
}

/// The populations of some namespaces, each worked out when it is first needed.
pub(super) struct Populations<'w, 'a> {
    world: &'w World<'a>,
    /// The edits that have a Pod template, by namespace.
    workloads: HashMap<&'a str, Vec<Edit<'a>>>,
    known: HashMap<&'a str, Known<Population<'a>>>,
}

impl<'w, 'a> Populations<'w, 'a> {
    pub fn new(world: &'w World<'a>) -> Self {
        let mut workloads: HashMap<_, Vec<_>> = HashMap::new();
        for edit in world.edits().filter(|it| it.templates().1.is_some() || operated(*it).is_some()) {
            workloads.entry(edit.id.namespace.unwrap_or_default()).or_default().push(edit);
        }
        Self { world, workloads, known: HashMap::new() }
    }

    pub fn of(&mut self, namespace: &'a str) -> Known<&Population<'a>> {
        let edits = self.workloads.get(namespace).map_or(&[][..], Vec::as_slice);
        let known = self.known.entry(namespace).or_insert_with(|| Population::of(self.world, namespace, edits));
        known.as_ref().map_err(Clone::clone)
    }
}

/// The template of an operator's own kind of workload.
fn operated(edit: Edit<'_>) -> Option<PodTemplate<'_>> {
    let (_, template) = windlass_catalog::pod_template(edit.after)?;
    (!kinds::is_built_in(&edit.change.address)).then_some(PodTemplate(template))
}

impl<'a> Population<'a> {
    fn of(world: &World<'a>, namespace: &'a str, edits: &[Edit<'a>]) -> Known<Self> {
        let mut members = Vec::new();
        for (&workload, pods) in world.workloads(namespace)?.iter() {
            let rollout = world.rollout(workload)?;
            let replaced: HashSet<_> = rollout.iter().flat_map(|it| &it.replaced).map(|pod| pod.id()).collect();
            let dropped: HashSet<_> = rollout.iter().flat_map(|it| &it.dropped).map(|pod| pod.id()).collect();
            // A bare Pod's labels change where it stands.
            let edit = world.edit(workload).filter(|_| workload.kind == kinds::POD).map(|edit| edit.templates());
            for pod in pods {
                let revision = rollout.filter(|_| replaced.contains(&pod.id())).map(|it| it.edit.templates()).or(edit);
                let after = match revision {
                    _ if world.goes(workload) || dropped.contains(&pod.id()) => None,
                    Some((Some(old), Some(new))) => Some(Look { labels: relabelled(pod.object, old, new), pod: new }),
                    _ => Some(Look::of(pod.object)),
                };
                members.push(Member { workload, is_ready: pod.is_ready, before: Some(Look::of(pod.object)), after });
            }
        }
        for &edit in edits {
            let rollout = world.rollout(edit.id)?.filter(|it| it.starts() > it.replaced.len());
            let after = rollout.map(|rollout| rollout.template).or(operated(edit)).map(Look::of);
            members.extend(after.map(|it| Member {
                workload: edit.id,
                is_ready: false,
                before: None,
                after: Some(it),
            }));
        }
        Ok(Self::new(members))
    }

    pub fn new(members: Vec<Member<'a>>) -> Self {
        let mut by_label: HashMap<_, Vec<_>> = HashMap::new();
        for (index, member) in members.iter().enumerate() {
            for pair in member.before.iter().chain(&member.after).flat_map(|look| pairs(&look.labels)) {
                let having = by_label.entry(pair).or_default();
                having.extend((having.last() != Some(&index)).then_some(index));
            }
        }
        Self { members, by_label }
    }

    /// The positions of the members that a label selector selects.
    pub fn select(&self, when: When, selector: &Value) -> Vec<usize> {
        let having = |pair: String| self.by_label.get(&pair).map_or(&[][..], Vec::as_slice);
        let fewest = pairs(&selector["matchLabels"]).map(having).min_by_key(|members| members.len());
        let mut found = fewest.map_or_else(|| (0..self.members.len()).collect(), <[_]>::to_vec);
        found.retain(|&at| self.members[at].look(when).is_some_and(|look| selectors::selects(selector, &look.labels)));
        found
    }
}

fn pairs(labels: &Value) -> impl Iterator<Item = String> {
    labels.as_object().into_iter().flatten().map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()))
}

/// The labels of a Pod's successor, which keeps those that controllers gave it.
fn relabelled<'a>(pod: PodTemplate<'a>, old: PodTemplate, new: PodTemplate) -> Cow<'a, Value> {
    let mut labels = pod.labels().as_object().cloned().unwrap_or_default();
    labels.retain(|key, _| old.labels()[key].is_null() || !new.labels()[key].is_null());
    let known = new.labels().as_object().into_iter().flatten().filter(|(_, value)| !is_masked(value));
    labels.extend(known.map(|(key, value)| (key.clone(), value.clone())));
    Cow::Owned(labels.into())
}
