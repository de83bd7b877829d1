//! `run`: one method of one resource or swamp definition, with its result kept as a version.

mod needs;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;
use windlass_engine::{Event, Events, Turn, WriteError};
use windlass_google::{
    Client, ClientSettings, Credentials, GROUP, Invocation, LOCATION, Method, Reply, full_name, is_kind,
};
use windlass_model::secrecy::{Secrets, find_placeholder, is_literal};
use windlass_model::{Address, Code, Failure, FieldPath, Marked, Origin, Problem, Resource};
use windlass_sources::find_runnable;
use windlass_store::{State, Store};
use windlass_swamp::{Evaluated, Identity, Input, Repository, Runnable};

pub(crate) use self::needs::drop_masked_parts;
use crate::files::{stop_at_errors, until_stopped};
use crate::{Files, Session, SessionSettings};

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
    /// A definition's inputs and the method's arguments.
    pub inputs: Vec<(String, Input)>,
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
    let repository = repository(session, &call.files).await?;
    let runnable = find(&repository, &call, method)?;
    if method.sends_spec() && !runnable.declared {
        let problem =
            Problem::error(format!("no file here describes {}, so there is nothing to {method}", call.resource));
        return Err(problem.hint("check the name, or name the stack's folder with -C").into());
    }
    let SessionSettings { events, stop, .. } = &session.settings;
    repository.scope.take_warnings().into_iter().for_each(|warning| events.emit(Event::Warning(warning)));
    let (store, connection) = (session.store().await?, &runnable.settings.connection);
    let runner = Runner::new(session, store, connection, stop.clone(), events.clone()).await?;
    Runner { turn: Turn { timeout: call.timeout, ..runner.turn }, ..runner }.run(&runnable, method, call.inputs).await
}

/// The definitions and GKE On-Prem resources of a folder.
pub(crate) async fn repository(session: &Session, files: &Files) -> Result<Repository, Failure> {
    until_stopped(session, windlass_sources::read(&files.options(session))).await?.into_repository().map_err(Failure)
}

/// For `list`, an address may leave out its last part, as in `VmwareCluster` and `VmwareNodePool/shop-1`.
fn find(repository: &Repository, call: &MethodCall, method: Method) -> Result<Runnable, Failure> {
    let mut parts = call.resource.split('/');
    let kind = parts.next().unwrap_or_default();
    let whole_length = if kind.to_lowercase().ends_with("nodepool") { 2 } else { 1 };
    if method != Method::List || !(is_kind(kind) || kind == LOCATION) || parts.count() + 1 != whole_length {
        return repository.find(&call.resource, method.name(), &call.inputs).map_err(Failure);
    }
    let any = format!("{}/{ANY}", call.resource);
    let mut runnable = repository.find(&any, method.name(), &call.inputs).map_err(Failure)?;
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
    let recorded = match find_runnable(&files.options(session), name, Method::Get.name(), &[]).await {
        Ok(runnable) => recorded_name(store, runnable.identity).await?,
        // It is a full name or an object's address, which needs no file.
        Err(_) if name.contains('/') => Some(name.to_owned()),
        Err(problems) => return Err(Failure(problems)),
    };
    let Some(recorded) = recorded else { return Ok(Vec::new()) };
    Ok(store.states(&recorded, limit).await?)
}

/// The full name under which a resource's results are kept.
pub(crate) async fn recorded_name(store: &Store, mut identity: Identity) -> Result<Option<String>, Problem> {
    if let Ok(full) = full_name(&bare(&identity)) {
        return Ok(Some(full));
    }
    // With no project or location at hand, the one recorded resource that fits the rest will do.
    identity.project.get_or_insert(ANY.into());
    identity.location.get_or_insert(ANY.into());
    let Ok(pattern) = full_name(&bare(&identity)) else { return Ok(None) };
    let fits = |recorded: &&String| {
        recorded.split('/').count() == pattern.split('/').count()
            && recorded.split('/').zip(pattern.split('/')).all(|(found, wanted)| wanted == ANY || wanted == found)
    };
    match store.resources_with_states().await?.iter().filter(fits).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] => Ok(Some(only.clone())),
        [one, other, ..] => {
            let name = identity.name.unwrap_or_default();
            Err(Problem::error(format!("{name} could be {one} or {other}")).hint("pass --project and --location"))
        }
    }
}

