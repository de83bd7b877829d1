//! The methods that start an operation.

use serde_json::{Map, Value};
use windlass_engine::{Event, Events, Marked, Part, Problem, Turn, WriteError};

use super::arguments::Arguments;
use super::queries::gone;
use super::{Method, Reply};
use crate::client::Client;
use crate::delta::{Delta, Patch, creation};
use crate::document::{Document, spec_path};
use crate::job::{Job, Quiet, Sent};
use crate::kind::Tier;
use crate::live::Live;
use crate::name::Name;
use crate::requests::{OPTIONS, Removal, Write};
use crate::upgrade::VersionChange;

pub(super) struct Lifecycle<'a> {
    client: &'a Client,
    events: &'a Events,
    document: Document<'a>,
    name: &'a Name,
    job: Job<'a>,
    options: Value,
    waits: bool,
    /// The operation that was started and not waited for.
    left_running: Option<String>,
}

impl<'a> Lifecycle<'a> {
    pub fn new(client: &'a Client, events: &'a Events, turn: &'a Turn, document: Document<'a>, name: &'a Name) -> Self {
        let is_own = document.resource.address.name == name.id;
        let job = Job::new(
            client,
            events,
            turn,
            name,
            Some(document.resource).filter(|_| is_own || !document.resource.body.secret.is_empty()),
        );
        let options = document.options().as_object().cloned().unwrap_or_default().into();
        Self { client, events, document, name, job, options, waits: true, left_running: None }
    }

    pub async fn run(mut self, method: Method, mut arguments: Arguments) -> Result<Reply, WriteError> {
        self.waits = arguments.flag("waitForReady")?.unwrap_or(true);
        let operation = self.name.kind.method(method.in_api());
        for option in OPTIONS.into_iter().filter(|option| operation.is_some_and(|it| it.parameter(option).is_some())) {
            if let Some(value) = arguments.take(option) {
                self.options[option] = value;
            }
        }
        let value = match method {
            Method::Create => {
                arguments.finish()?;
                self.make(Write::create(self.name, creation(self.document, None))).await?
            }
            Method::Enroll => {
                let write = self.enrolment(arguments)?;
                self.make(write).await?
            }
            Method::Update => {
                arguments.finish()?;
                self.update().await?
            }
            Method::Delete => self.remove(Removal::Delete, arguments).await?,
            _ => self.remove(Removal::Unenroll, arguments).await?,
        };
        Ok(Reply { resource: self.name.to_string(), value, operation: self.left_running })
    }

    /// The file's enroll request, with the arguments laid over it.
    fn enrolment(&self, mut arguments: Arguments) -> Result<Write, Problem> {
        let mut body: Map<_, _> = self.document.enroll_request();
        let Some(schema) = self.name.kind.method("enroll").and_then(|method| method.body_schema()) else {
            return Ok(Write::enroll(self.name, body));
        };
        for (field, _) in schema.fields().filter(|(field, _)| *field != "validateOnly") {
            body.extend(arguments.text(field)?.map(|text| (field.to_owned(), text.into())));
        }
        if arguments.flag("validateOnly")? == Some(true) {
            let problem = Problem::error("`run` always enrolls, so it does not take `validateOnly=true`");
            return Err(problem.hint("send such a request with `windlass call`"));
        }
        arguments.finish()?;
        match schema.check(&body.clone().into()).into_iter().next() {
            Some(finding) => Err(Problem::error(finding.message).hint("give the request's fields as NAME=VALUE")),
            None => Ok(Write::enroll(self.name, body)),
        }
    }

    /// One that is there already is waited for and returned, so that a cut run can simply be repeated.
    async fn make(&mut self, write: Write) -> Result<Marked, WriteError> {
        let mut sent = Sent::Refused;
        if let Some(live) = self.read().await?.filter(|live| !Live(live).is_leaving()) {
            let warning = Problem::warning(format!("it already exists, so no {} request was sent", write.method));
            self.warn(warning.hint("`update` changes it"));
            if !self.waits {
                return Ok(Live(&live).with_secrets());
            }
        }
        loop {
            match self.job.settle(if sent == Sent::Done { Quiet::Itself } else { Quiet::Cluster }).await? {
                Some(live) if write.method == "enroll" && sent != Sent::Refused => {
                    let live = self.mark_enrolled(live).await?;
                    return self.ready(live);
                }
                Some(live) => return self.ready(live),
                None if sent == Sent::Done => return Err(self.job.failure(self.name.missing())),
                None => sent = self.send(write.clone()).await?,
            }
            if self.left_running.is_some() {
                return self.as_it_is("provisioning").await;
            }
        }
    }

    /// The enroll request carries no annotations. The method has done its job even if this second one fails.
    async fn mark_enrolled(&mut self, live: Value) -> Result<Value, WriteError> {
        let write = Write::patch(self.name, Patch::enrolled(Live(&live)), Live(&live));
        if let Err(interrupted @ WriteError::Interrupted(_)) = self.job.submit(write).await {
            return Err(interrupted);
        }
        let live = self.job.settle(Quiet::Itself).await?.unwrap_or(live);
        if !Live(&live).is_enrolled() {
            let warning = Problem::warning("it could not be marked as enrolled");
            self.warn(warning.hint("give it `enroll` in any stack that takes it over, so that it is never deleted"));
        }
        Ok(live)
    }

