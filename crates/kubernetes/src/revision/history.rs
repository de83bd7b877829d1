//! The index of a cluster's revisions, which its inventory holds. It is a stored format, and does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use windlass_engine::Summary;

const FORMAT: u32 = 1;
const KEPT: usize = 10;
/// Repeats and retries are counted apart, or an agent that mends drift would push out all that is worth going back to.
const MINOR_KEPT: usize = 3;
const COMMITS_KEPT: usize = 200;
const SHORT_COMMIT: usize = 12;

/// What a stack's runs have done to one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// Oldest first.
    pub revisions: Vec<Revision>,
    /// The run that left the first revision, which may have been dropped since.
    pub first_run: Option<u64>,
    /// The latest commit that came here and then its ancestors, abbreviated.
    lineage: Vec<String>,
    /// What keeps unattended runs away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
}

/// What one run did to one cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revision {
    /// The run's number.
    pub run: u64,
    /// Who ran it.
    pub user: String,
    /// On which machine.
    pub host: String,
    /// When it started. Two narrowed runs can have the same number, and this tells them apart.
    pub started: Timestamp,
    /// When it ended, unless it was interrupted.
    pub ended: Option<Timestamp>,
    /// The files that it applied or went back to.
    pub files: Fingerprint,
    /// The version of each chart, by source.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, String>,
    /// For a rollback, the run that it went back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restores: Option<u64>,
    /// For a rollback that was given no run, the one that it undid. With it, an interrupted one can be finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<u64>,
    /// Whether the run left out some of the stack's sites or resources.
    pub narrowed: bool,
    /// How it came out here.
    pub verdict: Verdict,
    /// How it came out as a whole, unless it succeeded. A site that it could not reach has no revision to say so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overall: Option<Verdict>,
    /// The counts of its changes here.
    pub summary: Summary,
    /// Whether it changed anything here, or took over from a run that had.
    pub changed: bool,
    /// Whether it brought the same resources as the revision before it, as when drift is mended.
    pub repeat: bool,
    /// Whether it waited for every object.
    pub waited: bool,
    /// The objects that were not ready before it, by kind, namespace and name.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub broken: BTreeSet<String>,
    /// The objects that it left not ready.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub blamed: BTreeSet<String>,
    /// The resources that it took over, each as a short digest, since there may be thousands.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub adopted: BTreeSet<String>,
    /// Where its resources are.
    #[serde(flatten)]
    pub content: Content,
}

/// What a revision holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    /// Of the masked resources.
    pub digest: String,
    /// The run whose ConfigMaps have them. They are named before they are written, so that a kill strands none.
    pub resources: Option<u64>,
    /// For each namespace, the run whose Secret has the values of the Secrets there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, u64>,
    /// Whether its run covered only some of the resources, so that the others are those of the revision before.
    pub partial: bool,
}

/// How a run came out on one cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It is under way, or it ended before it could tell.
    #[default]
    Unfinished,
    /// All was written, became ready and soaked.
    Succeeded,
    /// Something failed, here or in the same rollout.
    Failed,
}

/// Tells one version of a stack's files from another, as far as one cluster is concerned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Fingerprint {
    /// The commit that they are from.
    pub commit: Option<String>,
    /// Whether they have changes that the commit lacks.
    pub dirty: bool,
    /// When the commit was made, in seconds.
    pub commit_time: Option<i64>,
    /// The digest of the cluster's resources, masked.
    pub masked: String,
}

/// Keeps unattended runs from bringing back files that were rolled back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// What happened.
    pub cause: Cause,
    /// To which files. The first release left no trace of its own.
    pub files: Option<Fingerprint>,
    /// In which run.
    pub run: u64,
    /// When.
    pub time: Timestamp,
}

/// Why there is a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The files failed, and the run took them back.
    Failed,
    /// A person rolled them back.
    Person,
}

/// A run's entry, and what comes with it.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// The revision.
    pub revision: Revision,
    /// The ancestors of its commit, newest first.
    pub ancestors: Vec<String>,
    /// Whether the checkout lacks some of them.
    pub is_shallow: bool,
    /// The pause that it sets.
    pub pause: Option<Pause>,
}

impl Verdict {
    /// The word for it, as in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unfinished => "unfinished",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
        }
    }
}

impl Revision {
    /// Whether it succeeded.
    pub fn is_good(&self) -> bool {
        self.verdict == Verdict::Succeeded
    }

