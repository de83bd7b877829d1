//! Asking the server what an update would make of a live object, and holding its answer to the guarantee.

use serde_json::{Value, json};
use windlass_kube_client::{Error, PatchType, WriteOptions, Written};
use windlass_model::{FieldChange, FieldPath, Marked, diff};

use super::conflicts::Conflicts;
use super::handover::Handover;
use super::intent::Intent;
use super::live::Live;
use super::merge::{Breach, BreachKind, Files};
use super::{addresses, clash};
use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::marks::{LAST_APPLIED, MANAGER, strip_bookkeeping};
use crate::metadata::{Entry, Metadata};
use crate::rejection::Rejection;
use crate::write::{Basis, Guarantee, Update};
use crate::{Cluster, json, kinds};

const DRY_RUN: WriteOptions =
    WriteOptions { field_manager: MANAGER, dry_run: true, force: false, metadata_only: false };
/// The server reports one layer of clashes at a time.
const ROUNDS_OF_CLASHES: usize = 3;

/// How an update would change a live object.
pub(crate) struct Difference {
    pub fields: Vec<FieldChange>,
    pub conflicts: Conflicts,
    /// The whole object afterwards.
    pub after: Marked,
}

pub(crate) struct Prediction {
    pub difference: Difference,
    /// Fields that the server keeps as they are, whatever it is sent.
    pub stuck: Vec<FieldPath>,
    pub warnings: Vec<String>,
    /// How to bring it about.
    pub update: Update,
}

/// A dry-run that the server accepted.
struct Rehearsal {
    result: Written,
    /// The merge patch that it took, if an apply was not enough.
    patch: Option<Value>,
    stuck: Vec<FieldPath>,
}

impl Cluster {
    /// Fails with a conflict if the object has moved on from `live`, as the comparison would show others' changes.
    pub(crate) async fn predict(
        &self,
        desired: &Desired<'_>,
        live: &Live,
        intent: &Intent,
    ) -> Result<Prediction, Error> {
        let mut body = intent.file.clone();
        desired.mark.stamp(&mut body, &self.inventory.id);
        let Rehearsal { result, patch, stuck } = self.rehearse(desired, live, intent, &body).await?;
        let (handover, outcome) = (Handover::of(live), Metadata::of(&result.object));
        let guarantee = Guarantee::new(intent, &result.object);
        let mut after = desired.shown(result.object);
        after.unknown = addresses::placeholders(&after.value, &intent.file, &live.object);
        after.unknown.extend(desired.body.unknown.iter().cloned());
        let fields = diff(&live.shown, &after);
        let conflicts = Conflicts::taken(&fields, desired, live, (&after.value, &outcome), &handover)
            .allowing(&intent.reverted, &fields);
        let tidying = handover.tidying(&live.metadata, &intent.file, patch.is_some());
        let update = Update { patch, tidying, body, basis: Basis::of(live), guarantee };
        Ok(Prediction { difference: Difference { fields, conflicts, after }, stuck, warnings: result.warnings, update })
    }

    /// Tries an apply, and then a three-way merge if the apply is refused or breaks the guarantee.
    async fn rehearse(
        &self,
        desired: &Desired<'_>,
        live: &Live,
        intent: &Intent,
        body: &Value,
    ) -> Result<Rehearsal, Error> {
        // The server fails every apply while a manager's entry names a version that the CRD has dropped.
        let discovery = self.discovery().await.ok();
        let is_retired = |version: &str| {
            discovery.as_ref().is_some_and(|it| matches!(it.find(version, &desired.key.kind), Ok(None)))
        };
        if let Some(rehearsal) = self.rehearse_in_one_version(desired, live, intent, is_retired).await {
            return rehearsal;
        }
        let plain = |result| Ok(Rehearsal { result, patch: None, stuck: Vec::new() });
        let mut probe = body.clone();
        json::set(&mut probe, &["metadata", "resourceVersion"], live.metadata.resource_version.as_str());
        let applied = self.apply(desired.object(), probe, WriteOptions { force: true, ..DRY_RUN }).await;
        // It also fails one that sets a field which the version of another manager's entry lacks. A field that the
        // file's own version lacks fails in the same words, and shows as a breach.
        let is_another = |version: &str| version != desired.api.api_version();
        if applied.as_ref().is_err_and(|refusal| refusal.code() == Some(500))
            && let Some(Ok(rehearsal)) = self.rehearse_in_one_version(desired, live, intent, is_another).await
            && intent.files().breaches(&rehearsal.result.object).is_empty()
        {
            return Ok(rehearsal);
        }
        let applied = match applied {
            Ok(result) if is_enough(intent, live, &result.object) => return plain(result),
            Err(refusal) if !matches!(Rejection::of(&refusal), Rejection::Invalid | Rejection::Immutable(_)) => {
                return Err(refusal);
            }
            applied => applied,
        };
        let (old, new) = tokio::join!(self.defaulted(desired, &intent.previous), self.defaulted(desired, &intent.file));
        let files = intent.files().defaulted(old.as_ref(), new.as_ref());
        let mut shape = FieldSet::of_everyone(&live.object);
        let breaches = applied.as_ref().map(|result| files.breaches(&result.object)).unwrap_or_default();
        match applied {
            Ok(result) if breaches.is_empty() => return plain(result),
            Ok(ref result) => shape.merge(&FieldSet::of_everyone(&result.object)),
            Err(_) => {}
        }
        match (self.rehearse_merge(desired, live, intent, files.merge(&live.object, &shape)).await, applied) {
            (Ok((patch, result)), _) => {
                // Without the server's form of the file, its spelling cannot be told from its refusal to change.
                let stuck = if new.is_some() { stuck(files, &result.object) } else { Vec::new() };
                Ok(Rehearsal { result, patch: Some(patch), stuck })
            }
            (Err(error), _) if Rejection::of(&error) == Rejection::Conflict => Err(error),
            // A default that cannot change is no reason to replace the object.
            (Err(_), Ok(result)) if breaches.iter().all(|it| it.kind == BreachKind::StaleDefault) => plain(result),
            // The fault is the file's own, and the apply's refusal points at its lines.
            (Err(error), Err(refusal)) if Rejection::of(&error) == Rejection::Invalid => Err(refusal),
            (Err(error), _) => Err(error),
        }
    }

