//! Chooses what each site goes back to. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use windlass_kubernetes::revision::{History, Revision};

use super::stored::{StoredRun, StoredSite};
use crate::SiteName;

/// All that is known of the past of the sites that a rollback covers.
pub(super) struct Past<'a> {
    /// A site that has no revisions, or no cluster, has an empty one.
    pub histories: &'a BTreeMap<SiteName, History>,
    /// Newest first.
    pub stored: &'a [StoredRun],
}

/// What becomes of one site.
#[derive(Clone, Copy)]
pub(super) enum Choice<'a> {
    Revision(&'a Revision),
    Stored(&'a StoredRun, &'a StoredSite),
    /// The run that was asked for did not cover it.
    Uncovered,
    /// That run did not succeed there.
    Failed,
    /// Nothing that succeeded there is left to go back to.
    Nothing,
}

pub(super) type Choices<'a> = BTreeMap<SiteName, Choice<'a>>;

impl<'a> Past<'a> {
    fn each(&self, choose: impl Fn(&SiteName, &'a History) -> Option<Choice<'a>>) -> Choices<'a> {
        self.histories.iter().filter_map(|(site, history)| Some((site.clone(), choose(site, history)?))).collect()
    }

    /// The store's record of a run, unless the clusters know another machine's run by that number.
    pub fn stored(&self, run: u64) -> Option<&'a StoredRun> {
        let stored = self.stored.iter().find(|it| it.run.number == run)?;
        let mut known = self.revisions_of(run).peekable();
        (known.peek().is_none() || known.any(|it| it.started == stored.run.started)).then_some(stored)
    }

    fn revisions_of(&self, run: u64) -> impl Iterator<Item = &'a Revision> {
        self.histories.values().flat_map(|history| &history.revisions).filter(move |it| it.run == run)
    }

    /// Each site as it was after a run; `None` if nothing is known of that run.
    pub fn after(&self, run: u64) -> Option<Choices<'a>> {
        let (stored, known) = (self.stored(run), Vec::from_iter(self.revisions_of(run)));
        let was_whole = known.iter().any(|it| !it.narrowed);
        let went_well = known.iter().all(|it| it.is_good());
        let choose = |site: &SiteName, history: &'a History| {
            // A run leaves no revision where it has nothing to do.
            let last = history.revisions.iter().rfind(|it| it.run <= run);
            Some(match (last, stored.map(|stored| (stored, stored.sites.get(site)))) {
                (Some(own), _) if own.run == run && own.is_good() => Choice::Revision(own),
                (Some(own), _) if own.run == run => Choice::Failed,
                (_, Some((_, Some(it)))) if !it.is_good => Choice::Failed,
                (Some(last), Some((_, Some(it)))) if last.content.digest == it.digest => Choice::Revision(last),
                (_, Some((stored, Some(it)))) => Choice::Stored(stored, it),
                (Some(last), None) if was_whole && went_well && last.is_good() => Choice::Revision(last),
                (Some(_), None) if was_whole => Choice::Failed,
                _ => Choice::Uncovered,
            })
        };
        (stored.is_some() || !known.is_empty()).then(|| self.each(choose))
    }

    /// The run that changed something last, and for each site that it changed, what was good before and differs. If that
    /// run is a rollback that failed, or that left a site on what it undid, it is taken up again, as undoing it would bring the bad files back.
    pub fn before_latest(&self) -> Option<(u64, Choices<'a>)> {
        let latest = self.histories.iter().filter_map(|(site, history)| self.last_change(site, history)).max()?;
        let back = |site: &SiteName, history: &'a History| {
            let head = history.head();
            let present =
                head.map(|it| &it.content.digest).or_else(|| Some(&self.stored_at(site, history).next()?.1.digest));
            let differs = |it: &&Revision| it.is_good() && head.is_some_and(|head| !head.content.is_same(&it.content));
            let in_store = || self.stored_at(site, history).find(|(_, it)| it.is_good && Some(&it.digest) != present);
            either(history.distinct().find(differs), in_store)
        };
        let is_left_at = |run: u64| {
            self.histories.iter().any(|(site, history)| {
                self.last_change(site, history) == Some(run) && !matches!(back(site, history), Choice::Nothing)
            })
        };
        let heads = self.histories.values().filter_map(History::head);
        let cut_short = (heads.filter(|it| it.run == latest && it.restores.is_some()))
            .find(|it| !it.is_good() || it.overall.is_some() || it.undoes.is_some_and(is_left_at));
        let undone = cut_short.map_or(Some(latest), |rollback| rollback.undoes);
        let choose = |site: &SiteName, history: &'a History| {
            if let Some(restored) = history.head().filter(|it| it.run == latest).and_then(|it| it.restores)
                && cut_short.is_some()
            {
                return self.after(restored).and_then(|mut all| all.remove(site)).or(Some(Choice::Nothing));
            }
            (self.last_change(site, history)? == undone?).then(|| back(site, history))
        };
        Some((undone.unwrap_or(latest), self.each(choose)))
    }

    /// The latest state that succeeded, for some of the sites.
    pub fn last_good(&self, sites: &BTreeSet<SiteName>) -> Choices<'a> {
        self.each(|site, history| {
            let in_store = || self.stored_at(site, history).find(|(_, it)| it.is_good);
            sites.contains(site).then(|| either(history.last_good(), in_store))
        })
    }

    fn last_change(&self, site: &SiteName, history: &History) -> Option<u64> {
        if let Some(revision) = history.distinct().find(|it| it.changed) {
            return Some(revision.run);
        }
        let (_, present) = self.stored_at(site, history).next()?;
        let same = self.stored_at(site, history).take_while(|(_, it)| it.digest == present.digest);
        same.last().map(|(stored, _)| stored.run.number)
    }

    /// The store's runs at a site from before its first revision, newest first.
    fn stored_at(
        &self,
        site: &SiteName,
        history: &History,
    ) -> impl Iterator<Item = (&'a StoredRun, &'a StoredSite)> + use<'a> {
        let (site, first) = (site.clone(), history.first_run.unwrap_or(u64::MAX));
        self.stored
            .iter()
            .filter(move |it| it.run.number < first)
            .filter_map(move |it| Some((it, it.sites.get(&site)?)))
    }
}

