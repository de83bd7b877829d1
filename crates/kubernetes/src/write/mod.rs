//! Carrying out changes. Every request names the state that it expects, so none acts on the strength of an old plan.

mod apply;
mod create;
mod locked;
mod permit;
mod remove;
mod update;

use std::time::{Duration, Instant};

use serde_json::Value;
use windlass_engine::{Action, Change, Event, Turn, WriteError};
use windlass_kube_client::{ApiResource, Error, Written};
use windlass_model::{Address, Code, Problem, Resource};

pub(crate) use self::locked::LockedCluster;
pub(crate) use self::permit::WritePermit;
pub(crate) use self::update::{Basis, Guarantee, Update};
use crate::desired::{Desired, needs_salt};
use crate::inventory::job_key;
use crate::json::items;
use crate::kinds;
use crate::metadata::Metadata;
use crate::rejection::{Rejection, explain, failed};
use crate::surveyed::SurveyedCluster;

/// How often a request is tried against an object that others keep touching.
pub(crate) const ATTEMPTS: usize = 8;

/// No object has this version, so an apply that names it creates a missing object and conflicts with any other.
pub(crate) const MUST_NOT_EXIST: &str = "1";

/// How long a wait for readiness or for a deletion takes at most, unless the user says.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// The same for a webhook to come up or a kind to be served.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(2 * 60);

/// What observing leaves for writing.
#[derive(Clone)]
pub(crate) enum Notes {
    /// Create the object, once the one with this UID is gone.
    Create {
        after: Option<String>,
    },
    /// `None` if the server could not be asked what the update would do.
    Update(Option<Box<Update>>),
    /// The object is as the files say, and only the stack's records are behind.
    Record,
    Replace(Seen),
    Remove(Seen),
}

/// The state in which an object was found that is to be deleted or released.
#[derive(Clone)]
pub(crate) struct Seen {
    api: ApiResource,
    namespace: Option<String>,
    uid: String,
    resource_version: String,
    revision: String,
}

impl Seen {
    pub fn new(api: &ApiResource, address: &Address, metadata: &Metadata) -> Self {
        Self {
            api: ApiResource { verbs: Vec::new(), ..api.clone() },
            namespace: metadata.namespace.clone(),
            uid: metadata.uid.clone(),
            resource_version: metadata.resource_version.clone(),
            revision: metadata.revision(address),
        }
    }
}

/// An object as this run wrote it.
#[derive(Clone)]
pub(crate) struct WrittenVersion {
    pub uid: String,
    pub resource_version: String,
}

impl SurveyedCluster {
    async fn carry_out(&self, change: &Change, resource: Option<&Resource>, turn: &Turn) -> Result<(), WriteError> {
        self.cluster.permit.stop.get_or_init(|| turn.stop.clone());
        self.cluster.lock.check().await?;
        if change.address.task.is_some() {
            return match change.memo.read() {
                Some(set_aside) => Ok(self.cluster.set_aside(&change.address, set_aside).await?),
                None => self.run_task(change, resource, turn).await,
            };
        }
        let (resource, notes) = match (resource, change.memo.read()) {
            (None, Some(Notes::Remove(seen))) => return self.remove(change, seen, turn).await,
            (None, _) if self.cluster.inventory.is_at(&change.address) => {
                return self.remove_inventory(&change.address).await;
            }
            (Some(resource), Some(notes)) => (resource, notes),
            _ => return Err(WriteError::Stale),
        };
        let desired = self.once_served(resource, turn).await?;
        let written = match notes {
            Notes::Record => return Ok(self.remember_job(&desired).await?),
            Notes::Create { after } => self.create(&desired, after.as_deref(), turn).await?,
            Notes::Update(update) => self.update(&desired, change, update.map(|it| *it), turn).await?,
            Notes::Replace(seen) => {
                self.delete(&desired.key, &seen).await?;
                self.create(&desired, Some(&seen.uid), turn).await.map_err(WriteError::after_deletion)?
            }
            Notes::Remove(_) => return Err(WriteError::Stale),
        };
        let Metadata { uid, resource_version, .. } = Metadata::of(&written.object);
        self.progress.lock().written.insert(resource.address.clone(), WrittenVersion { uid, resource_version });
        let warnings = self.new_warnings(resource, written.warnings);
        warnings.into_iter().for_each(|warning| self.cluster.settings.events.emit(Event::Warning(warning)));
        self.remember_job(&desired).await?;
        if kinds::is_definition(&desired.key) {
            self.await_definition(&desired, change.action, turn).await?;
        }
        Ok(())
    }

    /// Notes at once that a Job that removes itself has been started, as it may be gone before the run ends.
    async fn remember_job(&self, desired: &Desired<'_>) -> Result<(), Problem> {
        let salt =
            if needs_salt(desired.resource) { Some(self.cluster.records.salt.read_or_make().await?) } else { None };
        let Some(hash) = desired.vanishing_hash(salt.as_deref()) else { return Ok(()) };
        self.cluster.inventory.edit(|contents| drop(contents.jobs.insert(job_key(&desired.key), hash.clone()))).await
    }

