//! Making a request mean what its caller meant.

use serde_json::{Value, json};
use windlass_catalog::{Family, Method, OperationRef, Request};
use windlass_model::Problem;

use super::{Call, has_parameter};

/// Not `windlass`: an apply under that name would make the server drop every field that a stack had set.
pub(super) const FIELD_MANAGER: &str = "windlass-call";
pub(super) const APPLY_PATCH: &str = "application/apply-patch+yaml";

/// The subresources that need a protocol upgrade, each with kubectl's command for it and what follows the Pod's name.
const UPGRADES: [(&str, &str, &str); 3] =
    [("/exec", "exec", " -- COMMAND"), ("/attach", "attach", ""), ("/portforward", "port-forward", " LOCAL:REMOTE")];

pub(super) fn query<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

pub(super) fn is_set(request: &Request, name: &str) -> bool {
    query(request, name) == Some("true")
}

pub(super) fn set_query(request: &mut Request, name: &str, value: &str) {
    request.query.retain(|(key, _)| key != name);
    request.query.push((name.to_owned(), value.to_owned()));
}

/// Refuses what cannot be done with one plain request, and fills in what the server requires.
pub(super) fn for_kubernetes(operation: OperationRef<'_>, request: &mut Request, call: &Call) -> Result<(), Problem> {
    if call.wait {
        let problem = Problem::error("--wait follows a Google operation, and this is a Kubernetes one");
        return Err(problem.hint("leave it out; `windlass apply` waits for objects to be ready"));
    }
    if request.content_type.as_deref() == Some(APPLY_PATCH) && query(request, "fieldManager").is_none() {
        set_query(request, "fieldManager", FIELD_MANAGER);
    }
    if operation.method == Method::Delete {
        // An unset shell variable leaves one, and it would select everything.
        if let Some(name) = ["labelSelector", "fieldSelector"].iter().find(|name| query(request, name) == Some("")) {
            return Err(Problem::error(format!("`{name}` is empty")).hint("to delete everything, leave it out"));
        }
        copy_options_into_body(request);
    }
    Ok(())
}

/// Refuses an operation that needs a protocol upgrade.
pub(super) fn refuse_upgrade(operation: OperationRef<'_>) -> Result<(), Problem> {
    let connects = operation.action.as_deref() == Some("connect");
    match UPGRADES.iter().find(|(suffix, ..)| connects && operation.path.ends_with(suffix)) {
        None => Ok(()),
        Some((_, command, rest)) => {
            Err(Problem::error(format!("{} needs a protocol upgrade, which `call` does not make", operation.id))
                .hint(format!("use `kubectl {command} -n NAMESPACE POD{rest}`")))
        }
    }
}

/// Turns a write into a dry run. Returns false if the operation has none.
pub(super) fn make_dry(operation: OperationRef<'_>, request: &mut Request) -> bool {
    let (name, value) = match operation.api.family() {
        Family::Kubernetes => ("dryRun", "All"),
        Family::Google => ("validateOnly", "true"),
    };
    if !operation.method.writes() {
        return true;
    }
    if has_parameter(operation, name) {
        set_query(request, name, value);
        if operation.api.family() == Family::Kubernetes && operation.method == Method::Delete {
            copy_options_into_body(request);
        }
        return true;
    }
    // Google's `enroll` methods take it in their body.
    let in_body = operation.body_schema().is_some_and(|body| body.fields().any(|(field, _)| field == "validateOnly"));
    match &mut request.body {
        Some(Value::Object(body)) if in_body => drop(body.insert("validateOnly".into(), true.into())),
        _ => return false,
    }
    true
}

/// Given a body, the server ignores a delete's options in the query, and would really delete on `dryRun=All`.
fn copy_options_into_body(request: &mut Request) {
    let Some(Value::Object(body)) = &mut request.body else { return };
    for (name, text) in &request.query {
        let value = match name.as_str() {
            "dryRun" => json!([text]),
            "propagationPolicy" => json!(text),
            "gracePeriodSeconds" | "orphanDependents" | "ignoreStoreReadErrorWithClusterBreakingPotential" => {
                text.parse().unwrap_or_else(|_| json!(text))
            }
            _ => continue,
        };
        body.insert(name.clone(), value);
    }
}
