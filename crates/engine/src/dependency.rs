//! What waits for what.

use serde::{Deserialize, Serialize};

/// One resource that waits for another, both by their position in a list. If the other fails, this one is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dependency {
    /// The resource that waits.
    pub dependant: usize,
    /// The resource that it waits for.
    pub on: usize,
    /// What it waits for.
    pub until: Until,
}

/// What a dependant waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Until {
    /// The other is written, as a workload waits for its ConfigMap. Dropped if it would close a cycle.
    PreferablyWritten,
    /// The other is written, as an object waits for its Namespace.
    Written,
    /// The other is ready, even under `--no-wait`.
    Ready,
    /// `Ready`, but a dependant that is new does not wait at all, since the other may need it in order to get ready.
    ReadyUnlessNew,
    /// `Ready`, but there is no wait at a first install: when all that have `ReadyUnlessNew` on the other are new.
    ReadyOnUpgrade,
}
