//! A problem as a compiler would show it: what, where, and what to do.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use windlass_model::{Location, Problem};

use super::text::harmless;
use super::{Text, style};

/// A longer hint goes below the excerpt, where it has room.
const LONGEST_INLINE_HINT: usize = 60;

pub(super) fn render(problem: &Problem) -> Text {
    let title = title(problem);
    match &problem.location {
        Some(location) => with_excerpt(problem, &harmless(&title), location),
        None => {
            let (word, colour) = if problem.is_error() { ("error", style::BAD) } else { ("warning", style::CAUTION) };
            let mut text = Text::default();
            text.styled(colour.bold(), word).plain(": ").line(title.replace('\n', "\n  "));
            if let Some(hint) = &problem.hint {
                text.plain("  ").styled(style::ACCENT, "hint").plain(": ").line(hint);
            }
            text
        }
    }
}

/// The message, with the address in front unless it is there already.
pub(super) fn title(problem: &Problem) -> String {
    match &problem.address {
        Some(address) if problem.message.contains(&address.to_string()) => problem.message.clone(),
        _ => problem.to_string(),
    }
}

fn with_excerpt(problem: &Problem, title: &str, location: &Location) -> Text {
    let level = if problem.is_error() { Level::ERROR } else { Level::WARNING };
    let file = harmless(&location.file);
    let mut hint = problem.hint.as_deref().map(harmless);
    // One character for one, so that the column still holds.
    let excerpt = location.excerpt.as_ref().map(|line| line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}"));
    let mut group = Group::with_title(level.primary_title(title));
    group = match &excerpt {
        None => group.element(Origin::path(file).line(location.line).char_column(location.column)),
        Some(line) => {
            let offset =
                |characters: usize| line.char_indices().nth(characters).map_or(line.len(), |(offset, _)| offset);
            let start = location.column.saturating_sub(1);
            let mark = AnnotationKind::Primary.span(offset(start)..offset(start + location.width.max(1)));
            let label = hint.take_if(|hint| hint.chars().count() <= LONGEST_INLINE_HINT);
            group.element(Snippet::source(line).line_start(location.line).path(file).annotation(mark.label(label)))
        }
    };
    if let Some(hint) = hint {
        group = group.element(Level::HELP.with_name("hint").message(hint));
    }
    Text::prestyled(Renderer::styled().render(&[group]) + "\n\n")
}

/// Reports a bug by its place alone, since a panic's message may quote a secret.
pub fn report_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let place = panic.location().map(|place| format!(" at {}:{}", place.file(), place.line())).unwrap_or_default();
    let problem = Problem::error(format!("windlass {} hit a bug{place}", env!("CARGO_PKG_VERSION")))
        .hint("please report it; running the command again is safe");
    let _ = write!(anstream::stderr(), "{}", render(&problem));
    std::process::exit(1);
}
