//! `--cluster` and `--target`: which part of a stack a run covers.

use globset::Glob;
use serde::{Deserialize, Serialize};
use windlass_engine::{Address, Coverage, Problem, Selector};
use windlass_stack::ClusterEntry;

use super::Blueprint;

/// What a run is narrowed to. An empty list does not narrow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Narrowing {
    /// Patterns of entries of `clusters`.
    pub clusters: Vec<Glob>,
    /// Resources.
    pub targets: Vec<Selector>,
}

impl Narrowing {
    /// Whether it narrows at all.
    pub fn narrows(&self) -> bool {
        !self.clusters.is_empty() || !self.targets.is_empty()
    }

    /// A test of whether the run covers a resource that belongs to a site, or to none.
    pub(crate) fn covers(&self) -> impl Fn(&Address, Option<&str>) -> bool + Sync {
        let covers_site = self.covers_site();
        move |address, site| {
            covers_site(site) && (self.targets.is_empty() || self.targets.iter().any(|target| target.matches(address)))
        }
    }

    pub(crate) fn covers_site(&self) -> impl Fn(Option<&str>) -> bool + Sync + use<> {
        let patterns: Vec<_> = self.clusters.iter().map(Glob::compile_matcher).collect();
        move |site| {
            patterns.is_empty() || site.is_some_and(|site| patterns.iter().any(|pattern| pattern.is_match(site)))
        }
    }

    /// Whether a resource that the run covers could be on a cluster.
    pub(crate) fn reaches_cluster(&self, entry: Option<&str>) -> bool {
        let is_here = |target: &Selector| !windlass_google::is_kind(&target.kind) && target.matches_cluster(entry);
        self.covers_site()(entry) && (self.targets.is_empty() || self.targets.iter().any(is_here))
    }

    /// Whether a resource that the run covers could be one of Google's.
    pub(crate) fn reaches_google(&self, entries: &[ClusterEntry]) -> bool {
        let covers = self.covers_site();
        let is_there = |target: &Selector| target.has_glob_for_kind() || windlass_google::is_kind(&target.kind);
        (covers(None) || entries.iter().any(|entry| entry.from.is_some() && covers(Some(&entry.name))))
            && (self.targets.is_empty() || self.targets.iter().any(is_there))
    }

    /// Leaves out the nodes that the run does not cover, but for what the others cannot be made without.
    pub(crate) fn apply(&self, blueprint: &mut Blueprint) {
        let covers = self.covers();
        for node in blueprint.nodes.iter_mut().filter(|node| !covers(&node.resource.address, node.site.as_deref())) {
            node.coverage = Coverage::Outside;
        }
        for &node in blueprint.order.sorted().iter().rev() {
            if blueprint.nodes[node].coverage != Coverage::Outside {
                for wait in blueprint.order.waits(node) {
                    let needed = &mut blueprint.nodes[wait.on].coverage;
                    *needed = if *needed == Coverage::Outside { Coverage::Prerequisite } else { *needed };
                }
            }
        }
    }
}

/// An error for each pattern that matches no entry, since a run that silently does nothing looks like success.
pub(crate) fn unmatched<'a>(
    flag: &str,
    patterns: impl IntoIterator<Item = &'a Glob>,
    entries: &[ClusterEntry],
) -> Vec<Problem> {
    let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
    let hint = match names[..] {
        [] => "this stack has no `clusters` in its windlass.yaml".into(),
        _ => format!("the stack's clusters are {}", names.join(", ")),
    };
    let is_unmatched = |pattern: &&Glob| !names.iter().any(|name| pattern.compile_matcher().is_match(name));
    patterns
        .into_iter()
        .filter(is_unmatched)
        .map(|pattern| Problem::error(format!("{flag} {pattern} matches no cluster")).hint(&hint))
        .collect()
}
