//! The part of an address that names a task, such as a hook, and when it runs.

use serde::{Deserialize, Serialize};

/// What tells a task from the resource of the same name, and from other tasks of that name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Task {
    /// When it runs.
    pub phase: Phase,
    /// The provider's name for it.
    pub id: String,
}

/// The moments of a run at which a task can run, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Before the first write to its target.
    Opening,
    /// Before its source's resources are written.
    Before,
    /// Among them.
    Alongside,
    /// After them.
    After,
    /// Once its source's resources are written and its other tasks have succeeded.
    Closing,
    /// Once a resource or a task of its source has failed.
    OnFailure,
    /// Before anything is removed from its target.
    BeforeRemoval,
    /// After the removals, but for those that it precedes.
    AfterRemoval,
    /// At no time.
    Never,
}

impl Phase {
    /// Whether its tasks are nodes of the graph, which their dependencies put in order.
    pub fn is_in_graph(self) -> bool {
        matches!(self, Self::Before | Self::Alongside | Self::After)
    }
}
