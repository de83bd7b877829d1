//! Changing one resource safely: waiting for what is already running, and never sending a request twice blindly.
//!
//! Callers loop: [`Job::settle`] gives the resource as it is now, they decide what is left to do, and
//! [`Job::submit`] does it. A lost reply or a busy cluster only sends them round again.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use windlass_engine::{Condition, Event, Events, Stage, Turn, WriteError};
use windlass_model::{Address, FieldPath, Part, Problem, Resource, Step};
use windlass_transport::{Permit, Request};

use crate::client::{Client, ON_PREM};
use crate::error::ApiError;
use crate::live::Live;
use crate::name::{Name, url_path};
use crate::operation::{DEFAULT_TIMEOUT, Operation, OperationProgress, Polling, Unfinished};
use crate::requests::Write;

/// How many replies may be lost before giving up.
const MOST_LOST_REPLIES: u32 = 8;
/// How often a request may be refused with no other operation to explain it. One may have ended just before we looked.
const MOST_REFUSALS: u32 = 2;
const FIRST_BACKOFF: Duration = Duration::from_millis(50);

/// The work on one resource.
pub(crate) struct Job<'a> {
    client: &'a Client,
    events: &'a Events,
    turn: &'a Turn,
    name: &'a Name,
    /// The file's resource, to point at its lines and hide its secrets.
    resource: Option<&'a Resource>,
    lost_replies: u32,
    refusals: u32,
    has_followed: bool,
}

/// The running operations with their targets, the resource, and its cluster if it is a pool.
type Sighting = (Vec<(Name, Operation)>, Option<Value>, Option<Value>);

/// What [`Job::settle`] waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quiet {
    /// The resource is at rest.
    Itself,
    /// The resource is at rest, and so is the rest of its cluster, which takes one operation at a time.
    Cluster,
    /// No operation runs in its cluster. A resource that is stuck on its way up can still be removed.
    Operations,
}

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sent {
    /// Its operation succeeded.
    Done,
    /// It may or may not have been carried out.
    Unsure,
    /// It was not carried out, but may be once things have settled.
    Refused,
}

impl<'a> Job<'a> {
    pub fn new(
        client: &'a Client,
        events: &'a Events,
        turn: &'a Turn,
        name: &'a Name,
        resource: Option<&'a Resource>,
    ) -> Self {
        Self { client, events, turn, name, resource, lost_replies: 0, refusals: 0, has_followed: false }
    }

    /// Waits for whatever is under way, whoever started it, and returns the resource as it then is.
    pub async fn settle(&mut self, quiet: Quiet) -> Result<Option<Value>, WriteError> {
        let mut journalled = self.journalled_operation().await?;
        let polling = Polling::new(self.timeout());
        loop {
            let (running, live, parent) = self.look_patiently(quiet).await?;
            let is_relevant =
                |target: &Name| target == self.name || (quiet != Quiet::Itself && target.lane() == self.name.lane());
            let found = running.into_iter().find(|(target, _)| is_relevant(target));
            // An operation on something that does not exist is probably another plan's check, whose failure is not ours.
            let found = found.map(|(target, operation)| (operation, target == *self.name && live.is_some()));
            if let Some((operation, is_own)) = journalled.take().map(|operation| (operation, true)).or(found) {
                self.refusals = 0;
                if is_own {
                    self.see_through(operation).await?;
                } else {
                    self.follow(operation, "queued behind ").await?;
                }
            } else {
                let is_moving = |it: &&Value| match quiet {
                    Quiet::Operations => Live(it).is_leaving(),
                    _ => Live(it).condition() == Condition::Progressing,
                };
                let Some(moving) = live.iter().chain(&parent).find(is_moving) else { return Ok(live) };
                self.refusals = 0;
                self.events.progress(&self.address(), Live(moving).state().to_lowercase(), None);
            }
            let paused = self.unless_stopped(polling.pause(), None).await?;
            paused.map_err(|unfinished| self.failure(unfinished.problem("it to be ready")))?;
        }
    }

