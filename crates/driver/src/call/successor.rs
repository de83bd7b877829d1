//! Carrying a request from a removed API version to a later one.

use serde_json::Value;
use windlass_catalog::{Method, Request};
use windlass_kube_client::{Client, Error};
use windlass_kube_convert::Route;

use super::CallError;
use super::prepare::{APPLY_PATCH, query, set_query};

/// Whether a failure means that the server has no such route, as opposed to no such object.
pub(super) async fn route_is_missing(client: &Client, path: &str, error: &Error) -> bool {
    match error.api() {
        Some(refusal) if refusal.code == 404 => refusal.status["details"]["name"].is_null(),
        // Rights are checked before routes, so someone with rights to the new group alone is told 403.
        Some(refusal) if refusal.code == 403 => {
            let api_version = path.split('/').skip(2).take(2).collect::<Vec<_>>().join("/");
            let plural = &refusal.status["details"]["kind"];
            let served = client.resources_of(&api_version).await;
            served.is_ok_and(|served| {
                served.is_none_or(|kinds| plural.is_string() && !kinds.iter().any(|it| *plural == it.plural))
            })
        }
        _ => false,
    }
}

/// The same request on a later route, and what to tell the user about it.
pub(super) fn follow(request: &Request, route: &Route) -> Result<(Request, Vec<String>), CallError> {
    let mut moved = Request { path: route.path.clone(), ..request.clone() };
    let mut warnings = vec![format!("{} is not served, so the request was converted to {}", route.from, route.to)];
    let is_whole =
        matches!(request.method, Method::Post | Method::Put) || request.content_type.as_deref() == Some(APPLY_PATCH);
    match &mut moved.body {
        Some(body) if is_whole => {
            let converted = route.convert(body.take())?;
            warnings = vec![converted.warning()];
            *body = converted.object;
        }
        // What is left is a partial patch or a delete's options. Neither needs the old version's name.
        Some(Value::Object(body)) if body.get("apiVersion").is_some_and(|version| version == route.from) => {
            body.shift_remove("apiVersion");
        }
        _ => {}
    }
    if request.method == Method::Patch && !is_whole && route.reshapes() {
        // A field that has moved must fail the patch, and not be dropped in silence.
        set_query(&mut moved, "fieldValidation", "Strict");
        warnings.push(format!("a patch is not converted: its fields must be those of {}", route.to));
    }
    let names = |option| query(request, option).is_some() || request.body.iter().any(|body| !body[option].is_null());
    let has_policy = names("propagationPolicy") || names("orphanDependents");
    if request.method == Method::Delete && !has_policy && route.deletes_dependants_now() {
        warnings.push(format!("{} deletes dependants too; propagationPolicy=Orphan keeps them", route.to));
    }
    Ok((moved, warnings))
}

/// An old workload's selector followed its template's labels, and a new one's cannot change. A replace that named none
/// keeps the live one, as long as that still selects its Pods.
pub(super) async fn keep_selector(client: &Client, original: &Request, moved: &mut Request) {
    let named_none = original.body.as_ref().is_some_and(|body| body["spec"]["selector"].is_null());
    let Some(body) = moved.body.as_mut().filter(|_| named_none && moved.method == Method::Put) else { return };
    let Some(selector) = body.pointer_mut("/spec/selector") else { return };
    let Ok(live) = client.fetch::<Value>(windlass_transport::Request::get(&moved.path)).await else { return };
    let Some(labels) = live["spec"]["selector"]["matchLabels"].as_object() else { return };
    if labels.iter().all(|(key, value)| selector["matchLabels"][key] == *value) {
        selector.clone_from(&live["spec"]["selector"]);
    }
}
