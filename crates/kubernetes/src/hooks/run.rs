//! Runs hooks, follows their delete policies, and keeps their release's record.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use windlass_engine::{Change, Consent, Event, Turn, WriteError};
use windlass_kube_client::{ApiResource, DeleteOptions, Deletion, WriteOptions};
use windlass_model::{Address, Phase, Problem, Resource, Severity};

use super::annotations::{Hook, Operation, has_hook_annotation};
use super::release::{Release, SavedHook, task_id};
use super::{HOOK_ID, HOOK_OF};
use crate::desired::{Desired, vanishes};
use crate::metadata::Metadata;
use crate::readiness::{Patience, Subject, Waiter};
use crate::rejection::failed;
use crate::surveyed::SurveyedCluster;
use crate::write::{DEFAULT_TIMEOUT, rejected};
use crate::{json, kinds};

/// The most of a `generateName` that the server itself would keep, and how it would go on.
const LONGEST_PREFIX: usize = 58;
const SUFFIX_CHARACTERS: &str = "bcdfghjklmnpqrstvwxz2456789";

/// What planning leaves for running.
#[derive(Clone)]
pub(super) enum Notes {
    /// Record that an operation begins, so that a run that is cut short is picked up.
    Open(String, Release),
    Run(Run),
    /// Record a release as it is now, with those of its delete hooks that hold secrets; or forget it.
    Close(String, Option<Release>, Vec<SavedHook>),
}

#[derive(Clone)]
pub(super) struct Run {
    pub release: String,
    pub hook: SavedHook,
    /// Whether its name is taken by an object that the files declare.
    pub needs_own_name: bool,
    /// Whether it is the last of its phase.
    pub ends_phase: bool,
}

/// What has a hook's name in the cluster.
#[derive(PartialEq)]
pub(super) enum Occupant {
    /// What an earlier run of a hook left, by windlass or by its own tool.
    Leftover,
    /// One of the stack's objects.
    Member,
    Stranger,
}

/// An object that this run made for a hook.
#[derive(Clone)]
struct Made {
    run: Run,
    api: ApiResource,
    /// The object's own address, whose name may be generated.
    object: Address,
    uid: String,
    resource_version: String,
    has_succeeded: bool,
}

impl Made {
    fn subject(&self) -> Subject<'_> {
        Subject {
            resource: &self.api,
            namespace: self.object.scope.as_deref(),
            name: &self.object.name,
            uid: Some(&self.uid),
            resource_version: Some(&self.resource_version),
        }
    }

    fn hook(&self) -> Option<Hook<'_>> {
        Hook::of(&self.run.hook.body)
    }

    /// Whether later phases may need it. Argo CD deletes nothing until the whole sync is over.
    fn outlives_its_phase(&self) -> bool {
        self.hook().is_some_and(Hook::awaits_health) && self.run.hook.address.phase().is_some_and(|it| it.is_in_graph())
    }
}

/// The hooks of one run on one cluster.
pub(crate) struct Runner {
    /// Hooks do not have the label by which the stack's objects are watched.
    waiter: Waiter,
    made: Mutex<HashMap<Address, Made>>,
    open_releases: Mutex<HashSet<String>>,
}

impl Runner {
    pub fn new(waiter: Waiter) -> Self {
        Self { waiter, made: Mutex::default(), open_releases: Mutex::default() }
    }

    /// Whether a release has hooks left to run, for which the inventory is needed.
    pub fn is_unfinished(&self) -> bool {
        !self.open_releases.lock().is_empty()
    }
}

impl SurveyedCluster {
    /// Carries out a task. A hook that is a node of the graph, and so has a `resource`, is only started.
    pub(crate) async fn run_task(
        &self,
        change: &Change,
        resource: Option<&Resource>,
        turn: &Turn,
    ) -> Result<(), WriteError> {
        match (change.memo.read().ok_or(WriteError::Stale)?, resource) {
            (Notes::Open(key, release), _) => self.open_release(key, release).await,
            (Notes::Close(key, release, with_secrets), _) => {
                Ok(self.close_release(&key, release, &with_secrets).await?)
            }
            (Notes::Run(run), Some(hook)) => self.start_hook(change, hook, run, turn).await,
            (Notes::Run(run), None) => {
                let hook = run.hook.resource(self.cluster.settings.entry.as_deref());
                self.start_hook(change, &hook, run, turn).await?;
                Ok(turn
                    .stop
                    .run_until_cancelled(self.await_hook(&hook, turn))
                    .await
                    .ok_or(WriteError::Interrupted(None))??)
            }
        }
    }

