//! Bolt's protocol: one JSON object of parameters comes in, and one JSON object goes out.

mod call;
mod connection;
mod input;
mod operation;
mod stack;

use std::io::Read;
use std::path::Path;

use serde_json::{Map, Value};

use self::input::Input;
use crate::error::TaskError;
use crate::installed;
use crate::tasks::ENGINE;

type Fields = Map<String, Value>;

/// What a task has to say.
#[derive(Debug)]
pub struct Outcome {
    /// The object to print. It has `_error` if the task failed.
    pub result: Value,
}

impl Outcome {
    /// Whether to exit with 0.
    pub fn succeeded(&self) -> bool {
        self.result.get("_error").is_none()
    }
}

/// Whether Bolt started this process: it is the module's executable and has no arguments, or a launcher called it.
pub fn is_task() -> bool {
    let mut arguments = std::env::args_os();
    let is_engine = arguments.next().is_some_and(|program| Path::new(&program).ends_with(ENGINE));
    (is_engine && arguments.next().is_none()) || installed::required_version().is_some()
}

/// Runs the task that `input` names in `_task`.
pub async fn run_task(input: impl Read) -> Outcome {
    let result = match installed::check_version().and_then(|()| Input::read(input)) {
        Ok(input) => dispatch(input).await,
        Err(failure) => Err(failure),
    };
    Outcome { result: result.unwrap_or_else(|failure| Fields::from_iter([failure.into_entry()])).into() }
}

async fn dispatch(input: Input) -> Result<Fields, TaskError> {
    match input.task.as_str() {
        "call" => call::general(input).await,
        "plan" => stack::plan(input).await,
        "apply" => stack::apply(input).await,
        _ => operation::run(input).await,
    }
}
