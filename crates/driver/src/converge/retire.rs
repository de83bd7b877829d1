//! Sites that leave the stack: retired by `destroy --cluster`, or dropped from the files and still running.

use std::collections::BTreeSet;

use futures::future::join_all;
use globset::Glob;
use windlass_engine::{Plan, Problem, Purpose};
use windlass_store::Store;

use super::Wanted;
use crate::blueprint::{Narrowing, unmatched};
use crate::fleet::Fleet;

/// Refuses a `--cluster` that matches no entry. A destroy may name one that has left the files, to have it forgotten.
pub(super) fn check_patterns(narrowing: &Narrowing, fleet: &Fleet, purpose: Purpose) -> Vec<Problem> {
    let may_be_former = |pattern: &&Glob| purpose == Purpose::Destroy && is_name(pattern);
    unmatched("--cluster", narrowing.clusters.iter().filter(|pattern| !may_be_former(pattern)), &fleet.entries)
}

fn is_name(pattern: &Glob) -> bool {
    globset::escape(pattern.glob()) == pattern.glob()
}

/// A warning for each entry that the clusters or the store remember and the files no longer have.
pub(super) async fn forgotten(wanted: &Wanted, plan: &Plan) -> Vec<Problem> {
    let is_current = |name: &str| wanted.fleet.entries.iter().any(|entry| entry.name == name);
    if wanted.purpose == Purpose::Destroy {
        let former = wanted.narrowing.clusters.iter().filter(|pattern| is_name(pattern) && !is_current(pattern.glob()));
        let warn = |name| {
            Problem::warning(format!(
                "`clusters` has no entry {name}, so nothing is deleted there; it is only forgotten"
            ))
        };
        return former.map(warn).collect();
    }
    let mut names: BTreeSet<_> = plan.remembered_clusters.iter().cloned().collect();
    // A plan needs no store, so one that cannot be read is left for an apply to report.
    if let Ok(Some(store)) = wanted.session.existing_store().await {
        names.extend(store.clusters(&wanted.fleet.name).await.unwrap_or_default());
    }
    let warn = |name: String| {
        Problem::warning(format!("the cluster {name} has left `clusters`, and what this stack put there is no longer managed")).hint(format!(
            "put the entry back and run `windlass destroy --cluster {name}`; without the entry, that command only forgets it"
        ))
    };
    names.into_iter().filter(|name| !is_current(name)).map(warn).collect()
}

/// After a destroy, takes the sites that it emptied out of the store and the other clusters' inventories.
pub(super) async fn forget_destroyed(wanted: &Wanted, store: &Store) -> Vec<Problem> {
    if wanted.purpose != Purpose::Destroy || !wanted.is_whole || !wanted.narrowing.targets.is_empty() {
        return Vec::new();
    }
    let covers = wanted.narrowing.covers_site();
    let current = wanted.fleet.entries.iter().map(|entry| entry.name.as_str());
    let named = wanted.narrowing.clusters.iter().filter(|pattern| is_name(pattern)).map(Glob::glob);
    let retired: BTreeSet<_> = current.filter(|name| covers(Some(name))).chain(named).collect();
    let mut failures = Vec::new();
    for name in retired {
        failures.extend(store.forget_cluster(&wanted.fleet.name, name).await.err().map(Problem::from));
        let remaining = wanted.fleet.sites.iter().filter(|site| !covers(site.entry()));
        failures
            .extend(join_all(remaining.map(|site| site.forget_entry(name))).await.into_iter().filter_map(Result::err));
    }
    failures
        .into_iter()
        .map(|failure| Problem::warning(format!("a retired cluster may still be warned of: {failure}")))
        .collect()
}