    /// Tells its run from every other, and sorts the later ones last.
    pub fn id(&self) -> (u64, Timestamp) {
        (self.run, self.started)
    }

    /// Whether an object that is not ready when the next run begins was broken before it, and not by a rollout that is
    /// still under way. `has_worked` says whether the object's present version has ever been ready.
    pub fn excuses(&self, object: &str, has_worked: bool) -> bool {
        match self.verdict {
            _ if self.broken.contains(object) => true,
            Verdict::Unfinished => false,
            Verdict::Succeeded => has_worked || self.waited,
            Verdict::Failed => has_worked && !self.blamed.contains(object),
        }
    }
}

impl Fingerprint {
    /// The commit as history shows it.
    pub fn label(&self) -> Option<String> {
        self.commit.as_ref().map(|commit| format!("{commit}{}", if self.dirty { "-dirty" } else { "" }))
    }
}

impl Content {
    /// Whether the two have the same resources and the same Secrets.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.digest, &self.secrets) == (&other.digest, &other.secrets)
    }
}

impl History {
    /// Reads the inventory's key. On failure, says whether a newer release wrote it.
    pub(crate) fn parse(text: &str) -> Result<Self, bool> {
        let value: serde_json::Value = serde_json::from_str(text).map_err(|_| false)?;
        match value["format"].as_u64() {
            Some(format) if format > FORMAT.into() => Err(true),
            _ => serde_json::from_value(value).map_err(|_| false),
        }
    }

    pub(crate) fn to_text(&self) -> String {
        let mut value = serde_json::json!(self);
        value["format"] = FORMAT.into();
        value.to_string()
    }

    /// The revisions that are not repeats, newest first.
    pub fn distinct(&self) -> impl Iterator<Item = &Revision> + Clone {
        self.revisions.iter().rev().filter(|revision| !revision.repeat)
    }

    /// The revision that the cluster has, or was on its way to.
    pub fn head(&self) -> Option<&Revision> {
        self.distinct().next()
    }

    /// The latest revision that succeeded.
    pub fn last_good(&self) -> Option<&Revision> {
        self.distinct().find(|revision| revision.is_good())
    }

    /// The files that the cluster runs.
    pub fn running(&self) -> Option<&Fingerprint> {
        self.revisions.last().map(|revision| &revision.files)
    }

