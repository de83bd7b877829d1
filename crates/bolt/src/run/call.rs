//! Sends one operation through the driver, and shapes its reply as a task's result.

use std::time::Duration;

use serde_json::Value;
use windlass_catalog::{Arguments, Catalog};
use windlass_driver::call::{Call, CallError, Reply, collect};
use windlass_driver::{Home, Session, SessionSettings};
use windlass_model::Problem;

use super::input::Input;
use super::{Fields, connection};
use crate::error::TaskError;
use crate::values::{self, SENSITIVE, WARNINGS};

/// A task has one result, so a watch must end.
const WATCH_TIME: Duration = Duration::from_secs(60);

/// The task `call`.
pub async fn general(mut input: Input) -> Result<Fields, TaskError> {
    let operation = input.required("operation")?;
    let (mut arguments, mut warnings) = (Arguments::default(), Vec::new());
    for (name, value) in input.hash("arguments")? {
        match value {
            // Puppet's `undef`.
            Value::Null => {}
            _ if name == "body" => arguments.set_body(values::body(value, &mut warnings)?),
            _ if name.starts_with("body.") => {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                arguments.set_text(&name, &text).map_err(|error| TaskError::new(&error, error.hint()))?;
            }
            _ => arguments.set(&name, value),
        }
    }
    if let Some(body) = input.take("body") {
        arguments.set_body(values::body(body, &mut warnings)?);
    }
    let catalog = windlass_driver::catalog::load(&Home::find()?)?;
    send(&catalog, &operation, arguments, input, warnings).await
}

/// Takes the parameters that every call has, and sends it.
pub async fn send(
    catalog: &Catalog,
    operation: &str,
    mut arguments: Arguments,
    mut input: Input,
    warnings: Vec<Problem>,
) -> Result<Fields, TaskError> {
    if let Some(kind) = input.text("patch_type")? {
        arguments.set_content_type(match kind.as_str() {
            "json" => "application/json-patch+json",
            "merge" => "application/merge-patch+json",
            "strategic" => "application/strategic-merge-patch+json",
            "apply" => "application/apply-patch+yaml",
            _ => return Err(input.wrong("patch_type", "json, merge, strategic or apply")),
        });
    }
    let server = connection::server(&mut input)?;
    let google = connection::google(&mut input)?;
    let call = Call {
        operation: operation.to_owned(),
        // Whoever sets a page's size means to page, as with the original tasks.
        one_page: arguments.has("limit") || arguments.has("pageSize"),
        arguments,
        dry_run: input.noop,
        wait: input.flag("wait")?.unwrap_or(false),
        timeout: input.duration("timeout")?,
        watch_for: Some(WATCH_TIME),
        show_secrets: true,
        ..Call::default()
    };
    input.finish()?;
    let is_google =
        catalog.operation(operation).map_or(operation.contains('.'), |found| found.api.root_url().is_some());
    if server.is_none() && !is_google {
        return Err(connection::no_server());
    }
    let kubernetes = server.as_ref().map(|server| server.options.clone()).unwrap_or_default();
    let session = Session::new(SessionSettings { kubernetes, google, ..SessionSettings::default() }.or_environment());
    let reply = collect(&session, catalog, call).await.map_err(failure)?;
    let warnings: Vec<_> = warnings.iter().chain(&reply.warnings).map(ToString::to_string).collect();
    let mut result = result(reply);
    result.extend((!warnings.is_empty()).then(|| (WARNINGS.to_owned(), warnings.into())));
    Ok(result)
}

/// Bolt shows a result, except for what is under `_sensitive`.
fn result(reply: Reply) -> Fields {
    let Some(masked) = reply.masked else { return as_object(reply.value) };
    let mut result = as_object(masked);
    result.insert(SENSITIVE.into(), as_object(reply.value).into());
    result
}

fn as_object(value: Value) -> Fields {
    match value {
        Value::Object(fields) => fields,
        Value::Array(_) => Fields::from_iter([("events".into(), value)]),
        other => Fields::from_iter([("_output".into(), other)]),
    }
}

fn failure(error: CallError) -> TaskError {
    let mut details = error.status.as_object().cloned().unwrap_or_default();
    details.extend(error.code.map(|code| ("code".into(), code.into())));
    TaskError::from(error.problem).with_details(details)
}
