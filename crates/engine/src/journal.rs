//! The record of requests that are not safe to repeat.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use windlass_model::Problem;

/// How far a request has got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "lowercase")]
pub enum Stage {
    /// It is about to be sent.
    Intended {
        /// The API's method, such as `create`.
        method: String,
    },
    /// The server accepted it.
    Started {
        /// The name of the operation to follow.
        operation: String,
    },
    /// It is over.
    Ended {
        /// Whether it succeeded.
        succeeded: bool,
    },
}

/// Keeps the stages of requests, by the full name of their resource, across runs.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Makes the stage durable before it returns.
    async fn record(&self, resource: &str, stage: Stage) -> Result<(), Problem>;

    /// The last stage that any run recorded for the resource.
    async fn last(&self, resource: &str) -> Result<Option<Stage>, Problem>;
}

/// A journal that keeps nothing.
pub struct NoJournal;

#[async_trait]
impl Journal for NoJournal {
    async fn record(&self, _resource: &str, _stage: Stage) -> Result<(), Problem> {
        Ok(())
    }

    async fn last(&self, _resource: &str) -> Result<Option<Stage>, Problem> {
        Ok(None)
    }
}
