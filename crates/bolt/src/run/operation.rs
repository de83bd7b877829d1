//! The task of one operation: turns the original tasks' parameters into a call's arguments.

use serde_json::{Value, json};
use windlass_catalog::{Arguments, Catalog, Family, Method, OperationRef};
use windlass_model::Problem;

use super::input::Input;
use super::{Fields, call};
use crate::error::TaskError;
use crate::tasks::{Role, roles};
use crate::values;

pub async fn run(mut input: Input) -> Result<Fields, TaskError> {
    let catalog = Catalog::builtin();
    let operation = catalog.operation(&input.task).map_err(|unknown| TaskError::new(&unknown, unknown.hint()))?;
    let mut warnings = Vec::new();
    let arguments = arguments(operation, &mut input, &mut warnings)?;
    call::send(&catalog, &operation.id, arguments, input, warnings).await
}

fn arguments(
    operation: OperationRef<'_>,
    input: &mut Input,
    warnings: &mut Vec<Problem>,
) -> Result<Arguments, TaskError> {
    let (mut arguments, mut body, mut fields) = (Arguments::default(), None, Fields::new());
    let mut identity = Fields::new();
    for (parameter, role) in roles(operation) {
        let Some(given) = input.take(&parameter) else { continue };
        match role {
            Role::Argument(argument) => {
                if parameter == "name" || parameter == "namespace" {
                    identity.insert(parameter.clone(), given.clone());
                }
                arguments.set(&argument.name, with_commas(&parameter, given));
            }
            Role::Field(field, schema) => {
                drop(fields.insert(field.into(), values::field(&parameter, schema, given, warnings)?))
            }
            Role::Body => body = Some(values::body(given, warnings)?),
            Role::Ignored => {}
        }
    }
    if !fields.is_empty() && values::overlay(body.get_or_insert_default(), fields.into()) {
        warnings.push(Problem::warning("parameters override fields that `body` sets too"));
    }
    if operation.api.family() == Family::Kubernetes {
        body = for_kubernetes(operation, body, identity);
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

/// `identity` is the name and namespace in the path, which old servers want in the body too.
fn for_kubernetes(operation: OperationRef<'_>, body: Option<Value>, identity: Fields) -> Option<Value> {
    let kind = operation.gvk.as_ref().map(|gvk| gvk.kind.as_str());
    match operation.method {
        // Callers pass a delete the object itself, which says nothing about how to delete it. A list's items have no kind.
        Method::Delete => body.filter(|body| match body["kind"].as_str() {
            None => body["metadata"].is_null(),
            given => given != kind,
        }),
        Method::Post | Method::Put if operation.body.is_some() && !identity.is_empty() => {
            // An eviction needs no more than its Pod's name. A replace with no body must be refused.
            let needs_no_body = operation.method == Method::Post && identity.contains_key("name");
            let body = body.or_else(|| needs_no_body.then(|| json!({})))?;
            let mut named = match kind {
                Some("DeploymentRollback") => json!({"name": identity.get("name")}),
                // Servers before 1.22 know only this version, and later ones still take it.
                Some("Eviction") => json!({"apiVersion": "policy/v1beta1", "metadata": identity}),
                _ => json!({"metadata": identity}),
            };
            values::overlay(&mut named, body);
            Some(named)
        }
        _ => body,
    }
}
