//! Saved plans. Applying one plans again from the resources in it, and goes on only if the result holds nothing new.

mod file;
mod reread;
mod seal;
mod verify;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_engine::{Change, Purpose, Recorded, Snapshot, TargetState};
use windlass_model::{ClusterPattern, Ignore, Labels, Problem, RolloutPolicy, Safeguards, Selector};
use windlass_stack::{ClusterEntry, Stack};

pub(super) use self::file::discard;
use self::seal::Seal;
use super::planned::Planned;
use super::{Commit, DesiredState, Mode, PlanOptions};
use crate::blueprint::{Narrowing, unmatched};
use crate::{Session, SiteName};

const FORMAT: u64 = 1;
const PLAN_AGAIN: &str = "make a new plan and review it";

/// The file that `plan --out` writes. It holds no secret, and no `--var`, since one may be a secret.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SavedPlan {
    windlass_plan: u64,
    stack: SavedStack,
    destroy: bool,
    narrowing: Narrowing,
    whole: bool,
    /// For each target, what tells it from any other.
    identities: Vec<Option<String>>,
    #[serde(flatten)]
    snapshot: Snapshot,
    changes: Vec<Change>,
    /// The sites that did not answer, and were skipped.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unplanned: BTreeSet<SiteName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit: Option<Commit>,
    /// Of the hidden values as the files give them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    files_seal: Option<Seal>,
    /// The first release sealed them as they were resolved, which ties a plan to one run over all of its sites.
    #[serde(default, skip_serializing)]
    seal: Option<Seal>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SavedStack {
    name: String,
    path: PathBuf,
    /// The name in the `windlass.yaml` at that path, if there is one.
    name_in_file: Option<String>,
    var_files: Vec<PathBuf>,
    namespace: Option<String>,
    project: Option<String>,
    location: Option<String>,
    names_google: bool,
    clusters: Vec<SavedEntry>,
    #[serde(default)]
    safeguards: Safeguards,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ignore: Vec<Ignore>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    health: Vec<windlass_stack::HealthCheck>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    reverts_drift: bool,
    #[serde(default)]
    rollout: RolloutPolicy,
}

#[derive(Debug, Serialize, Deserialize)]
struct SavedEntry {
    name: String,
    from: Option<Selector>,
    context: Option<String>,
    uid: Option<String>,
    #[serde(default, rename = "renamedFrom", skip_serializing_if = "Option::is_none")]
    renamed_from: Option<String>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
}

impl SavedEntry {
    fn restore(&self) -> ClusterEntry {
        ClusterEntry {
            name: self.name.clone(),
            from: self.from.clone(),
            context: self.context.clone(),
            uid: self.uid.clone(),
            renamed_from: self.renamed_from.clone(),
            labels: self.labels.clone(),
            location: None,
        }
    }
}

pub(super) async fn save(path: &Path, wanted: &DesiredState, planned: &Planned) -> Result<(), Problem> {
    let (plan, commit) = (&planned.plan, wanted.commit().await.cloned());
    let Stack { namespace, project, location, names_google, clusters, .. } = &wanted.stack;
    let entry = |entry: &ClusterEntry| SavedEntry {
        name: entry.name.clone(),
        from: entry.from.clone(),
        context: entry.context.clone(),
        uid: entry.uid.clone(),
        renamed_from: entry.renamed_from.clone(),
        labels: entry.labels.clone(),
    };
    let mut saved = SavedPlan {
        windlass_plan: FORMAT,
        stack: SavedStack {
            name: wanted.fleet.name.clone(),
            path: wanted.files.path.clone(),
            name_in_file: reread::name_in_file(&wanted.files.path),
            var_files: wanted.files.var_files.clone(),
            namespace: namespace.clone(),
            project: project.clone(),
            location: location.clone(),
            names_google: *names_google,
            clusters: clusters.iter().map(entry).collect(),
            safeguards: wanted.stack.safeguards.clone(),
            ignore: wanted.stack.ignore.clone(),
            health: wanted.stack.health.clone(),
            reverts_drift: wanted.stack.reverts_drift,
            rollout: wanted.stack.rollout.clone(),
        },
        destroy: wanted.purpose == Purpose::Destroy,
        narrowing: wanted.narrowing.clone(),
        whole: wanted.is_whole,
        identities: plan.targets.iter().map(identity).collect(),
        snapshot: wanted.snapshot(plan.nodes.iter().map(|node| &*node.resource), &planned.left_alone),
        unplanned: planned.unplanned.clone(),
        commit,
        changes: plan.changes().cloned().collect(),
        files_seal: None,
        seal: None,
    };
    saved.files_seal = saved.hidden(&wanted.graph).as_ref().map(Seal::new).transpose()?;
    let text = serde_json::to_vec_pretty(&saved).map_err(Problem::error)?;
    file::write(path, &text)
}

