//! How each site stands in a plan or a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use windlass_engine::effect::listed;
use windlass_engine::{Graph, Plan, Results, SiteOutcome, Target, TargetState};
use windlass_kubernetes::revision::History;

/// An entry of `clusters`. `None` stands for all that belongs to no entry, which is everything if there are none.
pub(crate) type SiteName = Option<String>;

/// One entry of `clusters` in a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportedSite {
    /// Its name.
    pub name: String,
    /// How it stands.
    pub state: SiteState,
    /// Why, unless it is planned or done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The commit that it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// How a site stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SiteState {
    /// It is planned, and nothing has been written yet.
    Planned,
    /// It is planned and shown, and never written.
    Held,
    /// It did not answer.
    Unreachable,
    /// The run did not come to it.
    Skipped,
    /// It is as the files say.
    Done,
    /// A change failed there.
    Failed,
    /// The run changed it, and took that back.
    RolledBack,
}

impl SiteState {
    /// The state in words.
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Held => "on hold",
            Self::Unreachable => "unreachable",
            Self::Skipped => "skipped",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::RolledBack => "rolled back",
        }
    }
}

/// The sites that a plan covers.
pub(crate) fn planned(graph: &Graph, plan: &Plan, histories: &BTreeMap<SiteName, History>) -> Vec<ReportedSite> {
    let site = |(target, state): (&Target, &TargetState)| {
        let (state, reason) = match state {
            TargetState::Skipped => return None,
            TargetState::Unreachable(problem) => (SiteState::Unreachable, Some(problem.message.clone())),
            TargetState::Surveyed(_) | TargetState::ToBeCreated => (SiteState::Planned, None),
        };
        let commit = histories.get(&target.site).and_then(|history| history.running()?.label());
        Some(ReportedSite { name: target.site.clone()?, state, reason, commit })
    };
    graph.targets.iter().zip(plan.targets.iter()).filter_map(site).collect()
}

/// Says what a run made of the sites that were planned. `commit_at` gives the commit that it took to each.
pub(crate) fn conclude(
    sites: &mut [ReportedSite],
    results: &Results,
    is_interrupted: bool,
    commit_at: impl Fn(&SiteName) -> Option<Option<String>>,
) {
    let failed = results.sites.iter().filter(|(_, outcome)| **outcome == SiteOutcome::Failed);
    let failed: Vec<_> = failed.map(|(site, _)| site.as_deref().unwrap_or("what belongs to no site")).collect();
    let absent: Vec<_> =
        sites.iter().filter(|it| it.state == SiteState::Unreachable).map(|it| it.name.as_str()).collect();
    let why_skipped = match (&failed[..], &absent[..]) {
        _ if is_interrupted => "the run was interrupted".to_owned(),
        ([], []) => "an earlier stage could not be finished".to_owned(),
        ([], _) => format!("the rollout stopped, as {} could not be reached", listed(absent)),
        _ => format!("the rollout stopped, as {} failed", listed(failed)),
    };
    for site in sites.iter_mut().filter(|site| site.state == SiteState::Planned) {
        let name = Some(site.name.clone());
        let (state, reason) = match results.sites.get(&name) {
            None | Some(SiteOutcome::NotStarted) => (SiteState::Skipped, Some(why_skipped.as_str())),
            Some(SiteOutcome::Done) => (SiteState::Done, None),
            Some(SiteOutcome::Unsoaked) => (SiteState::Done, Some("the run ended before its soak did")),
            Some(SiteOutcome::Failed) => (SiteState::Failed, is_interrupted.then_some("the run was interrupted")),
            Some(SiteOutcome::Blocked) => (SiteState::Failed, Some("a change needs what was broken before this run")),
        };
        (site.state, site.reason) = (state, reason.map(str::to_owned));
        if let Some(commit) = commit_at(&name).filter(|_| state != SiteState::Skipped) {
            site.commit = commit;
        }
    }
}
