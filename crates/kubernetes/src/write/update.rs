//! Changing an object in place.

use serde_json::{Value, json};
use windlass_engine::{Change, Consent, Turn, WriteError};
use windlass_kube_client::{Error, PatchType, WriteOptions, Written};
use windlass_model::{FieldPath, Problem};

use super::{ATTEMPTS, already_written, rejected};
use crate::desired::Desired;
use crate::json;
use crate::metadata::Entry;
use crate::observe::{Files, Intent, Live, Tidying};
use crate::record::Receipt;
use crate::rejection::is_conflict;
use crate::surveyed::SurveyedCluster;

/// The requests that update an object. Nearly always the apply is the only one.
///
/// A run that is killed between them leaves an object that no receipt vouches for, so the next finishes.
#[derive(Clone)]
pub(crate) struct Update {
    /// First, a merge patch that makes the whole change, where an apply cannot.
    pub patch: Option<Value>,
    /// Then a change of owners.
    pub tidying: Option<Tidying>,
    /// Last, what to apply, with our marks.
    pub body: Value,
    pub basis: Basis,
    pub guarantee: Guarantee,
}

/// What the reply to the last request is held to.
#[derive(Clone)]
pub(crate) struct Guarantee {
    previous: Value,
    file: Value,
    /// Where the dry-run already differed from the files, for reasons that the plan accepted, such as spelling.
    excused: Vec<FieldPath>,
    is_autoscaled: bool,
}

impl Guarantee {
    pub fn new(intent: &Intent, dry_run: &Value) -> Self {
        let excused = intent.files().breaches(dry_run).into_iter().map(|breach| breach.path).collect();
        Self {
            previous: intent.previous.clone(),
            file: intent.file.clone(),
            excused,
            is_autoscaled: intent.is_autoscaled,
        }
    }

    /// The receipt for a reply that keeps it.
    fn check(&self, desired: &Desired, reply: &Value) -> Result<Receipt, Problem> {
        let breaches = Files::new(&self.previous, &self.file).breaches(reply);
        match breaches.iter().find(|breach| !self.excused.iter().any(|path| path.overlaps(&breach.path))) {
            None => Ok(Receipt::new(desired, reply, self.is_autoscaled)),
            Some(breach) => {
                let message = format!("it was written, but `{}` did not come out as its dry-run did", breach.path);
                Err(desired.resource.blame(Problem::error(message).hint("run the command again to see what is left")))
            }
        }
    }
}

/// The state of the object that the next request expects.
#[derive(Clone)]
pub(crate) struct Basis {
    uid: String,
    resource_version: String,
    revision: String,
    managed_fields: Vec<Entry>,
}

impl Basis {
    pub fn of(live: &Live) -> Self {
        Self {
            uid: live.metadata.uid.clone(),
            resource_version: live.metadata.resource_version.clone(),
            revision: live.revision(),
            managed_fields: live.metadata.managed_fields.clone(),
        }
    }
}

impl SurveyedCluster {
    pub(super) async fn update(
        &self,
        desired: &Desired<'_>,
        change: &Change,
        mut planned: Option<Update>,
        turn: &Turn,
    ) -> Result<Written, WriteError> {
        let view = &self.view;
        for _ in 0..2 * ATTEMPTS {
            if let Some(update) = &mut planned {
                match self.persistently(desired, turn, || self.send_next(desired, update)).await? {
                    Ok(written) if update.patch.take().is_some() || update.tidying.take().is_some() => {
                        update.basis = Basis::of(&Live::new(written.object, desired, &self.cluster.inventory.id));
                        continue;
                    }
                    Err(error) if is_conflict(&error) => {}
                    Err(error) => return Err(rejected(desired, &error)),
                    Ok(written) => {
                        view.record.add(desired, update.guarantee.check(desired, &written.object)?);
                        return Ok(written);
                    }
                }
            }
            let object = self.cluster.client.get(desired.object()).await.map_err(|error| rejected(desired, &error))?;
            let live = Live::new(object.ok_or(WriteError::Stale)?, desired, &self.cluster.inventory.id);
            let basis = Basis::of(&live);
            if let Some(update) = planned.as_mut().filter(|update| update.basis.revision == basis.revision) {
                update.basis = basis;
                continue;
            }
            let is_as_planned = change.revision == Some(basis.revision);
            // If so, and nothing is left to change, then a request of ours went through and its reply was lost.
            let bears_our_label =
                live.metadata.has_label(&self.cluster.inventory.id) && !live.metadata.is_terminating();
            let may_override = change.needs(Consent::ForceConflicts);
            let intent = self.cluster.intent(desired, &live, view).await?;
            planned = match self.persistently(desired, turn, || self.cluster.predict(desired, &live, &intent)).await? {
                // Planning again says why.
                Ok(now) if !now.stuck.is_empty() => return Err(WriteError::Stale),
                Ok(now)
                    if now.difference.fields.is_empty()
                        && live.why_marks_are_stale(desired).is_none()
                        && bears_our_label =>
                {
                    view.record.add(desired, now.update.guarantee.check(desired, &live.object)?);
                    return Ok(already_written(live.object));
                }
                Ok(now) if now.difference.fields.is_empty() && bears_our_label => Some(now.update),
                Ok(now) if is_as_planned && (may_override || now.difference.conflicts.paths.is_empty()) => {
                    Some(now.update)
                }
                Err(error) if is_conflict(&error) => None,
                Err(error) if is_as_planned => return Err(rejected(desired, &error)),
                _ => return Err(WriteError::Stale),
            };
        }
        Err(WriteError::Stale)
    }

    async fn send_next(&self, desired: &Desired<'_>, update: &Update) -> Result<Written, Error> {
        let Update { patch, tidying, body, basis, .. } = update;
        let tidy = |tidying: &Tidying| json!({"metadata": {"managedFields": tidying.apply_to(&basis.managed_fields)}});
        let patch = patch.clone().or_else(|| tidying.as_ref().map(tidy));
        let is_patch = patch.is_some();
        let mut document = patch.unwrap_or_else(|| body.clone());
        json::set(&mut document, &["metadata", "resourceVersion"], basis.resource_version.as_str());
        if is_patch {
            return self
                .cluster
                .client
                .patch(desired.object(), PatchType::Merge, &document, WriteOptions::default())
                .await;
        }
        // Without it, an apply would bring back an object that was deleted meanwhile.
        json::set(&mut document, &["metadata", "uid"], basis.uid.as_str());
        // The plan has settled every conflict, and the version shows that there are no new ones.
        let options = WriteOptions { force: true, ..WriteOptions::default() };
        self.cluster.apply(desired.object(), document, options).await
    }
}
