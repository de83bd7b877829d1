//! Observing an object that exists.

use serde_json::Value;
use windlass_engine::{Comparison, FieldChange, FieldPath, Finding, Memo, Observation, Owner, Problem, UNKNOWN};
use windlass_kube_client::Error;

use super::conflicts::Conflicts;
use super::estimate::estimate;
use super::hazards::{implied_policy_types, loss_by_scaling, masked_export};
use super::live::Live;
use super::predict::Prediction;
use super::{Observer, unreadable};
use crate::desired::Desired;
use crate::marks::APPLIED;
use crate::rejection::{immutable_fields, is_conflict};
use crate::write::{ATTEMPTS, Notes, Seen};
use crate::{hooks, kinds};

/// A StatefulSet's refusal only says that some other field of `spec` changed.
const MUTABLE_IN_STATEFUL_SET: [&str; 7] = [
    "replicas",
    "ordinals",
    "template",
    "updateStrategy",
    "revisionHistoryLimit",
    "persistentVolumeClaimRetentionPolicy",
    "minReadySeconds",
];

impl Observer<'_> {
    /// Reads the object, unless `fetched` has it, and compares. `None` if it does not exist.
    pub(super) async fn present(&self, desired: &Desired<'_>, mut fetched: Option<Value>) -> Option<Observation> {
        let mut attempt = 0;
        loop {
            let object = match fetched.take() {
                Some(object) => object,
                None => match self.cluster.client.get(desired.object()).await {
                    Ok(object) => object?,
                    Err(error) => return Some(unreadable(self.refusal(desired, &error).await)),
                },
            };
            let live = Live::new(object, desired, self.id());
            if live.metadata.is_terminating() {
                return Some(self.terminating(desired, &live.metadata).await);
            }
            if let Some(problem) = masked_export(desired, &live) {
                return Some(unreadable(vec![problem]));
            }
            let observation = match self.why_not_judgeable(desired) {
                Some(reason) => self.estimated(desired, &live, reason).await,
                None => match self.cluster.predict(desired, &live, &self.view).await {
                    Ok(prediction) => self.predicted(desired, &live, prediction).await,
                    Err(error) if is_conflict(&error) && attempt < ATTEMPTS => {
                        attempt += 1;
                        continue;
                    }
                    Err(error) => self.refused(desired, &live, &error).await,
                },
            };
            let mut observation = Observation { revision: Some(live.revision()), ..observation };
            for problem in &mut observation.problems {
                problem.message = live.shown.scrub(&problem.message);
            }
            return Some(observation);
        }
    }

    async fn predicted(&self, desired: &Desired<'_>, live: &Live, prediction: Prediction) -> Observation {
        let Prediction { fields, conflicts, marks_are_current, warnings, update } = prediction;
        let mut found = self.comparison(desired, live, fields, conflicts);
        if found.disposable && found.owner == Owner::Us && kinds::runs_once(&desired.key) {
            found.attention = live.has_failed().then(|| "its last run failed".to_owned());
            if found.attention.is_some() || !found.fields.is_empty() {
                found.immutable = vec!["a hook that has run".into()];
                return self.replacement(desired, live, found).await;
            }
        }
        if stops_being_headless(desired, live) {
            let (at, before) = (FieldPath::keys(["spec", "clusterIP"]), "None".into());
            found.immutable = vec![at.to_string()];
            found.fields.push(FieldChange { path: at.to_string(), before, after: UNKNOWN.into(), at });
            return self.replacement(desired, live, found).await;
        }
        let hazard = implied_policy_types(desired, &found.fields);
        let is_same = found.owner == Owner::Us && found.fields.is_empty();
        let finding = match is_same {
            true if marks_are_current && self.view.records(desired, self.home()) => Finding::Unchanged,
            true => Finding::StaleMarks,
            false => Finding::Present(found),
        };
        let mut observation =
            Observation { finding, memo: Memo::new(&Notes::Update(Some(update))), ..Observation::default() };
        if !is_same {
            observation.problems = self.cluster.new_warnings(desired.resource, warnings);
            observation.problems.extend(hazard);
        }
        match self.changing_definition(desired.resource) {
            // The new schema would silently strip a field that it no longer has.
            Some(_) if is_same => observation.problems = self.schema_errors(desired.resource).await,
            Some(reason) => self.leave_unchecked(desired, &mut observation, reason).await,
            None => {}
        }
        observation
    }

    async fn refused(&self, desired: &Desired<'_>, live: &Live, error: &Error) -> Observation {
        if let Some(reason) = self.excuse(desired, error) {
            return self.estimated(desired, live, reason).await;
        }
        let refused_fields = immutable_fields(error);
        if refused_fields.is_empty() {
            return unreadable(self.refusal(desired, error).await);
        }
        // A successor starts with the file's count of replicas, whatever an autoscaler had set.
        let (fields, conflicts) = estimate(desired, live, false);
        let mut immutable: Vec<_> =
            refused_fields.into_iter().flat_map(|field| narrow(field, &fields, desired)).collect();
        immutable.dedup();
        let found = Comparison { immutable, ..self.comparison(desired, live, fields, conflicts) };
        self.replacement(desired, live, found).await
    }

    /// Deleting is only planned once the server has accepted the successor, so a mistake never leads to a replace.
    async fn replacement(&self, desired: &Desired<'_>, live: &Live, mut found: Comparison) -> Observation {
        if let Err(error) = self.try_successor(desired).await
            && self.rules_out_successor(desired, &error)
        {
            return unreadable(self.refusal(desired, &error).await);
        }
        if let Some(objection) = self.objection_to_replacing(desired, live, &found).await {
            return unreadable(vec![desired.resource.blame(objection)]);
        }
        found.loss = self.cluster.loss(&desired.key, &self.view, &self.discovery).await;
        let memo = Memo::new(&Notes::Replace(Seen::new(&desired.api, &desired.key, &live.metadata)));
        Observation { finding: Finding::Present(found), memo, ..Observation::default() }
    }

    async fn objection_to_replacing(&self, desired: &Desired<'_>, live: &Live, found: &Comparison) -> Option<Problem> {
        let refuse = |why: &str| {
            Problem::error(format!("{} cannot change, and it cannot be replaced: {why}", found.immutable.join(", ")))
        };
        if live.metadata.is_kept() && !(found.disposable && kinds::runs_once(&desired.key)) {
            return Some(
                refuse("it is marked to be kept").hint("put the old value back, or first take the annotation off"),
            );
        }
        // Its deletion could not be taken back, and would hang until the Pod ends.
        let pod = self.cluster.pod_using(&desired.key).await?;
        Some(refuse(&format!("{pod} uses it")).hint("put the old value back, or first stop the Pods that use it"))
    }

    async fn estimated(&self, desired: &Desired<'_>, live: &Live, reason: String) -> Observation {
        let (fields, conflicts) = estimate(desired, live, self.view.declared.autoscaled.contains(&desired.key));
        let finding = Finding::Present(self.comparison(desired, live, fields, conflicts));
        let mut observation = Observation { finding, memo: Memo::new(&Notes::Update(None)), ..Observation::default() };
        self.leave_unchecked(desired, &mut observation, reason).await;
        observation
    }

    fn comparison(&self, desired: &Desired, live: &Live, fields: Vec<FieldChange>, conflicts: Conflicts) -> Comparison {
        // `kubectl rollout undo` brings back an older mark.
        let has_our_mark =
            live.ours.as_ref().is_some_and(|ours| ours.at(&["metadata", "annotations", APPLIED]).is_some());
        let files_changed = match desired.mark.hash.as_ref().filter(|_| has_our_mark) {
            Some(hash) => live.metadata.mark().and_then(|mark| mark.hash).as_ref() != Some(hash),
            None => fields.iter().any(|field| !conflicts.paths.contains(&field.path)),
        };
        Comparison {
            owner: live.owner(self.id()),
            loss: loss_by_scaling(desired, live, &fields),
            fields,
            files_changed,
            edited_by: conflicts.managers,
            conflicts: conflicts.paths,
            disposable: hooks::is_hook(&desired.body.value),
            ..Comparison::default()
        }
    }
}

