//! A plan as the body of a page.

use std::collections::HashMap;

use maud::{Markup, html};
use windlass_driver::{ReportedSite, SiteState};
use windlass_engine::EffectKind;

use super::parts::{Tile, badge, counts, first_few, grid, line, only_at, problems};
use crate::view::plan::Outline;
use crate::view::plan::effects::Effect;
use crate::view::plan::entry::{Entry, Part};
use crate::view::plan::outline::site_tone;
use crate::view::text::some_of;
use crate::view::{Tone, count};

const MOST_UNFOLDED_EFFECTS: usize = 4;
const MOST_UNFOLDED_PARTS: usize = 4;
const MOST_UNFOLDED_NAMES: usize = 6;
/// Changes start unfolded while there are this few, and each is this short.
const MOST_UNFOLDED_CHANGES: usize = 25;
const MOST_UNFOLDED_LINES: usize = 40;
/// Of one field, without `--full`.
const MOST_LINES: usize = 2_000;

pub fn body(outline: &Outline) -> Markup {
    let report = outline.report;
    let (summary, words) = outline.summary();
    let mut numbers = vec![
        (summary.create, words[0], Tone::Good),
        (summary.update, words[1], Tone::Caution),
        (summary.replace, words[2], Tone::Bad),
        (summary.delete, words[3], Tone::Bad),
    ];
    let rare = [(summary.run, words[4], Tone::Info), (outline.left_to_do(), "left to do", Tone::Bad)];
    numbers.extend(rare.into_iter().filter(|(number, ..)| *number > 0));
    numbers.push((summary.unchanged, "unchanged", Tone::Quiet));
    let is_small = outline.entries().count() <= MOST_UNFOLDED_CHANGES;
    let mut ids = 0..;
    html! {
        @if report.failed() || report.changes.is_empty() {
            p class={ "verdict " (if report.failed() { Tone::Bad } else { Tone::Good }) } { (outline.verdict()) }
        }
        @if !report.changes.is_empty() { (counts(&numbers)) }
        (problems(&report.problems))
        @if !outline.effects.is_empty() { (effects(outline)) }
        (sites(outline))
        @if !outline.sources.is_empty() {
            section id="changes" {
                h2 { "Changes " small { (report.changes.len()) } }
                @let unchecked: Vec<_> = outline.unchecked().iter().map(|it| html! { p.note.quiet { (it) } }).collect();
                (first_few(&unchecked, 3, "more reason"))
                @for source in &outline.sources {
                    div.group {
                        @if let Some(name) = &source.name { h3 { (name) } }
                        div.card { @for one in &source.entries { (entry(outline, one, ids.next(), is_small)) } }
                    }
                }
            }
        }
        @if !outline.drift.is_empty() {
            section.group id="drift" {
                h2 { "Drift " small { "added by hand; an apply leaves it" } }
                div.card { @for one in &outline.drift { (entry(outline, one, None, true)) } }
            }
        }
    }
}

fn effects(outline: &Outline) -> Markup {
    // A resource may have an entry for its labels, and a later one of its own.
    let entries = outline.entries().enumerate();
    let ids: HashMap<_, _> = entries.flat_map(|(id, entry)| entry.resources.iter().map(move |it| (*it, id))).collect();
    let sites = outline.places.all.len();
    let one = |effect: &Effect| {
        let resources = some_of(&effect.resources, 2);
        html! {
            div.effect data-item data-sites=[only_at(&effect.sites, sites)] {
                p { (effect.message) }
                " "
                p.muted {
                    @match effect.resources.first().and_then(|resource| ids.get(resource)) {
                        Some(id) => a href={ "#change-" (id) } { (resources) },
                        None => (resources),
                    }
                    @if let Some(place) = outline.places.describe(&effect.sites).filter(|_| sites > 1) { " · " (place) }
                    span hidden { " " (effect.kind.name()) }
                }
            }
        }
    };
    html! {
        section.group id="effects" {
            h2 { "Effects " small { "worst first" } }
            div.card {
                @for kind in outline.effects.chunk_by(|a, b| a.kind == b.kind) {
                    div class={ "kind group " (kind[0].tone()) } {
                        div { (badge(kind[0].tone(), kind[0].kind.name())) }
                        div { (first_few(&kind.iter().map(one).collect::<Vec<_>>(), MOST_UNFOLDED_EFFECTS, "more effect")) }
                    }
                }
            }
        }
    }
}