    /// The server's warnings about a resource, less those that this run has already shown.
    pub(crate) fn new_warnings(&self, resource: &Resource, mut warnings: Vec<String>) -> Vec<Problem> {
        warnings.retain(|warning| self.progress.lock().warned.insert((resource.address.clone(), warning.clone())));
        let locate = |warning: String| {
            let field = warning.split_once(": ").map(|(field, _)| field).filter(|field| !field.contains(' '));
            match field.map(|field| crate::rejection::field_path(field, &resource.body.value)) {
                Some(path) => resource.locate(Problem::warning(&warning), &path, windlass_model::Part::Key),
                None => resource.blame(Problem::warning(&warning)),
            }
        };
        warnings.into_iter().map(locate).collect()
    }

    /// Prepares a resource, waiting for its kind if an operator is still installing it.
    pub(crate) async fn once_served<'r>(&self, resource: &'r Resource, turn: &Turn) -> Result<Desired<'r>, WriteError> {
        let mut backoff = Backoff::new(turn);
        loop {
            if let Some(desired) =
                Desired::served(resource, &*self.cluster.discovery_with(resource).await?, &self.cluster.settings)?
            {
                return Ok(desired);
            }
            self.cluster.settings.events.progress(&resource.address, "waiting for its kind to be served", None);
            if !backoff.pause().await? {
                let problem = Problem::error("the cluster still does not serve its kind").code(Code::UnknownKind);
                return Err(resource
                    .blame(problem.hint("check the operator or the CRD that should install it"))
                    .into());
            }
        }
    }

    async fn await_definition(&self, definition: &Desired<'_>, action: Action, turn: &Turn) -> Result<(), WriteError> {
        let Some(defined) = kinds::defined_kind(&definition.body.value) else { return Ok(()) };
        let spec = &definition.body.value["spec"];
        let listed =
            items(&spec["versions"]).iter().filter(|version| version["served"] == true).map(|version| &version["name"]);
        let versions: Vec<_> = if spec["versions"].is_null() { vec![&spec["version"]] } else { listed.collect() };
        let mut backoff = Backoff::new(turn);
        for version in versions.into_iter().filter_map(Value::as_str) {
            let api_version = format!("{}/{version}", defined.group);
            let has_kind = |apis: Vec<ApiResource>| apis.iter().any(|api| api.kind == defined.kind);
            while !self.cluster.client.resources_of(&api_version).await.is_ok_and(|apis| apis.is_some_and(has_kind)) {
                if !backoff.pause().await? {
                    let problem = Problem::error(format!("the cluster does not serve {api_version} {}", defined.kind))
                        .code(Code::UnknownKind);
                    return Err(definition
                        .resource
                        .blame(problem.hint("see its conditions: another CRD may have its names"))
                        .into());
                }
            }
        }
        if action != Action::Create {
            // Nothing says when the server has taken up a changed schema.
            tokio::time::sleep(Duration::from_millis(500)).await;
            // Its scope or its served versions may have changed, and with them the paths of its objects.
            self.cluster.client.refresh_discovery().await.map_err(|error| failed("cannot discover the API", &error))?;
        }
        Ok(())
    }

    /// Sends a request, again and again while a webhook of this stack is still coming up.
    pub(crate) async fn persistently<T, F>(
        &self,
        desired: &Desired<'_>,
        turn: &Turn,
        request: impl Fn() -> F,
    ) -> Result<Result<T, Error>, WriteError>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut backoff = Backoff::new(turn);
        loop {
            let result = request().await;
            let webhook = match result.as_ref().err().map(Rejection::of) {
                Some(Rejection::WebhookDown(webhook)) if !self.view.configurations_of(webhook).is_empty() => webhook,
                _ => return Ok(result),
            };
            self.cluster.settings.events.progress(
                &desired.resource.address,
                format!("waiting for the webhook {webhook}"),
                None,
            );
            if !backoff.pause().await? {
                return Ok(result);
            }
        }
    }
}

/// Ever longer pauses, until the time is up or the run is stopped.
struct Backoff<'t> {
    turn: &'t Turn,
    started: Instant,
    next: Duration,
}

impl<'t> Backoff<'t> {
    fn new(turn: &'t Turn) -> Self {
        Self { turn, started: Instant::now(), next: Duration::from_millis(25) }
    }

    /// Returns whether there was time left.
    async fn pause(&mut self) -> Result<bool, WriteError> {
        if self.started.elapsed() >= self.turn.timeout.unwrap_or(STARTUP_TIMEOUT) {
            return Ok(false);
        }
        self.turn.stop.run_until_cancelled(tokio::time::sleep(self.next)).await.ok_or(WriteError::Interrupted(None))?;
        self.next = (self.next * 2).min(Duration::from_secs(2));
        Ok(true)
    }
}

/// A refusal as one problem, at the first field that it is about.
pub(crate) fn rejected(desired: &Desired, error: &Error) -> WriteError {
    let join =
        |first: Problem, next: Problem| Problem { message: format!("{}\n{}", first.message, next.message), ..first };
    explain(desired.resource, error).into_iter().reduce(join).map_or(WriteError::Stale, WriteError::Failed)
}

/// Stands for the reply to a write that turned out to be done.
fn already_written(object: Value) -> Written {
    Written { object, created: false, warnings: Vec::new() }
}