/// Runs methods with one definition's credentials, for `run` and for a workflow's steps alike.
pub(crate) struct Runner {
    client: Client,
    store: Store,
    turn: Turn,
    events: Events,
}

impl Runner {
    pub async fn new(
        session: &Session,
        store: Store,
        connection: &Marked,
        stop: CancellationToken,
        events: Events,
    ) -> Result<Self, Problem> {
        let turn = Turn { journal: Arc::new(store.clone()), stop, timeout: None, waits: true };
        Ok(Self { client: client(session, connection).await?, store, turn, events })
    }

    pub async fn run(
        &self,
        runnable: &Runnable,
        method: Method,
        inputs: Vec<(String, Input)>,
    ) -> Result<MethodResult, Failure> {
        let Evaluated { body, arguments } = self.evaluate(runnable, method).await?;
        let resource = resource(&runnable.identity, body, runnable.origin.clone());
        let mut problems = method.check(&resource);
        if needs_body(method) {
            problems.extend(resource.check_placeholders().err());
        }
        stop_at_errors(&mut problems)?;

        let mut given = Vec::new();
        for (name, input) in Input::entries(&arguments).into_iter().chain(inputs) {
            let value = argument(input, runnable.inputs.contains(&name), &mut problems)?;
            given.push((name, value));
        }
        let given = windlass_swamp::map(given);
        if given.has_secret_at(&FieldPath::keys(["identifier"])) {
            return Err(windlass_stack::unsettled("identifier").into());
        }
        if let Some((refusal, _)) = find_placeholder(&given.value.clone().into(), GROUP, "", |_| false)
            && !is_literal(&resource.body.value)
        {
            return Err(refusal.into());
        }
        problems.into_iter().for_each(|warning| self.events.emit(Event::Warning(warning)));
        let (secrets, given) = (Secrets::of(&given), given.value.as_object().cloned().unwrap_or_default());
        let reply = self.invoke(&resource, method, given, &runnable.inputs).await.map_err(|mut problem| {
            secrets.scrub_problem(&mut problem);
            problem
        })?;
        let mut attributes = reply.value.masked();
        // The service repeats an argument with no mark, as it does an enrolment's membership.
        secrets.hide_in(&mut attributes, &reply.resource);
        let version = self.store.record_state(&reply.resource, method.name(), &attributes).await.map_err(|error| {
            self.events.emit(Event::Warning(Problem::warning(format!("the result was not recorded: {error}"))));
        });
        let Reply { resource, operation, .. } = reply;
        let (model, method, version) = (runnable.model.clone(), method.name(), version.ok());
        Ok(MethodResult { resource, model, method, version, operation, attributes })
    }

    /// Expressions are only evaluated for a method that needs them, so that a cluster can be read or deleted
    /// after whatever its definition refers to has gone.
    async fn evaluate(&self, runnable: &Runnable, method: Method) -> Result<Evaluated, Failure> {
        let arguments = runnable.settings.arguments.clone();
        let is_needed = needs_body(method) || !arguments.unknown.is_empty();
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
        let invocation = Invocation { resource, method, arguments, inputs, turn: &self.turn, events: &self.events };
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

/// Whether a method reads the definition's `globalArguments`, beyond the resource's name.
pub(crate) fn needs_body(method: Method) -> bool {
    method.sends_spec() || method == Method::Enroll
}

/// A definition may bring its own credentials. The endpoint that the user chose wins, as does the sandbox.
async fn client(session: &Session, connection: &Marked) -> Result<Client, Problem> {
    if session.settings.sandbox.is_some() || connection.value.as_object().is_none_or(Map::is_empty) {
        return session.google().await.cloned();
    }
    let own = |key: &str| connection.value[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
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
fn argument(input: Input, is_input: bool, warnings: &mut Vec<Problem>) -> Result<Marked, Problem> {
    let text = match input {
        Input::Text(text) => text,
        Input::Typed(value) => return Ok(value),
    };
    let Some(path) = text.strip_prefix('@').filter(|_| !is_input) else { return Ok(Value::from(text).into()) };
    match <[Value; 1]>::try_from(windlass_sources::read_file(Path::new(path), warnings)?) {
        Ok([value]) => Ok(value.into()),
        Err(_) => Err(Problem::error(format!("{path} must hold exactly one document"))),
    }
}

pub(crate) fn resource(identity: &Identity, mut body: Marked, origin: Origin) -> Resource {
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
