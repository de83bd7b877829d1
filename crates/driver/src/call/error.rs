//! A call that failed.

use serde_json::Value;
use windlass_catalog::ArgumentError;
use windlass_model::Problem;
use windlass_model::secrecy::Secrets;

const MAY_BE_DONE: &str = "the request may have been carried out: read the resource before sending it again";

/// Why a call failed, with the API's own account if it gave one. It quotes no secret.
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
    pub(super) fn scrubbed(mut self, secrets: &Secrets) -> Self {
        self.problem.message = secrets.scrub(&without_objects(&self.problem.message));
        scrub(&mut self.status, secrets);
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

/// A server quotes the whole of a structure that it refuses, and the difference between two Pods. Both show parts of
/// the live object, with secrets that were never sent and that the caller may not be able to read.
fn without_objects(text: &str) -> String {
    const QUOTE: &str = "Invalid value: ";
    let is_structure = |rest: &str| {
        let name = |c: char| c.is_alphanumeric() || matches!(c, '.' | '[' | ']' | '&' | '*');
        rest.trim_start_matches('"').trim_start_matches(name).starts_with('{') || rest.starts_with("\"map[")
    };
    let start = text.match_indices(QUOTE).map(|(at, _)| at + QUOTE.len()).find(|&at| is_structure(&text[at..]));
    let Some(start) = start else {
        let difference =
            ["\n  core.PodSpec{", "\n\u{a0}\u{a0}core.PodSpec{", "\n@@ "].iter().find_map(|it| text.find(it));
        return text[..difference.unwrap_or(text.len())].to_owned();
    };
    let ends = ["}: ", "\": "].iter().filter_map(|end| Some(text[start..].rfind(end)? + end.len()));
    let reason = ends.max().map_or("", |length| &text[start + length..]);
    format!("{}{{…}}: {reason}", &text[..start])
}

fn scrub(value: &mut Value, secrets: &Secrets) {
    match value {
        Value::String(text) => *text = secrets.scrub(&without_objects(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scrub(field, secrets)),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_structure_is_left_out_in_each_servers_spelling() {
        for quoted in [r#"{"env":"otter"}"#, r#"core.PodTemplateSpec{Env:"otter"}"#, r#""map[env:otter]""#] {
            let message = format!("spec: Invalid value: {quoted}: field is immutable");
            assert_eq!(without_objects(&message), "spec: Invalid value: {…}: field is immutable");
        }
        let plain = r#"name: Invalid value: "A": must be lower case"#;
        assert_eq!(without_objects(plain), plain);
    }
}
