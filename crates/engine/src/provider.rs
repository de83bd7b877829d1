//! What the engine asks of an API.
//!
//! Each step hands over what the next one needs, so a wrong order does not compile:
//!
//! ```text
//! Provider ──survey──► Surveyed ──lock──► Writer
//! ```

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use windlass_model::{Address, FieldPath, Marked, Problem, Resource, Selector};

use crate::{Agenda, Change, Draft, Journal, Observation, Survey};

/// Reads single resources, for references to them.
#[async_trait]
pub trait Reader: Send + Sync {
    /// A live resource as the API returns it now, with its secret parts marked; `None` only if it surely does not exist.
    async fn read(&self, selector: &Selector) -> Result<Option<Marked>, Problem>;
}

/// One target of one stack: a cluster, or a cloud API.
#[async_trait]
pub trait Provider: Reader {
    /// Lists what the stack owns here. An error means that the target is unreachable.
    ///
    /// `declared` is all that the files put on this target, also when the run is narrowed. Bodies may have unknown parts.
    async fn survey(&self, declared: &[Arc<Resource>], purpose: Purpose) -> Result<Survey, Problem>;

    /// The tasks that are due on a target that this run makes, and that therefore cannot be asked anything.
    fn first_tasks(&self, _draft: &Draft<'_>) -> Agenda {
        Agenda::default()
    }

    /// The dotted paths of a live resource that any update may change, such as its status.
    fn volatile_fields(&self) -> &'static [&'static str];

    /// Where a field of a change is found in what `read` returns.
    fn live_path(&self, changed: FieldPath) -> FieldPath {
        changed
    }

    /// Gives up the lock, if it is held. A lock outlives the survey that took it, since a stale plan is made again.
    async fn unlock(&self) {}
}

/// A target as one survey found it. Nothing here writes a resource.
#[async_trait]
pub trait Surveyed: Reader {
    /// Compares resources with the live system. Returns one observation for each, in order.
    ///
    /// A plan calls this once for all that refer to nothing, and again for each layer of references.
    async fn observe(&self, resources: &[Arc<Resource>], moment: Moment) -> Vec<Observation>;

    /// Chooses the tasks that are due, once all else is planned. They are carried out by `write`, and by `wait` too if
    /// they are nodes.
    async fn tasks(&self, _draft: &Draft<'_>) -> Agenda {
        Agenda::default()
    }

    /// Waits until the resource is ready, whether or not this run wrote it. The future may be dropped at any point.
    async fn wait(&self, resource: &Resource, turn: &Turn) -> Result<(), Problem>;

    /// The same, where a later write or removal rests on the answer, so that a doubt is worth more time.
    async fn wait_as_prerequisite(&self, resource: &Resource, turn: &Turn) -> Result<(), Problem> {
        self.wait(resource, turn).await
    }

    /// How each resource is doing right now, in order, without waiting.
    async fn health(&self, resources: &[Arc<Resource>]) -> Vec<Health>;

    /// Keeps other runs from writing this stack here, waiting for one that does. The lock may be ours already.
    async fn lock(self: Arc<Self>, request: &LockRequest) -> Result<(Arc<dyn Writer>, Freshness), Problem>;
}

impl std::fmt::Debug for dyn Surveyed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Surveyed")
    }
}

/// A surveyed target whose lock this run holds.
#[async_trait]
pub trait Writer: Send + Sync {
    /// Resolves when another run has taken the lock, and never otherwise.
    async fn lock_lost(&self) -> Problem {
        std::future::pending().await
    }

    /// Called once before the first write, to record what the stack is about to own.
    async fn begin(&self) -> Result<(), Problem> {
        Ok(())
    }

    /// Carries out one change. `resource` is `None` for an orphan, which must be gone when this returns.
    ///
    /// It includes the waits that order always requires: for a long operation, or for a new kind to be served.
    async fn write(&self, change: &Change, resource: Option<&Resource>, turn: &Turn) -> Result<(), WriteError>;

    /// Called once after the last write, also after a failure, to record what the stack still owns: the declared
    /// resources, and every orphan that was not removed. With nothing to write here, it comes with no `begin`.
    async fn finish(&self) -> Result<(), Problem> {
        Ok(())
    }
}

/// What a survey is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Bringing the target in line with the files.
    Converge,
    /// Removing what the stack owns.
    Destroy,
}

/// When an observation is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// For a plan that is only shown: a slow check may be given up and marked unchecked.
    Preview,
    /// For a plan that is about to be applied: slow checks are waited for.
    BeforeApply,
    /// Just before this resource is written: read it afresh, not from the survey. What it rests on now exists, and
    /// checks that the write itself makes may be left to it.
    Turn,
    /// For `status`: only the differences matter, so slow checks are skipped.
    Status,
}

/// Who wants the lock.
#[derive(Clone, Debug)]
pub struct LockRequest {
    /// Shown to whoever has to wait, such as `ana@laptop`.
    pub holder: String,
    /// How long to wait for another run.
    pub timeout: Duration,
}

/// Whether a survey still holds once the lock is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// No other run held the lock at any time since the survey began.
    Current,
    /// Another run did or may have, so the plan must be made again.
    Stale,
}

/// What a write or a wait may use.
#[derive(Clone)]
pub struct Turn {
    /// Records long operations.
    pub journal: Arc<dyn Journal>,
    /// Fires on Ctrl-C. A write then finishes the request in flight and returns [`WriteError::Interrupted`].
    pub stop: CancellationToken,
    /// How long one wait may take. `None` leaves it to the provider.
    pub timeout: Option<Duration>,
    /// Whether the user wants waits that order does not require.
    pub waits: bool,
}

/// Why a write did not finish.
#[derive(Debug)]
pub enum WriteError {
    /// The live resource is no longer as it was observed, and nothing was written. The engine observes it again.
    Stale,
    /// The run is stopping. Holds what goes on without us, such as an operation's name.
    Interrupted(Option<String>),
    /// An orphan was not removed, since something still uses it. A later run will; this one goes on without it.
    Postponed(Problem),
    /// An orphan is deleted, but a controller is still at work on it, and the user does not want to wait.
    Lingering(Problem),
    /// It failed.
    Failed(Problem),
}

impl WriteError {
    /// The failure of a replacement's second half, which must not hide that the first half happened.
    pub fn after_deletion(self) -> Self {
        let Self::Failed(problem) = self else { return self };
        Self::Failed(Problem {
            message: format!("the old one is deleted, and the new one failed: {}", problem.message),
            ..problem
        })
    }
}

impl From<Problem> for WriteError {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

/// How a live resource is doing.
#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    /// The resource.
    pub address: Address,
    /// The verdict.
    pub condition: Condition,
    /// A few words, such as `2/3 ready` or the reason for a failure.
    pub detail: Option<String>,
    /// A cluster's or a pool's version, or a workload's images.
    pub version: Option<String>,
    /// The operation that is running on it, with its stage.
    pub operation: Option<String>,
}

impl Health {
    /// A verdict with its reason and nothing more.
    pub fn new(address: &Address, condition: Condition, detail: impl ToString) -> Self {
        Self { address: address.clone(), condition, detail: Some(detail.to_string()), version: None, operation: None }
    }
}

/// The verdict on a live resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    /// It is ready.
    Healthy,
    /// It is on its way.
    Progressing,
    /// It does not exist.
    Missing,
    /// It could not be read.
    Unknown,
    /// It has failed or is stuck.
    Unhealthy,
}
