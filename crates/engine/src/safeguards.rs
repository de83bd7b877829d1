//! Reasons to ask before a deletion that hold for every API: the stack's own word, and signs of a slip.

use windlass_model::{Phase, Provenance, Safeguards, Unread};

use crate::{Action, Change, Consent, Decision, Need, Plan, PlannedTask, Purpose};

/// From this many resources on, removing all that a stack owns looks like the wrong folder and not like an edit.
const WHOLESALE: usize = 3;

/// Has a change ask for consent if it deletes what is protected.
pub(crate) fn guard(safeguards: &Safeguards, change: &mut Change) {
    // A replacement that needs no consent is routine, as a hook's is.
    let deletes = is_destructive(change) || change.needs(Consent::Replace);
    if deletes && safeguards.protects(&change.address) {
        ask(change, "`protect` in windlass.yaml names it".into());
    }
}

/// The same for a delete hook, which may be all that its source had.
pub(crate) fn doubt_task(safeguards: &Safeguards, task: &mut PlannedTask, site: Option<&str>) {
    let is_about_it = |unread: &&Unread| Some(&unread.source) == task.source.as_ref() && unread.is_on(site);
    let faults: Vec<_> = safeguards.unread.iter().filter(is_about_it).map(|unread| unread.fault.clone()).collect();
    if task.is_listed() && matches!(task.phase(), Phase::BeforeRemoval | Phase::AfterRemoval) && !faults.is_empty() {
        ask(&mut task.change, format!("{}, so its source may not have left", crate::decide::list(&faults)));
    }
}

/// Has a prune ask for consent if the resource may not have left the files at all.
pub(crate) fn doubt(safeguards: &Safeguards, change: &mut Change, site: Option<&str>, provenance: Option<&Provenance>) {
    let suspects = safeguards.unread.iter().filter(|unread| unread.may_have_held(site, provenance));
    let faults: Vec<_> = suspects.map(|unread| unread.fault.clone()).collect();
    if is_destructive(change) && !faults.is_empty() {
        let lead = if provenance.is_some() { "it was declared there" } else { "it may have been declared there" };
        ask(change, format!("{}, and {lead}", crate::decide::list(&faults)));
    }
}

/// Has each removal ask for consent if the run leaves nothing of what the stack owned.
pub(crate) fn guard_wholesale(plan: &mut Plan) {
    let is_new = |decision: &Decision| {
        decision.change().is_some_and(|change| matches!(change.action, Action::Create | Action::Enroll | Action::Adopt))
    };
    let count = plan.removals.len();
    let mut resources = plan.nodes.iter().filter(|node| node.resource.address.task.is_none());
    if plan.purpose == Purpose::Converge && count >= WHOLESALE && resources.all(|node| is_new(&node.decision)) {
        for removal in plan.removals.iter_mut().filter(|removal| is_destructive(&removal.change)) {
            let because = format!("the files have none of the {count} resources that a stack of this name owns");
            ask(&mut removal.change, because);
        }
    }
}

fn is_destructive(removal: &Change) -> bool {
    matches!(removal.action, Action::Delete | Action::Unenroll)
}

fn ask(change: &mut Change, because: String) {
    match change.needs.iter_mut().find(|need| need.consent == Consent::AllowDataLoss) {
        Some(need) => need.because = format!("{because}; {}", need.because),
        None => change.needs.push(Need { consent: Consent::AllowDataLoss, because }),
    }
}

#[cfg(test)]
mod tests {
    use windlass_model::Address;

    use super::*;

    fn deletion() -> Change {
        Change::new(&Address::new("db.example", "Database", Some("shop"), "sales"), Action::Delete, "")
    }

    #[test]
    fn protect_needs_no_namespace() {
        for (pattern, expected) in [("Database/*", true), ("database/sales", true), ("Database/lab/*", false)] {
            let mut change = deletion();
            guard(&Safeguards { protect: vec![pattern.parse().unwrap()], unread: Vec::new() }, &mut change);
            assert_eq!(change.needs(Consent::AllowDataLoss), expected, "{pattern}");
        }
    }

    #[test]
    fn an_unread_file_casts_doubt_on_what_it_held_and_on_what_has_no_known_file() {
        let doubts = |file: Option<&str>, site: &str, from: Option<&str>| {
            let (source, cluster) = ("db".to_owned(), Some("one".to_owned()));
            let provenance =
                from.map(|file| Provenance { source: source.clone(), file: file.into(), ..Provenance::default() });
            let unread = Unread { source, file: file.map(str::to_owned), cluster, fault: "blank".into() };
            let mut change = deletion();
            doubt(
                &Safeguards { protect: Vec::new(), unread: vec![unread] },
                &mut change,
                Some(site),
                provenance.as_ref(),
            );
            change.needs(Consent::AllowDataLoss)
        };
        assert!(doubts(Some("db/a.yaml"), "one", Some("db/a.yaml")));
        assert!(doubts(Some("db/a.yaml"), "one", None));
        assert!(doubts(None, "one", Some("db/b.yaml")));
        assert!(!doubts(Some("db/a.yaml"), "one", Some("db/b.yaml")));
        assert!(!doubts(Some("db/a.yaml"), "two", None));
    }
}
