//! Observing an object that is to be created.

use std::collections::HashMap;

use futures::FutureExt;
use windlass_engine::{Finding, Memo, Moment, Observation};
use windlass_kube_client::{Error, WriteOptions};
use windlass_model::{Address, Problem};

use super::shape::shape;
use super::{Observer, in_parallel, unreadable};
use crate::desired::Desired;
use crate::metadata::Metadata;
use crate::rejection::{Rejection, is_conflict};
use crate::write::Notes;
use crate::{json, kinds};

const DRY_RUN: WriteOptions =
    WriteOptions { field_manager: crate::marks::MANAGER, dry_run: true, force: false, metadata_only: true };

pub(super) fn absent(reason: Option<String>) -> Observation {
    let finding = Finding::Absent { enroll: false, reason };
    Observation { finding, memo: Memo::new(Notes::Create { after: None }), ..Observation::default() }
}

impl Observer<'_> {
    /// Observes an object that the survey did not find. It may still exist as someone else's.
    pub(super) async fn unlisted(&self, desired: &Desired<'_>) -> Observation {
        let is_planning = matches!(self.moment, Moment::Preview | Moment::BeforeApply);
        let mut failure = None;
        // One dry-run both checks the object and shows that there is none of its name.
        if is_planning && self.why_not_judgeable(desired).is_none() && !self.view.has_run(desired) {
            match self.cluster.apply_new(desired, desired.key.scope.as_deref(), DRY_RUN).await {
                Ok(accepted) => {
                    let problems = self.surveyed.new_warnings(desired.resource, accepted.warnings);
                    let mut observation = Observation { problems, ..self.missing(desired) };
                    if let Some(reason) = self.changing_definition(desired.resource) {
                        self.leave_unchecked(desired, &mut observation, reason).await;
                    }
                    return observation;
                }
                Err(error) => failure = Some(error).filter(|error| !is_conflict(error)),
            }
        }
        if let Some(observation) = self.present(desired, None).await {
            return observation;
        }
        let mut observation = self.missing(desired);
        let reason = match failure {
            None => self.why_not_judgeable(desired).map(Into::into),
            Some(error) => match self.provisional(desired, &error).await {
                None => return unreadable(self.refusal(desired, &error).await),
                reason => reason,
            },
        };
        if let Some(reason) = reason.filter(|_| is_planning) {
            self.leave_unchecked(desired, &mut observation, reason).await;
        }
        observation
    }

    pub(super) fn missing(&self, desired: &Desired) -> Observation {
        if self.view.has_run(desired) && desired.body.unknown.is_empty() {
            return self.unchanged(desired, true);
        }
        absent(None)
    }

    /// An object that a finalizer holds would dry-run as unchanged, and then vanish.
    pub(super) async fn terminating(&self, desired: &Desired<'_>, live: &Metadata) -> Observation {
        if self.view.has_run(desired) {
            return self.missing(desired);
        }
        let judged = if desired.is_judgeable() { self.judge_successor(desired).await } else { Ok(Vec::new()) };
        let blocked_by = match judged {
            Ok(grounds) => grounds,
            Err(problems) => return unreadable(problems),
        };
        let reason = match live.finalizers.as_slice() {
            [] => "it is being deleted".into(),
            finalizers => format!("it is being deleted, held by {}", finalizers.join(", ")),
        };
        let memo = Memo::new(Notes::Create { after: Some(live.uid.clone()) });
        Observation { memo, blocked_by, ..absent(Some(reason)) }
    }

    /// Checks an object whose name is taken, which the server validates before it looks for the name. Returns what
    /// must change before it can be created.
    pub(super) async fn judge_successor(&self, desired: &Desired<'_>) -> Result<Vec<Address>, Vec<Problem>> {
        let Err(error) = self.try_create(desired, desired.key.scope.as_deref()).await else { return Ok(Vec::new()) };
        match Rejection::of(&error) {
            // Its predecessor gives these up.
            Rejection::Allocated | Rejection::OverQuota | Rejection::NamespaceTerminating => Ok(Vec::new()),
            _ => match self.provisional(desired, &error).await {
                Some(provisional) => Ok(provisional.grounds),
                None => Err(self.refusal(desired, &error).await),
            },
        }
    }

    async fn try_create(&self, desired: &Desired<'_>, namespace: Option<&str>) -> Result<(), Error> {
        let mut object = desired.as_new(self.id());
        if let Some(namespace) = namespace {
            json::set(&mut object, &["metadata", "namespace"], namespace);
        }
        match self.cluster.client.create(&desired.api, namespace, &object, DRY_RUN).await {
            Err(error) if !is_conflict(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Observes objects whose Namespace is new, by dry-running them in one that exists.
    pub(super) async fn in_new_namespaces(&self, all: &[&Desired<'_>]) -> Vec<Observation> {
        let mut first_of_shape: HashMap<String, usize> = HashMap::new();
        let mut model =
            |(index, desired): (usize, &&Desired)| match shape(desired).filter(|_| !self.cluster.settings.thorough) {
                Some(shape) => *first_of_shape.entry(shape).or_insert(index),
                None => index,
            };
        let models: Vec<_> = all.iter().enumerate().map(&mut model).collect();
        let mut found: Vec<Option<Observation>> = all.iter().map(|_| None).collect();
        let is_clean = |observation: &Observation| observation.problems.is_empty() && observation.unchecked.is_none();
        // First the models, and then whatever has a model that did not pass cleanly.
        for is_second_round in [false, true] {
            let is_due = |&index: &usize| match &found[models[index]] {
                Some(model) => is_second_round && models[index] != index && !is_clean(model),
                None => models[index] == index,
            };
            let due: Vec<_> = (0..all.len()).filter(is_due).collect();
            let observed = in_parallel(due.iter().map(|&index| self.in_stand_in(all[index]).boxed()).collect()).await;
            due.into_iter().zip(observed).for_each(|(index, observation)| found[index] = Some(observation));
        }
        found
            .into_iter()
            .zip(all)
            .map(|(observation, desired)| observation.unwrap_or_else(|| self.missing(desired)))
            .collect()
    }

    /// Quotas, policies and rights differ between namespaces, so only the server's own validation is believed.
    async fn in_stand_in(&self, desired: &Desired<'_>) -> Observation {
        let mut observation = self.missing(desired);
        if self.moment == Moment::Status {
            return observation;
        }
        if let Some(reason) = self.why_not_judgeable(desired).or_else(|| self.changing_definition(desired.resource)) {
            self.leave_unchecked(desired, &mut observation, reason).await;
            return observation;
        }
        let home_is_new = self.is_new(&self.cluster.here(kinds::namespace_address(self.home())));
        let stand_in = Some(if home_is_new { "default" } else { self.home() });
        let tried = match self.cluster.apply_new(desired, stand_in, DRY_RUN).await {
            Ok(accepted) => Ok(accepted.warnings),
            Err(error) if is_conflict(&error) => self.try_create(desired, stand_in).await.map(|()| Vec::new()),
            Err(error) => Err(error),
        };
        match tried {
            Ok(mut warnings) => {
                warnings.retain(|warning| !warning.contains("PodSecurity"));
                observation.problems = self.surveyed.new_warnings(desired.resource, warnings);
            }
            // It may be a Service of the stack's that has the address, and gives it up first.
            Err(error) if Rejection::of(&error) == Rejection::Allocated => {
                match self.provisional(desired, &error).await {
                    Some(provisional) => self.leave_unchecked(desired, &mut observation, provisional).await,
                    None => return unreadable(self.refusal(desired, &error).await),
                }
            }
            Err(error) if Rejection::of(&error).is_the_objects_fault() || error.api().is_none() => {
                return unreadable(self.refusal(desired, &error).await);
            }
            Err(_) => {
                self.leave_unchecked(desired, &mut observation, "its Namespace does not exist yet".to_owned()).await
            }
        }
        observation
    }
}
