//! The server's `Status` reply as an error.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use windlass_transport::Response;

/// How much is shown of an error page that is not a `Status`.
const PAGE_EXCERPT: usize = 200;

/// Mistakes in the request that the server reports as its own failure, with a 500.
const PERMANENT_FAILURES: [&str; 6] = [
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to create manager for existing fields",
    "field not declared in schema",
    "request is too large",
    "message larger than max",
];

/// How a 429 starts while the server's cache of a kind is empty. That takes a moment after a start or a new CRD, and
/// for ever while the kind's conversion webhook is down.
const COLD_CACHE: &str = "storage is (re)initializing";
const COLD_CACHE_PATIENCE: Duration = Duration::from_secs(8);

/// A refusal by the server.
#[derive(Debug, Clone, Default, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status.
    pub code: u16,
    /// Such as `NotFound`, `Conflict` or `Invalid`. Empty if the reply was not a `Status`.
    pub reason: String,
    /// The server's words, which may quote what was sent.
    pub message: String,
    /// The fields at fault.
    pub causes: Vec<Cause>,
    /// The `Warning` headers that came with it.
    pub warnings: Vec<String>,
    /// This attempt or an earlier one may have been done, so a conflict may be with our own write.
    pub may_have_been_done: bool,
    /// The whole `Status`, or null.
    pub status: Value,
}

/// One field's part in a refusal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Cause {
    /// Such as `FieldValueInvalid` or `FieldManagerConflict`.
    pub reason: String,
    /// What is wrong with the field.
    pub message: String,
    /// The field's path.
    pub field: String,
}

impl ApiError {
    /// Reads a reply whose status is not a success.
    pub fn from_response(response: &Response) -> Self {
        let status = response.json::<Value>().ok().filter(|status| status["kind"] == "Status");
        let mut error = Self::from_status(status.unwrap_or_default());
        error.code = response.status.as_u16();
        error.warnings = response.warnings();
        error.may_have_been_done = response.repeated || (response.may_have_been_done() && !error.is_permanent());
        if error.message.is_empty() {
            let page = String::from_utf8_lossy(&response.body);
            let words = page.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
            let excerpt: String = words.take(PAGE_EXCERPT).collect();
            let colon = if excerpt.is_empty() { "" } else { ":" };
            error.message = format!("the server answered {}{colon}{excerpt}", response.status);
        }
        error
    }

    /// Reads a `Status` object, such as a watch's `ERROR` event holds.
    pub fn from_status(status: Value) -> Self {
        let text = |key: &str| status[key].as_str().unwrap_or_default().to_owned();
        Self {
            code: u16::deserialize(&status["code"]).unwrap_or(500),
            reason: text("reason"),
            message: text("message"),
            causes: Vec::deserialize(&status["details"]["causes"]).unwrap_or_default(),
            warnings: Vec::new(),
            may_have_been_done: false,
            status,
        }
    }

    /// Whether this is a mistake in the request despite its 500, as an unknown field under server-side apply is.
    pub fn is_permanent(&self) -> bool {
        self.code == 500 && PERMANENT_FAILURES.iter().any(|words| self.message.contains(words))
    }

    /// How long this is worth retrying, for the 429s and 500s that do not mean a busy server.
    pub(crate) fn patience(&self) -> Option<Duration> {
        if self.is_permanent() || self.is_disruption_budget() {
            return Some(Duration::ZERO);
        }
        self.message.contains(COLD_CACHE).then_some(COLD_CACHE_PATIENCE)
    }

    fn is_disruption_budget(&self) -> bool {
        self.causes.iter().any(|cause| cause.reason == "DisruptionBudget")
    }

    pub(crate) fn hint(&self) -> Option<&'static str> {
        match self.code {
            300..=399 => Some("redirects are never followed; give the API server's own address"),
            401 => Some("the credentials are missing, wrong or expired; log in to the cluster again"),
            403 if self.message.contains("system:anonymous") => {
                Some("no credentials were sent; give the context a user, or pass a token")
            }
            403 if self.message.contains(" cannot ") => Some("ask the cluster's administrator for this right"),
            429 if self.is_disruption_budget() => Some("try again when more of the budget's Pods are ready"),
            429 if self.message.contains(COLD_CACHE) => {
                Some("if the kind has a conversion webhook, check that it is running; otherwise try again shortly")
            }
            _ => None,
        }
    }
}
