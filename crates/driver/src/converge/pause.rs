//! Keeps a run that no person asked for from undoing a rollback, or the work of a later commit.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use windlass_engine::Rollout;
use windlass_kubernetes::revision::{Cause, Fingerprint, History, Pause, Verdict};
use windlass_model::Problem;

use super::planned::Planned;
use super::revisions::{fingerprints, secrets_by_site};
use super::{DesiredState, older};
use crate::SiteName;

/// What an unattended run makes of the sites' past.
#[derive(Default)]
pub(super) struct Pauses {
    /// Why each of these sites is left alone.
    pub reasons: BTreeMap<SiteName, String>,
    /// The sites where the files failed, and whose rollback was cut short.
    pub to_take_back: BTreeSet<SiteName>,
}

impl Pauses {
    pub async fn find(wanted: &DesiredState, planned: &Planned, rollout: &Rollout, allow_older: bool) -> Self {
        let mut pauses = Self::default();
        let all = || wanted.fleet.sites.iter().map(|site| site.key()).chain([None]);
        if !allow_older && is_overtaken(wanted, planned).await {
            let sites = all().filter(|site| !planned.left_alone.contains(site));
            pauses.reasons.extend(sites.map(|site| (site, "a later commit has reached the fleet".to_owned())));
            return pauses;
        }
        if planned.open_histories().all(|(_, history)| history.pause.is_none()) {
            return pauses;
        }
        let files = fingerprints(wanted).await;
        let check = async |(site, history): (&SiteName, &History)| {
            let pause = history.pause.clone()?;
            applies(wanted, planned, site, &pause, files.get(site)?).await.then(|| (site.clone(), pause))
        };
        let paused = join_all(planned.open_histories().map(check).collect::<Vec<_>>()).await;
        for (site, Pause { cause, run, .. }) in paused.into_iter().flatten() {
            let is_cut_short = planned.histories[&site].head().is_some_and(|head| {
                head.verdict == Verdict::Unfinished || (!head.is_good() && head.restores.is_none())
            });
            pauses.to_take_back.extend((cause == Cause::Failed && is_cut_short).then(|| site.clone()));
            let reason = match cause {
                Cause::Failed => format!("these files failed in run {run}"),
                Cause::Person => format!("these files were rolled back in run {run}"),
            };
            pauses.reasons.insert(site, reason);
        }
        if let Some(stage) = first_stage_over_budget(rollout, pauses.reasons.keys()) {
            let has_them = |site: &SiteName| {
                let last = planned.histories.get(site).and_then(|history| history.revisions.last());
                last.zip(files.get(site)).is_some_and(|(last, files)| last.is_good() && last.files == *files)
            };
            let is_later = |site: &SiteName| site.as_ref().is_none_or(|site| rollout.stage_of(site) >= stage);
            for site in all().filter(|site| is_later(site) && !planned.left_alone.contains(site) && !has_them(site)) {
                pauses.reasons.entry(site).or_insert_with(|| "these files were rolled back at other sites".into());
            }
        }
        pauses
    }

    /// What to say of the sites, beside the reason that each has in the report.
    pub fn warning(&self) -> Option<Problem> {
        let reason = self.reasons.values().min()?;
        let problem = Problem::warning(format!("the rollout is paused: {reason}"));
        Some(problem.hint("it goes on with a commit that changes these files, or when a person runs `windlass apply`"))
    }
}

/// A commit that was rolled back counts too, or a stale agent would fill the gap that the rollback left.
async fn is_overtaken(wanted: &DesiredState, planned: &Planned) -> bool {
    let Some(commit) = wanted.commit().await else { return false };
    let is_ahead = |(_, history): (_, &History)| {
        let files = history.running().into_iter().chain(history.pause.iter().flat_map(|pause| &pause.files));
        history.has_passed(&commit.id) && !files.into_iter().any(|it| it.commit.as_ref() == Some(&commit.id))
    };
    planned.open_histories().any(is_ahead) || older::refusal(wanted, planned).await.is_some()
}

/// Whether the files are those that the pause is about. Any new commit gets another try after a failure, but only one
/// that changes the site ends a person's rollback.
async fn applies(
    wanted: &DesiredState,
    planned: &Planned,
    site: &SiteName,
    pause: &Pause,
    files: &Fingerprint,
) -> bool {
    let Some(paused) = &pause.files else { return true };
    let history = &planned.histories[site];
    match paused.commit.as_ref().zip(files.commit.as_ref()) {
        _ if history
            .revisions
            .last()
            .is_some_and(|last| last.is_good() && last.restores.is_some() && last.files == *paused) =>
        {
            false
        }
        Some((then, now)) if then == now && !paused.dirty && !files.dirty => true,
        Some((then, now)) if then != now && pause.cause == Cause::Failed => false,
        _ => paused.masked == files.masked && has_same_secrets(wanted, planned, site, paused).await,
    }
}

/// No digest of a Secret is stored, so they are compared with those that the rolled back revision kept.
async fn has_same_secrets(wanted: &DesiredState, planned: &Planned, site: &SiteName, paused: &Fingerprint) -> bool {
    let Some(revision) = planned.histories[site].revisions.iter().rfind(|it| it.files == *paused) else { return true };
    let Ok(cluster) = wanted.fleet.cluster(site).await else { return true };
    let resources = planned.plan.nodes.iter().map(|node| &*node.resource);
    for (namespace, now) in secrets_by_site(wanted, resources).remove(site).unwrap_or_default() {
        if cluster.secrets_of(revision, &namespace).await.is_ok_and(|then| then.is_some_and(|then| then != now)) {
            return false;
        }
    }
    true
}

/// Paused sites count as failed ones, so a rollout that they would have stopped stays stopped.
fn first_stage_over_budget<'a>(rollout: &Rollout, paused: impl Iterator<Item = &'a SiteName>) -> Option<usize> {
    let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
    paused.flatten().for_each(|site| *counts.entry(rollout.stage_of(site)).or_default() += 1);
    counts.into_iter().find(|&(stage, count)| count > rollout.pace_of(stage).max_failures).map(|(stage, _)| stage)
}
