//! A plan as a pull request comment. All text from files and servers stays inside code blocks.

use windlass_driver::Report;

use super::field::{self, Line};
use super::plan::{groups, sign, unchecked, verdict};
use super::{Text, problem};

pub fn markdown(report: &Report, _full: bool) -> Text {
    let mut text = Text::default();
    text.line(format!("### windlass: {}\n", verdict(report)));
    let mut lines = vec![format!(
        "# {} → {}",
        report.stack.as_deref().unwrap_or("(no name)"),
        report.target.as_deref().unwrap_or("?")
    )];
    for group in groups(&report.changes) {
        // These are the signs that a `diff` block colours.
        let sign = Some(sign(group.change.action).0).filter(|sign| ["+", "-"].contains(sign)).unwrap_or("!");
        let notes: Vec<_> = [group.change.action.name().to_owned()]
            .into_iter()
            .chain(group.notes().into_iter().map(|(note, _)| note))
            .collect();
        lines.push(format!("{sign} {}   {}", group.address(), notes.join("; ")));
        lines.extend(group.change.fields.iter().flat_map(field::lines).map(|line| match line {
            Line::Field(text) => format!("      {text}"),
            Line::Context(text) => format!("          {text}"),
            Line::Removed(text) => format!("-         {text}"),
            Line::Added(text) => format!("+         {text}"),
        }));
    }
    lines.extend(unchecked(&report.changes).into_iter().map(|line| format!("# {line}")));
    code_block(&mut text, "diff", &lines.join("\n"));
    for one in &report.problems {
        let place =
            one.location.as_ref().map(|at| format!("\n  at {}:{}:{}", at.file, at.line, at.column)).unwrap_or_default();
        let hint = one.hint.as_ref().map(|hint| format!("\n  hint: {hint}")).unwrap_or_default();
        text.line(if one.is_error() { "\n**Error**\n" } else { "\n**Warning**\n" });
        code_block(&mut text, "text", &format!("{}{place}{hint}", problem::title(one)));
    }
    text
}

/// The fence is longer than any run of backticks inside, so nothing can close it early.
fn code_block(text: &mut Text, language: &str, content: &str) {
    let longest_run = content.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    text.line(format!("{fence}{language}\n{content}\n{fence}"));
}
