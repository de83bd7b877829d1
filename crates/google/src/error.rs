//! Google's errors, as problems that say what to do next.

use std::collections::BTreeSet;

use serde_json::Value;
use windlass_model::{Code, Problem};
use windlass_transport::Response;

/// A request that did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// No reply came.
    #[error(transparent)]
    Transport(#[from] windlass_transport::Error),
    /// The server said no.
    #[error("{} ({})", describe(.error), self.code())]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The `error` of the reply, or null if the reply was not Google's.
        error: Value,
    },
    /// The server said yes, but not in a way that can be read.
    #[error("the server's reply cannot be read: {0}")]
    Unreadable(String),
}

impl ApiError {
    pub(crate) fn refusal(response: &Response) -> Self {
        let mut body: Value = response.json().unwrap_or_default();
        let error = body.get_mut("error").map(Value::take).unwrap_or_default();
        Self::Refused { status: response.status.as_u16(), error }
    }

    /// Google's name for the error, such as `NOT_FOUND`, or else the HTTP status.
    pub fn code(&self) -> String {
        match self {
            Self::Refused { status, error } => error["status"].as_str().map_or(format!("HTTP {status}"), str::to_owned),
            _ => "UNAVAILABLE".into(),
        }
    }

    pub(crate) fn status(&self) -> Option<u16> {
        match self {
            Self::Refused { status, .. } => Some(*status),
            _ => None,
        }
    }

    /// Whether the resource surely does not exist. A proxy's 404 page does not show that, nor does any wording.
    pub(crate) fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: 404, error } if error.is_object())
    }

    /// Whether the server may have acted on the request.
    pub(crate) fn may_have_been_done(&self) -> bool {
        match self {
            Self::Transport(error) => error.may_have_been_done(),
            Self::Refused { status, .. } => *status >= 500 && *status != 501,
            Self::Unreadable(_) => true,
        }
    }

    /// Whether the same request may work later.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Transport(error) => error.is_transient(),
            _ => self.may_have_been_done() || self.status() == Some(429),
        }
    }

    /// The API that is not enabled in the project, if that is why it was refused.
    pub(crate) fn disabled_api(&self) -> Option<&str> {
        let Self::Refused { status: 403, error } = self else { return None };
        let detail = error["details"].as_array()?.iter().find(|detail| detail["reason"] == "SERVICE_DISABLED")?;
        Some(detail["metadata"]["service"].as_str().unwrap_or("gkeonprem.googleapis.com"))
    }

    /// The request's field that the server objects to, if it says.
    pub(crate) fn field(&self) -> Option<&str> {
        let Self::Refused { error, .. } = self else { return None };
        error["details"].as_array()?.iter().find_map(|detail| detail["fieldViolations"][0]["field"].as_str())
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        let status = if let ApiError::Refused { status, .. } = &error { Some(*status) } else { None };
        let problem = Problem::error(&error).code(Code::of_status(status));
        if let Some(api) = error.disabled_api() {
            return problem.hint(enable(api));
        }
        let hint = match &error {
            ApiError::Transport(error) => error.hint(),
            ApiError::Refused { status: 401, .. } => {
                Some("renew GCP_ACCESS_TOKEN if it is set, or run `gcloud auth application-default login`")
            }
            ApiError::Refused { status: 403, .. } => Some(
                "check the project, that the API is enabled in it, and that this account has a role that allows it",
            ),
            ApiError::Refused { status: 404, .. } => Some("check the name, the project and the location"),
            ApiError::Refused { status: 429 | 500.., .. } => Some("run the command again in a while"),
            ApiError::Refused { .. } => None,
            ApiError::Unreadable(_) => Some("check --google-endpoint, and any proxy on the way"),
        };
        Problem { hint: hint.map(str::to_owned), ..problem }
    }
}

/// The next step for an API that is off.
pub(crate) fn enable(api: &str) -> String {
    format!("run `gcloud services enable {api}` for the project")
}

/// A `google.rpc.Status` as text: its message, then a line for each failed check.
pub(crate) fn describe(status: &Value) -> String {
    let message = status["message"].as_str().unwrap_or("the request failed");
    with_failed_checks(message, &status["details"])
}

/// Adds a line for each failed check found anywhere in `details`, whose layout Google does not document.
pub(crate) fn with_failed_checks(message: &str, details: &Value) -> String {
    let mut lines = Vec::new();
    collect_failures(details, &mut lines);
    let mut seen = BTreeSet::new();
    lines.retain(|line| !message.contains(line.as_str()) && seen.insert(line.clone()));
    lines.iter().fold(message.to_owned(), |text, line| format!("{text}\n  - {line}"))
}

fn collect_failures(value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_failures(item, lines)),
        Value::Object(map) => {
            if matches!(value["state"].as_str(), Some("STATE_SKIPPED" | "STATE_WARNING")) {
                return;
            }
            let parts = ["category", "subject", "field", "description", "reason", "details", "detail"];
            let parts: Vec<_> =
                parts.iter().filter_map(|key| value[key].as_str()).filter(|it| !it.is_empty()).collect();
            if !parts.is_empty() && !map.contains_key("url") {
                lines.push(parts.join(": "));
            }
            map.values().for_each(|item| collect_failures(item, lines));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_failed_check_gets_a_line_whatever_the_layout() {
        let status = json!({"message": "preflight failed", "details": [
            {"violations": [{"subject": "vip", "description": "in use"}]},
            {"status": {"result": [
                {"state": "STATE_FAILURE", "category": "DNS", "reason": "no answer"},
                {"state": "STATE_SKIPPED", "category": "NTP", "reason": "skipped"},
            ]}},
        ]});
        assert_eq!(describe(&status), "preflight failed\n  - vip: in use\n  - DNS: no answer");
    }

    #[test]
    fn only_googles_own_404_means_gone() {
        let refused = |status, error| ApiError::Refused { status, error };
        assert!(refused(404, json!({"status": "NOT_FOUND"})).is_not_found());
        assert!(!refused(403, json!({"message": "not found"})).is_not_found());
        assert!(!refused(404, Value::Null).is_not_found());
    }
}
