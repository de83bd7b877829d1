//! Sending a request to a Google API: its pages, and its long-running operation.

use serde_json::Value;
use windlass_catalog::{OperationRef, Request};
use windlass_engine::Event;
use windlass_google::{Client, OperationProgress};
use windlass_model::Problem;
use windlass_transport::Pagination;

use super::output::Emitter;
use super::prepare::set_query;
use super::{Call, CallError, has_parameter, on_the_wire};
use crate::Session;

/// The field in which a list names the locations that did not answer.
const UNREACHABLE: &str = "unreachable";

pub(super) fn root_url(operation: OperationRef<'_>) -> &str {
    operation.api.root_url().unwrap_or_default()
}

pub(super) async fn run(
    session: &Session,
    operation: OperationRef<'_>,
    request: Request,
    call: &Call,
    emitter: &mut Emitter<'_>,
) -> Result<(), CallError> {
    let client = session.google().await?;
    if let Some(field) = listed_field(operation).filter(|_| !call.one_page) {
        return pages(client, root_url(operation), request, field, emitter).await;
    }
    let mut reply = client.send(root_url(operation), on_the_wire(&request)?).await?;
    let is_operation = operation.response_schema().is_some_and(|reply| reply.fields().any(|(name, _)| name == "done"));
    if call.wait && is_operation {
        let show = |OperationProgress { text, counts }| {
            let counts = counts.map(|(done, all)| format!(" {done}/{all}")).unwrap_or_default();
            session.settings.events.emit(Event::Notice(format!("{text}{counts}")));
        };
        reply = client.follow(root_url(operation), operation.api.version(), reply, call.timeout, &show).await?;
    }
    emitter.value(reply);
    Ok(())
}

/// The field that holds a paged list's items: by Google's convention, the reply's one list of messages.
fn listed_field(operation: OperationRef<'_>) -> Option<&str> {
    let mut fields = operation.response_schema().filter(|_| has_parameter(operation, "pageToken"))?.fields();
    fields.find(|(name, field)| *name != UNREACHABLE && field.list().is_some()).map(|(name, _)| name)
}

async fn pages(
    client: &Client,
    root_url: &str,
    mut request: Request,
    field: &str,
    emitter: &mut Emitter<'_>,
) -> Result<(), CallError> {
    let (mut pagination, mut in_parts, mut unreachable) = (Pagination::default(), false, Vec::new());
    while emitter.is_open() {
        let Value::Object(mut page) = client.send(root_url, on_the_wire(&request)?).await? else { break };
        if let Some(Value::Array(places)) = page.shift_remove(UNREACHABLE) {
            for place in places.iter().filter_map(Value::as_str) {
                emitter.warn(format!("the list leaves out {place}, which did not answer"));
            }
            unreachable.extend(places);
        }
        let token = page.shift_remove("nextPageToken").filter(|token| token != "");
        in_parts |= token.is_some();
        if in_parts
            && let Some(Value::Array(items)) = page.shift_remove(field)
            && !items.is_empty()
        {
            emitter.items(field, items);
        }
        let Some(Value::String(token)) = token else {
            page.extend((!unreachable.is_empty()).then(|| (UNREACHABLE.to_owned(), unreachable.into())));
            emitter.value(page.into());
            break;
        };
        set_query(&mut request, "pageToken", &token);
        pagination.follow(&client.root(root_url), &token).map_err(Problem::error)?;
    }
    Ok(())
}