fn sites(outline: &Outline) -> Markup {
    let report = outline.report;
    let mut changes: HashMap<&str, usize> = HashMap::new();
    for site in report.changes.iter().filter_map(|change| change.site.as_deref().or(change.cluster.as_deref())) {
        *changes.entry(site).or_default() += 1;
    }
    let mut harm: HashMap<&str, EffectKind> = HashMap::new();
    for effect in outline.effects.iter().rev().filter(|effect| effect.tone() == Tone::Bad) {
        harm.extend(effect.sites.iter().map(|site| (*site, effect.kind)));
    }
    let tiles = report.sites.iter().map(|site| {
        tile(site, changes.get(site.name.as_str()).copied().unwrap_or(0), harm.get(site.name.as_str()).copied())
    });
    let notes = outline.site_notes();
    html! {
        @if report.sites.len() > 1 || !notes.is_empty() {
            section id="sites" {
                (grid(&tiles.collect::<Vec<_>>()))
                @for (tone, note) in notes { p class={ "note " (tone) } { (note) } }
            }
        }
    }
}

fn tile(site: &ReportedSite, changes: usize, harm: Option<EffectKind>) -> Tile<'_> {
    let (name, state, number) = (site.name.as_str(), site.state, count(changes, "change"));
    let (tone, word, mark, detail) = match (state, harm) {
        (SiteState::Planned | SiteState::Done, _) if changes == 0 => {
            (Tone::Quiet, "unchanged", String::new(), "no changes".into())
        }
        (SiteState::Planned, Some(kind)) => (Tone::Bad, "at risk", "!".into(), format!("{number}, {}", kind.name())),
        (SiteState::Planned, None) => (site_tone(state), "to change", changes.to_string(), number),
        (SiteState::Done, _) => (site_tone(state), "done", "✓".into(), number),
        _ => {
            let mark = match state {
                SiteState::Held => "‖",
                SiteState::Unreachable => "?",
                SiteState::Failed => "✗",
                SiteState::RolledBack => "↩",
                _ => "–",
            };
            let reason = site.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            (site_tone(state), state.name(), mark.into(), format!("{}{reason}", state.name()))
        }
    };
    Tile { name, tone, word, mark, detail }
}

fn entry(outline: &Outline, entry: &Entry, id: Option<usize>, is_small: bool) -> Markup {
    let places = &outline.places;
    let summary = html! {
        (badge(entry.sign().1, entry.action.map_or("drift", |action| action.name()))) " "
        span.title {
            code { (entry.title()) }
            @for note in &entry.notes { " " span.muted[!note.is_urgent].urgent[note.is_urgent] { (note.text) } }
            @if entry.is_unchecked && outline.all_unchecked().is_none() { " " (badge(Tone::Quiet, "unchecked")) }
        }
        @if let Some(place) = entry.place(places) { " " span.place { (place) } }
    };
    let part = |Part { only_on, blocks }: &Part| {
        let most = if places.full { usize::MAX } else { MOST_LINES };
        html! {
            div.part data-sites=[only_at(only_on, usize::MAX).filter(|_| !only_on.is_empty())] {
                @if let Some(place) = places.describe(only_on) { p.where { (place) } " " }
                div.lines { @for one in blocks.iter().flat_map(|block| block.first(most)) { (line(&one)) } }
            }
        }
    };
    let names = |noun: &str, names: &[&str]| {
        html! {
            details.names open[names.len() <= MOST_UNFOLDED_NAMES] {
                summary { (count(names.len(), noun)) }
                ul { @for name in names { li { (name) } " " } }
            }
        }
    };
    // The place names a few clusters, or the few that are missing.
    let has_unnamed_clusters = entry.clusters.len() > MOST_UNFOLDED_NAMES && entry.clusters.len() < places.all.len();
    let first_blocks = entry.parts.iter().take(MOST_UNFOLDED_PARTS).flat_map(|part| &part.blocks);
    let is_short = first_blocks.map(|block| block.lines.len()).sum::<usize>() <= MOST_UNFOLDED_LINES;
    let (id, sites) = (id.map(|id| format!("change-{id}")), only_at(&entry.sites, places.all.len()));
    html! {
        @if entry.parts.is_empty() && !has_unnamed_clusters {
            div.change id=[id] data-item data-sites=[sites] { div.summary { (summary) } }
        } @else {
            details.change id=[id] data-item data-sites=[sites] open[is_short && (is_small || entry.is_weighty())] {
                summary.summary { (summary) }
                div.body {
                    (first_few(&entry.parts.iter().map(part).collect::<Vec<_>>(), MOST_UNFOLDED_PARTS, "more variant"))
                    @if entry.resources.len() > 1 { (names("resource", &entry.resources)) }
                    @if has_unnamed_clusters { (names("cluster", &entry.clusters)) }
                }
            }
        }
    }
}
