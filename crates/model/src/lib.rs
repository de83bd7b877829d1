//! The words that every other crate uses: field paths, values with secret and unknown parts, addresses and problems.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod address;
mod diff;
mod digest;
mod ignore;
mod marked;
mod masked;
mod origin;
mod path;
mod patterns;
mod problem;
mod resource;
mod rollout;
mod safeguards;
pub mod secrecy;
mod shell;
mod task;

pub use address::{Address, BadAddress, Selector};
pub use diff::{FieldChange, diff};
pub use digest::digest;
pub use ignore::{BadPattern, FieldPattern, Ignore};
pub use marked::{Marked, SECRET, UNKNOWN};
pub use masked::Masked;
pub use origin::{Locate, Location, Origin, Part, Provenance};
pub use path::{FieldPath, Step};
pub use patterns::{ClusterPattern, Labels, SourcePattern, Subset};
pub use problem::{Code, Failure, Problem, Severity};
pub use resource::{KEEP, Reach, Reference, Resolve, Resource};
pub use rollout::{OnFailure, RolloutPolicy, RolloutStage};
pub use safeguards::{Safeguards, Unread};
pub use shell::quoted_for_shell;
pub use task::{Phase, Task};
