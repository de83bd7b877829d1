//! Sending a Kubernetes request, to a later version's route if its own is gone.

use serde_json::Value;
use windlass_catalog::{Method, OperationRef, Request};
use windlass_kube_client::{Client, Error};
use windlass_model::Problem;
use windlass_transport::{Lines, Response, header};

use super::output::Emitter;
use super::prepare::{FIELD_MANAGER, is_set, query, set_query};
use super::{Call, CallError, on_the_wire, replies, successor};

const PAGE_SIZE: &str = "500";
/// How often a replace that names no version is tried while others keep changing the object.
const REPLACE_ATTEMPTS: usize = 5;

/// How a reply is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Whole,
    Pages,
    Events,
    Log,
}

enum Answer {
    Whole(Response),
    Stream(Lines),
}

pub(super) async fn run(
    client: &Client,
    operation: OperationRef<'_>,
    mut request: Request,
    call: &Call,
    emitter: &mut Emitter<'_>,
) -> Result<(), CallError> {
    let shape = match operation.action.as_deref() {
        Some("watch" | "watchlist") => Shape::Events,
        Some("list") if is_set(&request, "watch") => Shape::Events,
        Some("list") if !call.one_page => Shape::Pages,
        Some("get") if operation.path.ends_with("/log") => Shape::Log,
        _ => Shape::Whole,
    };
    if shape == Shape::Pages && query(&request, "limit").is_none() {
        set_query(&mut request, "limit", PAGE_SIZE);
    }
    if let Some(time) = call.watch_for.filter(|_| shape == Shape::Events && query(&request, "timeoutSeconds").is_none())
    {
        set_query(&mut request, "timeoutSeconds", &time.as_secs().to_string());
    }
    let (request, answer) = send_where_served(client, request, shape, emitter).await?;
    match answer {
        Answer::Whole(first) if shape == Shape::Pages => replies::pages(client, request, first, emitter).await,
        Answer::Whole(response) => {
            replies::whole(&response, emitter);
            Ok(())
        }
        Answer::Stream(lines) if shape == Shape::Log => replies::log(lines, emitter).await,
        Answer::Stream(lines) => replies::events(client, request, lines, emitter).await,
    }
}

/// Returns the request that was answered, with its answer.
async fn send_where_served(
    client: &Client,
    request: Request,
    shape: Shape,
    emitter: &mut Emitter<'_>,
) -> Result<(Request, Answer), CallError> {
    let failed = if request.method.writes() { CallError::of_write } else { CallError::from };
    let error = match send(client, &request, shape).await? {
        Ok(answer) => return Ok((request, answer)),
        Err(error) => error,
    };
    let Some(successors) = windlass_kube_convert::successors(&request.path) else { return Err(failed(error)) };
    if !successor::route_is_missing(client, &request.path, &error).await {
        return Err(failed(error));
    }
    for route in &successors.routes {
        let (mut moved, warnings) = successor::follow(&request, route)?;
        successor::keep_selector(client, &request, &mut moved).await;
        match send(client, &moved, shape).await? {
            Err(error) if successor::route_is_missing(client, &moved.path, &error).await => {}
            result => {
                warnings.into_iter().for_each(|warning| emitter.warn(warning));
                return Ok((moved, result.map_err(failed)?));
            }
        }
    }
    Err(CallError { code: Some(404), ..successors.dead_end.into() })
}

async fn send(client: &Client, request: &Request, shape: Shape) -> Result<Result<Answer, Error>, Problem> {
    // The server names a write's field manager after the client, and these writes are not a stack's.
    let agent = format!("{FIELD_MANAGER}/{}", env!("CARGO_PKG_VERSION"));
    let wire = on_the_wire(request)?.header(header::USER_AGENT, &agent);
    if matches!(shape, Shape::Events | Shape::Log) {
        return Ok(client.open(wire).await.map(Answer::Stream));
    }
    let result = match (client.send(wire.clone()).await, &request.body) {
        (Err(error), Some(body)) if request.method == Method::Put && wants_a_version(&error) => {
            replace_current(client, &request.path, wire, body.clone()).await
        }
        (result, _) => result,
    };
    Ok(result.map(Answer::Whole))
}

/// Most kinds take a replace with no `resourceVersion`, but some insist on one.
fn wants_a_version(error: &Error) -> bool {
    let causes = error.api().map_or(&[][..], |refusal| &refusal.causes);
    causes.iter().any(|cause| cause.field == "metadata.resourceVersion" && cause.message.contains("must be specified"))
}

async fn replace_current(
    client: &Client,
    path: &str,
    replace: windlass_transport::Request,
    mut body: Value,
) -> Result<Response, Error> {
    let mut attempts = 0;
    loop {
        let current: Value = client.fetch(windlass_transport::Request::get(path)).await?;
        if let Some(Value::Object(metadata)) = body.get_mut("metadata") {
            metadata.insert("resourceVersion".into(), current["metadata"]["resourceVersion"].clone());
        }
        attempts += 1;
        match client.send(replace.clone().json(&body)).await {
            Err(error) if error.code() == Some(409) && attempts < REPLACE_ATTEMPTS => {}
            result => return result,
        }
    }
}
