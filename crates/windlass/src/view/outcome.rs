//! What came of a run, and what is left to do.

use std::time::Duration;

use windlass_driver::{Files, Report};
use windlass_engine::{Outcome, Summary};
use windlass_model::Selector;

use super::plan::{DONE_WORDS, Outline, changes, counts};
use super::{Text, quoted_for_shell, style};

pub fn outcome(report: &Report, took: Duration) -> Text {
    let (done, left): (Vec<_>, Vec<_>) = report.changes.iter().partition(|change| change.result == Some(Outcome::Done));
    let mut text = Text::default();
    text.line("");
    if !left.is_empty() {
        text.styled(style::STRONG, "Left to do:").line("");
        changes(&mut text, left.iter().copied(), false);
        text.line("");
    }
    for (tone, note) in Outline::new(report, false).site_notes() {
        text.styled(tone.style(), note).line("");
    }
    let summary = Summary::new(done.iter().map(|change| change.action), report.summary.unchanged);
    let (verdict, colour) = if report.failed() { ("failed after", style::BAD) } else { ("done in", style::GOOD) };
    let took = if took.as_secs() < 10 {
        format!("{:.1}s", took.as_secs_f32())
    } else {
        humantime::format_duration(Duration::from_secs(took.as_secs())).to_string()
    };
    text.styled(colour.bold(), format!("Run {} {verdict} {took}", report.run.unwrap_or_default()));
    // A change that failed may well have been written, so nothing is said of those but that they are left.
    let counts = (!done.is_empty()).then(|| counts(&summary, DONE_WORDS));
    let left = (!left.is_empty()).then(|| format!("{} left to do", left.len()));
    text.plain(": ").line(counts.into_iter().chain(left).collect::<Vec<_>>().join(", "));
    if let Some(run) = report.rolled_back_by {
        text.styled(style::CAUTION.bold(), format!("Run {run} rolled it back")).line("");
    }
    text
}

/// What to try after an apply in the sandbox.
pub fn next_steps(report: &Report, files: &Files) -> Text {
    let mut stack = quoted_for_shell(&files.path.to_string_lossy());
    stack.extend(files.stack.as_ref().map(|name| format!(" --stack {}", quoted_for_shell(name))));
    let addresses = || report.changes.iter().filter_map(|change| change.address.parse::<Selector>().ok());
    let made = addresses().find(|address| ["VmwareCluster", "BareMetalCluster"].contains(&address.kind.as_str()));
    let cluster = made.map(|cluster| format!(" {}", quoted_for_shell(&cluster.name))).unwrap_or_default();
    let mut text = Text::default();
    text.line("\nThe sandbox's control planes are real; its machines are simulated, and no container runs. Try next:");
    for command in [
        format!("windlass status {stack} --sandbox"),
        format!("eval \"$(windlass sandbox env{cluster})\" && kubectl get nodes,pods -A"),
        format!("windlass plan {stack} --sandbox    # after editing a file"),
        "windlass sandbox down".into(),
    ] {
        text.plain("  ").styled(style::ACCENT, command).line("");
    }
    text
}
