//! Work that a run does once and does not keep, such as a source's hooks.
//!
//! A task is never observed, owned or pruned. Once all else is planned, its provider says which tasks are due.

use windlass_model::{Address, Phase, Problem};

use crate::{Action, Change, Need, Node, PlannedNode, Purpose};

/// What a plan does to one target, before its tasks are chosen.
pub struct Draft<'a> {
    /// Converging or destroying.
    pub purpose: Purpose,
    /// The target's nodes. Those that are tasks are resolved, and so far left alone.
    pub nodes: Vec<(&'a Node, &'a PlannedNode)>,
    /// What is let go of.
    pub removals: Vec<&'a Change>,
    /// Whether the run would cover an orphan at an address.
    pub prunes: &'a (dyn Fn(&Address) -> bool + Sync),
}

/// The tasks that are due on one target.
#[derive(Debug, Default)]
pub struct Agenda {
    /// Those of one phase outside the graph run one at a time, in this order.
    pub tasks: Vec<PlannedTask>,
    /// Consents that changes of the draft need, because a task that would make them safe cannot run.
    pub needs: Vec<(Address, Need)>,
    /// Warnings, and errors that stop the run.
    pub problems: Vec<Problem>,
}

/// A task that is due.
#[derive(Clone, Debug)]
pub struct PlannedTask {
    /// What it does. Its address has the phase. A [`Action::Refresh`] only keeps the provider's records.
    pub change: Change,
    /// The source that it belongs to, if any.
    pub source: Option<String>,
    /// The removals that must wait for it.
    pub precedes: Vec<Address>,
}

impl PlannedTask {
    /// When it runs.
    pub fn phase(&self) -> Phase {
        self.change.address.phase().unwrap_or(Phase::Never)
    }

    /// Whether a plan lists it. What runs only after a failure is not part of the plan.
    pub fn is_listed(&self) -> bool {
        self.change.action != Action::Refresh && self.phase() != Phase::OnFailure
    }
}
