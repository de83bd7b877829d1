//! Plans a cluster's hooks: gathers what `due` needs to know, and has the server judge what it chooses.

use std::collections::HashSet;

use futures::future::join_all;
use serde_json::Value;
use windlass_catalog::{Catalog, KubeVersion};
use windlass_engine::{Agenda, Change, Consent, Coverage, Draft, Memo, Need, Purpose, READ_ONLY};
use windlass_kube_client::WriteOptions;
use windlass_model::{Address, Phase, Problem, Resource};

use super::HOOK_ID;
use super::annotations::{Hook, Operation};
use super::due::{Facts, agenda};
use super::release::task_id;
use super::run::{Notes, Occupant};
use crate::check;
use crate::desired::Desired;
use crate::rejection::{Rejection, explain, failed, is_conflict, lacks_right};
use crate::surveyed::SurveyedCluster;

/// The object of a hook that the first release applied as one of the stack's own. It stays as it is until the hook
/// next runs.
pub(crate) fn once_owned(Resource { address, body, .. }: &Resource) -> Option<Address> {
    let was_applied = address.phase()?.is_in_graph() || Hook::of(&body.value)?.awaits_health();
    was_applied.then(|| address.without_task())
}

impl SurveyedCluster {
    pub(crate) async fn plan_hooks(&self, draft: &Draft<'_>) -> Agenda {
        let view = &self.view;
        let hooks: Vec<_> = draft.nodes.iter().filter(|(node, _)| node.resource.address.task.is_some()).collect();
        if hooks.is_empty() && view.inventory.releases.is_empty() {
            return Agenda::default();
        }
        let is_covered = |coverage| coverage != Coverage::Outside && draft.purpose == Purpose::Converge;
        let covered = hooks.iter().filter(|(node, _)| is_covered(node.coverage));
        let outdated = join_all(covered.map(|(_, planned)| self.outdated(&planned.resource)).collect::<Vec<_>>()).await;
        let removed_jobs = view.inventory.jobs.keys().filter_map(|job| job.split_once('/'));
        let removed_jobs =
            removed_jobs.map(|(scope, name)| self.cluster.here(Address::new("batch", "Job", Some(scope), name)));
        let hook_objects: HashSet<_> = hooks.iter().map(|(node, _)| node.resource.address.without_task()).collect();
        let facts = Facts {
            releases: view.inventory.releases.clone(),
            owned: view.live.keys().cloned().chain(removed_jobs.filter(|job| hook_objects.contains(job))).collect(),
            outdated: outdated.into_iter().flatten().collect(),
        };
        let mut agenda =
            agenda(draft, &facts, self.cluster.settings.inventory_address(), self.cluster.settings.is_rollback);
        let mut checks = Vec::new();
        for task in agenda.tasks.iter_mut() {
            let in_files = hooks.iter().find(|(node, _)| node.resource.address == task.change.address);
            checks.push(self.check_hook(&mut task.change, in_files.map(|(_, planned)| &*planned.resource)));
        }
        let problems = join_all(checks).await;
        agenda.problems.extend(problems.into_iter().flatten());
        agenda
    }

    /// Whether a hook belongs to an operation that a run left unfinished, and has not succeeded in it.
    pub(crate) fn is_left_to_run(&self, Resource { address, body, .. }: &Resource) -> bool {
        let (id, phase) = (task_id(address), address.phase().filter(|phase| *phase != Phase::OnFailure));
        let is_part_of = |operation| {
            Hook::of(&body.value).zip(phase).is_some_and(|(it, phase)| it.event(operation, phase).is_some())
        };
        let view = &self.view;
        let mut releases = view.inventory.releases.values();
        releases.any(|it| it.hooks.contains(id) && !it.done.contains(id) && it.unfinished.is_some_and(is_part_of))
    }

