//! A stack's status as a tree. Healthy objects with nothing to say are only counted.

use std::collections::{HashMap, HashSet};

use windlass_driver::status::{ResourceStatus, Status};
use windlass_engine::Condition;

use super::plan::{field, heading};
use super::text::{clip, one_line};
use super::{Text, Tone, count, style};

/// In characters. A line has an address and up to three details; JSON and the page have them whole.
const LONGEST_DETAIL: usize = 100;
const LONGEST_VERSION: usize = 60;
const LONGEST_REMARK: usize = 140;
const MOST_ADDED_FIELDS: usize = 5;

type Children<'a> = HashMap<Option<&'a str>, Vec<&'a ResourceStatus>>;

pub fn status(status: &Status) -> Text {
    let mut text = Text::default();
    heading(&mut text, status.stack.as_deref(), status.target.as_deref());
    let known: HashSet<_> = status.resources.iter().map(|resource| resource.address.as_str()).collect();
    let mut children = Children::new();
    for resource in &status.resources {
        children.entry(resource.parent.as_deref().filter(|parent| known.contains(parent))).or_default().push(resource);
    }
    branch(&mut text, &children, None, "");
    let parts: Vec<_> = tally(status).iter().map(|(number, word, _)| format!("{number} {word}")).collect();
    text.line("").styled(style::STRONG, parts.join(", ")).line("");
    text
}

/// How many resources are in each condition, drifted or not applied yet, where that is any.
pub(super) fn tally(status: &Status) -> Vec<(usize, &'static str, Tone)> {
    let number = |wanted: &dyn Fn(&ResourceStatus) -> bool| status.resources.iter().filter(|it| wanted(it)).count();
    let conditions =
        [Condition::Healthy, Condition::Progressing, Condition::Missing, Condition::Unknown, Condition::Unhealthy];
    let by_health = conditions.map(|condition| {
        let (_, word, tone) = look(condition);
        (number(&|resource| resource.health == condition), word, tone)
    });
    let others = [
        (number(&has_drifted), "drifted", Tone::Caution),
        (number(&|resource| resource.pending.is_some()), "not applied yet", Tone::Info),
    ];
    by_health.into_iter().chain(others).filter(|(number, ..)| *number > 0).collect()
}

/// A condition's mark, word and tone.
pub(super) fn look(condition: Condition) -> (&'static str, &'static str, Tone) {
    match condition {
        Condition::Healthy => ("✓", "healthy", Tone::Good),
        Condition::Progressing => ("…", "progressing", Tone::Caution),
        Condition::Missing => ("✗", "missing", Tone::Bad),
        Condition::Unknown => ("?", "unknown", Tone::Bad),
        Condition::Unhealthy => ("✗", "unhealthy", Tone::Bad),
    }
}

pub(super) fn has_drifted(resource: &ResourceStatus) -> bool {
    resource.drift.is_some() || !resource.added.is_empty()
}

pub(super) fn is_quiet(resource: &ResourceStatus) -> bool {
    resource.health == Condition::Healthy
        && !has_drifted(resource)
        && [&resource.detail, &resource.version, &resource.operation, &resource.pending].iter().all(|it| it.is_none())
}

fn branch(text: &mut Text, children: &Children, parent: Option<&str>, indent: &str) {
    let own = children.get(&parent).into_iter().flatten().copied();
    let (quiet, notable): (Vec<_>, Vec<_>) = own.partition(|resource| is_quiet(resource));
    let stems = |is_last: bool| match (parent, is_last) {
        (None, _) => ("", ""),
        (Some(_), false) => ("├─ ", "│  "),
        (Some(_), true) => ("└─ ", "   "),
    };
    for (number, resource) in notable.iter().enumerate() {
        let (stem, below) = stems(quiet.is_empty() && number + 1 == notable.len());
        let below = format!("{indent}{below}");
        line(text.styled(style::FAINT, format!("{indent}{stem}")), resource);
        for (tone, remark) in remarks(resource) {
            text.styled(style::FAINT, &below)
                .plain("    ")
                .styled(tone.style(), short(&remark, LONGEST_REMARK))
                .line("");
        }
        if resource.cluster.is_none() {
            branch(text, children, Some(&resource.address), &below);
        }
    }
    if !quiet.is_empty() {
        let noun = if notable.is_empty() { "object" } else { "other object" };
        text.styled(style::FAINT, format!("{indent}{}", stems(true).0))
            .styled(style::GOOD, "✓ ")
            .line(count(quiet.len(), noun));
    }
}

fn line(text: &mut Text, resource: &ResourceStatus) {
    let (mark, word, tone) = look(resource.health);
    text.styled(tone.style(), mark).plain(" ").plain(one_line(&resource.address));
    let details = [
        (tone.style(), (resource.health != Condition::Healthy).then_some(word), LONGEST_DETAIL),
        (style::PLAIN, resource.detail.as_deref(), LONGEST_DETAIL),
        (style::FAINT, resource.version.as_deref(), LONGEST_VERSION),
        (style::ACCENT, resource.operation.as_deref(), LONGEST_DETAIL),
    ];
    for (style, detail, longest) in details {
        if let Some(detail) = detail {
            text.plain("  ").styled(style, short(detail, longest));
        }
    }
    text.line("");
}

/// The lines below a resource.
fn remarks(resource: &ResourceStatus) -> Vec<(Tone, String)> {
    let mut remarks = Vec::new();
    remarks.extend(resource.pending.as_ref().map(|pending| (Tone::Info, format!("not applied yet: {pending}"))));
    remarks.extend(resource.drift.as_ref().map(|drift| (Tone::Caution, format!("drift: {drift}"))));
    for added in resource.added.iter().take(MOST_ADDED_FIELDS) {
        // Who comes first, so that a long path does not cut it off.
        remarks.push((Tone::Caution, format!("added by {}: {}: {}", added.by, added.path, field::short(&added.value))));
    }
    if let Some(more @ 1..) = resource.added.len().checked_sub(MOST_ADDED_FIELDS) {
        remarks.push((Tone::Quiet, format!("and {more} more; `windlass plan` lists them")));
    }
    remarks
}

fn short(text: &str, longest: usize) -> String {
    clip(&one_line(&text.replace('\n', "; ")), longest)
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use crate::view::plan::samples::{fleet_status, plain};

    #[test]
    fn drift_and_waiting_work_stand_below_their_resource_and_no_line_runs_on() {
        let mut status = fleet_status(4);
        status.resources[4].detail = Some("a long\nstory ".repeat(500));
        assert_snapshot!(plain(&super::status(&status)), @r"
        shops → 4 clusters

        ✓ VmwareCluster/shop-001  1.33.0-gke.799
        ├─ ✓ shop-001:Deployment/till/till  till:6.1.0
        └─ ✓ 1 other object
        ✓ VmwareCluster/shop-002  1.33.0-gke.799
        ├─ ✗ shop-002:Deployment/till/till  unhealthy  a long; story a long; story a long; story a long; story a long; story a long; story a long; story a …  till:6.1.0
        └─ ✓ 1 other object
        ✓ VmwareCluster/shop-003  1.33.0-gke.799
        ├─ ✓ shop-003:Deployment/till/till  till:6.1.0
        │      added by kubectl-edit: spec.template.spec.containers[till].securityContext.privileged: true
        └─ ✓ 1 other object
        ✓ VmwareCluster/shop-004  1.33.0-gke.799
        ├─ ✓ shop-004:Deployment/till/till  till:6.1.0
        │      not applied yet: spec.replicas
        └─ ✓ 1 other object

        11 healthy, 1 unhealthy, 1 drifted, 1 not applied yet
        ");
    }
}
