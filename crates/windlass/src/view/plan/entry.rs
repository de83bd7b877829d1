//! Changes as a reader meets them: what is equal across sites or resources stands once.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;
use windlass_driver::{ReportedChange, ReportedDrift};
use windlass_engine::{Action, Outcome};
use windlass_model::FieldChange;

use super::essentials::{essentials, everything};
use super::labels::Widespread;
use super::line::{Block, Ink, Line, Role};
use super::places::Places;
use super::{crd, field};
use crate::view::text::one_line;
use crate::view::{Tone, count, grouped, unique};

/// The names of an entry's resources fill rows of this width, and this many rows without `--full`.
const ROW_OF_NAMES: usize = 100;
const MOST_ROWS_OF_NAMES: usize = 3;

/// How much is shown below each change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Nothing,
    Essentials,
    Everything,
}

/// Something to say beside an address.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Note {
    pub text: String,
    pub is_urgent: bool,
}

/// The same action on one or more resources, on one or more clusters.
pub struct Entry<'a> {
    pub source: Option<&'a str>,
    /// `None` for drift.
    pub action: Option<Action>,
    /// The first resource's whole address.
    address: &'a str,
    /// The addresses without their clusters.
    pub resources: Vec<&'a str>,
    pub clusters: Vec<&'a str>,
    /// The clusters, and the sites of Google's resources.
    pub sites: Vec<&'a str>,
    pub notes: Vec<Note>,
    pub parts: Vec<Part<'a>>,
    pub is_unchecked: bool,
    /// The widespread label that this entry is about.
    label: Option<Rc<Block>>,
}

/// Some of an entry's lines.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Part<'a> {
    /// The clusters that they hold for, unless that is all of the entry's.
    pub only_on: Vec<&'a str>,
    pub blocks: Vec<Rc<Block>>,
}

impl Entry<'_> {
    pub fn title(&self) -> String {
        match (&self.resources[..], self.clusters.len()) {
            ([_], 0 | 1) => one_line(self.address),
            ([resource], _) => one_line(resource),
            (resources, _) => count(resources.len(), "resource"),
        }
    }

    /// Where it happens, unless the title says so.
    pub fn place(&self, places: &Places) -> Option<String> {
        (self.clusters.len() > 1 || self.resources.len() > 1).then(|| places.describe(&self.clusters)).flatten()
    }

    pub fn sign(&self) -> (&'static str, Tone) {
        match self.action {
            Some(Action::Create | Action::Enroll) => ("+", Tone::Good),
            Some(Action::Update | Action::Adopt | Action::Release | Action::Refresh) => ("~", Tone::Caution),
            Some(Action::Run) => (">", Tone::Info),
            Some(Action::Replace) => ("±", Tone::Bad),
            Some(Action::Delete | Action::Unenroll) => ("-", Tone::Bad),
            None => ("!", Tone::Caution),
        }
    }

    /// Whether it destroys something, needs a consent or has failed.
    pub fn is_weighty(&self) -> bool {
        self.sign().1 == Tone::Bad || self.notes.iter().any(|note| note.is_urgent)
    }

    /// All that stands below the title, where nothing can be folded.
    pub fn lines(&self, places: &Places) -> Vec<Line> {
        let mut lines = self.names(if places.full { usize::MAX } else { MOST_ROWS_OF_NAMES });
        for Part { only_on, blocks } in &self.parts {
            let own = blocks.iter().flat_map(|block| block.first(if places.full { usize::MAX } else { block.brief }));
            let Some(place) = places.describe(only_on) else {
                lines.extend(own);
                continue;
            };
            let behind = |start: &str, line: Line| {
                let start = Line::new(line.role, "").and(Ink::Faint, start);
                line.spans.iter().fold(start, |line, (ink, text)| line.and(*ink, text))
            };
            match own.collect::<Vec<_>>() {
                own if own.len() == 1 => lines.extend(own.into_iter().map(|line| behind(&format!("{place}: "), line))),
                own => {
                    lines.push(Line::new(Role::Remark, &format!("{place}:")));
                    lines.extend(own.into_iter().map(|line| behind("  ", line)));
                }
            }
        }
        lines
    }

    fn names(&self, most_rows: usize) -> Vec<Line> {
        let mut rows: Vec<String> = Vec::new();
        for (number, name) in self.resources.iter().enumerate().filter(|_| self.resources.len() > 1) {
            let is_last_row = rows.len() == most_rows;
            match rows.last_mut() {
                Some(row) if row.len() + name.len() < ROW_OF_NAMES => *row += &format!(", {name}"),
                Some(row) if is_last_row => {
                    *row += &format!(" and {} more", self.resources.len() - number);
                    break;
                }
                last => {
                    last.into_iter().for_each(|row| row.push(','));
                    rows.push((*name).to_owned());
                }
            }
        }
        rows.iter().map(|row| Line::new(Role::Remark, row)).collect()
    }
}

