//! How each site stands in a plan or a run.

use serde::{Deserialize, Serialize};
use windlass_engine::{Graph, Plan, TargetState};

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
pub(crate) fn planned(graph: &Graph, plan: &Plan) -> Vec<ReportedSite> {
    let site = |(target, state): (&windlass_engine::Target, &TargetState)| {
        let (state, reason) = match state {
            TargetState::Skipped => return None,
            TargetState::Unreachable(problem) => (SiteState::Unreachable, Some(problem.message.clone())),
            TargetState::Surveyed(_) | TargetState::ToBeCreated => (SiteState::Planned, None),
        };
        Some(ReportedSite { name: target.site.clone()?, state, reason })
    };
    graph.targets.iter().zip(plan.targets.iter()).filter_map(site).collect()
}
