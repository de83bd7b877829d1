//! A plan as a pull request comment. All text from files and servers stays inside code, where Markdown means nothing.

use windlass_driver::Report;
use windlass_model::Problem;

use super::Outline;
use super::effects::{Effect, fitting, tally};
use super::entry::Entry;
use super::line::Line;
use super::places::Places;
use crate::view::text::{clip, harmless, one_line};
use crate::view::{Text, count, problem};

/// GitHub's limit is in characters. We count bytes, which are never fewer.
const LONGEST_COMMENT: usize = 65_536;
/// Kept for the headings, and for the sentence that says what is left out.
const RESERVE: usize = 1_500;
const ROOM_FOR_ERRORS: usize = 8_000;
const ROOM_FOR_NOTES: usize = 3_000;
/// What the effects leave for all that follows them.
const ROOM_AFTER_EFFECTS: usize = 6_000;
/// In characters. Even nine effects of this length, one of each kind, fit.
const LONGEST_SENTENCE: usize = 500;
const LONGEST_LINE: usize = 1_000;
/// The limits on each change's lines that are tried, until all changes fit.
const LINES_PER_CHANGE: [usize; 6] = [usize::MAX, 100, 30, 10, 3, 0];
const MOST_UNFOLDED_LINES: usize = 80;

pub fn markdown(report: &Report, full: bool) -> Text {
    let outline = Outline::new(report, full);
    let target = report.target.as_deref().map(|target| format!(" → {}", code(target))).unwrap_or_default();
    let title = format!(
        "### windlass: {}\n\n{}{target}\n",
        outline.verdict(),
        code(report.stack.as_deref().unwrap_or("(no name)"))
    );

    // The room is handed out in order of importance, which is not the order on the page.
    let mut comment = Comment { room: LONGEST_COMMENT - RESERVE - title.len(), left_out: Vec::new() };
    let problems = |is_error| report.problems.iter().filter(move |it| it.is_error() == is_error).map(problem_block);
    let errors = comment.list(problems(true), ROOM_FOR_ERRORS, "error");
    let notes = outline.site_notes().into_iter().map(|(_, note)| note).chain(outline.unchecked());
    let notes = comment.list(notes.map(|note| format!("\n> {}\n", code(&note))), ROOM_FOR_NOTES, "note");
    let effects = comment.effects(&outline);
    let warnings = comment.list(problems(false), comment.room / 5, "warning");
    let drift: Vec<_> = outline.drift.iter().map(|entry| (None, entry)).collect();
    let drift = comment.entries(&drift, &outline.places, comment.room / 4, "drifted resource");
    let changes = outline.sources.iter().flat_map(|it| it.entries.iter().map(|entry| (it.name.as_deref(), entry)));
    let changes = comment.entries(&changes.collect::<Vec<_>>(), &outline.places, comment.room, "change");

    let section = |title: &str, body: String| match body.lines().count() {
        0 => body,
        1..=MOST_UNFOLDED_LINES => format!("\n#### {title}\n\n{body}"),
        _ if title == "Effects" => format!("\n#### {title}\n\n{body}"),
        _ => format!("\n<details><summary><b>{title}</b></summary>\n\n{body}\n</details>\n"),
    };
    let left_out = (!comment.left_out.is_empty()).then(|| {
        let what = comment.left_out.join("; ");
        format!("\n**Left out to fit one comment:** {what}. `windlass plan -o html` shows it all.\n")
    });
    let (effects, changes) = (section("Effects", effects), section("Changes", changes));
    let drift = section("Drift: added by hand, and left by an apply", drift);
    [title, errors, effects, notes, changes, drift, warnings, left_out.unwrap_or_default()].concat().as_str().into()
}

/// The room that is left in the comment, and what has found none.
struct Comment {
    room: usize,
    left_out: Vec<String>,
}

impl Comment {
    fn take(&mut self, text: String) -> String {
        self.room = self.room.saturating_sub(text.len());
        text
    }

    /// As many of the items as fit.
    fn list(&mut self, items: impl Iterator<Item = String>, room: usize, noun: &str) -> String {
        let (mut text, mut missing) = (String::new(), 0);
        for item in items {
            if text.len() + item.len() <= room { text += &item } else { missing += 1 }
        }
        self.left_out.extend((missing > 0).then(|| count(missing, noun)));
        self.take(text)
    }

    fn effects(&mut self, outline: &Outline) -> String {
        let item = |effect: &Effect| {
            let place = effect.place(&outline.places).map(|place| format!(" ({place})")).unwrap_or_default();
            format!("- **{}** {}\n", effect.kind.name(), code(&format!("{}{place}", effect.message)))
        };
        let room = self.room.saturating_sub(ROOM_AFTER_EFFECTS);
        let (inside, outside) = fitting(&outline.effects, room, |effect| item(effect).len());
        self.left_out.extend((!outside.is_empty()).then(|| format!("more effects ({})", tally(&outside))));
        self.take(inside.into_iter().map(item).collect())
    }