    /// The address of an upgrade hook whose object has other secret values than its file. No digest of those is kept.
    async fn outdated(&self, hook: &Resource) -> Option<Address> {
        let phase = hook.address.phase().filter(|phase| phase.is_in_graph() && !hook.body.hidden().is_empty())?;
        Hook::of(&hook.body.value).filter(|it| !it.is_deleted(true))?.event(Operation::Upgrade, phase)?;
        let desired = Desired::served(hook, &*self.cluster.discovery().await.ok()?, &self.cluster.settings).ok()??;
        let live: Value = self.cluster.client.get(desired.object()).await.ok()??;
        let differs = |path: &windlass_model::FieldPath| {
            // The server drops what is empty.
            let [live, wanted] =
                [&live, &desired.body.value].map(|it| path.get(it).filter(|it| *it != "" && !it.is_null()));
            !desired.body.has_unknown_at(path)
                && !live.zip(wanted).map_or(live == wanted, |(it, wanted)| holds(it, wanted))
        };
        let made_for = live["metadata"]["annotations"][HOOK_ID].as_str();
        // Of several hooks with one name, the object is the last one's. One from before hooks were tasks names none.
        let is_this_hook = made_for.is_none_or(|id| id == task_id(&hook.address));
        (is_this_hook && desired.body.hidden().iter().any(differs)).then(|| hook.address.clone())
    }

    /// Finds out now what would make a hook fail to start, and what it would take the place of.
    async fn check_hook(&self, change: &mut Change, in_files: Option<&Resource>) -> Vec<Problem> {
        let Some(Notes::Run(mut run)) = change.memo.read() else { return Vec::new() };
        if let Err(problem) = self.cluster.restore_secrets(&mut run.hook).await {
            return vec![problem.about(&change.address)];
        }
        let origin = in_files.map(|hook| hook.origin.clone()).unwrap_or_default();
        let hook = Resource { origin, ..run.hook.resource(self.cluster.settings.entry.as_deref()) };
        let judged = self.judge_hook(change, &hook, run.needs_own_name).await;
        change.memo = Memo::new(Notes::Run(run));
        match judged {
            Ok(None) => Vec::new(),
            Ok(Some(reason)) => {
                change.unchecked = Some(reason.into());
                let version = self.cluster.client.version().await.map(|version| KubeVersion::from_minor(version.minor));
                let catalog = Catalog::builtin().for_version(version.unwrap_or_default());
                check::object(&hook, &catalog).into_iter().filter(Problem::is_error).collect()
            }
            Err(problems) => problems,
        }
    }

    /// Returns why the server cannot judge the hook yet, if it cannot.
    async fn judge_hook(
        &self,
        change: &mut Change,
        hook: &Resource,
        needs_own_name: bool,
    ) -> Result<Option<&'static str>, Vec<Problem>> {
        let discovery = self.cluster.discovery().await.map_err(|problem| vec![problem])?;
        let Some(mut desired) =
            Desired::served(hook, &discovery, &self.cluster.settings).map_err(|problem| vec![problem])?
        else {
            return Ok(Some("its kind is not served yet"));
        };
        self.prepare_hook(&mut desired, needs_own_name);
        let live = self.cluster.client.get::<Value>(desired.object()).await;
        let live = live.map_err(|error| vec![hook.blame(failed("cannot read it", &error))])?;
        if live.as_ref().is_some_and(|live| self.occupant(live) == Occupant::Stranger) {
            let because = "an object that is no hook has its name, and would be deleted".into();
            change.needs.push(Need { consent: Consent::Adopt, because });
        }
        if !desired.is_judgeable() {
            return Ok(Some("some of its values are not known yet"));
        }
        let dry_run = WriteOptions { dry_run: true, metadata_only: true, ..WriteOptions::default() };
        let tried = match live {
            // The server validates a create before it looks for the name.
            Some(_) => {
                self.cluster
                    .client
                    .create(&desired.api, desired.key.scope.as_deref(), &desired.body.value, dry_run)
                    .await
            }
            None => self.cluster.apply(desired.object(), desired.body.value.clone(), dry_run).await,
        };
        match tried {
            Err(error) if is_conflict(&error) => Ok(None),
            Err(error) if lacks_right(&error) => {
                change.forbidden = explain(hook, &error).pop().map(Box::new);
                Ok(Some(READ_ONLY))
            }
            Err(error) if Rejection::of(&error).is_the_objects_fault() => Err(explain(hook, &error)),
            Err(_) => Ok(Some("it may rest on what comes before it")),
            Ok(_) => Ok(None),
        }
    }
}

/// Whether a live value has all that is wanted, beside what the server adds.
fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(map) => map.iter().all(|(key, wanted)| holds(&live[key], wanted)),
        Value::Array(items) => items.iter().enumerate().all(|(index, wanted)| holds(&live[index], wanted)),
        _ => live == wanted,
    }
}
