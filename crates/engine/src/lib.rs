//! Addresses, marked values, the dependency graph, the planner and the executor. It names no API and prints nothing.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod address;
mod change;
mod consent;
mod decide;
mod dependency;
mod diff;
mod digest;
mod event;
mod executor;
mod graph;
mod ignore;
mod inputs;
mod journal;
mod marked;
mod observation;
mod origin;
mod path;
mod patterns;
mod plan;
mod planner;
mod problem;
mod provider;
mod resource;
mod safeguards;
pub mod secrecy;
mod sequence;
mod shell;
mod snapshot;
mod task;

pub use address::{Address, BadAddress, Selector};
pub use change::{Action, Change, Need};
pub use consent::{Consent, Consents};
pub use dependency::{Barrier, Dependency, Until};
pub use diff::{FieldChange, diff};
pub use digest::digest;
pub use event::{Event, Events, Outcome};
pub use executor::{Execution, Results, Rollout, execute};
pub use graph::{Coverage, Graph, Input, Node, Order, Target, Template};
pub use ignore::{BadPattern, FieldPattern, Ignore};
pub use journal::{Journal, NoJournal, Stage};
pub use marked::{Marked, SECRET, UNKNOWN};
pub use observation::{Comparison, Finding, Loss, Memo, Needed, Observation, Orphan, Owner, Survey};
pub use origin::{Locate, Location, Origin, Part, Provenance};
pub use path::{FieldPath, Step};
pub use patterns::{ClusterPattern, Labels, SourcePattern, Subset};
pub use plan::{Fate, Plan, PlannedNode, Removal, Standing, Summary, Timing};
pub use planner::{Goal, plan};
pub use problem::{Failure, Problem, Severity};
pub use provider::{Condition, Freshness, Health, LockRequest, Moment, Provider, Purpose, Turn, WriteError};
pub use resource::{Reach, Reference, Resolve, Resource};
pub use safeguards::{Safeguards, Unread};
pub use shell::quoted_for_shell;
pub use snapshot::{Recorded, Snapshot};
pub use task::{Agenda, Draft, Phase, PlannedTask, Task};
