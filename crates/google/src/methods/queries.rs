//! The methods that are over when their reply comes.

use serde_json::{Value, json};
use windlass_engine::{Event, Events};
use windlass_model::{FieldPath, Marked, Problem, Resource};
use windlass_transport::Request;

use super::arguments::Arguments;
use super::{ANY, LOCATION, Method, Reply};
use crate::client::{Client, ON_PREM};
use crate::document::{Document, defaults_of};
use crate::kind::Tier;
use crate::live::Live;
use crate::name::{Defaults, Membership, Name, url_path};

pub(super) async fn ask(
    client: &Client,
    events: &Events,
    document: Document<'_>,
    name: &Name,
    method: Method,
    mut arguments: Arguments,
) -> Result<Reply, Problem> {
    let value = match method {
        Method::Get | Method::Sync => {
            arguments.finish()?;
            match client.get(name).await? {
                Some(live) => Live(&live).with_secrets(),
                None if method == Method::Get => return Err(name.missing()),
                None => {
                    events.emit(Event::Warning(Problem::warning(name.missing().message).about(&name.address())));
                    gone(name, "not_found")
                }
            }
        }
        Method::List => {
            let filter = arguments.text("filter")?;
            arguments.finish()?;
            list(client, events, &name.collection(), filter).await?
        }
        Method::QueryVersionConfig if arguments.is_empty() => {
            send(client, name, method, version_question(client, document, name).await?).await?
        }
        _ => send(client, name, method, arguments).await?,
    };
    let is_nameless = method == Method::List && document.resource.address.name.is_empty();
    Ok(Reply { resource: if is_nameless { name.collection() } else { name.to_string() }, value, operation: None })
}

/// The state of a resource that is no longer there.
pub(super) fn gone(name: &Name, status: &str) -> Marked {
    json!({"name": name.to_string(), "status": status}).into()
}

async fn send(client: &Client, name: &Name, method: Method, arguments: Arguments) -> Result<Marked, Problem> {
    let operation =
        name.kind.method(method.in_api()).ok_or_else(|| Problem::error(format!("the API has no `{method}`")))?;
    let about = if method == Method::QueryVersionConfig { name.place.to_string() } else { name.to_string() };
    Ok(client.send(ON_PREM, arguments.into_request(operation, &about)?).await?.into())
}

/// What the cluster can be upgraded to if it exists, and otherwise what its admin cluster can create.
async fn version_question(client: &Client, document: Document<'_>, name: &Name) -> Result<Arguments, Problem> {
    let membership =
        Some(document.admin_membership()).filter(|it| name.kind.tier == Tier::User && Membership::of(it).is_some());
    let question = match client.get(name).await? {
        Some(_) => Some(("upgradeConfig.clusterName".to_owned(), name.to_string().into())),
        None => membership.map(|membership| ("createConfig.adminClusterMembership".to_owned(), membership.clone())),
    };
    Ok(Arguments::new(question.into_iter().collect(), &[]))
}

/// Every page, in the shape of one.
async fn list(client: &Client, events: &Events, collection: &str, filter: Option<String>) -> Result<Marked, Problem> {
    let query: Vec<_> = filter.iter().map(|filter| ("filter", filter.as_str())).collect();
    let listing = client.list(&collection, &query).await?;
    for location in &listing.unreachable {
        events.emit(Event::Warning(Problem::warning(format!(
            "{location} did not answer, so the list may be incomplete"
        ))));
    }
    let field = collection.rsplit('/').next().unwrap_or_default();
    let secrets = |(index, item): (usize, &Value)| Live(item).secret_paths(&FieldPath::keys([field]).join(index));
    let secret = listing.items.iter().enumerate().flat_map(secrets).collect();
    Ok(Marked { value: json!({field: listing.items}), secret, unknown: Vec::new() })
}

pub(super) fn location_name(resource: &Resource, identifier: Option<String>) -> Result<String, Problem> {
    let written = identifier.unwrap_or_else(|| resource.address.name.clone());
    let (project, location) = match written.split('/').collect::<Vec<_>>()[..] {
        ["projects", project, "locations", location] => (Some(project.to_owned()), location.to_owned()),
        _ => (defaults_of(resource).project, written.clone()),
    };
    Ok(Defaults { project, location: Some(location) }.place()?.to_string())
}

pub(super) async fn location(
    client: &Client,
    resource: &Resource,
    method: Method,
    identifier: Option<String>,
    arguments: Arguments,
) -> Result<Reply, Problem> {
    method.require_among(LOCATION, Method::reads_locations)?;
    arguments.finish()?;
    let is_nameless = method == Method::List && resource.address.name.is_empty();
    let name = location_name(resource, identifier.or_else(|| is_nameless.then(|| ANY.into())))?;
    let value = match name.rsplit_once('/').filter(|_| method == Method::List) {
        Some((collection, _)) => list(client, &Events::default(), collection, None).await?,
        None => client.send(ON_PREM, Request::get(url_path("v1", &name))).await?.into(),
    };
    Ok(Reply { resource: name, value, operation: None })
}
