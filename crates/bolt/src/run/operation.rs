//! The task of one operation: turns the original tasks' parameters into a call's arguments.

use serde_json::{Value, json};
use windlass_catalog::{Arguments, Catalog, Family, Method, OperationRef};

use super::input::Input;
use super::{Fields, call};
use crate::failure::Failure;
use crate::tasks::{Role, roles};
use crate::values;

/// A task has one result, so a watch must end.
const WATCH_SECONDS: u32 = 60;

pub async fn run(mut input: Input) -> Result<Fields, Failure> {
    let catalog = Catalog::builtin();
    let operation = catalog.operation(&input.task).map_err(|unknown| Failure::new(&unknown, unknown.hint()))?;
    let mut warnings = Vec::new();
    let arguments = arguments(operation, &mut input, &mut warnings)?;
    call::send(&catalog, &operation.id, arguments, input, warnings).await
}

fn arguments(operation: OperationRef<'_>, input: &mut Input, warnings: &mut Vec<String>) -> Result<Arguments, Failure> {
    let (mut arguments, mut body, mut fields) = (Arguments::default(), None, Fields::new());
    let (mut name, mut watches) = (None, operation.action.as_deref().is_some_and(|action| action.starts_with("watch")));
    for (parameter, role) in roles(operation) {
        let Some(given) = input.take(&parameter) else { continue };
        match role {
            Role::Argument(argument) => {
                name = name.or_else(|| (parameter == "name").then(|| given.clone()));
                watches |= parameter == "watch" && (given == true || given == "true");
                arguments.set(&argument.name, with_commas(&parameter, given));
            }
            Role::Field(field, schema) => drop(fields.insert(field.into(), values::field(&parameter, schema, given)?)),
            Role::Body => body = Some(values::body(given)?),
            Role::Ignored => {}
        }
    }
    if watches && !arguments.has("timeoutSeconds") {
        arguments.set("timeoutSeconds", WATCH_SECONDS);
    }
    if !fields.is_empty() && values::overlay(body.get_or_insert_default(), fields.into()) {
        warnings.push("parameters override fields that `body` sets too".into());
    }
    if operation.api.family() == Family::Kubernetes {
        body = for_kubernetes(operation, body, name);
    }
    body.into_iter().for_each(|body| arguments.set_body(body));
    Ok(arguments)
}

/// The original tasks could not take a comma, so selectors were written with `;`, which no label can hold.
fn with_commas(parameter: &str, given: Value) -> Value {
    match given {
        Value::String(selector) if parameter.ends_with("_selector") => selector.replace(';', ",").into(),
        other => other,
    }
}

fn for_kubernetes(operation: OperationRef<'_>, body: Option<Value>, name: Option<Value>) -> Option<Value> {
    let kind = operation.gvk.as_ref().map(|gvk| gvk.kind.as_str());
    match (operation.method, name) {
        // Callers pass a delete the object's own file, which says nothing about how to delete it.
        (Method::Delete, _) => body.filter(|body| body["kind"].as_str() != kind),
        (Method::Post | Method::Put, Some(name)) if operation.body.is_some() => {
            let mut named = if kind == Some("DeploymentRollback") {
                json!({"name": name})
            } else {
                json!({"metadata": {"name": name}})
            };
            // A replace with no body must be refused, and not empty the object.
            let body = body.or_else(|| (operation.method == Method::Post).then(|| json!({})))?;
            values::overlay(&mut named, body);
            Some(named)
        }
        _ => body,
    }
}
