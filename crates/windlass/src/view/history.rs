//! Past runs and recorded states as text.

use jiff::Timestamp;
use windlass_driver::history::{PastRun, ResourceHistory};
use windlass_engine::Summary;

use super::plan::{DONE_WORDS, TO_DO_WORDS, changes, counts};
use super::{Text, style};

/// How many of a run's changes the list shows.
const CHANGES_IN_LIST: usize = 8;
const SHORT_COMMIT: usize = 10;

pub fn runs(runs: &[PastRun]) -> Text {
    let mut text = Text::default();
    for past in runs {
        title(&mut text, past);
        changes(&mut text, past.report.changes.iter().take(CHANGES_IN_LIST), false);
        if let Some(more @ 1..) = past.report.changes.len().checked_sub(CHANGES_IN_LIST) {
            text.styled(style::FAINT, format!("    and {more} more: windlass history --run {}", past.run.number))
                .line("");
        }
        text.line("");
    }
    if runs.is_empty() {
        text.line("No runs are recorded. The sandbox has its own history: add --sandbox.");
    }
    text
}

pub fn run(past: &PastRun) -> Text {
    let mut text = Text::default();
    title(&mut text, past);
    changes(&mut text, &past.report.changes, true);
    if past.from_clusters {
        text.line("  Its changes are listed only in the store of the machine that ran it.");
    }
    for problem in &past.report.problems {
        let parts: Vec<_> = ["severity", "address", "message"].iter().filter_map(|key| problem[key].as_str()).collect();
        text.plain("  ").line(parts.join(": ").replace('\n', "\n    "));
    }
    text
}

pub fn resource(history: &ResourceHistory) -> Text {
    let mut text = Text::default();
    if !history.states.is_empty() {
        let heading = ["VERSION", "RECORDED", "METHOD", "STATE"].map(String::from).to_vec();
        let rows = history.states.iter().map(|state| {
            vec![
                state.version.to_string(),
                time(state.recorded),
                state.method.clone(),
                state.value["state"].as_str().unwrap_or("").into(),
            ]
        });
        text.table(&[heading].into_iter().chain(rows).collect::<Vec<_>>()).line("");
    }
    for past in &history.runs {
        title(&mut text, past);
        changes(&mut text, &past.report.changes, true);
        text.line("");
    }
    if history.states.is_empty() && history.runs.is_empty() {
        text.line("Nothing is recorded for it.");
    }
    text
}

fn title(text: &mut Text, PastRun { run, .. }: &PastRun) {
    let (details, status) = (&run.details, run.status.as_str());
    text.styled(style::STRONG, format!("Run {} of {}", run.number, details.stack))
        .plain(format!(": {} ", details.verb));
    text.styled(if status == "succeeded" { style::GOOD } else { style::CAUTION }, status);
    if let Ok(summary) = serde_json::from_value::<Summary>(run.summary.clone()) {
        let words = if status == "succeeded" { DONE_WORDS } else { TO_DO_WORDS };
        text.plain(format!(" ({})", counts(&summary, words).to_lowercase()));
    }
    let commit = details.commit.as_ref().map(|commit| {
        format!(
            ", commit {commit:.SHORT_COMMIT$}{}",
            if commit.ends_with("-dirty") { " with local changes" } else { "" }
        )
    });
    let by = format!(
        "{} by {}@{}{} → {}",
        time(run.started),
        details.user,
        details.host,
        commit.unwrap_or_default(),
        details.target
    );
    text.line("").styled(style::FAINT, by).line("");
}

/// The start of a commit's hash, with any `-dirty` after it.
pub fn short(commit: &str) -> String {
    let (hash, rest) = commit.split_at(commit.find('-').unwrap_or(commit.len()));
    format!("{hash:.SHORT_COMMIT$}{rest}")
}

pub(super) fn time(moment: Timestamp) -> String {
    moment.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
