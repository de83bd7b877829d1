//! Observing an object that exists.

use serde_json::Value;
use windlass_engine::{Comparison, Finding, Memo, Moment, Observation, Owner};
use windlass_kube_client::Error;
use windlass_model::{FieldChange, FieldPath, Part, Problem, UNKNOWN};

use super::hazards::{implied_policy_types, too_large};
use super::intent::Intent;
use super::live::Live;
use super::merge::Files;
use super::predict::{Difference, Prediction, estimate};
use super::provisional::Provisional;
use super::{Observer, addresses, drift, unreadable};
use crate::desired::Desired;
use crate::marks::MANAGER;
use crate::prune::loss_by_update;
use crate::record::{Receipt, Validity};
use crate::rejection::{Rejection, is_conflict};
use crate::write::{ATTEMPTS, Notes, Seen};
use crate::{basis, kinds};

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
                    Err(error) => return Some(self.unread(desired, &error).await),
                },
            };
            let live = Live::new(object, desired, self.id());
            if live.metadata.is_terminating() {
                return Some(self.terminating(desired, &live.metadata).await);
            }
            if desired.only_has_to_exist() && live.owner(self.id()) != Owner::Us {
                return Some(Observation { finding: Finding::Unchanged, ..Observation::default() });
            }
            let additions = drift::additions(desired, &live);
            if (additions.is_empty() || !self.cluster.settings.reverts_drift)
                && let Some(observation) = self.by_receipt(desired, &live)
            {
                return Some(Observation { drift: drift::left_by(&[], &additions, &live), ..observation });
            }
            let intent = match self.cluster.intent(desired, &live, self.view).await {
                Ok(intent) => intent,
                Err(problem) => return Some(unreadable(vec![problem])),
            };
            let observation = match self.why_not_judgeable(desired) {
                Some(reason) => self.estimated(desired, &live, &intent, reason.into()).await,
                None => match self.cluster.predict(desired, &live, &intent).await {
                    Ok(prediction) => self.predicted(desired, &live, &intent, prediction).await,
                    Err(error) if is_conflict(&error) && attempt < ATTEMPTS => {
                        attempt += 1;
                        continue;
                    }
                    Err(error) => self.refused(desired, &live, &intent, &error).await,
                },
            };
            let mut observation = Observation { revision: Some(live.revision()), ..observation };
            let changes = if let Finding::Present(found) = &observation.finding { &found.fields[..] } else { &[] };
            observation.drift = drift::left_by(changes, &additions, &live);
            if matches!(observation.finding, Finding::Present(_)) {
                let estimate = estimate(desired, &live, intent.files(), &intent.reverted).fields;
                observation.basis = Some(basis::of_update(&estimate, &live.shown, &live.metadata));
            }
            observation.problems.extend(too_large(desired, Some(&live)));
            for problem in &mut observation.problems {
                problem.message = live.shown.scrub(&problem.message);
            }
            return Some(observation);
        }
    }

    /// An object cannot be read while its CRD's conversion is broken, which this run may mend.
    async fn unread(&self, desired: &Desired<'_>, error: &Error) -> Observation {
        let Some(reason) = self.changing_definition(desired.resource).filter(|_| error.api().is_some()) else {
            return unreadable(self.refusal(desired, error).await);
        };
        let found = Comparison { attention: Some("it cannot be read yet".into()), ..Comparison::default() };
        let mut observation = Observation { finding: Finding::Present(found), ..Observation::default() };
        self.leave_unchecked(desired, &mut observation, reason).await;
        observation
    }

    /// For an object of which only the status has moved since it was checked.
    fn by_receipt(&self, desired: &Desired, live: &Live) -> Option<Observation> {
        let receipt = self.view.record.receipt(&desired.key).filter(|_| self.may_skip_dry_run(desired))?;
        (self.view.validity(desired, &live.metadata, Some(&live.object), self.id()) == Validity::Valid)
            .then(|| self.checked(desired, Receipt::new(desired, &live.object, receipt.autoscaled)))
    }

    fn checked(&self, desired: &Desired, receipt: Receipt) -> Observation {
        let is_recorded = self.view.record.receipt(&desired.key).is_some_and(|old| old.is_as_good_as(&receipt));
        self.view.record.add(desired, receipt);
        self.unchanged(desired, is_recorded)
    }

    async fn predicted(
        &self,
        desired: &Desired<'_>,
        live: &Live,
        intent: &Intent,
        prediction: Prediction,
    ) -> Observation {
        let Prediction { difference, stuck, warnings, update } = prediction;
        let mut found = self.comparison(desired, live, difference);
        if addresses::stops_being_headless(&intent.previous, &intent.file, &live.object) {
            let (at, before) = (FieldPath::keys(["spec", "clusterIP"]), "None".into());
            found.immutable = vec![at.to_string()];
            found.fields.push(FieldChange { path: at.to_string(), before, after: UNKNOWN.into(), at });
            return self.replacement(desired, live, found).await;
        }
        if !stuck.is_empty() {
            return unreadable(stuck.iter().map(|path| cannot_be_set(desired, path)).collect());
        }
        let hazard = implied_policy_types(desired, &found.fields);
        let is_same = found.owner == Owner::Us && found.fields.is_empty() && found.attention.is_none();
        let mut observation = if is_same {
            self.checked(desired, Receipt::new(desired, &live.object, intent.is_autoscaled))
        } else {
            let mut problems = self.surveyed.new_warnings(desired.resource, warnings);
            problems.extend(hazard);
            let memo = Memo::new(Notes::Update(Some(Box::new(update))));
            Observation { finding: Finding::Present(found), memo, problems, ..Observation::default() }
        };
        observation.problems.extend(intent.too_large.iter().map(|path| {
            let warning = Problem::warning(format!("`{path}` cannot shrink, so it keeps its live size"));
            desired.resource.locate(warning.hint("write the live size in the file"), path, Part::Value)
        }));
        match self.changing_definition(desired.resource) {
            // The new schema would silently strip a field that it no longer has.
            Some(_) if is_same => observation.problems = self.schema_errors(desired.resource).await,
            Some(reason) => self.leave_unchecked(desired, &mut observation, reason).await,
            None => {}
        }
        observation
    }

    async fn refused(&self, desired: &Desired<'_>, live: &Live, intent: &Intent, error: &Error) -> Observation {
        if let Some(provisional) = self.provisional(desired, error).await {
            return self.estimated(desired, live, intent, provisional).await;
        }
        let Rejection::Immutable(refused_fields) = Rejection::of(error) else {
            return unreadable(self.refusal(desired, error).await);
        };
        // A successor starts with all that the file says, whatever was left to others.
        let difference = estimate(desired, live, Files::new(&intent.previous, &desired.body.value), &intent.reverted);
        let mut immutable: Vec<_> =
            refused_fields.into_iter().flat_map(|field| narrow(field, &difference.fields, desired)).collect();
        immutable.dedup();
        let found = Comparison { immutable, ..self.comparison(desired, live, difference) };
        self.replacement(desired, live, found).await
    }

    /// Deleting is only planned once the server has accepted the successor, so a mistake never leads to a replace.
    async fn replacement(&self, desired: &Desired<'_>, live: &Live, mut found: Comparison) -> Observation {
        let blocked_by = match self.judge_successor(desired).await {
            Ok(grounds) => grounds,
            Err(problems) => return unreadable(problems),
        };
        match self.cluster.judge_replacement(desired, &live.object, &found, self.view, &self.discovery).await {
            Ok(loss) => found.loss = loss,
            Err(objection) => return unreadable(vec![desired.resource.blame(objection)]),
        }
        let memo = Memo::new(Notes::Replace(Seen::new(&desired.api, &desired.key, &live.metadata)));
        Observation { finding: Finding::Present(found), memo, blocked_by, ..Observation::default() }
    }

    async fn estimated(&self, desired: &Desired<'_>, live: &Live, intent: &Intent, why: Provisional) -> Observation {
        let difference = estimate(desired, live, intent.files(), &intent.reverted);
        let mut found = self.comparison(desired, live, difference);
        // An estimate can miss a change, so a file that has changed is tried again at its turn.
        if found.fields.is_empty() && found.files_changed && self.moment != Moment::Status {
            found.attention.get_or_insert_with(|| "files changed".into());
        }
        let memo = Memo::new(Notes::Update(None));
        let mut observation = Observation { finding: Finding::Present(found), memo, ..Observation::default() };
        self.leave_unchecked(desired, &mut observation, why).await;
        observation
    }

    fn comparison(&self, desired: &Desired, live: &Live, difference: Difference) -> Comparison {
        let Difference { fields, mut conflicts, after } = difference;
        let is_news = !fields.is_empty() || live.ours.is_none();
        let receipt = self.view.record.receipt(&desired.key).filter(|it| it.uid == live.metadata.uid);
        let files_changed = match receipt.filter(|_| live.ours.is_some()).map(|it| it.file != desired.digest) {
            Some(false) if desired.body.secret.is_empty() && desired.body.unknown.is_empty() => {
                conflicts.add_traceless(&fields);
                false
            }
            Some(true) => true,
            _ => fields
                .iter()
                .any(|field| !conflicts.paths.contains(&field.path) && !conflicts.reverted.contains(&field.path)),
        };
        let owner = if self.comes_with_our_namespace(desired, live) { Owner::Us } else { live.owner(self.id()) };
        Comparison {
            attention: live.why_marks_are_stale(desired).filter(|_| owner == Owner::Us && fields.is_empty()),
            owner,
            loss: loss_by_update(&desired.key, &live.object, &fields),
            fields,
            before: is_news.then(|| live.shown.masked().into()),
            after: is_news.then(|| after.masked().into()),
            files_changed,
            edited_by: conflicts.managers,
            conflicts: conflicts.paths,
            ..Comparison::default()
        }
    }

    /// A controller races us to make the `default` account of a new Namespace. It is nobody else's, so nothing is adopted.
    fn comes_with_our_namespace(&self, desired: &Desired, live: &Live) -> bool {
        let is_ours = |name: &str| {
            let namespace = self.cluster.here(kinds::namespace_address(name));
            self.view.is_ours(&namespace, self.id()) || self.surveyed.progress.lock().written.contains_key(&namespace)
        };
        desired.key.is("", "ServiceAccount")
            && desired.key.name == "default"
            && live.metadata.managed_fields.iter().all(|entry| entry.is_control_plane() || entry.manager == MANAGER)
            && live.metadata.mark().is_none_or(|mark| mark.stack == desired.mark.stack)
            && desired.key.scope.as_deref().is_some_and(is_ours)
    }
}

fn cannot_be_set(desired: &Desired, path: &FieldPath) -> Problem {
    let problem = Problem::error(format!("the server accepts the change of `{path}`, and does not make it"))
        .hint("put the live value in the file, or leave the field to others with `ignore:`");
    desired.resource.locate(problem, path, Part::Value)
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
