//! Refuses a plan that would do anything that was not reviewed. What is done already does not matter, so a plan can be
//! applied in parts, and again after an interruption.

use std::collections::HashMap;

use windlass_engine::{Action, Change, Coverage, Plan, Recorded, TargetId, TargetState};
use windlass_model::{Address, Code, Failure, FieldChange, Marked, Problem, SECRET, UNKNOWN};

use super::{PLAN_AGAIN, SavedPlan, identity};
use crate::converge::DesiredState;
use crate::converge::planned::Planned;

impl SavedPlan {
    /// Compares the plan that was just made from the saved resources with the saved one.
    pub async fn verify(
        &self,
        wanted: &DesiredState,
        Planned { plan, left_alone, .. }: &Planned,
    ) -> Result<(), Failure> {
        let reviewed: HashMap<_, _> = self.changes.iter().map(|change| (&change.address, change)).collect();
        self.same_targets(wanted, plan, &reviewed).await?;
        let covered = self.incomplete().filter(|(node, saved)| {
            wanted.graph.nodes[*node].coverage != Coverage::Outside && !left_alone.contains(&saved.site)
        });
        let edited = covered.filter(|(node, saved)| !is_same_file(&plan.nodes[*node].resource.body, saved));
        none_of(edited.map(|(_, saved)| &saved.address), "its file has changed since")?;
        if !self.is_sealed_with(&wanted.graph, plan) {
            return Err(stale("a secret value, an expression or a variable is not what it was made with").into());
        }
        let is_new = |now: &&Change| !reviewed.get(&now.address).is_some_and(|then| is_part_of(now, then));
        none_of(plan.changes().filter(is_new).map(|change| &change.address), "this has changed since")
    }

    async fn same_targets(
        &self,
        wanted: &DesiredState,
        plan: &Plan,
        reviewed: &HashMap<&Address, &Change>,
    ) -> Result<(), Problem> {
        let is_made_by_it = |target: TargetId| {
            let host = wanted.graph.targets[target].host.map(|host| &wanted.graph.nodes[host].resource.address);
            host.and_then(|host| reviewed.get(host))
                .is_some_and(|change| change.action.makes_new() || change.action == Action::Update)
        };
        let is_another = |&(target, saved): &(TargetId, &Option<String>)| match &plan.targets[target] {
            TargetState::Skipped | TargetState::Unreachable(_) => false,
            state => identity(state) != *saved && !(saved.is_none() && is_made_by_it(target)),
        };
        for (target, saved) in plan.targets.ids().zip(&self.identities).filter(is_another) {
            let site = wanted.fleet.site(target);
            // Whoever made the plan may not have had the right to read the cluster's UID.
            if let Some(site) = site
                && site.client().await.is_ok_and(|client| Some(client.server()) == saved.as_deref())
            {
                continue;
            }
            let name = site.map_or(Some("Google's API"), |site| site.entry().or(site.label()));
            let message =
                format!("the plan was made for a different cluster or project than {}", name.unwrap_or("this"));
            return Err(
                Problem::error(message).hint("point windlass at what the plan was made for, or make a new plan")
            );
        }
        Ok(())
    }
}

/// What was not known may be by now.
fn is_same_file(now: &Marked, saved: &Recorded) -> bool {
    Marked { unknown: saved.unknown.clone(), ..now.clone() }.masked() == *saved.body
}

/// Whether a change is one that was reviewed, or what is left of it.
fn is_part_of(now: &Change, then: &Change) -> bool {
    let is_covered =
        now.needs.iter().all(|need| then.needs(need.consent)) && (now.loss.is_none() || now.loss == then.loss);
    let has_no_new_field = || now.fields.iter().all(|field| then.fields.iter().any(|old| is_foreseen(field, old)));
    is_covered
        && match (then.action, now.action) {
            (Action::Create, Action::Create) | (Action::Enroll, Action::Enroll) | (Action::Run, Action::Run) => true,
            // The old one is gone.
            (Action::Replace, Action::Create) => true,
            (Action::Create | Action::Enroll | Action::Replace | Action::Adopt | Action::Update, Action::Update)
                if now.fields.is_empty() =>
            {
                true
            }
            (then, now) if then != now => false,
            _ => match (&then.basis, &now.basis) {
                // With no dry-run, the plan's fields lack the server's defaults and spellings.
                (Some(old), Some(new)) if old == new => then.unchecked.is_some() || has_no_new_field(),
                (Some(_), _) if now.fields.is_empty() => false,
                _ => has_no_new_field() && (now.revision == then.revision || shows_all_that_goes(now)),
            },
        }
}

fn is_foreseen(now: &FieldChange, then: &FieldChange) -> bool {
    now == then || (then.after.to_string().contains(UNKNOWN) && now.path == then.path && now.before == then.before)
}

/// Two masked values look equal, and a removal or a replacement takes more than its fields.
fn shows_all_that_goes(change: &Change) -> bool {
    matches!(change.action, Action::Update | Action::Adopt)
        && !change.fields.iter().any(|field| field.before.to_string().contains(SECRET))
}

fn none_of<'a>(addresses: impl IntoIterator<Item = &'a Address>, why: &str) -> Result<(), Failure> {
    let problems: Vec<_> = addresses.into_iter().map(|address| stale(why).about(address)).collect();
    if problems.is_empty() { Ok(()) } else { Err(Failure(problems)) }
}

fn stale(why: &str) -> Problem {
    Problem::error(format!("the plan is stale: {why}")).code(Code::Stale).hint(PLAN_AGAIN)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_engine::{Consent, Need};
    use windlass_model::diff;

    use super::*;

    fn change(action: Action, before: serde_json::Value, after: serde_json::Value, revision: &str) -> Change {
        let (fields, revision) = (diff(&before.into(), &after.into()), Some(revision.into()));
        Change { fields, revision, ..Change::new(&Address::new("", "Thing", None, "a"), action, "") }
    }

    #[test]
    fn what_is_left_of_a_change_is_part_of_it_and_other_values_are_not() {
        let then = change(Action::Update, json!({"a": 1, "b": 1}), json!({"a": 2, "b": UNKNOWN}), "1");
        assert!(is_part_of(&change(Action::Update, json!({"b": 1}), json!({"b": 7}), "2"), &then));
        assert!(!is_part_of(&change(Action::Update, json!({"a": 3}), json!({"a": 2}), "2"), &then));
        assert!(!is_part_of(&change(Action::Replace, json!({"a": 1}), json!({"a": 2}), "1"), &then));
        let needs = vec![Need { consent: Consent::ForceConflicts, because: String::new() }];
        assert!(!is_part_of(&Change { needs, ..then.clone() }, &then));
    }

    #[test]
    fn a_secret_or_a_whole_resource_is_only_the_same_in_the_same_revision() {
        for (action, before) in [(Action::Update, json!({"key": SECRET})), (Action::Delete, json!({}))] {
            let at = |revision| change(action, before.clone(), json!({}), revision);
            assert!(is_part_of(&at("1"), &at("1")) && !is_part_of(&at("2"), &at("1")), "{action:?}");
        }
    }
}