    async fn update(&mut self) -> Result<Marked, WriteError> {
        let mut sent = Sent::Refused;
        loop {
            let found = self.job.settle(if sent == Sent::Done { Quiet::Itself } else { Quiet::Cluster }).await?;
            let found = found.ok_or_else(|| self.job.failure(self.name.missing()))?;
            let live = Live(&found);
            let delta = Delta::new(self.document, live, None).map_err(|problem| self.job.failure(problem))?;
            if sent == Sent::Done || delta.patch.is_empty() {
                return self.ready(found);
            }
            self.judge(live, &delta).await?;
            sent = self.send(Write::patch(self.name, delta.patch, live)).await?;
            if self.left_running.is_some() {
                return self.as_it_is("not_found").await;
            }
        }
    }

    async fn judge(&self, live: Live<'_>, delta: &Delta) -> Result<(), Problem> {
        let (resource, kind) = (self.document.resource, self.name.kind);
        if let Some(field) = delta.immutable.first() {
            let problem = Problem::error(format!("`{field}` cannot change"))
                .hint("put the old value back, or delete it and create it again");
            return Err(resource.locate(problem, &spec_path(field), Part::Key));
        }
        if let Some(change) = VersionChange::new(live.version(kind), self.document.version())
            && let Err(problem) = change.check(self.client, self.name).await
        {
            return Err(resource.locate(problem, &spec_path(kind.version_field.unwrap_or_default()), Part::Value));
        }
        if !delta.conflicts.is_empty() {
            self.warn(Problem::warning(format!("overriding someone else's change to {}", delta.conflicts.join(", "))));
        }
        Ok(())
    }

    async fn remove(&mut self, removal: Removal, mut arguments: Arguments) -> Result<Marked, WriteError> {
        let with_pools = self.name.kind.tier == Tier::User && arguments.flag("force")? == Some(true);
        let may_be_missing = arguments.flag("allowMissing")? == Some(true);
        arguments.finish()?;
        let status = if removal == Removal::Delete { "deleted" } else { "unenrolled" };
        let uid = match self.read().await? {
            None if may_be_missing => return Ok(gone(self.name, "not_found")),
            None if self.job.was_cut_short().await? => return Ok(gone(self.name, status)),
            None => return Err(self.job.failure(self.name.missing())),
            Some(live) if removal == Removal::Delete && Live(&live).is_kept() => {
                let problem = Problem::error("it has `windlass/keep`").hint("take the annotation off it first");
                return Err(self.job.failure(problem));
            }
            Some(mut live) => live["uid"].take(),
        };
        if removal == Removal::Delete && with_pools {
            self.spare_kept_pools().await?;
        }
        let mut sent = Sent::Refused;
        // One with another uid was made since, and is not what the user asked to remove.
        while let Some(live) = self.job.settle(Quiet::Operations).await?.filter(|live| live["uid"] == uid) {
            if sent == Sent::Done {
                let problem = Problem::error("the service reported success, but the resource is still there");
                return Err(self.job.failure(problem.hint("run the command again")));
            }
            sent = self.send(Write::remove(self.name, removal, Live(&live), with_pools)).await?;
            if self.left_running.is_some() {
                return self.as_it_is(status).await;
            }
        }
        Ok(gone(self.name, status))
    }

    async fn spare_kept_pools(&self) -> Result<(), WriteError> {
        let pools = self.client.pools(self.name).await.map_err(|error| self.job.failure(error.into()))?;
        let Some((pool, _)) = pools.iter().find(|(_, pool)| Live(pool).is_kept()) else { return Ok(()) };
        let problem = Problem::error(format!("{} would go with it, and has `windlass/keep`", pool.address()));
        Err(self.job.failure(problem.hint("take the annotation off the pool first")))
    }

    async fn send(&mut self, write: Write) -> Result<Sent, WriteError> {
        match self.job.start(write.with_options(&self.options)).await? {
            Ok(operation) if self.waits || operation.is_done() => self.job.see_through(operation).await,
            Ok(operation) => {
                self.left_running = Some(operation.name().to_owned());
                Ok(Sent::Unsure)
            }
            Err(sent) => Ok(sent),
        }
    }

    async fn read(&self) -> Result<Option<Value>, WriteError> {
        self.client.get(self.name).await.map_err(|error| self.job.failure(error.into()))
    }

    async fn as_it_is(&self, if_absent: &str) -> Result<Marked, WriteError> {
        Ok(self.read().await?.map_or_else(|| gone(self.name, if_absent), |live| Live(&live).with_secrets()))
    }

    fn ready(&self, live: Value) -> Result<Marked, WriteError> {
        Live(&live).verdict().map_err(|problem| self.job.failure(problem))?;
        Ok(Live(&live).with_secrets())
    }

    fn warn(&self, warning: Problem) {
        self.events.emit(Event::Warning(warning.about(&self.name.address())));
    }
}
