//! The dependency graph, the planner and the executor. It calls no API and prints nothing.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod change;
mod consent;
mod decide;
mod dependency;
pub mod effect;
mod event;
mod executor;
mod graph;
mod inputs;
mod journal;
mod observation;
mod plan;
mod planner;
mod provider;
mod rights;
mod safeguards;
mod sequence;
mod snapshot;
mod target;
mod task;

pub use change::{Action, Cause, Change, Need};
pub use consent::{Consent, Consents};
pub use dependency::{Barrier, Dependency, Until};
pub use effect::{Effect, EffectKind};
pub use event::{Event, Events, Outcome};
pub use executor::*;
pub use graph::{Coverage, Graph, Input, Node, Order, Template};
pub use journal::{Journal, NoJournal, Stage};
pub use observation::{Comparison, Drift, Finding, Loss, Memo, Needed, Observation, Orphan, Owner, Survey};
pub use plan::{Decision, Plan, PlannedNode, Removal, Summary, TargetState, Timing};
pub use planner::{Goal, plan};
pub use provider::{
    Condition, Freshness, Health, LockRequest, Moment, Provider, Purpose, Reader, Surveyed, Turn, WriteError, Writer,
};
pub use rights::READ_ONLY;
pub use snapshot::{Recorded, Snapshot};
pub use target::{ByTarget, Target, TargetId};
pub use task::{Agenda, Draft, PlannedTask};
