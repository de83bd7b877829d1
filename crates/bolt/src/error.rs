//! A task's failure, as Bolt wants it.

use std::fmt::Display;

use serde_json::{Map, Value, json};
use windlass_model::Problem;

/// Plans catch errors by this kind, so it stays whatever the module is named.
const KIND: &str = "puppetlabs-kubernetes/error";

#[derive(Debug)]
pub struct TaskError {
    message: String,
    hint: Option<String>,
    /// The API's own account of it, where the API was reached.
    details: Box<Map<String, Value>>,
}

impl TaskError {
    pub fn new(message: impl Display, hint: impl Display) -> Self {
        Problem::error(message).hint(hint).into()
    }

    pub fn with_details(mut self, details: impl IntoIterator<Item = (String, Value)>) -> Self {
        self.details.extend(details);
        self
    }

    /// The entry that marks a result as a failure.
    pub fn into_entry(mut self) -> (String, Value) {
        if let Some(hint) = self.hint {
            self.message = format!("{}\nhint: {hint}", self.message);
            self.details.insert("hint".into(), hint.into());
        }
        ("_error".into(), json!({"kind": KIND, "msg": self.message, "details": self.details}))
    }
}

impl From<Problem> for TaskError {
    fn from(mut problem: Problem) -> Self {
        let hint = problem.hint.take();
        let place = problem.location.as_ref().map(|at| format!("{}:{}:{}: ", at.file, at.line, at.column));
        Self { message: format!("{}{problem}", place.unwrap_or_default()), hint, details: Box::default() }
    }
}
