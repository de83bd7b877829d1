//! `run`: one method of one resource or swamp definition, with its result kept as a version.

mod needs;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value, json};
use windlass_engine::{Event, Turn, WriteError};
use windlass_google::{
    Client, ClientSettings, Credentials, GROUP, Invocation, LOCATION, Method, Reply, full_name, is_kind,
};
use windlass_model::secrecy::{find_placeholder, is_literal};
use windlass_model::{Address, Code, Failure, Marked, Origin, Problem, Resource};
use windlass_sources::find_runnable;
use windlass_stack::{Evaluated, Identity, Runnable};
use windlass_store::{State, Store};

use crate::files::stop_at_errors;
use crate::{Files, Session};

/// Stands for a part of a name that was not given. No real name has it.
const ANY: &str = "*";

/// What to run.
pub struct MethodCall {
    /// Where the resource is described.
    pub files: Files,
    /// An address, or a swamp definition's name.
    pub resource: String,
    /// Such as `create`.
    pub method: String,
    /// A definition's inputs and the method's arguments, as typed.
    pub inputs: Vec<(String, String)>,
    /// How long to wait for an operation.
    pub timeout: Option<Duration>,
}

/// What a method gave. It holds no secret.
#[derive(Debug, Serialize)]
pub struct MethodResult {
    /// The resource's full name.
    pub resource: String,
    /// The swamp definition's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The method's name.
    pub method: &'static str,
    /// The result's number in the resource's history; `None` if the store failed at the last moment.
    pub version: Option<u64>,
    /// The operation that goes on, if it was not waited for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The resource, or the service's answer.
    pub attributes: Value,
}

/// Runs the method and records its result. Warnings go to the session's events.
pub async fn method(session: &Session, call: MethodCall) -> Result<MethodResult, Failure> {
    let method: Method = call.method.parse()?;
    let runnable = find(session, &call, method).await?;
    if method.sends_spec() && !runnable.declared {
        let problem =
            Problem::error(format!("no file here describes {}, so there is nothing to {method}", call.resource));
        return Err(problem.hint("check the name, or name the stack's folder with -C").into());
    }
    let store = session.store().await?;
    let settings = &session.settings;
    let turn =
        Turn { journal: Arc::new(store.clone()), stop: settings.stop.clone(), timeout: call.timeout, waits: true };
    let runner = Runner { client: client(session, &runnable).await?, session, store, turn };

    let Evaluated { body, arguments } = runner.evaluate(&runnable, method).await?;
    let resource = resource(&runnable.identity, body, runnable.origin.clone());
    let mut problems = method.check(&resource);
    if method.sends_spec() || method == Method::Enroll {
        problems.extend(resource.check_placeholders().err());
    }
    stop_at_errors(&mut problems)?;

    let mut given = arguments.value.as_object().cloned().unwrap_or_default();
    for (name, text) in call.inputs {
        let value = argument(&text, runnable.inputs.contains(&name), &mut problems)?;
        given.insert(name, value);
    }
    if let Some((refusal, _)) = find_placeholder(&Value::from(given.clone()).into(), GROUP, "", |_| false)
        && !is_literal(&resource.body.value)
    {
        return Err(refusal.into());
    }
    problems.into_iter().for_each(|warning| settings.events.emit(Event::Warning(warning)));
    let reply = runner.invoke(&resource, method, given, &runnable.inputs).await;
    let reply = reply.map_err(|problem| Problem { message: arguments.scrub(&problem.message), ..problem })?;
    let attributes = reply.value.masked();
    let version = runner.store.record_state(&reply.resource, method.name(), &attributes).await.map_err(|error| {
        settings.events.emit(Event::Warning(Problem::warning(format!("the result was not recorded: {error}"))));
    });
    let Reply { resource, operation, .. } = reply;
    Ok(MethodResult {
        resource,
        model: runnable.model,
        method: method.name(),
        version: version.ok(),
        operation,
        attributes,
    })
}

/// For `list`, an address may leave out its last part, as in `VmwareCluster` and `VmwareNodePool/shop-1`.
async fn find(session: &Session, call: &MethodCall, method: Method) -> Result<Runnable, Failure> {
    let options = call.files.options(session);
    let mut parts = call.resource.split('/');
    let kind = parts.next().unwrap_or_default();
    let whole_length = if kind.to_lowercase().ends_with("nodepool") { 2 } else { 1 };
    if method != Method::List || !(is_kind(kind) || kind == LOCATION) || parts.count() + 1 != whole_length {
        return find_runnable(&options, &call.resource, method.name(), &call.inputs).await.map_err(Failure);
    }
    let any = format!("{}/{ANY}", call.resource);
    let mut runnable = find_runnable(&options, &any, method.name(), &call.inputs).await.map_err(Failure)?;
    runnable.identity.name = None;
    Ok(runnable)
}

