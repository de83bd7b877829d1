//! Workflows' runs, verdicts and data, as text and in the shapes of swamp's JSON.

use std::path::Path;
use std::time::Duration;

use heck::ToShoutySnakeCase;
use serde_json::{Value, json};
use windlass_driver::swamp::validate::Verdict;
use windlass_model::Problem;
use windlass_swamp::workflow::{Run, Status, StepRun, Waiting};

use super::text::one_line;
use super::{Text, Tone, quoted_for_shell, style};

pub fn yaml(value: &Value) -> Text {
    windlass_stack::to_yaml(value).as_str().into()
}

/// Some keys of each object in a list.
pub fn table(items: &Value, keys: &[&str]) -> Text {
    let Some(items) = items.as_array().filter(|items| !items.is_empty()) else { return "There are none.\n".into() };
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => one_line(text.trim()),
        other => other.to_string(),
    };
    let rows = items.iter().map(|item| keys.iter().map(|key| cell(&item[key])).collect());
    let mut text = Text::default();
    text.table(
        &[keys.iter().map(|key| key.to_shouty_snake_case()).collect()].into_iter().chain(rows).collect::<Vec<_>>(),
    );
    text
}

pub fn started(step: &str) -> Text {
    format!("  … {}\n", one_line(step)).as_str().into()
}

pub fn ended(name: &str, step: &StepRun) -> Text {
    let (mark, tone) = look(if step.allowed_failure { Status::Suspended } else { step.status });
    let seconds = step.duration.map(|it| Duration::from_secs(it / 1000)).filter(|it| !it.is_zero());
    let took = seconds.map(|it| format!(" in {}", humantime::format_duration(it))).unwrap_or_default();
    let allowed = if step.allowed_failure { ", which is allowed" } else { "" };
    let mut text = Text::default();
    if step.status != Status::Running {
        text.plain("  ").styled(tone.style(), mark).plain(format!(" {} ", one_line(name)));
        text.styled(style::FAINT, format!("{}{took}{allowed}", step.status.name())).line("");
    }
    text
}

fn look(status: Status) -> (&'static str, Tone) {
    match status {
        Status::Succeeded => ("✓", Tone::Good),
        Status::Failed | Status::Cancelled => ("✗", Tone::Bad),
        Status::Skipped | Status::Pending => ("-", Tone::Quiet),
        Status::Running | Status::WaitingApproval | Status::Suspended => ("!", Tone::Caution),
    }
}

/// How a run ended, and what to do next.
pub fn run(run: &Run) -> Text {
    let steps = || run.jobs.iter().flat_map(|job| job.steps.iter().map(move |step| (job, step)));
    let statuses =
        [Status::Succeeded, Status::Failed, Status::Skipped, Status::WaitingApproval, Status::Running, Status::Pending];
    let counts = statuses.map(|status| (steps().filter(|(_, step)| step.status == status).count(), status.name()));
    let counts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
    let (mut text, name) = (Text::default(), quoted_for_shell(&run.workflow_name));
    text.line("")
        .styled(look(run.status).1.style().bold(), format!("{} {}", one_line(&run.workflow_name), run.status.name()));
    text.line(format!(": {}", counts.join(", ")));
    let mut next = |command: String| {
        _ = text.plain("  ").styled(style::ACCENT, one_line(&format!("windlass workflow {command}"))).line("")
    };
    match run.status {
        Status::Suspended => {
            for waiting in run.waiting() {
                let prompt = waiting.step.approval.as_ref().map_or("", |it| &it.prompt);
                next(format!("approve {name} {}    # {prompt}", quoted_for_shell(&waiting.name)));
            }
            next(format!("resume {name}"));
        }
        Status::Cancelled => next(format!("resume {name}")),
        Status::Failed => {
            let failed = steps().filter(|(_, step)| step.status == Status::Failed && !step.allowed_failure);
            failed.take(3).for_each(|(job, step)| {
                next(format!("resume {name} --from {}", quoted_for_shell(&format!("{}/{}", job.name, step.name))))
            });
        }
        _ => {}
    }
    text
}

pub fn run_as_json(run: &Run, path: &Path) -> Value {
    let mut shown = json!(run);
    shown["path"] = path.to_string_lossy().into();
    if let Some(Waiting { job, step, .. }) = run.waiting().first().filter(|_| run.status == Status::Suspended) {
        let (prompt, timeout) = step.approval.as_ref().map(|it| (&it.prompt, it.timeout)).unzip();
        shown["approvalRequired"] = json!({"stepId": step.name, "jobId": job, "prompt": prompt, "timeout": timeout});
    }
    shown
}

pub fn verdicts(verdicts: &[Verdict]) -> Text {
    let mut text = Text::default();
    for verdict in verdicts {
        let (mark, tone) = look(if verdict.passed() { Status::Succeeded } else { Status::Failed });
        text.styled(tone.style(), mark).plain(" ").line(one_line(&verdict.name));
    }
    if verdicts.is_empty() { "There are none.\n".into() } else { text }
}

/// `plural` is the key that holds them if all were asked for. Beside swamp's keys, each has our `problems`.
pub fn verdicts_as_json(verdicts: &[Verdict], plural: Option<&str>) -> Value {
    let warnings =
        |verdict: &Verdict| Vec::from_iter(verdict.problems.iter().filter(|it| !it.is_error()).map(Problem::to_string));
    let one = |verdict: &Verdict| {
        let failed = |it: &Problem| json!({"name": it.code, "passed": false, "error": it.to_string()});
        let mut validations: Vec<_> = verdict.problems.iter().filter(|it| it.is_error()).map(failed).collect();
        validations.extend(verdict.passed().then(|| json!({"name": "all checks", "passed": true})));
        let mut shown = verdict.identity.clone();
        (shown["validations"], shown["passed"]) = (validations.into(), verdict.passed().into());
        shown["warnings"] =
            warnings(verdict).iter().map(|message| json!({"name": "warning", "message": message})).collect();
        (shown["totalWarnings"], shown["problems"]) = (warnings(verdict).len().into(), json!(verdict.problems));
        shown
    };
    let Some(plural) = plural else { return verdicts.first().map(one).unwrap_or_default() };
    let passed = verdicts.iter().filter(|it| it.passed()).count();
    json!({
        plural: Value::from_iter(verdicts.iter().map(one)),
        "totalPassed": passed,
        "totalFailed": verdicts.len() - passed,
        "totalWarnings": verdicts.iter().map(|it| warnings(it).len()).sum::<usize>(),
        "passed": passed == verdicts.len(),
    })
}
