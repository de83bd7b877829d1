//! A call that failed.

use serde_json::Value;
use windlass_catalog::ArgumentError;
use windlass_engine::{Marked, Problem};

const MAY_BE_DONE: &str = "the request may have been carried out: read the resource before sending it again";

/// Why a call failed, with the API's own account if it gave one. It quotes no secret that was sent.
#[derive(Debug)]
pub struct CallError {
    /// What is wrong, and what to do next.
    pub problem: Problem,
    /// The HTTP status of a refusal.
    pub code: Option<u16>,
    /// Kubernetes' `Status` or Google's `error`, or null.
    pub status: Box<Value>,
}

impl CallError {
    pub(super) fn scrubbed(mut self, sent: &Marked) -> Self {
        self.problem.message = sent.scrub(&without_object(&self.problem.message));
        scrub(&mut self.status, sent);
        self
    }

    /// Adds a warning that a write may have been done after all, if that is so.
    pub(super) fn of_write(error: windlass_kube_client::Error) -> Self {
        let in_doubt = error.may_have_been_done();
        let mut failure = Self::from(error);
        if in_doubt {
            failure.problem.hint = Some(MAY_BE_DONE.to_owned());
        }
        failure
    }
}

/// A server that cannot decode the result of a patch quotes all of it, with secrets that were never sent.
fn without_object(text: &str) -> String {
    let start = ["Invalid value: \"{", "Invalid value: \"map["].iter().find_map(|opening| text.find(opening));
    let Some(start) = start else { return text.to_owned() };
    let reason = text[start..].rsplit_once("\": ").map_or("", |(_, reason)| reason);
    format!("{}the patched object: {reason}", &text[..start])
}

fn scrub(value: &mut Value, sent: &Marked) {
    match value {
        Value::String(text) => *text = sent.scrub(&without_object(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, sent)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scrub(field, sent)),
        _ => {}
    }
}

impl From<Problem> for CallError {
    fn from(problem: Problem) -> Self {
        Self { problem, code: None, status: Box::default() }
    }
}

impl From<CallError> for Problem {
    fn from(error: CallError) -> Self {
        error.problem
    }
}

impl From<ArgumentError> for CallError {
    fn from(error: ArgumentError) -> Self {
        Problem::error(&error).hint(error.hint()).into()
    }
}

impl From<windlass_kube_convert::Error> for CallError {
    fn from(error: windlass_kube_convert::Error) -> Self {
        Problem::error(&error).hint(error.hint()).into()
    }
}

impl From<windlass_kube_client::Error> for CallError {
    fn from(error: windlass_kube_client::Error) -> Self {
        let (message, hint) = match error.api().filter(|refusal| !refusal.reason.is_empty()) {
            Some(refusal) if refusal.reason == "Conflict" => (
                format!("{refusal} (409 Conflict)"),
                Some("someone else changed it or owns the field: read it again, and make the change on top of that"),
            ),
            Some(refusal) => (format!("{refusal} ({} {})", refusal.code, refusal.reason), error.hint()),
            None => (error.to_string(), error.hint()),
        };
        Self {
            problem: Problem { hint: hint.map(str::to_owned), ..Problem::error(message) },
            code: error.code(),
            status: Box::new(error.api().map(|refusal| refusal.status.clone()).unwrap_or_default()),
        }
    }
}

impl From<windlass_google::ApiError> for CallError {
    fn from(error: windlass_google::ApiError) -> Self {
        let (code, status) = match &error {
            windlass_google::ApiError::Refused { status, error } => (Some(*status), error.clone()),
            _ => (None, Value::Null),
        };
        Self { problem: error.into(), code, status: Box::new(status) }
    }
}
