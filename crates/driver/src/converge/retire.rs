//! Sites that leave the stack: retired by `destroy --cluster`, or dropped from the files and still running.

use std::collections::BTreeSet;

use futures::future::join_all;
use windlass_engine::{Plan, Purpose};
use windlass_model::{ClusterPattern, Problem};
use windlass_store::Store;

use super::DesiredState;
use crate::SiteName;
use crate::blueprint::{Narrowing, unmatched};
use crate::fleet::Fleet;

/// Refuses a `--cluster` that matches no entry. A destroy may name one that has left the files, to have it forgotten.
pub(super) fn check_patterns(narrowing: &Narrowing, fleet: &Fleet, purpose: Purpose) -> Vec<Problem> {
    let may_be_former = |pattern: &&ClusterPattern| purpose == Purpose::Destroy && pattern.as_name().is_some();
    let patterns = narrowing.clusters.iter().filter(|pattern| !may_be_former(pattern));
    let (mut problems, covers) =
        (unmatched("--cluster", patterns, &fleet.entries), narrowing.covers_site(&fleet.entries));
    let names = fleet.entries.iter().map(|entry| entry.name.as_str());
    let mut names = names.chain(narrowing.clusters.iter().filter_map(ClusterPattern::as_name));
    if problems.is_empty() && !narrowing.clusters.is_empty() && !names.any(|name| covers(Some(name))) {
        problems
            .push(Problem::error("--cluster leaves out every cluster").hint("check the patterns that start with `!`"));
    }
    problems
}

/// A warning for each entry that the clusters or the store remember and the files no longer have.
pub(super) async fn forgotten(wanted: &DesiredState, plan: &Plan) -> Vec<Problem> {
    if wanted.purpose == Purpose::Destroy {
        return named_former(wanted).await;
    }
    let mut names = in_store(wanted).await;
    names.extend(plan.remembered_clusters.iter().cloned());
    let warn = |name: String| {
        Problem::warning(format!(
            "the cluster {name} has left `clusters`, and what this stack put there is no longer managed"
        ))
        .hint(format!(
            "if it is gone, `windlass destroy --cluster {name}` only forgets it; to empty it, first put the entry back"
        ))
    };
    names
        .into_iter()
        .filter(|name| !is_current(wanted, name) && !former_names(wanted).any(|it| it == name))
        .map(warn)
        .collect()
}

/// What to say of each name in a destroy's `--cluster` that the files do not have. One that nothing remembers is misspelt.
async fn named_former(wanted: &DesiredState) -> Vec<Problem> {
    let is_former = |pattern: &&ClusterPattern| pattern.as_name().is_some_and(|name| !is_current(wanted, name));
    let former: Vec<_> = wanted.narrowing.clusters.iter().filter(is_former).collect();
    if former.is_empty() {
        return Vec::new();
    }
    let mut names = in_store(wanted).await;
    let inventories = join_all(wanted.fleet.sites.iter().map(|site| site.remembered_entries())).await;
    names.extend(inventories.into_iter().flatten().flatten());
    let (known, unknown): (Vec<_>, Vec<_>) = former.into_iter().partition(|name| names.contains(&name.to_string()));
    let warn = |name| {
        Problem::warning(format!("`clusters` has no entry {name}, so nothing is deleted there; it is only forgotten"))
    };
    known.into_iter().map(warn).chain(unmatched("--cluster", unknown, &wanted.fleet.entries)).collect()
}

fn is_current(wanted: &DesiredState, name: &str) -> bool {
    wanted.fleet.entries.iter().any(|entry| entry.name == name)
}

/// The names that entries were renamed from.
fn former_names(wanted: &DesiredState) -> impl Iterator<Item = &str> {
    wanted.fleet.entries.iter().filter_map(|entry| entry.renamed_from.as_deref())
}

/// A plan needs no store, so one that cannot be read is left for an apply to report.
async fn in_store(wanted: &DesiredState) -> BTreeSet<String> {
    let Ok(Some(store)) = wanted.session.existing_store().await else { return BTreeSet::new() };
    store.clusters(&wanted.fleet.name).await.unwrap_or_default().into_iter().collect()
}

/// After a run that went well, takes the entries that it retired or renamed out of the store and the inventories.
pub(super) async fn forget_entries(
    wanted: &DesiredState,
    left_alone: &BTreeSet<SiteName>,
    store: &Store,
) -> Vec<Problem> {
    let covers = wanted.narrowing.covers_site(&wanted.fleet.entries);
    let is_destroy = wanted.purpose == Purpose::Destroy;
    let names: BTreeSet<_> = if !is_destroy {
        former_names(wanted).collect()
    } else if wanted.is_whole && wanted.narrowing.targets.is_empty() {
        let current = wanted.fleet.entries.iter().map(|entry| entry.name.as_str());
        let named = wanted.narrowing.clusters.iter().filter_map(ClusterPattern::as_name);
        current
            .chain(named)
            .filter(|name| covers(Some(name)) && !left_alone.contains(&Some((*name).to_owned())))
            .collect()
    } else {
        return Vec::new();
    };
    let mut failures = Vec::new();
    for name in names {
        failures.extend(store.forget_cluster(&wanted.fleet.name, name).await.err().map(Problem::from));
        // A destroy tells the sites that are left, and any other run those that it covers.
        let told = wanted.fleet.sites.iter().filter(|site| covers(site.entry()) != is_destroy);
        let told = told.filter(|site| !left_alone.contains(&site.key()) && !wanted.is_held(site.entry()));
        failures.extend(join_all(told.map(|site| site.forget_entry(name))).await.into_iter().filter_map(Result::err));
    }
    failures
        .into_iter()
        .map(|failure| Problem::warning(format!("a retired cluster may still be warned of: {failure}")))
        .collect()
}
