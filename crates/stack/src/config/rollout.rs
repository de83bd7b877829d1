//! The setting `rollout`.

use std::collections::BTreeMap;
use std::time::Duration;

use windlass_model::{ClusterPattern, OnFailure, Problem, RolloutPolicy, RolloutStage};

use super::Field;
use crate::ClusterEntry;

const STAGE: &str = "- {clusters: ring=canary, soak: 10m}";
/// A run holds its locks while it soaks, so a longer time is a mistake in the unit.
const LONGEST_SOAK: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) fn read(
    rollout: &Field,
    entries: &[ClusterEntry],
    holds: BTreeMap<String, String>,
    problems: &mut Vec<Problem>,
) -> RolloutPolicy {
    let keys = ["stages", "max-clusters", "max-failures", "on-failure"];
    rollout.allow(&keys, "rollout: {stages: [{clusters: ring=canary}], on-failure: rollback}", problems);
    let on_failure = rollout.get("on-failure").checked(|text| text.parse::<OnFailure>().map(drop), problems);
    RolloutPolicy {
        stages: rollout.get("stages").items().into_iter().map(|it| stage(it, entries, problems)).collect(),
        max_clusters: count(&rollout.get("max-clusters"), 1, problems),
        max_failures: count(&rollout.get("max-failures"), 0, problems),
        on_failure: on_failure.and_then(|text| text.parse().ok()).unwrap_or_default(),
        holds,
    }
}

/// Why an entry of `clusters` is on hold, if it is.
pub(super) fn hold(hold: &Field, problems: &mut Vec<Problem>) -> Option<String> {
    match hold.value.as_bool() {
        Some(is_held) => is_held.then(|| "no reason is given".into()),
        None => hold.text(problems),
    }
}

fn stage(stage: Field, entries: &[ClusterEntry], problems: &mut Vec<Problem>) -> RolloutStage {
    let (stage, known) = (Field { name: "a stage".into(), ..stage }, problems.len());
    stage.allow(&["clusters", "soak", "max-clusters", "max-failures"], STAGE, problems);
    let clusters: Vec<_> =
        stage.get("clusters").items().iter().filter_map(|it| pattern(it, entries, problems)).collect();
    if clusters.is_empty() && problems.len() == known {
        problems.push(stage.error("a stage needs `clusters`", format!("write `{STAGE}`")));
    }
    RolloutStage {
        clusters,
        soak: soak(&stage.get("soak"), problems).unwrap_or_default(),
        max_clusters: count(&stage.get("max-clusters"), 1, problems),
        max_failures: count(&stage.get("max-failures"), 0, problems),
    }
}

/// A misspelt canary would send a change to all sites at once, so a pattern must match.
fn pattern(field: &Field, entries: &[ClusterEntry], problems: &mut Vec<Problem>) -> Option<ClusterPattern> {
    let problem = match field.text(problems)?.parse::<ClusterPattern>() {
        Ok(pattern) if entries.iter().any(|entry| pattern.names(&entry.name, &entry.labels)) => return Some(pattern),
        Ok(pattern) => {
            field.error(format!("`{pattern}` matches no cluster"), "check the names and labels in `clusters`")
        }
        Err(error) => field.error(error, format!("for example, `{STAGE}`")),
    };
    problems.push(problem);
    None
}

fn soak(field: &Field, problems: &mut Vec<Problem>) -> Option<Duration> {
    if field.is_absent() || field.value == 0 {
        return None;
    }
    let time = field.value.as_str().and_then(|text| humantime::parse_duration(text.trim()).ok());
    let time = time.filter(|time| *time <= LONGEST_SOAK);
    if time.is_none() {
        problems.push(field.error("`soak` must be a time of at most 7 days", "give it a unit, as in 90s, 10m or 2h"));
    }
    time
}

fn count(field: &Field, least: usize, problems: &mut Vec<Problem>) -> Option<usize> {
    let count = field.value.as_u64().and_then(|it| usize::try_from(it).ok()).filter(|count| *count >= least);
    if count.is_none() && !field.is_absent() {
        let message = format!("`{}` must be a whole number, {least} or more", field.name);
        problems.push(field.error(message, "it counts clusters; write it without quotes"));
    }
    count
}