    async fn open_release(&self, key: String, release: Release) -> Result<(), WriteError> {
        // A cluster that the plan could not reach was taken to be empty.
        let is_installed = self.view.inventory.releases.get(&key).is_some_and(|it| it.unfinished.is_none());
        if release.unfinished == Some(Operation::Install) && is_installed {
            return Err(WriteError::Stale);
        }
        self.cluster.inventory.edit(|contents| drop(contents.releases.insert(key.clone(), release.clone()))).await?;
        self.cluster.hooks.open_releases.lock().insert(key);
        Ok(())
    }

    async fn close_release(
        &self,
        key: &str,
        release: Option<Release>,
        with_secrets: &[SavedHook],
    ) -> Result<(), Problem> {
        self.sweep(key, |_| true).await;
        let former = self.view.inventory.releases.get(key).map(|former| former.delete_hooks.clone());
        self.cluster.stash(&former.unwrap_or_default(), with_secrets).await?;
        self.cluster
            .inventory
            .edit(|contents| match &release {
                Some(release) => drop(contents.releases.insert(key.into(), release.clone())),
                None => drop(contents.releases.remove(key)),
            })
            .await?;
        self.cluster.hooks.open_releases.lock().remove(key);
        Ok(())
    }

    /// Gives a hook its name and its marks. The name is made here, so that a request can be repeated safely.
    pub(super) fn prepare_hook(&self, desired: &mut Desired<'_>, needs_own_name: bool) {
        let body = &mut desired.body.value;
        let is_unnamed = body["metadata"]["name"].as_str().is_none_or(str::is_empty);
        if is_unnamed || needs_own_name {
            let prefix = desired.key.name.chars().chain((!is_unnamed).then_some('-')).take(LONGEST_PREFIX);
            let suffix =
                (0..5).filter_map(|_| fastrand::choice(SUFFIX_CHARACTERS.as_bytes()).map(|it| char::from(*it)));
            desired.key.name = prefix.chain(suffix).collect();
        }
        json::set(body, &["metadata", "name"], desired.key.name.as_str());
        json::set(body, &["metadata", "labels", HOOK_OF], self.cluster.inventory.id.as_str());
        json::set(body, &["metadata", "annotations", HOOK_ID], task_id(&desired.resource.address));
    }

    pub(super) fn occupant(&self, live: &Value) -> Occupant {
        match Metadata::of(live).has_label(&self.cluster.inventory.id) {
            _ if has_hook_annotation(live) => Occupant::Leftover,
            true => Occupant::Member,
            false => Occupant::Stranger,
        }
    }

    async fn start_hook(&self, change: &Change, hook: &Resource, run: Run, turn: &Turn) -> Result<(), WriteError> {
        let release = run.release.clone();
        let started = self.make_hook(change, hook, run, turn).await;
        if matches!(started, Err(WriteError::Failed(_))) {
            self.sweep(&release, |made| !made.outlives_its_phase()).await;
        }
        started
    }

    async fn make_hook(&self, change: &Change, hook: &Resource, run: Run, turn: &Turn) -> Result<(), WriteError> {
        let mut desired = self.once_served(hook, turn).await?;
        self.prepare_hook(&mut desired, run.needs_own_name);
        let live =
            self.cluster.client.get::<Value>(desired.object()).await.map_err(|error| rejected(&desired, &error))?;
        let is_kept = Hook::of(&hook.body.value).is_some_and(Hook::is_kept) && !kinds::runs_once(&desired.key);
        let is_served_by_a_member =
            !kinds::runs_once(&desired.key) && !hook.address.phase().is_some_and(Phase::is_in_graph);
        match live.as_ref().map(|live| (self.occupant(live), Metadata::of(live))) {
            Some((Occupant::Stranger, _)) if !change.needs(Consent::Adopt) => return Err(WriteError::Stale),
            // A member that a delete hook repeats is still in use, and serves the hook as it is.
            Some((Occupant::Member, live)) if is_served_by_a_member && !live.is_terminating() => {
                let stand_in = Run { hook: SavedHook { body: Value::Null, ..run.hook }, ..run };
                self.note_made(hook, &desired, stand_in, live);
                return Ok(());
            }
            Some((_, live)) if !is_kept => {
                let limit = turn.timeout.unwrap_or(DEFAULT_TIMEOUT);
                if !self.delete_hook_object(&desired.api, &desired.key, &live.uid).await? {
                    let (namespace, name) = (desired.key.scope.as_deref(), desired.key.name.as_str());
                    let subject = Subject {
                        resource: &desired.api,
                        namespace,
                        name,
                        uid: Some(&live.uid),
                        resource_version: None,
                    };
                    let gone =
                        turn.stop.run_until_cancelled(self.cluster.hooks.waiter.gone(subject, limit, &|_| ())).await;
                    gone.ok_or(WriteError::Interrupted(None))??;
                }
            }
            _ => {}
        }
        let options = WriteOptions { force: true, metadata_only: true, ..WriteOptions::default() };
        let make = || self.cluster.apply(desired.object(), desired.body.value.clone(), options);
        let written = self.persistently(&desired, turn, make).await?.map_err(|error| rejected(&desired, &error))?;
        self.note_made(hook, &desired, run, Metadata::of(&written.object));
        Ok(())
    }