fn identity(state: &TargetState) -> Option<String> {
    if let TargetState::Surveyed(identity) = state { identity.clone() } else { None }
}

impl SavedPlan {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let unusable =
            |cause: &dyn std::fmt::Display| Problem::error(format!("cannot use {} as a plan: {cause}", path.display()));
        let bytes = file::read(path).map_err(|error| unusable(&error))?;
        let make_one = "make one with `windlass plan --out FILE`";
        let value: Value = serde_json::from_slice(&bytes).map_err(|error| unusable(&error).hint(make_one))?;
        match value["windlassPlan"].as_u64() {
            Some(FORMAT) => serde_json::from_value(value).map_err(|error| unusable(&error).hint(PLAN_AGAIN)),
            Some(_) => Err(unusable(&"a newer release of windlass wrote it").hint("apply it with that release")),
            None => Err(unusable(&"it is some other file").hint(make_one)),
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn unplanned(&self) -> &BTreeSet<SiteName> {
        &self.unplanned
    }

    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// The stack's settings as they were, with `options` set to those that the plan was made with.
    pub fn restore(&self, session: &Session, options: &mut PlanOptions) -> Result<Stack, Problem> {
        let saved = &self.stack;
        let differs = |flag: &str| {
            Problem::error(format!("{flag} differs from what the plan was made with"))
                .hint("leave it out: the plan has it")
        };
        for (flag, given, planned) in [
            ("--stack", &options.files.stack, Some(&saved.name)),
            ("-n", &session.settings.namespace, saved.namespace.as_ref()),
        ] {
            if given.as_ref().is_some_and(|given| given != planned.map_or("default", String::as_str)) {
                return Err(differs(flag));
            }
        }
        let (flags, project_is_flag) = (&session.settings.defaults, !session.settings.project_is_from_environment);
        for (flag, given, planned) in [
            ("--project", flags.project.as_ref().filter(|_| project_is_flag), &saved.project),
            ("--location", flags.location.as_ref(), &saved.location),
        ] {
            if given.zip(planned.as_ref()).is_some_and(|(given, planned)| given != planned) {
                return Err(differs(flag));
            }
        }
        options.files.stack_is_from_environment = false;
        options.files.path = saved.path.clone();
        options.files.stack = Some(saved.name.clone());
        if options.files.var_files.is_empty() {
            options.files.var_files = saved.var_files.clone();
        }
        options.narrowing = self.narrowed_to(&options.narrowing.clusters)?;
        options.commit = self.commit.clone();
        options.mode = if self.destroy { Mode::Destroy } else { Mode::Files };
        Ok(Stack {
            name: Some(saved.name.clone()),
            root: saved.path.clone(),
            namespace: saved.namespace.clone(),
            project: saved.project.clone(),
            location: saved.location.clone(),
            names_google: saved.names_google,
            clusters: saved.clusters.iter().map(SavedEntry::restore).collect(),
            safeguards: saved.safeguards.clone(),
            ignore: saved.ignore.clone(),
            health: saved.health.clone(),
            reverts_drift: saved.reverts_drift,
            rollout: saved.rollout.clone(),
            ..Stack::default()
        })
    }

    /// What the plan covers of the sites that `--cluster` chooses.
    fn narrowed_to(&self, patterns: &[ClusterPattern]) -> Result<Narrowing, Problem> {
        if patterns.is_empty() {
            return Ok(self.narrowing.clone());
        }
        let is_chosen =
            |by: &[ClusterPattern], entry: &ClusterEntry| ClusterPattern::choose(by, &entry.name, &entry.labels);
        let planned: Vec<_> = self
            .stack
            .clusters
            .iter()
            .map(SavedEntry::restore)
            .filter(|it| is_chosen(&self.narrowing.clusters, it))
            .collect();
        unmatched("--cluster", patterns, &planned).pop().map_or(Ok(()), |problem| {
            Err(Problem { message: format!("{} of the plan", problem.message), ..problem })
        })?;
        let clusters: Vec<_> =
            planned.iter().filter(|it| is_chosen(patterns, it)).filter_map(|it| it.name.parse().ok()).collect();
        // An empty list would choose them all.
        if clusters.is_empty() {
            return Err(Problem::error("--cluster leaves no cluster of the plan"));
        }
        Ok(Narrowing { clusters, ..self.narrowing.clone() })
    }

    /// The resources that the file could not keep whole, with their positions. A destroy needs none of them.
    fn incomplete(&self) -> impl Iterator<Item = (usize, &Recorded)> {
        let is_incomplete = |saved: &Recorded| !self.destroy && (!saved.secret.is_empty() || !saved.unknown.is_empty());
        self.snapshot.resources.iter().enumerate().filter(move |(_, saved)| is_incomplete(saved))
    }
}