    /// The entries as a diff. They lose lines until they fit, and only then are the least weighty ones left out.
    fn entries(&mut self, entries: &[(Option<&str>, &Entry)], places: &Places, room: usize, noun: &str) -> String {
        let rows: Vec<_> = entries.iter().map(|&(source, entry)| Row::new(source, entry, places)).collect();
        let rows: Vec<_> = rows.iter().collect();
        for most in LINES_PER_CHANGE {
            let text = diff(&rows, most);
            if text.len() <= room {
                let cut: usize = rows.iter().map(|row| row.lines.len().saturating_sub(most)).sum();
                self.left_out.extend((cut > 0).then(|| format!("{} of detail", count(cut, "line"))));
                return self.take(text);
            }
        }
        let mut by_weight: Vec<_> = rows.iter().copied().enumerate().collect();
        by_weight.sort_by_key(|(_, row)| !row.is_weighty);
        let first = |number: usize| {
            let mut chosen = by_weight[..number].to_vec();
            chosen.sort_by_key(|(position, _)| *position);
            chosen.into_iter().map(|(_, row)| row).collect::<Vec<_>>()
        };
        let numbers: Vec<_> = (1..=rows.len()).collect();
        let fit = numbers.partition_point(|&number| diff(&first(number), 0).len() <= room);
        self.left_out.push(format!("{}, and the details of the others", count(rows.len() - fit, noun)));
        self.take(diff(&first(fit), 0))
    }
}

/// An entry as lines of a `diff` block, which colours those that start with `+`, `-` and `!`.
struct Row<'a> {
    source: Option<&'a str>,
    title: String,
    lines: Vec<String>,
    is_weighty: bool,
}

impl<'a> Row<'a> {
    fn new(source: Option<&'a str>, entry: &Entry, places: &Places) -> Self {
        let sign = Some(entry.sign().0).filter(|sign| ["+", "-"].contains(sign)).unwrap_or("!");
        let action = entry.action.map(|action| action.name().to_owned());
        let others = entry.notes.iter().map(|note| note.text.clone()).filter(|note| Some(note) != action.as_ref());
        let notes: Vec<_> = action.clone().into_iter().chain(entry.place(places)).chain(others).collect();
        let title = clip(format!("{sign} {}   {}", entry.title(), notes.join("; ")).trim_end(), LONGEST_LINE);
        let line = |line: &Line| match (line.role.sign(), clip(&line.text(), LONGEST_LINE)) {
            (None, text) => format!("      {text}"),
            (Some('~'), text) => format!("!         {text}"),
            (Some(sign), text) => format!("{sign}         {text}"),
        };
        Self { source, title, lines: entry.lines(places).iter().map(line).collect(), is_weighty: entry.is_weighty() }
    }
}

fn diff(rows: &[&Row], most_lines: usize) -> String {
    let mut lines = Vec::new();
    for source in rows.chunk_by(|a, b| a.source == b.source) {
        lines.extend(source[0].source.map(|name| format!("@@ {} @@", clip(name, LONGEST_SENTENCE))));
        for row in source {
            lines.push(row.title.clone());
            lines.extend(row.lines.iter().take(most_lines).cloned());
            lines.extend((most_lines > 0 && row.lines.len() > most_lines).then(|| "      …".to_owned()));
        }
    }
    if lines.is_empty() { String::new() } else { code_block("diff", &lines.join("\n")) }
}

fn problem_block(one: &Problem) -> String {
    let place = one.location.as_ref().map(|at| format!("\n  at {}:{}:{}", at.file, at.line, at.column));
    let hint = one.hint.as_ref().map(|hint| format!("\n  hint: {hint}"));
    let parts = [Some(problem::title(one)), place, hint].into_iter().flatten();
    let content: String = parts.map(|part| clip(&harmless(&part), 2 * LONGEST_LINE)).collect();
    format!("\n**{}**\n\n{}", if one.is_error() { "Error" } else { "Warning" }, code_block("text", &content))
}

fn code_block(language: &str, content: &str) -> String {
    let fence = fence(content, 3);
    format!("{fence}{language}\n{content}\n{fence}\n")
}

/// Text as code within a line.
fn code(text: &str) -> String {
    let text = clip(&one_line(text), LONGEST_SENTENCE);
    let (fence, pad) = (fence(&text, 1), if text.contains('`') || text.is_empty() { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// More backticks than any run inside, so that nothing can close the code early.
fn fence(content: &str, fewest: usize) -> String {
    let longest_run = content.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(fewest.max(longest_run + 1))
}