    fn note_made(&self, hook: &Resource, desired: &Desired<'_>, run: Run, live: Metadata) {
        let (api, object) = (desired.api.clone(), desired.key.without_task());
        let made =
            Made { run, api, object, uid: live.uid, resource_version: live.resource_version, has_succeeded: false };
        self.cluster.hooks.made.lock().insert(hook.address.clone(), made);
    }

    /// Waits for a hook that was started, records that it is done, and deletes what the policies say.
    pub(crate) async fn await_hook(&self, hook: &Resource, turn: &Turn) -> Result<(), Problem> {
        let Some(made) = self.cluster.hooks.made.lock().get(&hook.address).cloned() else { return Ok(()) };
        let (release, runs) = (&made.run.release, kinds::runs_once(&made.object));
        if (runs || made.hook().is_some_and(Hook::awaits_health))
            && self.cluster.waiter.needs_wait(&made.api, &hook.body.value)
        {
            let progress =
                |text: &str| self.cluster.settings.events.progress(&hook.address, hook.body.scrub(text), None);
            let limit = turn.timeout.unwrap_or(DEFAULT_TIMEOUT);
            let first_report = self.cluster.waiter.first_report(&made.api, Duration::ZERO, true).await;
            let patience = Patience { limit, first_report, may_vanish: vanishes(hook) };
            if let Err(problem) = self.cluster.hooks.waiter.ready(made.subject(), patience, &progress).await {
                self.clean_up(&made).await;
                self.sweep(release, |made| !made.outlives_its_phase()).await;
                return Err(hook.blame(problem));
            }
        }
        let mut done = Vec::new();
        for (address, other) in
            self.cluster.hooks.made.lock().iter_mut().filter(|(_, other)| other.run.release == *release)
        {
            let is_this = *address == hook.address;
            other.has_succeeded |= is_this;
            // What only serves the Jobs of a phase is done with when all of them are.
            let is_spent = made.run.ends_phase && other.has_succeeded && !other.outlives_its_phase();
            done.extend(((is_this && runs) || is_spent).then(|| task_id(address).to_owned()));
        }
        let record = |contents: &mut crate::inventory::Contents| {
            contents.releases.entry(release.clone()).and_modify(|release| release.done.extend(done.iter().cloned()));
        };
        self.cluster.inventory.edit(record).await?;
        self.sweep(release, |other| done.iter().any(|id| id == task_id(&other.run.hook.address))).await;
        Ok(())
    }

    /// Lets go of some of a release's hooks that have succeeded.
    async fn sweep(&self, release: &str, is_due: impl Fn(&Made) -> bool) {
        let is_due = |made: &Made| made.run.release == release && made.has_succeeded && is_due(made);
        let due: Vec<_> =
            self.cluster.hooks.made.lock().extract_if(|_, made| is_due(made)).map(|(_, made)| made).collect();
        for made in due {
            self.clean_up(&made).await;
        }
    }

    /// Deletes a hook's object if its policy says so. That does not change how the hook ended.
    async fn clean_up(&self, made: &Made) {
        let is_deleted =
            |hook: Hook| hook.is_deleted(made.has_succeeded) && (kinds::runs_once(&made.object) || !hook.is_kept());
        if made.hook().is_some_and(is_deleted)
            && let Err(problem) = self.delete_hook_object(&made.api, &made.object, &made.uid).await
        {
            self.cluster.settings.events.emit(Event::Warning(Problem { severity: Severity::Warning, ..problem }));
        }
    }

    /// Returns whether the object with this UID is gone already.
    async fn delete_hook_object(&self, api: &ApiResource, object: &Address, uid: &str) -> Result<bool, Problem> {
        let options = DeleteOptions { uid: Some(uid), ..DeleteOptions::default() };
        match self.cluster.client.delete(api.object(object.scope.as_deref(), &object.name), options).await {
            Ok(deletion) => Ok(matches!(deletion, Deletion::Gone)),
            Err(error) if error.code() == Some(409) => Ok(true),
            Err(error) => Err(failed("cannot delete the hook's object", &error).about(object)),
        }
    }
}
