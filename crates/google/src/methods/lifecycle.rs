//! The methods that start an operation.

use serde_json::{Map, Value};
use windlass_engine::{Event, Events, Turn, WriteError};
use windlass_model::{Code, Marked, Part, Problem};

use super::arguments::Arguments;
use super::queries::gone;
use super::{Method, Reply};
use crate::client::Client;
use crate::delta::{Delta, Patch, Situation, creation};
use crate::document::{Document, spec_path};
use crate::job::{Job, Quiet, Sent};
use crate::kind::Tier;
use crate::live::Live;
use crate::name::Name;
use crate::requests::{OPTIONS, Removal, Write};
use crate::support;
use crate::update::{self, StepsDone};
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
                let allows_data_loss = arguments.flag("allowDataLoss")? == Some(true);
                arguments.finish()?;
                self.update(allows_data_loss).await?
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

    async fn update(&mut self, allows_data_loss: bool) -> Result<Marked, WriteError> {
        let (mut sent, mut done, waits) = (Sent::Refused, StepsDone::default(), self.waits);
        loop {
            let found = self.job.settle(if sent == Sent::Done { Quiet::Itself } else { Quiet::Cluster }).await?;
            let found = found.ok_or_else(|| self.job.failure(self.name.missing()))?;
            let live = Live(&found);
            let situation = Situation {
                // Only its stack can tell whether a pool still needs the policy that it set.
                holds_pools: live.stack().is_some()
                    && live.has_our_policy()
                    && self.document.spec().get("upgradePolicy").is_none(),
                is_only_recorded: self.client.is_only_recorded(self.name, live).await,
                ..Situation::default()
            };
            let delta =
                Delta::new(self.document, live, None, &situation).map_err(|problem| self.job.failure(problem))?;
            let steps = delta.steps(self.name.kind, live);
            // A cluster takes one operation at a time, so only the last one can be left running.
            self.waits = waits || steps.iter().skip(1).any(|step| step.part != update::Part::Marks);
            let Some(step) = done.next(steps).map_err(|problem| self.job.failure(problem))? else {
                return self.ready(found);
            };
            if let Some(loss) = delta.loss.as_ref().filter(|_| !allows_data_loss) {
                let problem = Problem::error(format!("the update would take with it {}", loss.takes.join(", and ")));
                return Err(self
                    .job
                    .failure(problem.code(Code::NeedsConsent).hint("if that is meant, add allowDataLoss=true")));
            }
            if done.0.is_empty() {
                self.judge(live, &delta, &situation).await?;
            }
            sent = self.send(Write::patch(self.name, step.patch, live)).await?;
            done.0.extend((sent == Sent::Done).then_some(step.part));
            if self.left_running.is_some() {
                return self.as_it_is("not_found").await;
            }
        }
    }

    async fn judge(&self, live: Live<'_>, delta: &Delta, situation: &Situation) -> Result<(), Problem> {
        let (resource, kind) = (self.document.resource, self.name.kind);
        if let Some(field) = delta.immutable.first() {
            let problem = Problem::error(format!("`{field}` cannot change"))
                .hint("put the old value back, or delete it and create it again");
            return Err(resource.locate(problem, &spec_path(field), Part::Key));
        }
        if let Some(change) =
            VersionChange::new(live.version(kind).filter(|_| !delta.is_only_recorded), self.document.version())
            && let Err(problem) = change.check(self.client, self.name).await
        {
            return Err(resource.locate(problem, &spec_path(kind.version_field.unwrap_or_default()), Part::Value));
        }
        support::of_update(self.document, live).into_iter().for_each(|(warning, _)| self.warn(warning));
        let spares_pools = situation.holds_pools || self.document.spares_pools(live);
        if kind.tier == Tier::User && self.document.upgrades(live).is_some() && !spares_pools {
            for (pool, _) in self.client.pools(self.name).await.unwrap_or_default() {
                self.warn(Problem::warning(format!("{} is upgraded with it", pool.address())));
            }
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
            Some(mut live) => match protection(Live(&live)).filter(|_| removal == Removal::Delete) {
                Some((why, hint)) => return Err(self.job.failure(Problem::error(format!("it {why}")).hint(hint))),
                None => live["uid"].take(),
            },
        };
        if removal == Removal::Delete && with_pools {
            self.spare_protected_pools().await?;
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

    async fn spare_protected_pools(&self) -> Result<(), WriteError> {
        let pools = self.client.pools(self.name).await.map_err(|error| self.job.failure(error.into()))?;
        let protected = pools.iter().find_map(|(name, pool)| Some((name, protection(Live(pool))?)));
        let Some((pool, (why, hint))) = protected else { return Ok(()) };
        Err(self.job.failure(Problem::error(format!("{} would go with it, and {why}", pool.address())).hint(hint)))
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

/// Why a resource must not be deleted, and what to do instead.
fn protection(live: Live) -> Option<(String, &'static str)> {
    if live.is_kept() {
        return Some(("has `windlass/keep`".into(), "take the annotation off first"));
    }
    let stack = live.stack().filter(|_| live.is_enrolled())?;
    let why = format!("was enrolled, so the stack {stack:?}, which owns it, could not make it again");
    Some((why, "`unenroll` leaves the machines running; to delete it all the same, use `windlass call`"))
}