/// The recorded results of a resource, newest first. It may be named by its address, as a swamp model, or in full.
pub(crate) async fn states(
    session: &Session,
    files: &Files,
    store: &Store,
    name: &str,
    limit: u64,
) -> Result<Vec<State>, Failure> {
    let mut identity = match find_runnable(&files.options(session), name, Method::Get.name(), &[]).await {
        Ok(runnable) => runnable.identity,
        // It is a full name or an object's address, which needs no file.
        Err(_) if name.contains('/') => return Ok(store.states(name, limit).await?),
        Err(problems) => return Err(Failure(problems)),
    };
    if let Ok(full) = full_name(&bare(&identity)) {
        return Ok(store.states(&full, limit).await?);
    }
    // With no project or location at hand, the one recorded resource that fits the rest will do.
    identity.project.get_or_insert(ANY.into());
    identity.location.get_or_insert(ANY.into());
    let Ok(pattern) = full_name(&bare(&identity)) else { return Ok(Vec::new()) };
    let fits = |recorded: &&String| {
        recorded.split('/').count() == pattern.split('/').count()
            && recorded.split('/').zip(pattern.split('/')).all(|(found, wanted)| wanted == ANY || wanted == found)
    };
    match store.resources_with_states().await?.iter().filter(fits).collect::<Vec<_>>()[..] {
        [] => Ok(Vec::new()),
        [only] => Ok(store.states(only, limit).await?),
        [one, other, ..] => Err(Problem::error(format!("{name} could be {one} or {other}"))
            .hint("pass --project and --location")
            .into()),
    }
}

struct Runner<'a> {
    session: &'a Session,
    client: Client,
    store: Store,
    turn: Turn,
}

impl Runner<'_> {
    /// Expressions are only evaluated for a method that needs them, so that a cluster can be read or deleted
    /// after whatever its definition refers to has gone.
    async fn evaluate(&self, runnable: &Runnable, method: Method) -> Result<Evaluated, Failure> {
        let arguments = runnable.settings.arguments.clone();
        let is_needed = method.sends_spec() || method == Method::Enroll || !arguments.unknown.is_empty();
        let unevaluated = Evaluated { body: Marked::clone(&bare(&runnable.identity).body), arguments };
        match method {
            _ if is_needed => self.resolve(runnable).await,
            Method::QueryVersionConfig => Ok(self.resolve(runnable).await.unwrap_or(unevaluated)),
            _ => Ok(unevaluated),
        }
    }

    async fn invoke(
        &self,
        resource: &Resource,
        method: Method,
        arguments: Map<String, Value>,
        inputs: &[String],
    ) -> Result<Reply, Problem> {
        let invocation =
            Invocation { resource, method, arguments, inputs, turn: &self.turn, events: &self.session.settings.events };
        self.client.invoke(invocation).await.map_err(|error| match error {
            WriteError::Failed(problem) | WriteError::Postponed(problem) | WriteError::Lingering(problem) => problem,
            WriteError::Stale => {
                Problem::error("someone else keeps changing it, so it was left alone").hint("run the command again")
            }
            WriteError::Interrupted(None) => Problem::warning("interrupted").code(Code::Interrupted),
            WriteError::Interrupted(Some(operation)) => {
                Problem::warning(format!("interrupted; still running: {operation}"))
                    .code(Code::Interrupted)
                    .hint("run the same command again to pick it up")
            }
        })
    }
}

/// A definition may bring its own credentials. The endpoint that the user chose wins, as does the sandbox.
async fn client(session: &Session, runnable: &Runnable) -> Result<Client, Problem> {
    if session.settings.sandbox.is_some() {
        return session.google().await.cloned();
    }
    let own =
        |key: &str| runnable.settings.connection.value[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let token = own("accessToken").map(|token| Credentials::Token(token.into()));
    let given = session.settings.google.clone();
    Ok(Client::new(ClientSettings {
        credentials: token
            .or(own("credentialsJson").map(|json| Credentials::Json(json.into())))
            .unwrap_or(given.credentials),
        endpoint: given.endpoint.or(own("apiEndpoint")),
        quota_project: given.quota_project.or(own("quotaProject")),
        parallel: session.parallel(),
        ..given
    }))
}

/// `@FILE` stands for a file's YAML or JSON, except in a definition's own inputs.
fn argument(text: &str, is_input: bool, warnings: &mut Vec<Problem>) -> Result<Value, Problem> {
    let Some(path) = text.strip_prefix('@').filter(|_| !is_input) else { return Ok(text.into()) };
    match <[Value; 1]>::try_from(windlass_sources::read_file(Path::new(path), warnings)?) {
        Ok([value]) => Ok(value),
        Err(_) => Err(Problem::error(format!("{path} must hold exactly one document"))),
    }
}

fn resource(identity: &Identity, mut body: Marked, origin: Origin) -> Resource {
    if let Some(metadata) = body.value["metadata"].as_object_mut() {
        for (key, value) in [("project", &identity.project), ("location", &identity.location)] {
            metadata.entry(key).or_insert_with(|| value.clone().into());
        }
    }
    let address =
        Address::new(GROUP, &identity.kind, identity.parent.as_deref(), identity.name.as_deref().unwrap_or_default());
    Resource { address, body: body.into(), origin }
}

/// A resource with nothing but its name.
fn bare(identity: &Identity) -> Resource {
    resource(identity, json!({"metadata": {}}).into(), Origin::default())
}
