//! Saved plans. Applying one plans again from the resources in it, and goes on only if the result is the same.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_engine::{Address, Change, Failure, Input, Node, Plan, Problem, Purpose, Selector, Snapshot, Standing};
use windlass_stack::{ClusterEntry, Loaded, Stack};

use super::seal::Seal;
use super::wanted::{Wanted, redraw};
use super::{Aim, PlanOptions};
use crate::blueprint::{Blueprint, Narrowing};
use crate::fleet::Fleet;
use crate::{Files, Session};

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
    var_files: Vec<PathBuf>,
    namespace: Option<String>,
    project: Option<String>,
    location: Option<String>,
    names_google: bool,
    clusters: Vec<SavedEntry>,
}

#[derive(Debug, Serialize, Deserialize)]
struct SavedEntry {
    name: String,
    from: Option<Selector>,
    context: Option<String>,
    uid: Option<String>,
}

pub(super) fn save(path: &Path, wanted: &Wanted, plan: &Plan) -> Result<(), Problem> {
    let Stack { namespace, project, location, names_google, clusters, .. } = &wanted.stack;
    let entry = |entry: &ClusterEntry| SavedEntry {
        name: entry.name.clone(),
        from: entry.from.clone(),
        context: entry.context.clone(),
        uid: entry.uid.clone(),
    };
    let saved = SavedPlan {
        windlass_plan: FORMAT,
        stack: SavedStack {
            name: wanted.fleet.name.clone(),
            path: wanted.files.path.clone(),
            var_files: wanted.files.var_files.clone(),
            namespace: namespace.clone(),
            project: project.clone(),
            location: location.clone(),
            names_google: *names_google,
            clusters: clusters.iter().map(entry).collect(),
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
    std::fs::write(path, text).map_err(|error| Problem::error(format!("cannot write {}: {error}", path.display())))
}

fn identity(standing: &Standing) -> Option<String> {
    if let Standing::Surveyed(identity) = standing { identity.clone() } else { None }
}

/// What the file leaves out: secret values, and the expressions and variables behind unknown ones.
fn hidden(wanted: &Wanted, plan: &Plan) -> Option<Value> {
    let bodies = || plan.nodes.iter().map(|node| &node.resource.body).filter(|_| plan.purpose == Purpose::Converge);
    let parts = bodies().flat_map(|body| body.secret.iter().chain(&body.unknown).map(|path| path.get(&body.value)));
    let parts: Vec<_> = parts.collect();
    let vars = bodies()
        .any(|body| !body.unknown.is_empty())
        .then(|| wanted.files.vars.iter().cloned().collect::<HashMap<_, _>>());
    (!parts.is_empty()).then(|| json!([parts, vars]))
}

impl SavedPlan {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let unusable =
            |cause: &dyn std::fmt::Display| Problem::error(format!("cannot use {} as a plan: {cause}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| unusable(&error))?;
        let make_one = "make one with `windlass plan --out FILE`";
        let value: Value = serde_json::from_slice(&bytes).map_err(|error| unusable(&error).hint(make_one))?;
        match value["windlassPlan"].as_u64() {
            Some(FORMAT) => serde_json::from_value(value).map_err(|error| unusable(&error).hint(PLAN_AGAIN)),
            Some(_) => Err(unusable(&"a newer release of windlass wrote it").hint("apply it with that release")),
            None => Err(unusable(&"it is some other file").hint(make_one)),
        }
    }

    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// The stack's settings as they were, with `options` set to those that the plan was made with.
    pub fn restore(&self, session: &Session, options: &mut PlanOptions) -> Result<Stack, Problem> {
        let saved = &self.stack;
        for (flag, given, planned) in [
            ("--stack", &options.files.stack, Some(&saved.name)),
            ("-n", &session.settings.namespace, saved.namespace.as_ref()),
        ] {
            if given.as_ref().is_some_and(|given| given != planned.map_or("default", String::as_str)) {
                return Err(Problem::error(format!("{flag} differs from what the plan was made with"))
                    .hint("leave it out: the plan has it"));
            }
        }
        options.files.path = saved.path.clone();
        options.files.stack = Some(saved.name.clone());
        if options.files.var_files.is_empty() {
            options.files.var_files = saved.var_files.clone();
        }
        options.narrowing = self.narrowing.clone();
        options.aim = if self.destroy { Aim::Destroy } else { Aim::Files };
        let entry = |entry: &SavedEntry| ClusterEntry {
            name: entry.name.clone(),
            from: entry.from.clone(),
            context: entry.context.clone(),
            uid: entry.uid.clone(),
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
            ..Stack::default()
        })
    }

    /// The saved resources. Those with a secret or an unknown part come from the files again, and `verify` checks them.
    pub async fn blueprint(&self, session: &Session, files: &Files, fleet: &Fleet) -> Result<Blueprint, Failure> {
        let mut blueprint = redraw(&self.snapshot, fleet)?;
        let is_incomplete =
            |node: &Node| !node.resource.body.secret.is_empty() || !node.resource.body.unknown.is_empty();
        if self.destroy || !blueprint.nodes.iter().any(is_incomplete) {
            return Ok(blueprint);
        }
        let mut options = files.options(session);
        (options.namespace, options.project, options.location) =
            (self.stack.namespace.clone(), self.stack.project.clone(), self.stack.location.clone());
        let Loaded { stack, mut problems } = windlass_stack::load(&options);
        let (current, _) = Blueprint::sketch(&stack, &fleet.scopes(&stack, &self.narrowing).await?, &mut problems);
        let positions: HashMap<Address, usize> =
            blueprint.nodes.iter().enumerate().map(|(n, node)| (node.resource.address.clone(), n)).collect();
        for node in blueprint.nodes.iter_mut().filter(|node| is_incomplete(node)) {
            if complete(node, &current, &positions).is_none() {
                problems.retain(Problem::is_error);
                let message = format!(
                    "its secret or unknown values are read again from {}, and it is not there as it was",
                    files.path.display()
                );
                let hint = "run this in the folder where the plan was made, with the same variables and environment";
                problems.push(Problem::error(message).hint(hint).about(&node.resource.address));
                return Err(Failure(problems));
            }
        }
        Ok(blueprint)
    }

    /// Refuses a plan that is not the one that was reviewed.
    pub fn verify(&self, wanted: &Wanted, plan: &Plan) -> Result<(), Failure> {
        let refuse = |message: &str| Problem::error(format!("the plan is stale: {message}")).hint(PLAN_AGAIN);
        for (target, (standing, saved)) in plan.targets.iter().zip(&self.identities).enumerate() {
            if !matches!(standing, Standing::Unreachable(_)) && identity(standing) != *saved {
                let name = wanted
                    .fleet
                    .site(target)
                    .map_or("Google's endpoint", |site| site.entry().or(site.label()).unwrap_or("its target"));
                let hint = "point windlass at the cluster that the plan was made for, or make a new plan";
                return Err(Problem::error(format!(
                    "the plan was made for a different cluster or endpoint than {name} is now"
                ))
                .hint(hint)
                .into());
            }
        }
        let by_address = |changes: &mut dyn Iterator<Item = &Change>| -> HashMap<_, Change> {
            changes.map(|change| ((change.address.clone(), change.revision.clone()), change.clone())).collect()
        };
        let (then, now) = (by_address(&mut self.changes.iter()), by_address(&mut plan.changes()));
        let mut changed: Vec<_> = then
            .keys()
            .chain(now.keys())
            .filter(|key| !then.get(*key).zip(now.get(*key)).is_some_and(|(then, now)| now.looks_like(then)))
            .map(|(address, _)| address)
            .collect();
        let resources = self.snapshot.resources.iter().zip(&plan.nodes).filter(|_| !self.destroy);
        let is_reread =
            |(saved, _): &(&windlass_engine::Recorded, _)| !saved.secret.is_empty() || !saved.unknown.is_empty();
        let edited: Vec<_> = resources
            .filter(is_reread)
            .filter(|(saved, node)| node.resource.body.masked() != saved.body)
            .map(|(saved, _)| &saved.address)
            .collect();
        if !edited.is_empty() {
            return Err(Failure(
                edited.into_iter().map(|address| refuse("its file has changed since").about(address)).collect(),
            ));
        }
        if !self.seal.as_ref().zip(hidden(wanted, plan)).is_none_or(|(seal, hidden)| seal.matches(&hidden)) {
            return Err(refuse("a secret value, an expression or a variable is not what it was made with").into());
        }
        changed.sort();
        changed.dedup();
        match changed[..] {
            [] => Ok(()),
            _ => Err(Failure(
                changed.into_iter().map(|address| refuse("this has changed since").about(address)).collect(),
            )),
        }
    }
}

/// Gives a saved node the body and the template of its twin in the files.
fn complete(node: &mut Node, current: &[Node], positions: &HashMap<Address, usize>) -> Option<()> {
    let twin =
        current.iter().find(|twin| twin.resource.address == node.resource.address && twin.target == node.target)?;
    let mut template = twin.template.clone();
    if let Some(template) = &mut template {
        (template.inputs.len() == template.resolver.references().len()).then_some(())?;
        for input in &mut template.inputs {
            if let Input::Node(other) = input {
                *other = *positions.get(&current[*other].resource.address)?;
            }
        }
    }
    (node.resource, node.template) = (Arc::clone(&twin.resource), template);
    Some(())
}
