//! `call`: any one operation of Kubernetes or of a Google API. The command and the Bolt tasks both run this.
//!
//! On its usual path a call sends one request and nothing else. The cluster is asked about itself only when the
//! catalogue falls short, or when a route turns out not to exist.

mod error;
mod google;
mod kubernetes;
mod lookup;
mod output;
mod prepare;
mod replies;
mod secrets;
mod successor;

use std::ops::ControlFlow;
use std::time::Duration;

use serde_json::Value;
use windlass_catalog::{Arguments, Catalog, Family, Method, OperationRef, Request};
use windlass_kube_client::{Client, ConnectOptions};
use windlass_model::Problem;
use windlass_model::secrecy::{Secrets, find_placeholder, is_literal};
use windlass_transport::Request as Wire;

pub use self::error::CallError;
use self::output::{Emitter, Piece, PieceSink};
pub use self::output::{Output, Reply, Sink};
use self::secrets::SecretParts;
use crate::Session;

/// The most text that is gathered into one value. A log that is followed may never end.
const LONGEST_TEXT: usize = 32 << 20;

/// One operation, with its arguments.
#[derive(Clone, Default)]
pub struct Call {
    /// An operationId, its snake case, a Bolt task's name or a Discovery id.
    pub operation: String,
    /// Its parameters and body.
    pub arguments: Arguments,
    /// The cluster to call. Without one, the session's flags and kubeconfig choose.
    pub cluster: Option<Client>,
    /// Have the server judge a write and do nothing. Where the API has no way to, nothing is sent.
    pub dry_run: bool,
    /// Return the request instead of sending it.
    pub print: bool,
    /// Follow a Google operation to its end.
    pub wait: bool,
    /// How long to follow it.
    pub timeout: Option<Duration>,
    /// How long a watch lasts, unless its arguments say.
    pub watch_for: Option<Duration>,
    /// Return a list's first page, with its token for the next.
    pub one_page: bool,
    /// Leave secret values unmasked.
    pub show_secrets: bool,
}

/// Runs a call, and hands its results to `sink` as they arrive.
pub async fn run(session: &Session, catalog: &Catalog, call: Call, sink: Sink<'_>) -> Result<(), CallError> {
    let mut notice = Some(Problem::warning("secret values are masked").hint("--show-secrets prints them"));
    let mut pass_on = |piece: Piece| {
        if call.show_secrets || !piece.has_secret {
            return sink(piece.output);
        }
        notice.take().map_or(ControlFlow::Continue(()), |notice| sink(Output::Warning(notice)))?;
        sink(piece.masked())
    };
    execute(session, catalog, &call, &mut pass_on).await
}

/// Runs a call and gathers its results into one value: a list's pages are joined, a watch's events become an array,
/// and text becomes a string.
pub async fn collect(session: &Session, catalog: &Catalog, call: Call) -> Result<Reply, CallError> {
    let (mut pieces, mut text_bytes) = (Vec::new(), 0);
    let mut keep = |piece: Piece| {
        if let Output::Text(text) = &piece.output {
            text_bytes += text.len();
        }
        pieces.push(piece);
        if text_bytes > LONGEST_TEXT { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    execute(session, catalog, &call, &mut keep).await?;
    if text_bytes > LONGEST_TEXT {
        let problem = Problem::error(format!("the reply is longer than the limit of {} MiB", LONGEST_TEXT >> 20));
        return Err(problem.hint("ask for a part of a log, with `tailLines` or `limitBytes`").into());
    }
    let holds_secret = pieces.iter().any(|piece| piece.has_secret);
    let masked = holds_secret.then(|| Reply::join(pieces.iter().map(Piece::masked)).value);
    let reply = Reply::join(pieces.into_iter().map(|piece| piece.output));
    let value = masked.clone().filter(|_| !call.show_secrets).unwrap_or(reply.value);
    Ok(Reply { value, masked, ..reply })
}

async fn execute(session: &Session, catalog: &Catalog, call: &Call, sink: PieceSink<'_>) -> Result<(), CallError> {
    let cluster = lookup::Cluster::new(session, call.cluster.clone());
    let mut described = None;
    let (operation, mut request) = lookup::request(catalog, &cluster, call, &mut described).await?;
    let (family, secrets) = (operation.api.family(), SecretParts::of(operation));
    if family == Family::Kubernetes {
        prepare::for_kubernetes(operation, &mut request, call)?;
    }
    let mut emitter = Emitter::new(sink, secrets, &request);
    let can_send = !call.dry_run || prepare::make_dry(operation, &mut request);
    if !can_send {
        emitter.warn(format!("{} has no dry run, so nothing was sent", operation.id));
    }
    if call.print || !can_send {
        let root = match family {
            Family::Kubernetes => match (cluster.client().await, &session.settings.kubernetes) {
                (Ok(client), _) => client.server().to_owned(),
                // Printing needs no cluster, unless the user named one.
                (Err(_), ConnectOptions { kubeconfig: None, context: None, .. }) => String::new(),
                (Err(problem), _) => return Err(problem.into()),
            },
            Family::Google => session.google().await?.root(google::root_url(operation)),
        };
        emitter.request(&root, &request);
        return Ok(());
    }
    let mut sent = secrets.in_request(&request);
    let (method, path) = (request.method, request.path.clone());
    // Only a call that is going wrong reads the resource that it changes.
    let live = async || match family {
        _ if !matches!(method, Method::Patch | Method::Put | Method::Delete) => None,
        Family::Kubernetes => cluster.client().await.ok()?.fetch::<Value>(Wire::get(&path)).await.ok(),
        Family::Google => session.google().await.ok()?.send(google::root_url(operation), Wire::get(&path)).await.ok(),
    };
    let (group, kind) = operation.gvk.as_ref().map_or((windlass_google::GROUP, ""), |gvk| (&gvk.group, &gvk.kind));
    if let Some((refusal, _)) = find_placeholder(&sent, group, kind, |_| false)
        && !(method == Method::Patch && live().await.is_some_and(|live| is_literal(&live)))
    {
        return Err(refusal.into());
    }
    let result = match family {
        Family::Kubernetes => kubernetes::run(cluster.client().await?, operation, request, call, &mut emitter).await,
        Family::Google => google::run(session, operation, request, call, &mut emitter).await,
    };
    let Err(error) = result else { return Ok(()) };
    let may_quote = error.code.is_some_and(|code| ![401, 404, 409, 429].contains(&code));
    let live = secrets.marked(if may_quote { live().await.unwrap_or_default() } else { Value::Null });
    // A field that is secret in the live resource is so in the request too.
    sent.secret.extend(live.secret.iter().cloned());
    let mut known = Secrets::of(&sent);
    known.add_marked(&live);
    Err(error.scrubbed(&known))
}

/// The request as a connection sends it. Only reads and dry runs are repeated after a lost reply.
fn on_the_wire(request: &Request) -> Result<Wire, Problem> {
    let method = request.method.as_str().parse().map_err(Problem::error)?;
    let is_dry = prepare::query(request, "dryRun").is_some() || prepare::is_set(request, "validateOnly");
    let wire = Wire::new(method, &request.path)
        .queries(request.query.iter().cloned())
        .repeatable(!request.method.writes() || is_dry);
    Ok(match (&request.body, &request.content_type) {
        (Some(body), Some(content_type)) => wire.json_as(content_type, body),
        _ => wire,
    })
}

fn has_parameter(operation: OperationRef<'_>, name: &str) -> bool {
    operation.parameters.iter().any(|parameter| parameter.name == name)
}
