//! Deleting and releasing objects.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value, json};
use windlass_engine::{Action, Change, Event, Purpose, Turn, WriteError};
use windlass_kube_client::{
    ApiResource, DeleteOptions, Deletion, Error, ObjectRef, PatchType, Propagation, WriteOptions,
};
use windlass_model::{Address, Problem, Severity};

use super::{ATTEMPTS, DEFAULT_TIMEOUT, Seen};
use crate::json::items;
use crate::kinds::{self, GroupKind};
use crate::marks::{APPLIED, PART_OF};
use crate::metadata::{Metadata, Partial};
use crate::prune::Clearance;
use crate::readiness::Subject;
use crate::rejection::{failed, is_conflict};
use crate::secrecy::mark_after_release;
use crate::survey::api_of;
use crate::surveyed::SurveyedCluster;

/// How long a finalizer is given under `--no-wait`. Most need a moment, and what is removed next may be its controller.
const NO_WAIT_TIMEOUT: Duration = Duration::from_secs(10);

impl Seen {
    fn object<'a>(&'a self, address: &'a Address) -> ObjectRef<'a> {
        self.api.object(self.namespace.as_deref(), &address.name)
    }

    fn still_holds_for(&self, live: &Metadata, address: &Address) -> bool {
        live.uid == self.uid && live.revision(address) == self.revision
    }
}

impl SurveyedCluster {
    /// Lets go of an orphan.
    pub(super) async fn remove(&self, change: &Change, mut seen: Seen, turn: &Turn) -> Result<(), WriteError> {
        let address = &change.address;
        // This run may have changed its CRD, so that the version in which it was found is not served any more.
        let discovery = self.cluster.discovery().await?;
        if matches!(discovery.find(&seen.api.api_version(), &seen.api.kind), Ok(None))
            && let Ok(Some(api)) = api_of(&discovery, &GroupKind::of(address))
        {
            seen.api.version.clone_from(&api.version);
        }
        match change.action {
            Action::Release => self.release(address, &seen).await?,
            _ if self.view.pruning.gives_rights(address) => self.give_up(address, &seen).await?,
            _ => self.prune(address, &seen, turn).await?,
        }
        self.progress.lock().remaining.remove(address);
        Ok(())
    }

    async fn prune(&self, address: &Address, seen: &Seen, turn: &Turn) -> Result<(), WriteError> {
        if *address == self.cluster.home() {
            self.leave_home()?;
        }
        let clearance = self.clear_for_deletion(address, &seen.uid).await?;
        if self.send_deletion(address, seen, &clearance).await? {
            return Ok(());
        }
        let limit = turn.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let limit = if turn.waits { limit } else { limit.min(NO_WAIT_TIMEOUT) };
        match self.await_gone(address, &seen.api, &seen.uid, limit, turn).await {
            Err(WriteError::Failed(problem)) if !turn.waits => {
                self.progress.lock().lingering.insert(address.clone());
                if clearance.needs_a_controller {
                    return Err(WriteError::Lingering(problem));
                }
                self.cluster.settings.events.emit(Event::Warning(Problem { severity: Severity::Warning, ..problem }));
                Ok(())
            }
            waited => waited,
        }
    }

    /// Deletes one of the orphans that the run has its rights from. It cannot count on seeing the end of that.
    async fn give_up(&self, address: &Address, seen: &Seen) -> Result<(), WriteError> {
        let (is_first, is_gone_with_its_namespace) = {
            let given_up = &mut self.progress.lock().rights_given_up;
            let namespace = address.scope.as_deref().map(|name| self.cluster.here(kinds::namespace_address(name)));
            (given_up.is_empty(), namespace.is_some_and(|namespace| given_up.contains(&namespace)))
        };
        if is_gone_with_its_namespace {
            return Ok(());
        }
        if *address == self.cluster.home() {
            self.leave_home()?;
        }
        match self.delete(address, seen).await {
            Ok(_) => self.progress.lock().rights_given_up.insert(address.clone()),
            Err(WriteError::Failed(problem)) if !is_first => {
                let hint = "this run has deleted its own rights, so someone else has to delete what is left";
                return Err(WriteError::Postponed(problem.hint(hint)));
            }
            Err(error) => return Err(error),
        };
        Ok(())
    }

    /// The inventory goes with its Namespace, so nothing that it leads to may be left elsewhere.
    fn leave_home(&self) -> Result<(), Problem> {
        let (view, home) = (&self.view, self.cluster.home());
        let is_elsewhere = |address: &&Address| {
            **address != home && address.scope.as_ref() != Some(&home.name) && !view.pruning.gives_rights(address)
        };
        if let Some(left) = self.progress.lock().remaining.iter().find(is_elsewhere) {
            return Err(Problem::error(format!("it holds the stack's inventory, and the stack still owns {left}"))
                .hint("destroy the whole stack"));
        }
        self.cluster.incomplete_destroy(view).map_or(Ok(()), Err)
    }

    pub(super) async fn remove_inventory(&self, address: &Address) -> Result<(), WriteError> {
        if self.view.purpose == Purpose::Destroy {
            self.cluster.dissolve().await?;
        }
        self.progress.lock().remaining.remove(address);
        Ok(())
    }

