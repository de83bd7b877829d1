//! A plan as text: its target, a line for each change, and the counts.

use std::collections::HashMap;

use anstyle::Style;
use windlass_driver::{Report, ReportedChange};
use windlass_engine::{Action, Outcome, Summary};

use super::{Text, count, field, style};

/// Notes are aligned after addresses up to this long.
const WIDEST_ALIGNED_ADDRESS: usize = 56;
const MOST_NAMED_CLUSTERS: usize = 6;
pub(super) const TO_DO_WORDS: [&str; 5] = ["to create", "to update", "to replace", "to delete", "to run"];
pub(super) const DONE_WORDS: [&str; 5] = ["created", "updated", "replaced", "deleted", "ran"];

/// The same change on one or more clusters.
pub(super) struct Group<'a> {
    pub change: &'a ReportedChange,
    clusters: Vec<&'a str>,
}

impl Group<'_> {
    /// The address, without its prefix if the change is on several clusters.
    pub fn address(&self) -> &str {
        if self.clusters.len() > 1 { without_cluster(self.change) } else { &self.change.address }
    }

    /// What is worth saying beside the address, and whether it calls for the reader's attention.
    pub fn notes(&self) -> Vec<(String, bool)> {
        let change = self.change;
        let mut notes = Vec::new();
        if self.clusters.len() > 1 {
            let names = if self.clusters.len() <= MOST_NAMED_CLUSTERS {
                format!(" ({})", self.clusters.join(", "))
            } else {
                String::new()
            };
            notes.push((format!("on {}{names}", count(self.clusters.len(), "cluster")), false));
        }
        match change.action {
            Action::Enroll | Action::Unenroll => notes.push((change.action.name().to_owned(), false)),
            Action::Release => notes.push(("released: it stays, and is no longer managed".into(), false)),
            Action::Update | Action::Replace | Action::Run => notes.push((change.reason.clone(), false)),
            // The first reason goes without saying, or its consent gives it.
            Action::Adopt | Action::Delete => {
                notes.extend(change.reason.split_once("; ").map(|(_, more)| (more.to_owned(), false)))
            }
            Action::Create | Action::Refresh => {}
        }
        notes.extend(
            change.needs.iter().zip(&change.because).map(|(flag, because)| (format!("needs {flag}: {because}"), true)),
        );
        match change.result {
            Some(Outcome::Failed) => notes.push(("failed".into(), true)),
            Some(Outcome::Skipped) => notes.push(("skipped".into(), true)),
            Some(Outcome::Done) | None => {}
        }
        notes
    }
}

fn without_cluster(change: &ReportedChange) -> &str {
    change.cluster.as_ref().and_then(|cluster| change.address.get(cluster.len() + 1..)).unwrap_or(&change.address)
}

/// The changes in order, with those that differ only in their cluster as one.
pub(super) fn groups<'a>(changes: impl IntoIterator<Item = &'a ReportedChange>) -> Vec<Group<'a>> {
    let likeness =
        |change: &'a ReportedChange| (change.action, &change.reason, &change.because, &change.fields, change.result);
    let mut groups: Vec<Group<'a>> = Vec::new();
    let mut by_address: HashMap<&str, Vec<usize>> = HashMap::new();
    for change in changes {
        let same_address = by_address.entry(without_cluster(change)).or_default();
        let twin = same_address
            .iter()
            .find(|&&group| change.cluster.is_some() && likeness(groups[group].change) == likeness(change));
        match twin {
            Some(&group) => groups[group].clusters.extend(change.cluster.as_deref()),
            None => {
                same_address.push(groups.len());
                groups.push(Group { change, clusters: change.cluster.as_deref().into_iter().collect() });
            }
        }
    }
    groups
}

pub(super) fn sign(action: Action) -> (&'static str, Style) {
    match action {
        Action::Create | Action::Enroll => ("+", style::GOOD),
        Action::Update | Action::Adopt | Action::Release | Action::Refresh => ("~", style::CAUTION),
        Action::Run => (">", style::CAUTION),
        Action::Replace => ("±", style::BAD),
        Action::Delete | Action::Unenroll => ("-", style::BAD),
    }
}

pub fn plan(report: &Report, _full: bool) -> Text {
    let mut text = Text::default();
    heading(&mut text, report.stack.as_deref(), report.target.as_deref());
    if !report.changes.is_empty() {
        changes(&mut text, &report.changes, true);
        text.line("");
    }
    for line in unchecked(&report.changes) {
        text.styled(style::FAINT, line).line("");
    }
    text.styled(style::STRONG, verdict(report)).line("");
    text
}

/// A plan's counts, which must not pass for the whole story when something could not be planned.
pub(super) fn verdict(report: &Report) -> String {
    counts(&report.summary, TO_DO_WORDS)
        + if report.failed() { "; the plan is incomplete because of errors" } else { "" }
}

pub(super) fn heading(text: &mut Text, stack: Option<&str>, target: Option<&str>) {
    text.styled(style::STRONG, stack.unwrap_or("(no name)"));
    text.line(
        target.filter(|target| !target.is_empty()).map(|target| format!(" → {}", target.trim())).unwrap_or_default(),
    )
    .line("");
}

/// Adds a line for each change, and below it the fields if they are wanted.
pub(super) fn changes<'a>(text: &mut Text, changes: impl IntoIterator<Item = &'a ReportedChange>, with_fields: bool) {
    let groups = groups(changes);
    let widths = groups.iter().filter(|group| !group.notes().is_empty()).map(|group| group.address().chars().count());
    let width = widths.filter(|width| *width <= WIDEST_ALIGNED_ADDRESS).max().unwrap_or(0);
    for group in &groups {
        let (sign, colour) = sign(group.change.action);
        text.plain("  ").styled(colour, sign).plain(" ").plain(group.address());
        for (number, (note, is_urgent)) in group.notes().into_iter().enumerate() {
            let gap = if number == 0 {
                " ".repeat(width.saturating_sub(group.address().chars().count()) + 3)
            } else {
                "; ".into()
            };
            text.plain(gap).styled(if is_urgent { style::CAUTION } else { style::FAINT }, note);
        }
        text.line("");
        for line in group.change.fields.iter().filter(|_| with_fields).flat_map(field::lines) {
            let (sign, colour, line) = line.parts();
            text.plain("      ").styled(colour, format!("{sign}{line}")).line("");
        }
    }
}

/// A sentence for each reason why the server could not judge some changes.
pub(super) fn unchecked(changes: &[ReportedChange]) -> Vec<String> {
    let mut by_reason: Vec<(&str, Vec<&str>)> = Vec::new();
    for (reason, change) in changes.iter().filter_map(|change| Some((change.unchecked.as_deref()?, change))) {
        match by_reason.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, addresses)) => addresses.push(&change.address),
            None => by_reason.push((reason, vec![&change.address])),
        }
    }
    let sentence = |(reason, addresses): (&str, Vec<&str>)| {
        let others = if addresses.len() > 1 { format!(" and {} more", addresses.len() - 1) } else { String::new() };
        format!("unchecked until apply: {}{others} ({reason})", addresses[0])
    };
    by_reason.into_iter().map(sentence).collect()
}

/// The counts that are not zero, with the given words for creates, updates, replaces, deletes and hooks.
pub(super) fn counts(summary: &Summary, words: [&str; 5]) -> String {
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
