//! Refuses a plan that is not the one that was reviewed.

use std::collections::{BTreeSet, HashMap};

use windlass_engine::{Change, Plan, TargetState};
use windlass_model::{Address, Code, Failure, Problem};

use super::{PLAN_AGAIN, SavedPlan, hidden, identity};
use crate::converge::DesiredState;

impl SavedPlan {
    /// Compares the plan that was just made from the saved resources with the saved one.
    pub fn verify(&self, wanted: &DesiredState, plan: &Plan) -> Result<(), Failure> {
        self.same_targets(wanted, plan)?;
        let edited = self.incomplete().filter(|(node, saved)| plan.nodes[*node].resource.body.masked() != saved.body);
        none_of(edited.map(|(_, saved)| &saved.address), "its file has changed since")?;
        if self.seal.as_ref().zip(hidden(wanted, plan)).is_some_and(|(seal, hidden)| !seal.matches(&hidden)) {
            return Err(stale("a secret value, an expression or a variable is not what it was made with").into());
        }
        none_of(differing(&self.changes, plan), "this has changed since")
    }

    fn same_targets(&self, wanted: &DesiredState, plan: &Plan) -> Result<(), Problem> {
        let is_another = |(state, saved): (&TargetState, &Option<String>)| {
            !matches!(state, TargetState::Unreachable(_)) && identity(state) != *saved
        };
        let mut targets = plan.targets.ids().zip(&self.identities);
        let Some((target, _)) = targets.find(|&(id, saved)| is_another((&plan.targets[id], saved))) else {
            return Ok(());
        };
        let name = wanted.fleet.site(target).map_or(Some("Google's API"), |site| site.entry().or(site.label()));
        let message = format!("the plan was made for a different cluster or project than {}", name.unwrap_or("this"));
        Err(Problem::error(message).hint("point windlass at what the plan was made for, or make a new plan"))
    }
}

/// The resources whose change has appeared, gone or altered, or whose live state is another.
fn differing<'a>(saved: &'a [Change], plan: &'a Plan) -> BTreeSet<&'a Address> {
    let keyed = |change: &'a Change| ((&change.address, &change.revision), change);
    let then: HashMap<_, _> = saved.iter().map(keyed).collect();
    let now: HashMap<_, _> = plan.changes().map(keyed).collect();
    let gone = then.keys().filter(|key| !now.contains_key(*key));
    let is_same = |change: &Change, saved: &Change| change.looks_like(saved) && change.loss == saved.loss;
    let new = now.iter().filter(|(key, change)| !then.get(*key).is_some_and(|saved| is_same(change, saved)));
    gone.chain(new.map(|(key, _)| key)).map(|(address, _)| *address).collect()
}

fn none_of<'a>(addresses: impl IntoIterator<Item = &'a Address>, why: &str) -> Result<(), Failure> {
    let problems: Vec<_> = addresses.into_iter().map(|address| stale(why).about(address)).collect();
    if problems.is_empty() { Ok(()) } else { Err(Failure(problems)) }
}

fn stale(why: &str) -> Problem {
    Problem::error(format!("the plan is stale: {why}")).code(Code::Stale).hint(PLAN_AGAIN)
}
