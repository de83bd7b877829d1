//! Long-running operations: finding them, following them, and saying how far they are.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use windlass_model::Problem;
use windlass_transport::Request;

use crate::client::{Client, items};
use crate::error::{ApiError, describe};
use crate::name::{Name, Place, url_path};

/// Longer than the slowest creation that Google's own clients allow for.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3 * 60 * 60);
/// How long a wait goes on while the service cannot be reached.
const LONGEST_OUTAGE: Duration = Duration::from_secs(10 * 60);

/// How far an operation has got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OperationProgress {
    /// Its stage, such as `deploy`.
    pub text: String,
    /// How many checks or nodes are done, and of how many.
    pub counts: Option<(u64, u64)>,
}

/// Receives each change of progress.
pub type OnProgress<'a> = &'a (dyn Fn(OperationProgress) + Sync);

/// A `google.longrunning.Operation`.
#[derive(Clone, Debug)]
pub(crate) struct Operation(pub Value);

/// Why a wait ended before its operation did.
#[derive(Debug)]
pub(crate) enum Unfinished {
    TimedOut,
    /// The service no longer knows the operation. Only its resource can tell how it went.
    Forgotten,
    Unreadable(ApiError),
}

impl Operation {
    pub fn name(&self) -> &str {
        self.0["name"].as_str().unwrap_or_default()
    }

    /// One with no name had nothing to do, and cannot be asked for again.
    pub fn is_done(&self) -> bool {
        self.0["done"] == true || self.name().is_empty()
    }

    pub fn target(&self, project: &str) -> Option<Name> {
        Name::reported(&self.0["metadata"]["target"], project)
    }

    pub fn failure(&self) -> Option<String> {
        self.0.get("error").filter(|error| !error.is_null()).map(describe)
    }

    /// Such as `create: deploy`.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.0["metadata"]["verb"].as_str().unwrap_or("operation"), self.progress().text)
    }

    pub fn progress(&self) -> OperationProgress {
        let metadata = &self.0["metadata"];
        let stages = || items(&metadata["progress"]["stages"]);
        let stage = stages().find(|stage| stage["state"] == "RUNNING");
        let Some(stage) = stage.or_else(|| stages().filter(|stage| stage["state"] != "PENDING").last()) else {
            return OperationProgress {
                text: metadata["statusMessage"].as_str().unwrap_or("started").into(),
                counts: None,
            };
        };
        let metric = |name: &str| {
            let metric = items(&stage["metrics"]).find(|metric| metric["metric"] == name)?;
            Some(integer(&metric["intValue"]).unwrap_or(0))
        };
        let checks = metric("PREFLIGHTS_TOTAL").map(|total| (metric("PREFLIGHTS_COMPLETED").unwrap_or(0), total));
        let nodes_done = metric("NODES_UPGRADED").or_else(|| metric("NODES_HEALTHY")).unwrap_or(0);
        let counts = checks.or_else(|| Some((nodes_done, metric("NODES_TOTAL")?))).filter(|(_, total)| *total > 0);
        OperationProgress {
            text: stage["stage"].as_str().unwrap_or("running").to_lowercase().replace('_', " "),
            counts,
        }
    }
}

