//! Plans by someone who may only read, such as a pull request's job.

use crate::{Decision, Moment, Plan};

/// Why the server has not checked a change of theirs.
pub const READ_ONLY: &str = "a dry-run needs the right to write";

/// A change that the user may not make is unchecked in a plan that is only shown, and stops one that is to be applied.
pub(crate) fn settle(plan: &mut Plan, moment: Moment) {
    let of_nodes = plan.nodes.iter_mut().filter_map(|node| match &mut node.decision {
        Decision::Changed(change) => Some(&mut **change),
        _ => None,
    });
    let of_removals = plan.removals.iter_mut().map(|removal| &mut removal.change);
    for change in of_nodes.chain(of_removals).chain(plan.tasks.iter_mut().map(|(_, task)| &mut task.change)) {
        match change.forbidden.take() {
            Some(_) if moment.only_looks() => change.unchecked = Some(READ_ONLY.into()),
            refusal => plan.problems.extend(refusal.map(|refusal| *refusal)),
        }
    }
}

impl Moment {
    /// Whether nothing will be written on the strength of the observation.
    pub fn only_looks(self) -> bool {
        matches!(self, Self::Preview | Self::Status)
    }
}
