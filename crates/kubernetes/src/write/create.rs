//! Creating an object, without ever merging into one that has appeared since the plan.

use serde_json::{Value, json};
use windlass_engine::{Turn, WriteError};
use windlass_kube_client::{WriteOptions, Written};
use windlass_model::Problem;

use super::{DEFAULT_TIMEOUT, MUST_NOT_EXIST, already_written, rejected};
use crate::desired::Desired;
use crate::json;
use crate::marks::Mark;
use crate::observe::{Files, Live};
use crate::readiness::Subject;
use crate::record::Receipt;
use crate::rejection::{failed, is_conflict};
use crate::survey::namespaces;
use crate::surveyed::SurveyedCluster;

impl SurveyedCluster {
    /// Creates an object, once its predecessor with the UID `after` is gone.
    pub(super) async fn create(
        &self,
        desired: &Desired<'_>,
        after: Option<&str>,
        turn: &Turn,
    ) -> Result<Written, WriteError> {
        let mut written = self.create_object(desired, after, turn).await?;
        // A new object is the server's own form of the file, so the two differ only where the server wants them to.
        let file = &desired.body.value;
        let breaches = Files::new(file, file).breaches(&written.object).into_iter();
        let dropped = breaches.filter(|breach| breach.path.get(&written.object).is_none());
        let warnings: Vec<_> = dropped.map(|it| format!("{}: the server does not keep this field", it.path)).collect();
        written.warnings.extend(warnings);
        self.view.record.add(desired, Receipt::new(desired, &written.object, false));
        Ok(written)
    }

    async fn create_object(
        &self,
        desired: &Desired<'_>,
        after: Option<&str>,
        turn: &Turn,
    ) -> Result<Written, WriteError> {
        let options = WriteOptions::default();
        if desired.key == self.cluster.home() && self.progress.lock().made_home {
            let completed =
                self.cluster.client.apply(desired.object(), &desired.as_new(&self.cluster.inventory.id), options).await;
            return completed.map_err(|error| rejected(desired, &error));
        }
        if let Some(uid) = after {
            self.await_gone(&desired.key, &desired.api, uid, turn.timeout.unwrap_or(DEFAULT_TIMEOUT), turn).await?;
        }
        let create = || self.cluster.apply_new(desired, desired.key.scope.as_deref(), options);
        match self.persistently(desired, turn, create).await? {
            Ok(written) => Ok(written),
            Err(error) if is_conflict(&error) || error.may_have_been_done() => match self.own_creation(desired).await {
                Some(object) => Ok(already_written(object)),
                None if is_conflict(&error) => Err(WriteError::Stale),
                None => Err(rejected(desired, &error)),
            },
            Err(error) => Err(rejected(desired, &error)),
        }
    }

    /// The live object, if it is what we sent: the reply to our own request may have been lost.
    async fn own_creation(&self, desired: &Desired<'_>) -> Option<Value> {
        let live =
            Live::new(self.cluster.client.get(desired.object()).await.ok()??, desired, &self.cluster.inventory.id);
        if live.ours.is_none() || live.metadata.is_terminating() {
            return None;
        }
        let intent = self.cluster.intent(desired, &live, &self.view).await.ok()?;
        self.cluster.predict(desired, &live, &intent).await.ok()?.difference.fields.is_empty().then_some(live.object)
    }

    /// Creates the Namespace of the inventory and the lock ahead of its turn, if the files declare it and it is missing.
    /// Returns whether they declare it.
    pub(crate) async fn make_home(&self) -> Result<bool, Problem> {
        let (view, api, name) = (&self.view, namespaces(), self.cluster.settings.namespace.as_str());
        let Some(resource) = view.declared.resources.get(&self.cluster.home()) else { return Ok(false) };
        let failure = |error| resource.blame(failed("cannot create the stack's namespace", &error));
        match self.cluster.namespace(name).await.map_err(failure)? {
            Some(live) if live.is_terminating() => {
                let subject =
                    Subject { resource: &api, namespace: None, name, uid: Some(&live.uid), resource_version: None };
                self.cluster
                    .waiter
                    .gone(subject, DEFAULT_TIMEOUT, &|_| ())
                    .await
                    .map_err(|problem| problem.about(&resource.address))?;
            }
            Some(_) => return Ok(true),
            None => {}
        }
        let mut object = Desired::through(resource, &api, &self.cluster.settings)?.as_new(&self.cluster.inventory.id);
        if !resource.body.unknown.is_empty() {
            object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            Mark::new(&self.cluster.settings.stack, Vec::new()).stamp(&mut object, &self.cluster.inventory.id);
        }
        json::set(&mut object, &["metadata", "resourceVersion"], MUST_NOT_EXIST);
        match self.cluster.client.apply(api.object(None, name), &object, WriteOptions::default()).await {
            Ok(_) => self.progress.lock().made_home = true,
            Err(error) if is_conflict(&error) => {}
            Err(error) => return Err(failure(error)),
        }
        // The survey may have seen an inventory that went with the Namespace's predecessor.
        self.cluster.inventory.load().await?;
        Ok(true)
    }
}