/// An int64, which JSON carries as a string or as a number.
pub(crate) fn integer(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

/// The rhythm of one wait: quick at first, so that short operations end promptly, and patient with outages.
pub(crate) struct Polling {
    started: Instant,
    answered: Instant,
    timeout: Duration,
}

impl Polling {
    pub fn new(timeout: Duration) -> Self {
        Self { started: Instant::now(), answered: Instant::now(), timeout }
    }

    pub async fn pause(&self) -> Result<(), Unfinished> {
        let elapsed = self.started.elapsed();
        let left = self.timeout.checked_sub(elapsed).ok_or(Unfinished::TimedOut)?;
        tokio::time::sleep((elapsed / 10).clamp(Duration::from_millis(40), Duration::from_secs(10)).min(left)).await;
        Ok(())
    }

    /// The answer, or `None` after a failure that the wait should outlast.
    pub fn tolerate<T>(&mut self, answer: Result<T, ApiError>) -> Result<Option<T>, Unfinished> {
        match answer {
            Ok(answer) => {
                self.answered = Instant::now();
                Ok(Some(answer))
            }
            Err(error) if error.is_transient() && self.answered.elapsed() < LONGEST_OUTAGE => Ok(None),
            Err(error) if error.is_not_found() => Err(Unfinished::Forgotten),
            Err(error) => Err(Unfinished::Unreadable(error)),
        }
    }
}

impl Unfinished {
    /// `what` is the operation's name, or a phrase for whatever was waited for.
    pub fn problem(self, what: &str) -> Problem {
        let resume = "it goes on without windlass; run the command again to go on waiting";
        match self {
            Self::TimedOut => Problem::error(format!("timed out waiting for {what}")).hint(resume),
            Self::Forgotten => Problem::error(format!("the service no longer knows {what}"))
                .hint("read the resource to see how it ended"),
            Self::Unreadable(error) => {
                let cause = Problem::from(error);
                Problem::error(format!("lost sight of {what}: {}", cause.message))
                    .hint(cause.hint.unwrap_or(resume.into()))
            }
        }
    }
}

impl Client {
    /// Waits for an operation of the API with this root URL and version, and returns it once it has succeeded.
    pub async fn follow(
        &self,
        root_url: &str,
        version: &str,
        operation: Value,
        timeout: Option<Duration>,
        on_progress: OnProgress<'_>,
    ) -> Result<Value, Problem> {
        let operation = Operation(operation);
        let name = operation.name().to_owned();
        let done =
            self.await_done((root_url, version), operation, timeout.unwrap_or(DEFAULT_TIMEOUT), on_progress).await;
        let done = done.map_err(|unfinished| unfinished.problem(&name))?;
        match done.failure() {
            Some(failure) => Err(Problem::error(failure).hint(format!("the operation was {name}"))),
            None => Ok(done.0),
        }
    }

    pub(crate) async fn await_done(
        &self,
        (root_url, version): (&str, &str),
        mut operation: Operation,
        timeout: Duration,
        on_progress: OnProgress<'_>,
    ) -> Result<Operation, Unfinished> {
        let request = Request::get(url_path(version, &operation.name()));
        let (mut polling, mut shown) = (Polling::new(timeout), None);
        while !operation.is_done() {
            let progress = operation.progress();
            if shown.replace(progress.clone()).as_ref() != Some(&progress) {
                on_progress(progress);
            }
            polling.pause().await?;
            if let Some(newer) = polling.tolerate(self.send(root_url, request.clone()).await)? {
                operation = Operation(newer);
            }
        }
        Ok(operation)
    }

    /// The unfinished operations in a location, each with its target.
    ///
    /// A caller who may not list them gets none: the states of the resources then show what is going on.
    pub(crate) async fn running_operations(&self, place: &Place) -> Result<Vec<(Name, Operation)>, ApiError> {
        let collection = format!("{place}/operations");
        let listing = match self.list(&collection, &[("filter", "done=false")]).await {
            // The filter's syntax is not documented.
            Err(error) if error.status() == Some(400) => self.list(&collection, &[]).await,
            other => other,
        };
        let operations = match listing {
            Err(error) if matches!(error.status(), Some(400 | 403 | 404 | 501)) => Vec::new(),
            other => other?.items,
        };
        let running = operations.into_iter().map(Operation).filter(|operation| !operation.is_done());
        Ok(running.filter_map(|operation| Some((operation.target(&place.project)?, operation))).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn progress_is_the_running_stage_with_its_counts() {
        let metrics = json!([{"metric": "NODES_TOTAL", "intValue": "3"}, {"metric": "NODES_HEALTHY"}]);
        let operation = Operation(json!({"metadata": {"progress": {"stages": [
            {"stage": "DEPLOY", "state": "SUCCEEDED"},
            {"stage": "HEALTH_CHECK", "state": "RUNNING", "metrics": metrics},
            {"stage": "UPDATE", "state": "PENDING"},
        ]}}}));
        assert_eq!(operation.progress(), OperationProgress { text: "health check".into(), counts: Some((0, 3)) });
    }
}