    async fn rehearse_merge(
        &self,
        desired: &Desired<'_>,
        live: &Live,
        intent: &Intent,
        mut merged: Value,
    ) -> Result<(Value, Written), Error> {
        desired.mark.stamp(&mut merged, &self.inventory.id);
        json::remove(&mut merged, &["metadata", "annotations", LAST_APPLIED]);
        let mut rounds = 0..ROUNDS_OF_CLASHES;
        loop {
            let mut patch = json::merge_patch(&live.object, &merged);
            json::set(&mut patch, &["metadata", "resourceVersion"], live.metadata.resource_version.as_str());
            let error = match self.client.patch(desired.object(), PatchType::Merge, &patch, DRY_RUN).await {
                Ok(result) => return Ok((patch, result)),
                Err(error) => error,
            };
            let refusal = error.api().filter(|_| Rejection::of(&error) == Rejection::Invalid);
            if rounds.next().is_none()
                || !refusal.is_some_and(|it| clash::give_way(&mut merged, &intent.file, &it.causes))
            {
                return Err(error);
            }
        }
    }

    /// A merge that also moves some managers' entries of a custom object to the file's version, if there are any.
    async fn rehearse_in_one_version(
        &self,
        desired: &Desired<'_>,
        live: &Live,
        intent: &Intent,
        is_in_the_way: impl Fn(&str) -> bool,
    ) -> Option<Result<Rehearsal, Error>> {
        let must_move = |entry: &Entry| !kinds::is_built_in(&desired.key) && is_in_the_way(&entry.api_version);
        let mut entries =
            live.metadata.managed_fields.iter().any(must_move).then(|| live.metadata.managed_fields.clone())?;
        entries.iter_mut().filter(|entry| must_move(entry)).for_each(|it| it.api_version = desired.api.api_version());
        let mut merged = intent.files().merge(&live.object, &FieldSet::of_everyone(&live.object));
        merged["metadata"]["managedFields"] = json!(entries);
        let rehearsed = self.rehearse_merge(desired, live, intent, merged).await;
        Some(rehearsed.map(|(patch, result)| Rehearsal { result, patch: Some(patch), stuck: Vec::new() }))
    }

    /// A file as the server would store it, from a dry-run under a spare name. Some kinds have no spare names, and a
    /// quota may refuse one more object: the file itself must then do.
    async fn defaulted(&self, desired: &Desired<'_>, file: &Value) -> Option<Value> {
        let mut spare = addresses::without(file.clone());
        json::set(&mut spare, &["metadata", "name"], kinds::spare_name(&desired.key)?);
        if let Some(namespace) = &desired.key.scope {
            json::set(&mut spare, &["metadata", "namespace"], namespace.as_str());
        }
        let mut stored =
            self.client.create(&desired.api, desired.key.scope.as_deref(), &spare, DRY_RUN).await.ok()?.object;
        strip_bookkeeping(&mut stored);
        Some(stored)
    }
}

/// Whether an apply's result can be taken with no look at the defaults, which only a change of the file can outdate.
fn is_enough(intent: &Intent, live: &Live, result: &Value) -> bool {
    let has_defaults = |key: &&String| !["metadata", "status", "data", "binaryData"].contains(&key.as_str());
    let keys = [result, &live.object].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys());
    let may_outdate = |key: &String| result[key] != live.object[key] && intent.previous[key] != intent.file[key];
    !keys.filter(has_defaults).any(may_outdate) && intent.files().breaches(result).is_empty()
}

/// What the server has put back or overridden, though it would not have in a new object.
fn stuck(files: Files, result: &Value) -> Vec<FieldPath> {
    let is_stuck = |breach: &Breach| matches!(breach.kind, BreachKind::Differs | BreachKind::Left);
    files.breaches(result).into_iter().filter(is_stuck).map(|breach| breach.path).collect()
}

/// The update as far as it can be told without the server, which has refused it or cannot be asked yet.
pub(super) fn estimate(desired: &Desired, live: &Live, files: Files, reverted: &[FieldPath]) -> Difference {
    let mut after = desired.shown(files.estimate(&live.object));
    after.value["apiVersion"] = live.object["apiVersion"].clone();
    let carried = |marks: &[FieldPath]| -> Vec<_> {
        marks.iter().filter_map(|path| path.carried(&desired.body.value, &after.value)).collect()
    };
    let (secret, unknown) = (carried(&desired.body.secret), carried(&desired.body.unknown));
    after.secret.extend(secret);
    after.unknown = unknown;
    let fields = diff(&live.shown, &after);
    let conflicts = Conflicts::likely(&fields, live, &after.value, &Handover::of(live)).allowing(reverted, &fields);
    Difference { fields, conflicts, after }
}
