//! `--cluster` and `--target`: which part of a stack a run covers.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use windlass_engine::Coverage;
use windlass_model::{Address, ClusterPattern, Labels, Problem, Subset};
use windlass_stack::ClusterEntry;

use super::Blueprint;

/// What a run is narrowed to. An empty list does not narrow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Narrowing {
    /// Patterns of entries of `clusters`.
    pub clusters: Vec<ClusterPattern>,
    /// Resources and sources.
    pub targets: Vec<Subset>,
}

impl Narrowing {
    /// Whether it narrows at all.
    pub fn narrows(&self) -> bool {
        !self.clusters.is_empty() || !self.targets.is_empty()
    }

    /// A test of whether the run covers a resource, given its site and the names of its sources.
    pub(crate) fn covers(&self, entries: &[ClusterEntry]) -> impl Fn(&Address, Option<&str>, &[String]) -> bool + Sync {
        let covers_site = self.covers_site(entries);
        move |address, site, sources| {
            covers_site(site)
                && (self.targets.is_empty() || self.targets.iter().any(|it| it.contains(address, site, sources)))
        }
    }

    pub(crate) fn covers_site(&self, entries: &[ClusterEntry]) -> impl Fn(Option<&str>) -> bool + Sync {
        let labels: HashMap<_, _> = entries.iter().map(|entry| (entry.name.as_str(), &entry.labels)).collect();
        move |site| {
            // A site that has left the files has no labels any more.
            let none = Labels::new();
            let labels = site.and_then(|site| labels.get(site).copied()).unwrap_or(&none);
            self.clusters.is_empty() || site.is_some_and(|site| ClusterPattern::choose(&self.clusters, site, labels))
        }
    }

    /// A test of whether a resource that the run covers could be on a cluster.
    pub(crate) fn reaches_cluster(&self, entries: &[ClusterEntry]) -> impl Fn(Option<&str>) -> bool {
        let covers_site = self.covers_site(entries);
        move |entry| {
            let is_here = |target: &Subset| match target {
                Subset::Resources(it) => !windlass_google::is_kind(&it.kind) && it.matches_cluster(entry),
                Subset::Sources(it) => it.matches_cluster(entry),
            };
            covers_site(entry) && (self.targets.is_empty() || self.targets.iter().any(is_here))
        }
    }

    /// Whether an orphan that the run covers could be one of Google's. Their sources are not remembered.
    pub(crate) fn reaches_google(&self, entries: &[ClusterEntry]) -> bool {
        let covers = self.covers_site(entries);
        let is_there = |target: &Subset| matches!(target, Subset::Resources(it) if it.has_glob_for_kind() || windlass_google::is_kind(&it.kind));
        (covers(None) || entries.iter().any(|entry| entry.from.is_some() && covers(Some(&entry.name))))
            && (self.targets.is_empty() || self.targets.iter().any(is_there))
    }

    /// Leaves out the nodes that the run does not cover, but for what the others cannot be made without.
    pub(crate) fn apply(&self, Blueprint { nodes, order }: &mut Blueprint, entries: &[ClusterEntry]) {
        let covers = self.covers(entries);
        let mut is_needed = vec![false; order.vertices().len()];
        for &vertex in order.vertices().iter().rev() {
            if let Some(node) = nodes.get_mut(vertex) {
                if node.coverage == Coverage::Outside
                    || !covers(&node.resource.address, node.site.as_deref(), &node.sources)
                {
                    node.coverage = if is_needed[vertex] { Coverage::Prerequisite } else { Coverage::Outside };
                }
                is_needed[vertex] = node.coverage != Coverage::Outside;
            }
            if is_needed[vertex] {
                order.edges(vertex).iter().for_each(|edge| is_needed[edge.on] = true);
            }
        }
    }
}

/// An error for each pattern that matches no entry, since a run that silently does nothing looks like success.
pub(crate) fn unmatched<'a>(
    flag: &str,
    patterns: impl IntoIterator<Item = &'a ClusterPattern>,
    entries: &[ClusterEntry],
) -> Vec<Problem> {
    let describe = |entry: &ClusterEntry| {
        let labels: Vec<_> = entry.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        if labels.is_empty() { entry.name.clone() } else { format!("{} ({})", entry.name, labels.join(",")) }
    };
    let hint = match entries {
        [] => "this stack has no `clusters` in its windlass.yaml".into(),
        _ => format!("the stack's clusters are {}", Vec::from_iter(entries.iter().map(describe)).join(", ")),
    };
    let is_unmatched =
        |pattern: &&ClusterPattern| !entries.iter().any(|entry| pattern.names(&entry.name, &entry.labels));
    patterns
        .into_iter()
        .filter(is_unmatched)
        .map(|pattern| Problem::error(format!("{flag} {pattern} matches no cluster")).hint(&hint))
        .collect()
}
