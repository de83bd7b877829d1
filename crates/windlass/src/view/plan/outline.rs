//! What a plan has to say, in the order in which it is said. Text, Markdown and HTML all draw this.

use windlass_driver::{Report, ReportedChange, ReportedSite, SiteState};
use windlass_engine::{Outcome, Summary};
use windlass_model::Code;

use super::effects::{Effect, effects};
use super::entry::{self, Detail, Entry};
use super::places::Places;
use crate::view::text::{clip, one_line, some_of};
use crate::view::{Tone, count, grouped, unique};

pub const TO_DO_WORDS: [&str; 5] = ["to create", "to update", "to replace", "to delete", "to run"];
pub const DONE_WORDS: [&str; 5] = ["created", "updated", "replaced", "deleted", "ran"];
const MOST_REASONS: usize = 8;
const MOST_NAMED_SITES: usize = 12;
const LONGEST_REASON: usize = 200;

pub struct Outline<'a> {
    pub report: &'a Report,
    pub places: Places<'a>,
    pub effects: Vec<Effect<'a>>,
    pub sources: Vec<Source<'a>>,
    pub drift: Vec<Entry<'a>>,
}

/// The changes of one source.
pub struct Source<'a> {
    /// `None` if it is the only one, and is just the stack's folder.
    pub name: Option<String>,
    pub entries: Vec<Entry<'a>>,
}

impl<'a> Outline<'a> {
    pub fn new(report: &'a Report, full: bool) -> Self {
        let changes: Vec<_> = report.changes.iter().collect();
        let entries = entry::of_changes(&changes, if full { Detail::Everything } else { Detail::Essentials });
        let mut sources = grouped(entries, |entry| entry.source);
        let order = unique(changes.iter().map(|change| change.source.as_deref()));
        let order: std::collections::HashMap<_, _> = order.into_iter().zip(0..).collect();
        sources.sort_by_key(|entries| order.get(&entries[0].source).copied().unwrap_or(0usize));
        let is_alone = sources.len() == 1;
        let source = |entries: Vec<Entry<'a>>| {
            let name = match entries[0].source {
                None | Some("" | ".") if is_alone => None,
                None => Some("(other)".into()),
                Some("" | ".") => Some("(this folder)".into()),
                Some(name) => Some(one_line(name)),
            };
            Source { name, entries }
        };
        let sites = report.sites.iter().map(|site| site.name.as_str());
        Self {
            report,
            places: Places { all: unique(sites.chain(changes.iter().filter_map(|it| it.cluster.as_deref()))), full },
            effects: effects(&report.effects),
            sources: sources.into_iter().map(source).collect(),
            drift: entry::of_drift(&report.drift, full),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.sources.iter().flat_map(|source| &source.entries)
    }

