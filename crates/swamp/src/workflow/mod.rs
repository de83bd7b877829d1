//! Workflows: jobs of steps, most of which run one method of a model.
//!
//! A `file` is read, and `check`ed with no request. `order` says what may run when, and is pure. `execute` follows it, and
//! keeps a `record` from which a run that was suspended or killed goes on.

mod check;
mod execute;
mod file;
mod for_each;
mod order;
mod record;
mod runs;

pub use check::{Judge, check};
pub use execute::{Host, Notice, execute};
pub use file::{Severity, Workflow, Workflows};
pub use record::{Approval, Artifact, JobRun, Run, Status, StepRun, Waiting};
pub use runs::{OpenRun, Runs};

/// How deep workflows may call each other, as in swamp.
const DEEPEST: usize = 10;
