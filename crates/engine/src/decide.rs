//! The pure step of planning: from what was observed to what should happen.

use serde_json::Value;
use windlass_model::{FieldChange, Masked, Resource, UNKNOWN};

use crate::{Action, Cause, Change, Comparison, Consent, Finding, Loss, Need, Observation, Orphan, Owner};

/// The change that brings a resource in line with the files; `None` if there is nothing to do or nothing is known.
pub(crate) fn decide(resource: &Resource, observation: Observation) -> Option<Change> {
    let address = &resource.address;
    let change = match observation.finding {
        Finding::Unreadable | Finding::Unchanged => return None,
        Finding::StaleMarks => Change::new(address, Action::Refresh, "our marks are out of date"),
        Finding::Absent { enroll, reason } => {
            let action = if enroll { Action::Enroll } else { Action::Create };
            let reason = reason.unwrap_or_else(|| "it does not exist".into());
            let after = Some(Masked::of(&resource.body));
            Change { fields: unknown_fields(resource), after, ..Change::new(address, action, reason) }
        }
        Finding::Present(comparison) => alter(resource, comparison)?,
    };
    Some(Change {
        unchecked: observation.unchecked,
        deferred: observation.deferred || !observation.blocked_by.is_empty() || !resource.body.unknown.is_empty(),
        blocked_by: observation.blocked_by,
        revision: observation.revision,
        basis: observation.basis,
        memo: observation.memo,
        ..change
    })
}

/// The change that lets go of an orphan.
pub(crate) fn let_go(orphan: Orphan, reason: &str) -> Change {
    let loss = orphan.loss.filter(|_| orphan.action == Action::Delete);
    Change {
        needs: loss.iter().map(data_loss).collect(),
        loss,
        before: orphan.object.map(Masked::from),
        revision: orphan.revision,
        basis: orphan.basis,
        forbidden: orphan.forbidden.map(Box::new),
        memo: orphan.memo,
        ..Change::new(&orphan.address, orphan.action, reason)
    }
}

fn alter(resource: &Resource, found: Comparison) -> Option<Change> {
    let replace = !found.immutable.is_empty();
    if found.owner == Owner::Us && found.fields.is_empty() && found.attention.is_none() && !replace {
        return None;
    }
    let mut needs = Vec::new();
    if let Owner::Other(owner) = &found.owner {
        let because =
            owner.as_ref().map_or("it exists and is not this stack's".into(), |owner| format!("it belongs to {owner}"));
        needs.push(Need { consent: Consent::Adopt, because });
    }
    // A replacement overrides every field anyway, and says so with its own flag.
    if !found.conflicts.is_empty() && !replace {
        let because = format!("{} changed {}", editors(&found), list(&found.conflicts));
        needs.push(Need { consent: Consent::ForceConflicts, because });
    }
    if replace {
        needs.push(Need { consent: Consent::Replace, because: format!("{} cannot change", list(&found.immutable)) });
    }
    let action = match (replace, &found.owner) {
        (true, _) => Action::Replace,
        (false, Owner::Us) => Action::Update,
        (false, Owner::Other(_)) => Action::Adopt,
    };
    let change = Change { cause: cause(&found), ..Change::new(&resource.address, action, reason(&found)) };
    needs.extend(found.loss.iter().map(data_loss));
    let after = found.after.or_else(|| Some(Masked::of(&resource.body)));
    Some(Change { needs, fields: found.fields, before: found.before, after, loss: found.loss, ..change })
}

fn cause(found: &Comparison) -> Cause {
    match (found.files_changed, found.edited_by.is_empty() && found.conflicts.is_empty()) {
        _ if found.owner != Owner::Us => Cause::Files,
        (false, _) => Cause::Others,
        (true, true) => Cause::Files,
        (true, false) => Cause::Both,
    }
}

fn reason(found: &Comparison) -> String {
    let mut reasons = Vec::new();
    if found.owner != Owner::Us {
        reasons.push("not this stack's yet".to_owned());
    } else if !found.fields.is_empty() || !found.immutable.is_empty() {
        if cause(found) != Cause::Others {
            reasons.push("files changed".to_owned());
        }
        if cause(found) != Cause::Files {
            reasons.push(format!("changed by {}", editors(found)));
        }
    }
    reasons.extend(found.attention.clone());
    reasons.join("; ")
}

fn editors(found: &Comparison) -> String {
    if found.edited_by.is_empty() { "someone else".into() } else { list(&found.edited_by) }
}

fn data_loss(loss: &Loss) -> Need {
    let because = match loss.takes.as_slice() {
        [] => "its data goes with it".into(),
        takes => format!("it takes with it {}", takes.join(", and ")),
    };
    Need { consent: Consent::AllowDataLoss, because }
}

fn unknown_fields(resource: &Resource) -> Vec<FieldChange> {
    let field = |at: &windlass_model::FieldPath| FieldChange {
        path: at.to_string(),
        before: Value::Null,
        after: UNKNOWN.into(),
        at: at.clone(),
    };
    resource.body.unknown.iter().map(field).collect()
}

pub(crate) fn list(items: &[String]) -> String {
    const SHOWN: usize = 4;
    match items.len().checked_sub(SHOWN) {
        Some(more @ 2..) => format!("{} and {more} more", items[..SHOWN].join(", ")),
        _ => items.join(", "),
    }
}