    /// Deletes an object if it is still as it was seen, and takes no more along. Returns whether it is gone already.
    pub(super) async fn delete(&self, address: &Address, seen: &Seen) -> Result<bool, WriteError> {
        self.send_deletion(address, seen, &self.clear_for_deletion(address, &seen.uid).await?).await
    }

    async fn send_deletion(&self, address: &Address, seen: &Seen, clearance: &Clearance) -> Result<bool, WriteError> {
        try_join_all(clearance.detach.iter().map(|(dependant, owner)| self.detach(dependant, owner))).await?;
        let propagation = if clearance.hands_over { Propagation::Orphan } else { Propagation::Background };
        let mut version = seen.resource_version.clone();
        for _ in 0..ATTEMPTS {
            let options = DeleteOptions {
                uid: Some(&seen.uid),
                resource_version: Some(&version),
                propagation,
                ..DeleteOptions::default()
            };
            let error = match self.cluster.client.delete(seen.object(address), options).await {
                Ok(deletion) => return Ok(matches!(deletion, Deletion::Gone)),
                Err(error) if is_conflict(&error) => error,
                Err(error) => return Err(failed("cannot delete it", &error).into()),
            };
            match self.reread(address, seen).await? {
                None => return Ok(true),
                Some(live) if live.uid == seen.uid && live.is_terminating() => return Ok(false),
                Some(live) if live.uid != seen.uid && error.may_have_been_done() => return Ok(true),
                Some(live) if seen.still_holds_for(&live, address) => version = live.resource_version,
                Some(_) => break,
            }
        }
        Err(WriteError::Stale)
    }

    /// Takes the reference to an owner off an object, so that the garbage collector leaves it alone.
    async fn detach(&self, address: &Address, owner: &str) -> Result<(), WriteError> {
        let failure = |error| failed(format!("cannot keep {address} from going with it"), &error);
        let discovery = self.cluster.discovery().await?;
        let Some(api) = api_of(&discovery, &GroupKind::of(address)).map_err(Problem::error)? else { return Ok(()) };
        let object = api.object(address.scope.as_deref(), &address.name);
        for _ in 0..ATTEMPTS {
            let Some(Value::Object(mut live)) = self.cluster.client.get_metadata(object).await.map_err(failure)? else {
                return Ok(());
            };
            let metadata = live.remove("metadata").unwrap_or_default();
            let owners = items(&metadata["ownerReferences"]);
            let others: Vec<_> = owners.iter().filter(|it| it["uid"] != owner).collect();
            if others.len() == owners.len() {
                return Ok(());
            }
            let patch =
                json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "ownerReferences": others}});
            match self.cluster.client.patch(object, PatchType::Merge, &patch, WriteOptions::default()).await {
                Ok(_) => return Ok(()),
                Err(error) if is_conflict(&error) || error.is_not_found() => {}
                Err(error) => return Err(failure(error).into()),
            }
        }
        Err(WriteError::Stale)
    }

    /// Takes our marks off an object. Our fields stay ours, so that whichever stack adopts it can remove them.
    async fn release(&self, address: &Address, seen: &Seen) -> Result<(), WriteError> {
        let mark = self.view.live.get(address).and_then(|live| live.metadata.mark()).and_then(mark_after_release);
        let mut version = seen.resource_version.clone();
        for _ in 0..ATTEMPTS {
            let patch = json!({"metadata": {"resourceVersion": version, "labels": {PART_OF: null}, "annotations": {APPLIED: mark}}});
            match self
                .cluster
                .client
                .patch(seen.object(address), PatchType::Merge, &patch, WriteOptions::default())
                .await
            {
                Err(error) if is_conflict(&error) => {}
                Err(error) if !error.is_not_found() => return Err(failed("cannot release it", &error).into()),
                _ => return Ok(()),
            }
            match self.reread(address, seen).await?.filter(|live| live.has_label(&self.cluster.inventory.id)) {
                None => return Ok(()),
                Some(live) if seen.still_holds_for(&live, address) => version = live.resource_version,
                Some(_) => break,
            }
        }
        Err(WriteError::Stale)
    }

    async fn reread(&self, address: &Address, seen: &Seen) -> Result<Option<Metadata>, Problem> {
        let live: Result<Option<Partial>, Error> = self.cluster.client.get_metadata(seen.object(address)).await;
        Ok(live.map_err(|error| failed("cannot read it", &error))?.map(|live| live.metadata))
    }

    pub(super) async fn await_gone(
        &self,
        address: &Address,
        api: &ApiResource,
        uid: &str,
        limit: Duration,
        turn: &Turn,
    ) -> Result<(), WriteError> {
        let (namespace, name) = (address.scope.as_deref(), address.name.as_str());
        let subject = Subject { resource: api, namespace, name, uid: Some(uid), resource_version: None };
        let progress = |text: &str| self.cluster.settings.events.progress(address, text, None);
        let waited = turn.stop.run_until_cancelled(self.cluster.waiter.gone(subject, limit, &progress)).await;
        Ok(waited
            .ok_or_else(|| WriteError::Interrupted(Some("its deletion".into())))?
            .map_err(|problem| problem.about(address))?)
    }
}
