//! Which sites a rollback takes back: those that its run covered, and that came out well there.

use std::collections::BTreeSet;

use windlass_engine::Snapshot;
use windlass_model::Problem;
use windlass_stack::ClusterEntry;

/// What goes by the name `""` in a snapshot: the resources that belong to no entry of `clusters`.
const NO_SITE: &str = "";

/// Gives the sites of a past run their present names, and leaves out those that the stack no longer has.
pub(super) fn follow_entries(past: &mut Snapshot, entries: &[ClusterEntry]) -> Option<Problem> {
    for (former, entry) in entries.iter().filter_map(|entry| Some((entry.renamed_from.as_deref()?, entry))) {
        past.rename_site(former, &entry.name);
    }
    let is_retired = |site: &String| !entries.iter().any(|entry| entry.name == *site);
    let retired: BTreeSet<_> = past.resources.iter().filter_map(|it| it.site.clone().filter(is_retired)).collect();
    if retired.is_empty() {
        return None;
    }
    past.retain(|resource| !resource.site.as_ref().is_some_and(is_retired));
    // The entry may only have been renamed, and all of its objects would look like orphans.
    past.partial = true;
    let warning = format!("what is not in `clusters` any more is left out, and nothing is pruned: {}", list(&retired));
    Some(Problem::warning(warning).hint("to bring a site back, put its entry back first"))
}

/// The sites that a rollback leaves alone.
#[derive(Default)]
pub(super) struct Spared {
    uncovered: BTreeSet<String>,
    failed: BTreeSet<String>,
}

impl Spared {
    /// `succeeded` says whether the run did as a whole.
    pub fn new(past: &Snapshot, succeeded: bool, entries: &[ClusterEntry]) -> Self {
        let written = past.resources.iter().filter(|it| !it.outside).map(|it| it.site.as_deref().unwrap_or(NO_SITE));
        let covered: BTreeSet<_> = written.chain(past.reached.keys().map(String::as_str)).collect();
        let names = entries.iter().map(|entry| entry.name.as_str());
        let uncovered = names.filter(|name| !covered.contains(name)).map(str::to_owned).collect();
        let failed = covered.into_iter().filter(|site| !succeeded && !past.succeeded.contains(*site));
        Self { uncovered, failed: failed.map(str::to_owned).collect() }
    }

    pub fn contains(&self, site: Option<&str>) -> bool {
        [&self.uncovered, &self.failed].iter().any(|sites| sites.contains(site.unwrap_or(NO_SITE)))
    }

    /// What to say of those that the user asked for. As with a site that is out of reach, the others go ahead.
    pub fn problems(&self, run: u64, is_asked_for: impl Fn(Option<&str>) -> bool) -> Vec<Problem> {
        let asked_for = |sites: &BTreeSet<String>| {
            let named = sites.iter().filter(|site| is_asked_for(Some(site.as_str()).filter(|site| *site != NO_SITE)));
            Some(named.cloned().collect::<BTreeSet<_>>()).filter(|sites| !sites.is_empty())
        };
        let uncovered = asked_for(&self.uncovered).map(|sites| {
            Problem::warning(format!("run {run} did not cover these, so they are left alone: {}", list(&sites)))
        });
        let failed = asked_for(&self.failed).map(|sites| {
            let place = if sites.iter().eq([NO_SITE]) { String::new() } else { format!(" on {}", list(&sites)) };
            Problem::error(format!("run {run} did not succeed{place}, so what it tried is not brought back"))
                .hint("choose a run that succeeded; `windlass history` shows how each ended")
        });
        uncovered.into_iter().chain(failed).collect()
    }
}

fn list(sites: &BTreeSet<String>) -> String {
    let names = sites.iter().map(|site| if site == NO_SITE { "what belongs to no site" } else { site });
    names.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_goes_back_only_to_what_succeeded_there() {
        let entry = |name: &str| ClusterEntry { name: name.into(), ..ClusterEntry::default() };
        let entries = ["good", "bad", "later"].map(entry);
        let reached = ["good", "bad"].map(|site| (site.to_owned(), String::new())).into();
        let past = Snapshot { reached, succeeded: ["good".into()].into(), ..Snapshot::default() };
        let spared = |succeeded| {
            let spared = Spared::new(&past, succeeded, &entries);
            entries.each_ref().map(|entry| spared.contains(Some(&entry.name)))
        };
        assert_eq!((spared(false), spared(true)), ([false, true, true], [false, false, true]));
        assert!(Spared::new(&past, false, &entries).problems(1, |site| site == Some("good")).is_empty());
    }
}