/// The entries for some changes: the widespread labels, and then the rest in the order of its first change.
pub fn of_changes<'a>(changes: &[&'a ReportedChange], detail: Detail) -> Vec<Entry<'a>> {
    let labels = if detail == Detail::Essentials { Widespread::among(changes) } else { Widespread::default() };
    let mut blocks = Blocks::new(detail);
    let (mut relabelled, mut others) = (Vec::new(), Vec::new());
    for &change in changes {
        let mut fields = Vec::new();
        for field in &change.fields {
            match labels.line_for(change, field) {
                Some(label) => {
                    let plain = Entry::of(change, Action::Update, vec![label.clone()]);
                    relabelled.push(Entry { label: Some(label), notes: notes(change, false), ..plain });
                }
                None => fields.push(field),
            }
        }
        let is_only_relabelled = fields.is_empty() && !change.fields.is_empty();
        if !(is_only_relabelled && change.action == Action::Update && change.needs.is_empty()) {
            others.push(Entry::of(change, change.action, blocks.of(change, fields)));
        }
    }
    let relabelled = across_resources(across_sites(relabelled));
    let together = grouped(relabelled, |it| (it.source, it.notes.clone(), it.resources.clone(), it.clusters.clone()));
    let relabelled = together.into_iter().filter_map(|labels| merge(labels, |all, next| all.parts.extend(next.parts)));
    relabelled.chain(across_resources(across_sites(others))).collect()
}

/// The entries for what people have added by hand.
pub fn of_drift(drift: &[ReportedDrift], full: bool) -> Vec<Entry<'_>> {
    let entries = drift.iter().map(|one| {
        let block = Rc::new(field::drifted(&one.field, full).into());
        Entry::new(&one.address, &one.resource, one.cluster.as_deref(), vec![block])
    });
    across_sites(entries.collect())
}

impl<'a> Entry<'a> {
    fn new(address: &'a str, resource: &'a str, cluster: Option<&'a str>, blocks: Vec<Rc<Block>>) -> Self {
        Self {
            source: None,
            action: None,
            address,
            // Earlier releases recorded only the whole address.
            resources: vec![if resource.is_empty() { address } else { resource }],
            clusters: cluster.into_iter().collect(),
            sites: cluster.into_iter().collect(),
            notes: Vec::new(),
            parts: vec![Part { only_on: Vec::new(), blocks }],
            is_unchecked: false,
            label: None,
        }
    }

    fn of(change: &'a ReportedChange, action: Action, blocks: Vec<Rc<Block>>) -> Self {
        Self {
            source: change.source.as_deref(),
            action: Some(action),
            sites: change.site.as_deref().or(change.cluster.as_deref()).into_iter().collect(),
            notes: notes(change, true),
            is_unchecked: change.unchecked.is_some(),
            ..Self::new(&change.address, &change.resource, change.cluster.as_deref(), blocks)
        }
    }
}

fn notes(change: &ReportedChange, with_consents: bool) -> Vec<Note> {
    let note = |text: &str, is_urgent| Note { text: one_line(text), is_urgent };
    let about = match change.action {
        Action::Create | Action::Refresh => "",
        Action::Enroll | Action::Unenroll => change.action.name(),
        Action::Release => "released: it stays, and is no longer managed",
        Action::Update | Action::Adopt | Action::Replace | Action::Delete | Action::Run => &change.reason,
    };
    let mut notes: Vec<_> = (!about.is_empty()).then(|| note(about, false)).into_iter().collect();
    let consents = change.needs.iter().zip(&change.because).filter(|_| with_consents);
    notes.extend(consents.map(|(flag, because)| note(&format!("needs {flag}: {because}"), true)));
    match change.result {
        Some(Outcome::Failed) => notes.push(note("failed", true)),
        Some(Outcome::Skipped) => notes.push(note("skipped", true)),
        Some(Outcome::Done) | None => {}
    }
    notes
}

