//! A stack's status as a tree. Healthy objects with nothing to say are only counted.

use windlass_driver::status::{ResourceStatus, Status};
use windlass_engine::Condition;

use super::plan::heading;
use super::{Text, count, style};

pub fn status(status: &Status) -> Text {
    let mut text = Text::default();
    heading(&mut text, status.stack.as_deref(), status.target.as_deref());
    branch(&mut text, &status.resources, None, "");
    let number =
        |wanted: fn(&ResourceStatus) -> bool| status.resources.iter().filter(|resource| wanted(resource)).count();
    let parts = [
        (number(|resource| resource.health == Condition::Healthy), "healthy"),
        (number(|resource| resource.health == Condition::Progressing), "progressing"),
        (number(|resource| resource.health == Condition::Missing), "missing"),
        (number(|resource| resource.health == Condition::Unknown), "unknown"),
        (number(|resource| resource.health == Condition::Unhealthy), "unhealthy"),
        (number(|resource| resource.drift.is_some()), "drifted"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}")).collect();
    text.line("").styled(style::STRONG, parts.join(", ")).line("");
    text
}

fn branch(text: &mut Text, all: &[ResourceStatus], parent: Option<&str>, indent: &str) {
    let is_shown_under = |resource: &&ResourceStatus| {
        resource.parent.as_deref().filter(|above| all.iter().any(|other| other.address == *above)) == parent
    };
    let (quiet, notable): (Vec<_>, Vec<_>) = all.iter().filter(is_shown_under).partition(|resource| is_quiet(resource));
    let stems = |is_last: bool| match (parent, is_last) {
        (None, _) => ("", ""),
        (Some(_), false) => ("├─ ", "│  "),
        (Some(_), true) => ("└─ ", "   "),
    };
    for (number, resource) in notable.iter().enumerate() {
        let (stem, below) = stems(quiet.is_empty() && number + 1 == notable.len());
        line(text.styled(style::FAINT, format!("{indent}{stem}")), resource);
        if resource.cluster.is_none() {
            branch(text, all, Some(&resource.address), &format!("{indent}{below}"));
        }
    }
    if !quiet.is_empty() {
        let noun = if notable.is_empty() { "object" } else { "other object" };
        text.styled(style::FAINT, format!("{indent}{}", stems(true).0))
            .styled(style::GOOD, "✓ ")
            .line(count(quiet.len(), noun));
    }
}

fn is_quiet(resource: &ResourceStatus) -> bool {
    resource.health == Condition::Healthy
        && [&resource.detail, &resource.version, &resource.operation, &resource.drift].iter().all(|text| text.is_none())
}

fn line(text: &mut Text, resource: &ResourceStatus) {
    let (mark, colour, word) = match resource.health {
        Condition::Healthy => ("✓", style::GOOD, None),
        Condition::Progressing => ("…", style::CAUTION, Some("progressing")),
        Condition::Missing => ("✗", style::BAD, Some("missing")),
        Condition::Unknown => ("?", style::BAD, Some("unknown")),
        Condition::Unhealthy => ("✗", style::BAD, Some("unhealthy")),
    };
    text.styled(colour, mark).plain(" ").plain(&resource.address);
    let drift = resource.drift.as_ref().map(|drift| format!("drift: {drift}"));
    let details = [
        (colour, word),
        (style::PLAIN, resource.detail.as_deref()),
        (style::FAINT, resource.version.as_deref()),
        (style::ACCENT, resource.operation.as_deref()),
        (style::CAUTION, drift.as_deref()),
    ];
    for (colour, detail) in details.into_iter().filter_map(|(colour, detail)| Some((colour, detail?))) {
        text.plain("  ").styled(colour, detail.replace('\n', "; "));
    }
    text.line("");
}