    /// Whether one commit is known to be an ancestor of the other.
    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        self.place(older).zip(self.place(newer)).is_some_and(|(older, newer)| older > newer)
    }

    /// Whether a later commit than this one has come here, even if that was rolled back.
    pub fn has_passed(&self, commit: &str) -> bool {
        self.place(commit).is_some_and(|place| place > 0)
    }

    fn place(&self, commit: &str) -> Option<usize> {
        self.lineage.iter().position(|short| commit.starts_with(short))
    }

    /// Adds a run's entry, or replaces the one that the run made before.
    pub fn enter(&mut self, entry: &Entry) {
        let revision = &entry.revision;
        if entry.pause.is_some() {
            self.pause.clone_from(&entry.pause);
        }
        if let Some(earlier) = self.revisions.iter_mut().find(|it| it.id() == revision.id()) {
            return earlier.clone_from(revision);
        }
        if revision.restores.is_none() {
            self.trace(entry);
            if !revision.repeat {
                self.pause.clone_from(&entry.pause);
            }
        }
        self.first_run.get_or_insert(revision.run);
        self.revisions.push(revision.clone());
    }

    fn trace(&mut self, Entry { revision, ancestors, is_shallow, .. }: &Entry) {
        let Some(commit) = revision.files.commit.as_ref().filter(|commit| self.place(commit).is_none()) else { return };
        let short = |commit: &String| commit.chars().take(SHORT_COMMIT).collect::<String>();
        let mut lineage: Vec<_> = [commit].into_iter().chain(ancestors).map(short).collect();
        // A shallow checkout cannot say that it descends from what came before, so its date has to.
        let follows = self.lineage.first().is_some_and(|latest| lineage.contains(latest))
            || (*is_shallow && self.running().is_some_and(|it| it.commit_time <= revision.files.commit_time));
        if follows {
            self.lineage.retain(|known| !lineage.contains(known));
            lineage.append(&mut self.lineage);
        }
        lineage.truncate(COMMITS_KEPT);
        self.lineage = lineage;
    }

    /// Drops the oldest revisions, but never the last good one.
    pub(crate) fn trim(&mut self) {
        let (last_good, mut counts) = (self.last_good().cloned(), [0; 2]);
        let mut kept: Vec<Revision> = Vec::new();
        for revision in std::mem::take(&mut self.revisions).into_iter().rev() {
            let is_retried =
                |later: &Revision| !later.repeat && later.files == revision.files && later.restores.is_none();
            let is_minor = revision.repeat || (!revision.is_good() && kept.iter().any(is_retried));
            let count = &mut counts[usize::from(is_minor)];
            *count += 1;
            if *count <= (if is_minor { MINOR_KEPT } else { KEPT }) || last_good.as_ref() == Some(&revision) {
                kept.push(revision);
            }
        }
        self.revisions = kept.into_iter().rev().collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(run: u64, commit: &str, verdict: Verdict) -> Entry {
        let files = Fingerprint { commit: Some(commit.into()), ..Fingerprint::default() };
        Entry { revision: Revision { run, files, verdict, ..Revision::default() }, ..Entry::default() }
    }

    fn runs_after(entries: impl IntoIterator<Item = Entry>) -> Vec<u64> {
        let mut history = History::default();
        for entry in entries {
            history.enter(&entry);
            history.trim();
        }
        history.revisions.iter().map(|revision| revision.run).collect()
    }

    #[test]
    fn ten_are_kept_and_always_the_last_good_one() {
        let verdict = |run| if run <= 2 { Verdict::Succeeded } else { Verdict::Failed };
        let kept = runs_after((1..=20).map(|run| entry(run, &format!("c{run}"), verdict(run))));
        assert_eq!(kept, [2, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]);
    }

    #[test]
    fn mending_and_retrying_push_out_no_release() {
        let releases = || (1..=3).map(|run| entry(run, &format!("c{run}"), Verdict::Succeeded));
        let mend = |run| Entry {
            revision: Revision { repeat: true, ..entry(run, "c3", Verdict::Succeeded).revision },
            ..Entry::default()
        };
        assert_eq!(runs_after(releases().chain((4..=50).map(mend))), [1, 2, 3, 48, 49, 50]);
        let retries = (4..=50).map(|run| entry(run, "bad", Verdict::Failed));
        assert_eq!(runs_after(releases().chain(retries)), [1, 2, 3, 47, 48, 49, 50]);
    }

    #[test]
    fn shallow_checkouts_add_up_to_a_line_of_commits() {
        let mut history = History::default();
        for (run, commit, parent, time) in [(1, "b", "a", 10), (2, "e", "d", 40)] {
            let mut entry =
                Entry { ancestors: vec![parent.into()], is_shallow: true, ..entry(run, commit, Verdict::Succeeded) };
            entry.revision.files.commit_time = Some(time);
            history.enter(&entry);
        }
        assert!(["a", "b", "d"].iter().all(|old| history.is_ancestor(old, "e")));
        assert!(!history.is_ancestor("e", "b") && !history.is_ancestor("e", "e") && !history.is_ancestor("x", "e"));
        history.enter(&Entry { ancestors: vec!["a".into()], ..entry(3, "other-branch", Verdict::Succeeded) });
        assert!(!history.is_ancestor("e", "other-branch"));
    }

    #[test]
    fn only_what_worked_or_was_known_to_be_broken_is_excused() {
        let after = |verdict, waited| {
            let (broken, blamed) = (["broken".into()].into(), ["blamed".into()].into());
            let revision = Revision { verdict, waited, broken, blamed, ..Revision::default() };
            [("broken", false), ("blamed", true), ("other", true), ("other", false)]
                .map(|(object, has_worked)| revision.excuses(object, has_worked))
        };
        assert_eq!(after(Verdict::Failed, true), [true, false, true, false]);
        assert_eq!(after(Verdict::Unfinished, true), [true, false, false, false]);
        assert_eq!((after(Verdict::Succeeded, true)[3], after(Verdict::Succeeded, false)[3]), (true, false));
    }

    #[test]
    fn the_first_format_is_read_and_a_later_one_refused() {
        let history = History::parse(include_str!("../../tests/revisions-1.json")).unwrap();
        assert_eq!((history.head().unwrap().restores, history.last_good().unwrap().run), (Some(1), 3));
        assert_eq!(history.head().unwrap().content.secrets["till"], 1);
        assert_eq!(history.pause.as_ref().unwrap().cause, Cause::Failed);
        assert_eq!(History::parse(&history.to_text()), Ok(history));
        assert_eq!(History::parse(r#"{"format": 2}"#), Err(true));
    }
}