    /// What is to be done, or after a run what was done, with the words for it.
    pub fn summary(&self) -> (Summary, [&'static str; 5]) {
        let Report { run, summary, changes, .. } = self.report;
        let done = changes.iter().filter(|change| change.result == Some(Outcome::Done)).map(|change| change.action);
        if run.is_some() { (Summary::new(done, summary.unchanged), DONE_WORDS) } else { (*summary, TO_DO_WORDS) }
    }

    /// How many of a run's changes did not come about.
    pub fn left_to_do(&self) -> usize {
        let changes = self.report.changes.iter().filter(|_| self.report.run.is_some());
        changes.filter(|change| change.result != Some(Outcome::Done)).count()
    }

    /// The counts, which must not pass for the whole story when something could not be planned.
    pub fn verdict(&self) -> String {
        let report = self.report;
        let (summary, words) = self.summary();
        let counts = counts(&summary, words);
        if let Some(run) = report.run {
            let (left, ended) = (self.left_to_do(), if report.failed() { "failed" } else { "done" });
            return match left {
                0 => format!("Run {run} {ended}: {counts}"),
                _ if left == report.changes.len() => format!("Run {run} {ended}: {left} left to do"),
                _ => format!("Run {run} {ended}: {counts}, {left} left to do"),
            };
        }
        let mut errors = report.problems.iter().filter(|problem| problem.is_error());
        let is_incomplete = errors.any(|error| ![Code::Effect, Code::NeedsConsent].contains(&error.code));
        let unreachable = report.sites.iter().filter(|site| site.state == SiteState::Unreachable).count();
        match (is_incomplete, report.failed()) {
            (true, _) if report.changes.is_empty() => "The plan is incomplete because of errors".into(),
            (true, _) => format!("{counts}; the plan is incomplete because of errors"),
            (false, true) => format!("{counts}; the plan is refused"),
            (false, false) if unreachable > 0 => format!("{counts}; {} not planned", count(unreachable, "cluster")),
            (false, false) => counts,
        }
    }

    /// A sentence for the sites that are out of the ordinary, by their state and its reason.
    pub fn site_notes(&self) -> Vec<(Tone, String)> {
        let unusual =
            self.report.sites.iter().filter(|site| !matches!(site.state, SiteState::Planned | SiteState::Done));
        let sentence = |sites: &[&ReportedSite], reason: Option<&str>| {
            let names: Vec<_> = sites.iter().map(|site| &site.name).collect();
            let names = some_of(&names, if self.places.full { usize::MAX } else { MOST_NAMED_SITES });
            let reason = reason.map(|reason| format!(" ({})", clip(reason, LONGEST_REASON))).unwrap_or_default();
            let state = sites[0].state;
            let meaning = if state == SiteState::Held { ", so never written" } else { "" };
            (site_tone(state), one_line(&format!("{}{meaning}: {names}{reason}", state.name())))
        };
        let mut notes = Vec::new();
        for sites in grouped(unusual, |site| site.state.name()) {
            match grouped(sites.iter().copied(), |&site| site.reason.as_deref()) {
                reasons if reasons.len() > MOST_REASONS && !self.places.full => notes.push(sentence(&sites, None)),
                reasons => notes.extend(reasons.iter().map(|same| sentence(same, same[0].reason.as_deref()))),
            }
        }
        notes
    }

    /// The one reason, if there is one, for which the server has judged no change at all.
    pub fn all_unchecked(&self) -> Option<&'a str> {
        let [first, others @ ..] = &self.report.changes[..] else { return None };
        let is_shared = !others.is_empty() && others.iter().all(|change| change.unchecked == first.unchecked);
        first.unchecked.as_deref().filter(|_| is_shared)
    }

    /// A sentence for each reason why the server could not judge some changes.
    pub fn unchecked(&self) -> Vec<String> {
        if let Some(reason) = self.all_unchecked() {
            let changes = self.report.changes.len();
            return vec![one_line(&format!("not checked by the server: all {changes} changes ({reason})"))];
        }
        let sentence = |changes: Vec<&ReportedChange>| {
            let others = if changes.len() > 1 { format!(" and {} more", changes.len() - 1) } else { String::new() };
            let reason = changes[0].unchecked.as_deref().unwrap_or_default();
            one_line(&format!("unchecked until apply: {}{others} ({reason})", changes[0].address))
        };
        let unchecked = self.report.changes.iter().filter(|change| change.unchecked.is_some());
        grouped(unchecked, |&change| change.unchecked.as_deref()).into_iter().map(sentence).collect()
    }
}

pub fn site_tone(state: SiteState) -> Tone {
    match state {
        SiteState::Planned => Tone::Info,
        SiteState::Done => Tone::Good,
        SiteState::Held | SiteState::Skipped | SiteState::RolledBack => Tone::Caution,
        SiteState::Unreachable | SiteState::Failed => Tone::Bad,
    }
}

/// The counts that are not zero, with the given words for creates, updates, replaces, deletes and hooks.
pub fn counts(summary: &Summary, words: [&str; 5]) -> String {
    let numbers = [summary.create, summary.update, summary.replace, summary.delete, summary.run];
    let mut parts: Vec<_> = numbers
        .iter()
        .zip(words)
        .filter(|(number, _)| **number > 0)
        .map(|(number, word)| format!("{number} {word}"))
        .collect();
    if parts.is_empty() {
        parts.push("No changes".into());
    }
    parts.extend((summary.unchanged > 0).then(|| format!("{} unchanged", summary.unchanged)));
    parts.join(", ")
}
