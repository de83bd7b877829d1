//! Reading Kubernetes' replies: whole, page by page, or as a stream.

use serde_json::Value;
use windlass_catalog::Request;
use windlass_kube_client::{ApiError, Client, Error};
use windlass_model::Problem;
use windlass_transport::{Lines, Pagination, Response};

use super::output::Emitter;
use super::prepare::{query, set_query};
use super::{CallError, on_the_wire};

pub(super) fn whole(response: &Response, emitter: &mut Emitter<'_>) {
    response.warnings().into_iter().for_each(|warning| emitter.warn(warning));
    match response.json() {
        Ok(value) => emitter.value(value),
        Err(_) => emitter.text(String::from_utf8_lossy(&response.body).into_owned()),
    }
}

/// Follows a list to its end, holding one page at a time.
pub(super) async fn pages(
    client: &Client,
    mut request: Request,
    mut response: Response,
    emitter: &mut Emitter<'_>,
) -> Result<(), CallError> {
    // A token carries its own version, and the server refuses both at once.
    request.query.retain(|(name, _)| !name.starts_with("resourceVersion"));
    let (mut in_parts, mut pagination) = (false, Pagination::default());
    while emitter.is_open() {
        response.warnings().into_iter().for_each(|warning| emitter.warn(warning));
        let mut page: serde_json::Map<String, Value> = response.json().map_err(|_| not_json(client))?;
        let token =
            page.get("metadata").and_then(|metadata| metadata["continue"].as_str()).unwrap_or_default().to_owned();
        if (in_parts || !token.is_empty())
            && let Some(Value::Array(items)) = page.shift_remove("items")
            && !items.is_empty()
        {
            in_parts = true;
            emitter.items("items", items);
        }
        if token.is_empty() {
            emitter.value(page.into());
            break;
        }
        pagination.follow(client.server(), &token).map_err(Error::from)?;
        response = next_page(client, &mut request, &token, emitter).await?;
    }
    Ok(())
}

async fn next_page(
    client: &Client,
    request: &mut Request,
    token: &str,
    emitter: &mut Emitter<'_>,
) -> Result<Response, CallError> {
    set_query(request, "continue", token);
    let error = match client.send(on_the_wire(request)?).await {
        Ok(response) => return Ok(response),
        Err(error) => error,
    };
    // Earlier pages have been passed on, so an expired list goes on from where it was instead of starting again.
    let expired = error.api().filter(|refusal| refusal.code == 410);
    let Some(fresh) = expired.and_then(|refusal| refusal.status["metadata"]["continue"].as_str()) else {
        return Err(error.into());
    };
    emitter.warn("the list took so long that its later pages show a later moment".to_owned());
    set_query(request, "continue", fresh);
    Ok(client.send(on_the_wire(request)?).await?)
}

pub(super) async fn log(mut lines: Lines, emitter: &mut Emitter<'_>) -> Result<(), CallError> {
    // An empty log is still text.
    emitter.text(String::new());
    while emitter.is_open()
        && let Some(line) = lines.next().await.map_err(Error::from)?
    {
        emitter.text(String::from_utf8_lossy(&line).into_owned() + "\n");
    }
    Ok(())
}

/// Passes a watch's events on until the server ends it.
pub(super) async fn events(
    client: &Client,
    mut request: Request,
    mut lines: Lines,
    emitter: &mut Emitter<'_>,
) -> Result<(), CallError> {
    lines.warnings().into_iter().for_each(|warning| emitter.warn(warning));
    let mut may_restart = query(&request, "resourceVersion").is_none();
    while emitter.is_open()
        && let Some(line) = lines.next().await.map_err(Error::from)?
    {
        let mut event: Value = serde_json::from_slice(&line).map_err(|_| not_json(client))?;
        let is_first = std::mem::take(&mut may_restart);
        if event["type"] != "ERROR" {
            emitter.event(event);
            continue;
        }
        let refusal = ApiError::from_status(event["object"].take());
        if !(is_first && refusal.message.contains("Too large resource version")) {
            return Err(Error::from(refusal).into());
        }
        // On an old etcd the server cannot prove that its cache is the very latest. Version 0 accepts the cache.
        set_query(&mut request, "resourceVersion", "0");
        lines = client.open(on_the_wire(&request)?).await?;
    }
    Ok(())
}

fn not_json(client: &Client) -> Problem {
    Problem::error(format!("the reply from {} is not JSON", client.server()))
        .hint("check that the address is that of a Kubernetes API server")
}