    /// Once an operation has been followed, an outage is outlasted as it is during the operation.
    async fn look_patiently(&self, quiet: Quiet) -> Result<Sighting, WriteError> {
        let lost_sight = |unfinished: Unfinished| self.failure(unfinished.problem("it"));
        let mut outage = Polling::new(self.timeout());
        loop {
            match self.unless_stopped(self.look(quiet), None).await? {
                Err(error) if self.has_followed && error.is_transient() => {
                    outage.tolerate::<()>(Err(error)).map_err(lost_sight)?;
                    self.unless_stopped(outage.pause(), None).await?.map_err(lost_sight)?;
                }
                seen => return seen.map_err(|error| self.refusal(error)),
            }
        }
    }

    /// Operations are listed first: one that ends in between has then left its mark on the resource.
    async fn look(&self, quiet: Quiet) -> Result<Sighting, ApiError> {
        let running = self.client.running_operations(&self.name.place).await?;
        let parent = async {
            match self.name.parent().filter(|_| quiet != Quiet::Itself) {
                Some(parent) => self.client.get(&parent).await,
                None => Ok(None),
            }
        };
        let (live, parent) = tokio::try_join!(self.client.get(self.name), parent)?;
        Ok((running, live, parent))
    }

    /// The operation that an earlier run started and did not see end, if it is still running.
    async fn journalled_operation(&self) -> Result<Option<Operation>, WriteError> {
        let Some(Stage::Started { operation }) = self.turn.journal.last(&self.name.to_string()).await? else {
            return Ok(None);
        };
        let found = self.client.send(ON_PREM, Request::get(url_path("v1", &operation)));
        match self.unless_stopped(found, None).await?.map(Operation) {
            Ok(operation) if !operation.is_done() => Ok(Some(operation)),
            Ok(operation) => {
                self.note(Stage::Ended { succeeded: operation.failure().is_none() }).await;
                Ok(None)
            }
            // Listing operations and reading the resource will show what there is to know.
            Err(_) => Ok(None),
        }
    }

    /// Whether an earlier run started an operation on it and did not see it end. If it has ended, that is now noted.
    pub async fn was_cut_short(&self) -> Result<bool, WriteError> {
        let last = self.turn.journal.last(&self.name.to_string()).await?;
        self.journalled_operation().await?;
        Ok(matches!(last, Some(Stage::Started { .. })))
    }

    /// Sends a request and waits for its operation.
    pub async fn submit(&mut self, write: Write) -> Result<Sent, WriteError> {
        match self.start(write).await? {
            Ok(operation) => self.see_through(operation).await,
            Err(sent) => Ok(sent),
        }
    }

    /// Sends a request, and returns its operation or else why to look again.
    pub async fn start(&mut self, write: Write) -> Result<Result<Operation, Sent>, WriteError> {
        if self.turn.stop.is_cancelled() {
            return Err(WriteError::Interrupted(None));
        }
        self.turn.journal.record(&self.name.to_string(), Stage::Intended { method: write.method.into() }).await?;
        let request = write.into_request().under(Arc::new(UntilStopped(self.turn.stop.clone())));
        let error = match self.client.send(ON_PREM, request).await.map(Operation) {
            Ok(operation) => {
                self.refusals = 0;
                self.note(Stage::Started { operation: operation.name().into() }).await;
                return Ok(Ok(operation));
            }
            Err(error) => error,
        };
        if error.may_have_been_done() {
            self.lost_replies += 1;
            if self.lost_replies > MOST_LOST_REPLIES {
                return Err(self.refusal(error));
            }
            self.unless_stopped(tokio::time::sleep(FIRST_BACKOFF * 2u32.pow(self.lost_replies - 1)), None).await?;
            return Ok(Err(Sent::Unsure));
        }
        self.note(Stage::Ended { succeeded: false }).await;
        if self.turn.stop.is_cancelled() {
            return Err(WriteError::Interrupted(None));
        }
        self.refusals += 1;
        // What a busy cluster answers is not documented, so any refusal that a race could explain gets a second look.
        match error.status() {
            Some(400 | 404 | 409 | 412) if self.refusals < MOST_REFUSALS => Ok(Err(Sent::Refused)),
            _ if error.code() == "ABORTED" => Err(WriteError::Stale),
            _ => Err(self.refusal(error)),
        }
    }