fn either<'a>(
    revision: Option<&'a Revision>,
    in_store: impl FnOnce() -> Option<(&'a StoredRun, &'a StoredSite)>,
) -> Choice<'a> {
    let in_store = || in_store().map(|(run, site)| Choice::Stored(run, site));
    revision.map(Choice::Revision).or_else(in_store).unwrap_or(Choice::Nothing)
}

#[cfg(test)]
mod tests {
    use windlass_kubernetes::revision::{Content, Entry, Verdict};

    use super::*;

    /// A revision is its run, a letter for its resources, and `!` if it failed. `5a<1-4` restores run 1 and undoes 4.
    fn histories(sites: &[(&str, &str)]) -> BTreeMap<SiteName, History> {
        let revision = |text: &str| {
            let number = |at: usize| text[at..=at].parse().unwrap();
            Revision {
                run: number(0),
                content: Content { digest: text[1..2].into(), ..Content::default() },
                verdict: if text.contains('!') { Verdict::Failed } else { Verdict::Succeeded },
                restores: text.find('<').map(|at| number(at + 1)),
                undoes: text.find('-').map(|at| number(at + 1)),
                changed: true,
                ..Revision::default()
            }
        };
        let history = |text: &str| {
            let mut history = History::default();
            text.split(' ').for_each(|it| history.enter(&Entry { revision: revision(it), ..Entry::default() }));
            history
        };
        sites.iter().map(|(site, text)| (Some((*site).to_owned()), history(text))).collect()
    }

    fn words(choices: Choices) -> String {
        let word = |(site, choice): (SiteName, Choice)| match choice {
            Choice::Revision(revision) => format!("{}→{}", site.unwrap(), revision.run),
            Choice::Failed => format!("{} failed", site.unwrap()),
            Choice::Uncovered => format!("{} uncovered", site.unwrap()),
            Choice::Stored(..) | Choice::Nothing => format!("{} stays", site.unwrap()),
        };
        choices.into_iter().map(word).collect::<Vec<_>>().join(", ")
    }

    fn by_default(sites: &[(&str, &str)]) -> String {
        words(Past { histories: &histories(sites), stored: &[] }.before_latest().unwrap().1)
    }

    #[test]
    fn each_site_that_the_latest_run_changed_goes_to_its_own_good_revision_that_differs() {
        let sites = [("a", "1a 2b! 4c"), ("b", "3a 4c!"), ("idle", "1a 2b"), ("new", "4c"), ("same", "1a 2c 3b! 4c")];
        assert_eq!(by_default(&sites), "a→1, b→3, new stays, same→1");
    }

    #[test]
    fn a_rollback_that_did_not_get_through_is_finished_and_not_undone() {
        assert_eq!(by_default(&[("a", "1a 2b 3a<1-2"), ("b", "1a 2b 3a!<1-2"), ("c", "1a 2b")]), "a→1, b→1, c→1");
        assert_eq!(by_default(&[("a", "1a 2b 3a<1-2")]), "a→2");
        assert_eq!(by_default(&[("a", "1a 2b 3a<1-2"), ("missed", "1a 2b")]), "a→1, missed→1");
        assert_eq!(by_default(&[("a", "1a 2b 3a<1-2"), ("new", "2b")]), "a→2");
    }

    #[test]
    fn a_named_run_takes_back_only_the_sites_where_it_succeeded() {
        let histories = histories(&[("a", "1a 2b 3c 4d"), ("idle", "1a 4d"), ("later", "4d"), ("sick", "1a 3c! 4d")]);
        let past = Past { histories: &histories, stored: &[] };
        assert_eq!(words(past.after(2).unwrap()), "a→2, idle→1, later uncovered, sick→1");
        assert_eq!(words(past.after(3).unwrap()), "a→3, idle failed, later uncovered, sick failed");
        assert!(past.after(9).is_none());
    }
}