/// The server accepts the removal of `clusterIP: None`, and keeps the Service headless.
fn stops_being_headless(desired: &Desired, live: &Live) -> bool {
    let spec = &desired.body.value["spec"];
    let was_ours = live.ours.as_ref().is_some_and(|ours| ours.at(&["spec", "clusterIP"]).is_some());
    let asks_for_address =
        spec["clusterIP"].is_null() && spec["clusterIPs"].is_null() && spec["type"] != "ExternalName";
    desired.key.is("", "Service") && was_ours && asks_for_address && live.object["spec"]["clusterIP"] == "None"
}

/// Where the server only blames `spec`, the changed fields of it.
fn narrow(field: &str, changes: &[FieldChange], desired: &Desired) -> Vec<String> {
    let below_spec =
        changes.iter().filter(|change| field == "spec" && change.at.0.len() > 1 && change.at.0[0] == "spec".into());
    let is_mutable = |path: &FieldPath| {
        desired.key.is("apps", "StatefulSet") && MUTABLE_IN_STATEFUL_SET.iter().any(|name| path.0[1] == (*name).into())
    };
    let paths = below_spec.map(|change| FieldPath(change.at.0[..2].to_vec())).filter(|path| !is_mutable(path));
    let names: Vec<_> = paths.map(|path| path.to_string()).collect();
    if names.is_empty() { vec![field.to_owned()] } else { names }
}
