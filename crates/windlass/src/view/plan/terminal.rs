//! A plan as text: its target, its effects, its changes by source, and the counts.

use anstyle::Style;
use windlass_driver::{Report, ReportedChange};

use super::Outline;
use super::effects::{Effect, fitting, tally};
use super::entry::{self, Detail, Entry};
use super::line::{Ink, Line, Role};
use super::places::Places;
use crate::view::text::one_line;
use crate::view::{Text, style};

/// Notes are aligned after addresses up to this long.
const WIDEST_ALIGNED_ADDRESS: usize = 56;
/// A small terminal, and the rows of it that the heading leaves for effects.
const SCREEN_ROWS: usize = 24;
const SCREEN_COLUMNS: usize = 100;
const ROWS_FOR_EFFECTS: usize = 19;

pub fn plan(report: &Report, full: bool) -> Text {
    let outline = Outline::new(report, full);
    let places = &outline.places;
    let mut text = Text::default();
    heading(&mut text, report.stack.as_deref(), report.target.as_deref());

    let indent = outline.effects.iter().map(|effect| effect.kind.name().len()).max().unwrap_or(0);
    let rows = |effect: &Effect| {
        let place = effect.place(places).map_or(0, |place| place.chars().count() + 3);
        (indent + 4 + effect.message.chars().count() + place).div_ceil(SCREEN_COLUMNS)
    };
    let (first, others) = fitting(&outline.effects, ROWS_FOR_EFFECTS, rows);
    if !first.is_empty() {
        effects(&mut text, "Effects", &first, indent, places);
        if !others.is_empty() {
            text.styled(style::FAINT, format!("  and more below the changes: {}", tally(&others))).line("");
        }
        text.line("");
    }
    for source in &outline.sources {
        if let Some(name) = source.name.as_deref().or((!first.is_empty()).then_some("Changes")) {
            text.styled(style::STRONG, name).line("");
        }
        entries(&mut text, &source.entries, places);
        text.line("");
    }
    if !outline.drift.is_empty() {
        text.styled(style::STRONG, "Drift").styled(style::FAINT, "   added by hand; an apply leaves it").line("");
        entries(&mut text, &outline.drift, places);
        text.line("");
    }
    if !others.is_empty() {
        effects(&mut text, "More effects", &others, indent, places);
        text.line("");
    }
    for (tone, note) in outline.site_notes() {
        text.styled(tone.style(), note).line("");
    }
    for line in outline.unchecked() {
        text.styled(style::FAINT, line).line("");
    }
    // Whoever is asked to approve a long plan sees only its end.
    if !first.is_empty() && text.rows() >= SCREEN_ROWS {
        let all: Vec<_> = outline.effects.iter().collect();
        text.styled(style::CAUTION, format!("effects, listed above: {}", tally(&all))).line("");
    }
    text.styled(style::STRONG, outline.verdict()).line("");
    text
}

pub fn heading(text: &mut Text, stack: Option<&str>, target: Option<&str>) {
    text.styled(style::STRONG, one_line(stack.unwrap_or("(no name)")));
    let target = target.map(str::trim).filter(|target| !target.is_empty());
    text.line(target.map(|target| format!(" → {}", one_line(target))).unwrap_or_default()).line("");
}

/// Adds a line for each change, and below it the fields if they are wanted.
pub fn changes<'a>(text: &mut Text, changes: impl IntoIterator<Item = &'a ReportedChange>, with_fields: bool) {
    let detail = if with_fields { Detail::Essentials } else { Detail::Nothing };
    entries(text, &entry::of_changes(&changes.into_iter().collect::<Vec<_>>(), detail), &Places::default());
}

fn effects(text: &mut Text, title: &str, effects: &[&Effect], indent: usize, places: &Places) {
    text.styled(style::STRONG, title).line("");
    for effect in effects {
        let kind = format!("{:indent$}", effect.kind.name());
        text.plain("  ").styled(effect.tone().style(), kind).plain("  ").plain(&effect.message);
        if let Some(place) = effect.place(places) {
            text.plain("   ").styled(style::FAINT, place);
        }
        text.line("");
    }
}

fn entries(text: &mut Text, entries: &[Entry], places: &Places) {
    let notes = |entry: &Entry| -> Vec<(Style, String)> {
        let notes =
            entry.notes.iter().map(|it| (if it.is_urgent { style::CAUTION } else { style::FAINT }, it.text.clone()));
        entry.place(places).map(|place| (style::FAINT, place)).into_iter().chain(notes).collect()
    };
    let rows: Vec<_> = entries.iter().map(|entry| (entry, entry.title(), notes(entry))).collect();
    let widths = rows.iter().filter(|(.., notes)| !notes.is_empty()).map(|(_, title, _)| title.chars().count());
    let width = widths.filter(|width| *width <= WIDEST_ALIGNED_ADDRESS).max().unwrap_or(0);
    for (entry, title, notes) in rows {
        let (sign, tone) = entry.sign();
        text.plain("  ").styled(tone.style(), sign).plain(" ").plain(&title);
        let gap = " ".repeat(width.saturating_sub(title.chars().count()) + 3);
        for (number, (style, note)) in notes.into_iter().enumerate() {
            text.plain(if number == 0 { &gap } else { "; " }).styled(style, note);
        }
        text.line("");
        entry.lines(places).iter().for_each(|one| line(text.plain("      "), one));
    }
}

fn line(text: &mut Text, line: &Line) {
    let own = match line.role {
        Role::Field => style::PLAIN,
        Role::Remark | Role::Context => style::FAINT,
        Role::Removed => style::BAD,
        Role::Added => style::GOOD,
        Role::Changed => style::CAUTION,
    };
    if let Some(sign) = line.role.sign() {
        text.styled(own, format!("  {sign} "));
    }
    for (ink, piece) in &line.spans {
        let style = match ink {
            Ink::Plain | Ink::Key => own,
            Ink::Old => style::BAD,
            Ink::New => style::GOOD,
            Ink::Faint => style::FAINT,
            Ink::Marked => own.bold(),
        };
        text.styled(style, piece);
    }
    text.line("");
}
