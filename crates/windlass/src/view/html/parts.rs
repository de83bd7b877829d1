//! The pieces that every page is made of.

use maud::{Markup, Render, html};
use windlass_model::Problem;

use crate::view::plan::line::{Ink, Line, Role};
use crate::view::{Tone, count, grouped, problem};

const MOST_UNFOLDED_PROBLEMS: usize = 3;
/// With more sites, a tile has room only for its name and a mark.
const MOST_LARGE_TILES: usize = 12;

/// A tone is drawn as the name of its class.
impl Render for Tone {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(match self {
            Self::Bad => "bad",
            Self::Caution => "caution",
            Self::Info => "info",
            Self::Good => "good",
            Self::Quiet => "quiet",
        });
    }
}

/// The top of a page: what it is, what it is about, and where that is.
pub fn header(eyebrow: &str, title: &str, subtitle: Option<&str>) -> Markup {
    html! {
        header {
            p.eyebrow { (eyebrow) }
            h1 { (title) @if let Some(subtitle) = subtitle.filter(|it| !it.is_empty()) { " " small { "→ " (subtitle) } } }
        }
    }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

/// A row of large numbers.
pub fn counts(counts: &[(usize, &str, Tone)]) -> Markup {
    html! {
        ul.counts {
            @for (number, word, tone) in counts {
                li class=(if *number == 0 { Tone::Quiet } else { *tone }) { b { (number) } " " span { (word) } }
            }
        }
    }
}

/// Errors, and then warnings. All but the first few of each are folded.
pub fn problems(problems: &[Problem]) -> Markup {
    let one = |one: &Problem| {
        let (tone, word) = if one.is_error() { (Tone::Bad, "error") } else { (Tone::Caution, "warning") };
        html! {
            div class={ "callout " (tone) } data-item {
                b { (word) } " "
                div {
                    p.message { (problem::title(one)) }
                    @if let Some(at) = &one.location { p.muted { code { (at.file) ":" (at.line) ":" (at.column) } } }
                    @if let Some(hint) = &one.hint { p.muted { "hint: " (hint) } }
                }
            }
        }
    };
    html! {
        @for (is_error, noun) in [(true, "more error"), (false, "more warning")] {
            @let all: Vec<_> = problems.iter().filter(|problem| problem.is_error() == is_error).map(one).collect();
            (first_few(&all, MOST_UNFOLDED_PROBLEMS, noun))
        }
    }
}

/// Some items, and the others in a fold.
pub(super) fn first_few(items: &[Markup], most: usize, noun: &str) -> Markup {
    let (first, others) = items.split_at(if items.len() > most + 1 { most } else { items.len() });
    html! {
        @for item in first { (item) }
        @if !others.is_empty() {
            details.more { summary { (count(others.len(), noun)) } @for item in others { (item) } }
        }
    }
}

/// The value of `data-sites`, by which the script shows only one site. What is at every site needs none.
pub(super) fn only_at(sites: &[&str], all: usize) -> Option<String> {
    (sites.len() < all).then(|| serde_json::json!(sites).to_string())
}

/// One site of the grid.
pub(super) struct Tile<'a> {
    pub name: &'a str,
    pub tone: Tone,
    /// How it stands. Tiles with the same word are counted together in the legend.
    pub word: &'static str,
    /// A character or a number that says the same as the colour.
    pub mark: String,
    pub detail: String,
}

pub(super) fn grid(tiles: &[Tile]) -> Markup {
    let mut legend = grouped(tiles, |tile| tile.word);
    legend.sort_by_key(|same| same[0].tone);
    let is_dense = tiles.len() > MOST_LARGE_TILES;
    html! {
        div.heading {
            h2 { "Sites " small { (tiles.len()) } }
            ul.legend { @for same in legend { li class=(same[0].tone) { b { (same.len()) } " " (same[0].word) } } }
        }
        // The script enables the buttons, which can do nothing without it.
        div.tiles.dense[is_dense] role="group" aria-label="Show only one site" {
            @for tile in tiles {
                @let label = format!("{}: {}", tile.name, tile.detail);
                button class={ "tile " (tile.tone) } type="button" value=(tile.name) title=(label) aria-label=(label) disabled {
                    span { (tile.name) } " " b { (tile.mark) }
                    @if !is_dense { " " small { (tile.detail) } }
                }
            }
        }
    }
}

pub(super) fn line(line: &Line) -> Markup {
    let class = match line.role {
        Role::Field => "line",
        Role::Remark => "line remark",
        Role::Context => "line diff",
        Role::Removed => "line diff bad",
        Role::Added => "line diff good",
        Role::Changed => "line diff caution",
    };
    html! {
        div class=(class) data-sign=[line.role.sign()] {
            @for (ink, text) in &line.spans {
                @match ink {
                    Ink::Plain => (text),
                    Ink::Key | Ink::Faint => span.muted { (text) },
                    Ink::Old => del { (text) },
                    Ink::New => ins { (text) },
                    Ink::Marked => mark { (text) },
                }
            }
            // Or a search would join the words of two lines.
            "\n"
        }
    }
}