/// Makes one entry of each resource's entries. Lines that only some clusters have are set apart.
fn across_sites<'a>(entries: Vec<Entry<'a>>) -> Vec<Entry<'a>> {
    let likeness = |it: &Entry<'a>| (it.source, it.resources[0], it.action, it.notes.clone(), it.label.clone());
    let as_one = |mut entries: Vec<Entry<'a>>| {
        let mut found = Vec::new();
        for entry in &mut entries {
            let cluster = entry.clusters.first().copied();
            found.extend(entry.parts.drain(..).flat_map(|part| part.blocks).map(|block| (block, cluster)));
        }
        let mut entry = merge(entries, |all, next| all.clusters.extend(next.clusters))?;
        entry.clusters = unique(entry.clusters);
        let spread = grouped(found, |(block, _)| block.clone()).into_iter().map(|same| {
            let clusters = unique(same.iter().filter_map(|(_, cluster)| *cluster));
            (same[0].0.clone(), if clusters.len() == entry.clusters.len() { Vec::new() } else { clusters })
        });
        let part = |same: Vec<(Rc<Block>, Vec<&'a str>)>| Part {
            only_on: same[0].1.clone(),
            blocks: same.into_iter().map(|(block, _)| block).collect(),
        };
        let mut parts: Vec<_> = grouped(spread, |(_, clusters)| clusters.clone()).into_iter().map(part).collect();
        parts.sort_by_key(|part| !part.only_on.is_empty());
        Some(Entry { parts, ..entry })
    };
    grouped(entries, likeness).into_iter().filter_map(as_one).collect()
}

/// Makes one entry of equal updates. What is created, deleted or needs a consent always keeps a line of its own.
fn across_resources<'a>(entries: Vec<Entry<'a>>) -> Vec<Entry<'a>> {
    let likeness = |(number, it): &(usize, Entry<'a>)| {
        let is_plain = it.action == Some(Action::Update) && !it.parts.is_empty() && !it.is_weighty();
        if is_plain || it.label.is_some() {
            Ok((it.source, it.notes.clone(), it.clusters.clone(), it.parts.clone()))
        } else {
            Err(*number)
        }
    };
    let as_one = |same: Vec<(usize, Entry<'a>)>| {
        merge(same.into_iter().map(|(_, entry)| entry).collect(), |all, next| all.resources.extend(next.resources))
    };
    grouped(entries.into_iter().enumerate(), likeness).into_iter().filter_map(as_one).collect()
}

fn merge<'a>(entries: Vec<Entry<'a>>, add: impl Fn(&mut Entry<'a>, Entry<'a>)) -> Option<Entry<'a>> {
    let mut merged = entries.into_iter().reduce(|mut all, mut next| {
        all.sites.append(&mut next.sites);
        all.is_unchecked |= next.is_unchecked;
        add(&mut all, next);
        all
    })?;
    merged.sites = unique(merged.sites);
    Some(merged)
}

type Values<'a> = (&'a str, &'a Value, &'a Value);

/// Makes the lines of changes, and remembers them: 200 sites should not cost 200 diffs.
struct Blocks<'a> {
    detail: Detail,
    fields: HashMap<Values<'a>, Rc<Block>>,
    schemas: HashMap<Vec<Values<'a>>, Vec<Rc<Block>>>,
    objects: HashMap<(&'a Value, Role), Rc<Block>>,
}

impl<'a> Blocks<'a> {
    fn new(detail: Detail) -> Self {
        Self { detail, fields: HashMap::new(), schemas: HashMap::new(), objects: HashMap::new() }
    }

    fn of(&mut self, change: &'a ReportedChange, mut fields: Vec<&'a FieldChange>) -> Vec<Rc<Block>> {
        let values = |field: &'a FieldChange| (field.path.as_str(), &field.before, &field.after);
        let whole = match change.action {
            Action::Create | Action::Enroll | Action::Run => Some(Role::Added),
            Action::Delete | Action::Unenroll => Some(Role::Removed),
            Action::Update | Action::Adopt | Action::Replace | Action::Release | Action::Refresh => None,
        };
        let mut blocks = match (self.detail, whole, change.before.as_deref(), change.object.as_deref()) {
            (Detail::Nothing, ..) => return Vec::new(),
            (Detail::Essentials, Some(_), _, Some(object)) => essentials(object).into_iter().map(Rc::new).collect(),
            (Detail::Everything, Some(role), _, Some(object)) => {
                vec![self.objects.entry((object, role)).or_insert_with(|| everything(object, role).into()).clone()]
            }
            (Detail::Essentials, None, Some(before), Some(after)) if crd::is_definition(after) => {
                let covered: Vec<_> = fields.iter().copied().filter(|field| crd::covers(field)).map(values).collect();
                let sum_up = || crd::summary(before, after).into_iter().map(Rc::new).collect();
                let summary = if covered.is_empty() {
                    Vec::new()
                } else {
                    self.schemas.entry(covered).or_insert_with(sum_up).clone()
                };
                fields.retain(|field| summary.is_empty() || !crd::covers(field));
                summary
            }
            _ => Vec::new(),
        };
        let full = self.detail == Detail::Everything;
        for field in fields {
            blocks.push(self.fields.entry(values(field)).or_insert_with(|| field::changed(field, full).into()).clone());
        }
        blocks
    }
}
