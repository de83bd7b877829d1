//! `doctor`'s checks, grouped by what they are about, each failure with its next step.

use windlass_driver::doctor::{Check, Diagnosis, Verdict};

use super::problem::title;
use super::{Text, count, style};

const NAME_WIDTH: usize = 13;

pub fn diagnosis(diagnosis: &Diagnosis) -> Text {
    let mut text = Text::default();
    for checks in diagnosis.checks.chunk_by(|one, other| one.subject == other.subject) {
        text.styled(style::STRONG, &checks[0].subject).line("");
        checks.iter().for_each(|check| lines(&mut text, check));
    }
    let number = |verdict| diagnosis.checks.iter().filter(|check| check.verdict == verdict).count();
    let mut summary = format!("{} passed", count(number(Verdict::Passed), "check"));
    for (verdict, word) in [(Verdict::Warning, "warned"), (Verdict::Failed, "failed"), (Verdict::Skipped, "skipped")] {
        summary.extend((number(verdict) > 0).then(|| format!(", {} {word}", number(verdict))));
    }
    text.line("").styled(style::STRONG, summary).line("");
    text
}

fn lines(text: &mut Text, check: &Check) {
    let (mark, colour) = match check.verdict {
        Verdict::Passed => ("✓", style::GOOD),
        Verdict::Warning => ("!", style::CAUTION),
        Verdict::Failed => ("✗", style::BAD),
        Verdict::Skipped => ("-", style::FAINT),
    };
    text.plain("  ").styled(colour, mark).plain(format!(" {:NAME_WIDTH$}", check.name));
    if let Some(detail) = &check.detail {
        text.styled(style::FAINT, detail).line("");
    }
    let indent = " ".repeat(NAME_WIDTH + 4);
    for (number, problem) in check.problems.iter().enumerate() {
        let place = problem.location.as_ref().map(|at| format!("{}:{}: ", at.file, at.line)).unwrap_or_default();
        text.plain(if number == 0 { "" } else { &indent }).plain(place);
        text.line(title(problem).replace('\n', &format!("\n{indent}  ")));
        if let Some(hint) = &problem.hint {
            text.plain(&indent).styled(style::ACCENT, "hint").plain(": ").line(hint);
        }
    }
}
