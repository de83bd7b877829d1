//! Saved plans. Applying one plans again from the resources in it, and goes on only if the result is the same.

mod file;
mod reread;
mod seal;
mod verify;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_engine::{Change, Plan, Purpose, Recorded, Snapshot, TargetState};
use windlass_model::{Ignore, Labels, Problem, Safeguards, Selector};
use windlass_stack::{ClusterEntry, Stack};

pub(super) use self::file::discard;
use self::seal::Seal;
use super::{DesiredState, Mode, PlanOptions};
use crate::Session;
use crate::blueprint::Narrowing;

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

pub(super) fn save(path: &Path, wanted: &DesiredState, plan: &Plan) -> Result<(), Problem> {
    let Stack { namespace, project, location, names_google, clusters, .. } = &wanted.stack;
    let entry = |entry: &ClusterEntry| SavedEntry {
        name: entry.name.clone(),
        from: entry.from.clone(),
        context: entry.context.clone(),
        uid: entry.uid.clone(),
        renamed_from: entry.renamed_from.clone(),
        labels: entry.labels.clone(),
    };
    let saved = SavedPlan {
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
        },
        destroy: wanted.purpose == Purpose::Destroy,
        narrowing: wanted.narrowing.clone(),
        whole: wanted.is_whole,
        identities: plan.targets.iter().map(identity).collect(),
        snapshot: wanted.snapshot(plan.nodes.iter().map(|node| &*node.resource)),
        changes: plan.changes().cloned().collect(),
        seal: hidden(wanted, plan).as_ref().map(Seal::new).transpose()?,
    };
    let text = serde_json::to_vec_pretty(&saved).map_err(Problem::error)?;
    file::write(path, &text)
}

fn identity(state: &TargetState) -> Option<String> {
    if let TargetState::Surveyed(identity) = state { identity.clone() } else { None }
}

/// What the file leaves out: secret values, and the expressions behind unknown ones with what they read.
fn hidden(wanted: &DesiredState, plan: &Plan) -> Option<Value> {
    let bodies = || plan.nodes.iter().map(|node| &node.resource.body).filter(|_| plan.purpose == Purpose::Converge);
    let mut parts = Vec::new();
    for (node, body) in plan.nodes.iter().zip(bodies()) {
        // Nobody reviewed a password that a chart made up, and the apply makes up its own.
        let paths = [body.hidden(), body.unknown.clone()].concat().into_iter();
        parts.extend(paths.filter(|path| !node.resource.origin.is_made_up(path)).map(|path| path.get(&body.value)));
    }
    let unsettled = wanted.graph.nodes.iter().zip(bodies()).filter(|(_, body)| !body.unknown.is_empty());
    let sources: Vec<_> = unsettled.filter_map(|(node, _)| Some(node.template.as_ref()?.resolver.sources())).collect();
    (!parts.is_empty()).then(|| json!([parts, sources]))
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
        options.narrowing = self.narrowing.clone();
        options.mode = if self.destroy { Mode::Destroy } else { Mode::Files };
        let entry = |entry: &SavedEntry| ClusterEntry {
            name: entry.name.clone(),
            from: entry.from.clone(),
            context: entry.context.clone(),
            uid: entry.uid.clone(),
            renamed_from: entry.renamed_from.clone(),
            labels: entry.labels.clone(),
            location: None,
        };
        Ok(Stack {
            name: Some(saved.name.clone()),
            root: saved.path.clone(),
            namespace: saved.namespace.clone(),
            project: saved.project.clone(),
            location: saved.location.clone(),
            names_google: saved.names_google,
            clusters: saved.clusters.iter().map(entry).collect(),
            safeguards: saved.safeguards.clone(),
            ignore: saved.ignore.clone(),
            health: saved.health.clone(),
            ..Stack::default()
        })
    }

    /// The resources that the file could not keep whole, with their positions. A destroy needs none of them.
    fn incomplete(&self) -> impl Iterator<Item = (usize, &Recorded)> {
        let is_incomplete = |saved: &Recorded| !self.destroy && (!saved.secret.is_empty() || !saved.unknown.is_empty());
        self.snapshot.resources.iter().enumerate().filter(move |(_, saved)| is_incomplete(saved))
    }
}