    /// Waits for an operation on this resource, and fails if it does.
    pub async fn see_through(&mut self, operation: Operation) -> Result<Sent, WriteError> {
        let Some(done) = self.follow(operation, "").await? else {
            self.lost_replies += 1;
            return Ok(Sent::Unsure);
        };
        let failure = done.failure();
        self.note(Stage::Ended { succeeded: failure.is_none() }).await;
        let Some(failure) = failure else { return Ok(Sent::Done) };
        let live = self.client.get(self.name).await.unwrap_or_default().unwrap_or_default();
        let message = crate::error::with_failed_checks(&failure, &live["validationCheck"]);
        let problem = Problem::error(Live(&live).with_secrets().scrub(&message));
        Err(self.failure(
            problem.hint(format!("mend the cause and run the command again; the operation was {}", done.name())),
        ))
    }

    /// The operation once it is done; `None` if the service forgot it.
    async fn follow(&mut self, operation: Operation, prefix: &str) -> Result<Option<Operation>, WriteError> {
        self.has_followed = true;
        let (name, address) = (operation.name().to_owned(), self.address());
        let show =
            |OperationProgress { text, counts }| self.events.progress(&address, format!("{prefix}{text}"), counts);
        let done = self.client.await_done((ON_PREM, "v1"), operation, self.timeout(), &show);
        match self.unless_stopped(done, Some(&name)).await? {
            Ok(done) => Ok(Some(done)),
            Err(Unfinished::Forgotten) if self.lost_replies < MOST_LOST_REPLIES => Ok(None),
            Err(unfinished) => Err(self.failure(unfinished.problem(&name))),
        }
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = T>, running: Option<&str>) -> Result<T, WriteError> {
        self.turn
            .stop
            .run_until_cancelled(work)
            .await
            .ok_or_else(|| WriteError::Interrupted(running.map(str::to_owned)))
    }

    /// Records what has already happened. A journal that fails now must not hide it.
    async fn note(&self, stage: Stage) {
        if let Err(problem) = self.turn.journal.record(&self.name.to_string(), stage).await {
            let warning = Problem::warning(format!("the journal is behind: {}", problem.message));
            self.events.emit(Event::Warning(warning.about(&self.address())));
        }
    }

    pub fn failure(&self, problem: Problem) -> WriteError {
        match self.resource {
            Some(resource) => resource.blame(problem).into(),
            None => problem.about(&self.address()).into(),
        }
    }

    fn refusal(&self, error: ApiError) -> WriteError {
        match self.resource {
            Some(resource) => locate(resource, error).into(),
            None => self.failure(error.into()),
        }
    }

    fn address(&self) -> Address {
        self.resource.map_or_else(|| self.name.address(), |resource| resource.address.clone())
    }

    fn timeout(&self) -> Duration {
        self.turn.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }
}

/// Keeps a request that was throttled from being sent again after Ctrl-C or the loss of a lock.
struct UntilStopped(CancellationToken);

#[async_trait]
impl Permit for UntilStopped {
    async fn check(&self) -> Result<(), String> {
        if self.0.is_cancelled() { Err("the run is stopping".into()) } else { Ok(()) }
    }

    async fn revoked(&self) {
        self.0.cancelled().await;
    }
}

/// A refusal at the line of the field that the server names, in either case and with or without the body's own name.
pub(crate) fn locate(resource: &Resource, error: ApiError) -> Problem {
    let mut path = FieldPath::keys(["spec"]);
    for word in error.field().unwrap_or_default().split(['.', '[', ']']) {
        let step = match path.get(&resource.body.value) {
            Some(Value::Object(fields)) => {
                let is_meant = |key: &&String| key.eq_ignore_ascii_case(&word.replace('_', ""));
                fields.keys().find(is_meant).cloned().map(Step::Key)
            }
            Some(Value::Array(_)) => word.parse().ok().map(Step::Index),
            _ => None,
        };
        path.0.extend(step);
    }
    if path.0.len() > 1 { resource.locate(error.into(), &path, Part::Value) } else { resource.blame(error.into()) }
}
