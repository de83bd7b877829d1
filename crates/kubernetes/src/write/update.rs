//! Changing an object in place.

use serde_json::{Value, json};
use windlass_engine::{Change, Consent, Turn, WriteError};
use windlass_kube_client::{Error, PatchType, WriteOptions, Written};

use super::{ATTEMPTS, Update, already_written, rejected};
use crate::desired::Desired;
use crate::observe::Live;
use crate::rejection::is_conflict;
use crate::reorder::reorder;
use crate::{Cluster, json};

impl Cluster {
    pub(super) async fn update(
        &self,
        desired: &Desired<'_>,
        change: &Change,
        mut planned: Option<Update>,
        turn: &Turn,
    ) -> Result<Written, WriteError> {
        let view = self.view();
        for _ in 0..ATTEMPTS {
            if let Some(update) = &planned {
                match self.persistently(desired, turn, || self.send_update(desired, update)).await? {
                    Err(error) if is_conflict(&error) => {}
                    sent => return sent.map_err(|error| rejected(desired, &error)),
                }
            }
            let object = self.client.get(desired.object()).await.map_err(|error| rejected(desired, &error))?;
            let live = Live::new(object.ok_or(WriteError::Stale)?, desired, &self.inventory.id);
            let is_as_planned = change.revision == Some(live.revision());
            if let Some(update) = planned.as_mut().filter(|update| is_as_planned && update.managed_fields.is_none()) {
                update.resource_version = live.metadata.resource_version;
                continue;
            }
            planned = match self.persistently(desired, turn, || self.predict(desired, &live, &view)).await? {
                Ok(now)
                    if is_as_planned && (now.conflicts.paths.is_empty() || change.needs(Consent::ForceConflicts)) =>
                {
                    Some(now.update)
                }
                // Our own request went through, and its reply was lost.
                Ok(now) if now.fields.is_empty() && live.ours.is_some() && !live.metadata.is_terminating() => {
                    return Ok(already_written(live.object));
                }
                Err(error) if is_conflict(&error) => None,
                Err(error) if is_as_planned => return Err(rejected(desired, &error)),
                _ => return Err(WriteError::Stale),
            };
        }
        Err(WriteError::Stale)
    }

    async fn send_update(&self, desired: &Desired<'_>, update: &Update) -> Result<Written, Error> {
        let options = WriteOptions { metadata_only: true, ..WriteOptions::default() };
        let mut version = Value::from(update.resource_version.as_str());
        if let Some(entries) = &update.managed_fields {
            let patch = json!({"metadata": {"resourceVersion": version, "managedFields": entries}});
            let patched = self.client.patch(desired.object(), PatchType::Merge, &patch, options).await?;
            version = patched.object["metadata"]["resourceVersion"].clone();
        }
        let mut body = update.body.clone();
        json::set(&mut body, &["metadata", "resourceVersion"], version);
        // Without it, an apply would bring back an object that was deleted meanwhile.
        json::set(&mut body, &["metadata", "uid"], update.uid.as_str());
        // The plan has settled every conflict, and the version shows that there are no new ones.
        let written = self.client.apply(desired.object(), &body, WriteOptions { force: true, ..options }).await?;
        if update.must_reorder { self.put_in_order(desired, written).await } else { Ok(written) }
    }

    async fn put_in_order(&self, desired: &Desired<'_>, applied: Written) -> Result<Written, Error> {
        let mut attempt = 0;
        loop {
            let Some(live) = self.client.get::<Value>(desired.object()).await? else { return Ok(applied) };
            let mut ordered = live.clone();
            reorder(&mut ordered, &desired.body.value);
            let mut patch = json::merge_patch(&live, &ordered);
            json::set(&mut patch, &["metadata", "resourceVersion"], live["metadata"]["resourceVersion"].clone());
            match self.client.patch(desired.object(), PatchType::Merge, &patch, WriteOptions::default()).await {
                Err(error) if is_conflict(&error) && attempt < ATTEMPTS => attempt += 1,
                patched => return patched,
            }
        }
    }
}
