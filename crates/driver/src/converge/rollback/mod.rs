//! The resources of an earlier run, with what history cannot restore taken from the present.

mod needs;
mod secrets;
mod sites;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use serde_json::{Value, json};
use windlass_catalog::Catalog;
use windlass_engine::{
    Action, Change, Coverage, Graph, Node, Plan, PlannedNode, Provider, Recorded, Snapshot, TargetId,
};
use windlass_model::{Address, Failure, FieldPath, Marked, Problem, Resource, Selector};
use windlass_stack::{Extent, Loaded, Stack};
use windlass_store::RunStatus;

use self::sites::Spared;
use super::identity;
use super::wanted::from_snapshot;
use crate::blueprint::{Blueprint, Narrowing, Scopes, restart};
use crate::files::name_of;
use crate::fleet::Fleet;
use crate::{Files, Report, Session};

/// The kinds that come back empty when they are made again.
const HOLD_DATA: [&str; 6] = [
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "VmwareCluster",
    "BareMetalCluster",
];

/// A past run, as far as it can be brought back.
pub(super) struct Rollback {
    pub past: Snapshot,
    spared: Spared,
    /// The nodes whose values cannot be found, and that are not written even if something depends on them.
    lost: Vec<usize>,
    /// The sites where one of those lives on as it is, and may still need what the past run did not have.
    unpruned: BTreeSet<Option<String>>,
    present: PresentFiles,
}

/// The resources of the files, read only if they are needed, since that runs the stack's commands.
struct PresentFiles {
    session: Arc<Session>,
    files: Files,
    resources: OnceLock<HashMap<Address, Arc<Resource>>>,
}

impl PresentFiles {
    fn body(&self, address: &Address) -> Option<&Marked> {
        let resources = self.resources.get_or_init(|| {
            let Loaded { stack, documents, .. } = windlass_sources::blocking::load(&self.files.options(&self.session));
            let scopes = Scopes::offline(&documents, &Catalog::builtin());
            let (nodes, _) = Blueprint::build_partial(&stack, documents, &scopes, &mut Vec::new());
            nodes.into_iter().map(|node| (node.resource.address.clone(), node.resource)).collect()
        });
        resources.get(address).map(|resource| &*resource.body)
    }
}

impl Rollback {
    /// Reads a run from the store. What it has to leave out goes into the report.
    pub async fn to(
        run: u64,
        session: &Arc<Session>,
        files: &Files,
        stack: &Stack,
        narrowing: &Narrowing,
        report: &mut Report,
    ) -> Result<Self, Failure> {
        if stack.extent == Extent::Narrowed {
            let problem = Problem::error("a path cannot narrow a rollback, as history does not keep the files");
            return Err(problem.hint("give the stack's folder, and narrow it with --target or --cluster").into());
        }
        let (mut past, status) = recorded(session, &name_of(stack)?, run).await?;
        report.add(sites::follow_entries(&mut past, &stack.clusters));
        let spared = Spared::new(&past, status == RunStatus::Succeeded, &stack.clusters);
        past.resources.iter_mut().for_each(|it| it.outside |= spared.contains(it.site.as_deref()));
        let covers = narrowing.covers_site(&stack.clusters);
        let problems = spared.problems(run, &covers);
        let has_work = past.resources.iter().any(|it| !it.outside && covers(it.site.as_deref()));
        if !has_work && problems.iter().any(Problem::is_error) {
            return Err(Failure(problems));
        }
        report.add(problems);
        let present = PresentFiles { session: session.clone(), files: files.clone(), resources: OnceLock::new() };
        Ok(Self { past, spared, lost: Vec::new(), unpruned: BTreeSet::new(), present })
    }

    /// The run's resources, with what history does not keep filled in.
    pub async fn blueprint(&mut self, fleet: &Fleet, problems: &mut Vec<Problem>) -> Result<Blueprint, Failure> {
        let Graph { targets, mut nodes, order } = fleet.graph(from_snapshot(&self.past, fleet)?, None).await?;
        let update = async |node: &mut Node| match node.coverage {
            Coverage::Selected => bring_up_to_date(node, &*targets[node.target].provider, &self.present).await,
            _ => Ok(Vec::new()),
        };
        let results = join_all(nodes.iter_mut().map(update)).await;
        for (position, (node, result)) in nodes.iter_mut().zip(results).enumerate() {
            let warnings = result.unwrap_or_else(|Unrestorable { reason, is_in_use }| {
                node.coverage = Coverage::Outside;
                self.unpruned.extend(is_in_use.then(|| node.site.clone()));
                let so = if is_in_use { ", and nothing is pruned beside it" } else { "" };
                vec![Problem::warning(format!("it is left alone{so}: {reason}"))]
            });
            problems.extend(warnings.into_iter().map(|warning| warning.about(&node.resource.address)));
            let body = &node.resource.body;
            let is_incomplete = !(body.secret.is_empty() && body.unknown.is_empty());
            self.lost.extend((node.coverage == Coverage::Outside && is_incomplete).then_some(position));
        }
        restart::relink(&mut nodes)?;
        Ok(Blueprint { nodes, order })
    }

    /// Takes out of a narrowed graph what must not be touched, whatever depends on it.
    pub fn confine(&self, graph: &mut Graph) {
        for (position, node) in graph.nodes.iter_mut().enumerate() {
            if self.lost.binary_search(&position).is_ok() || self.spared.contains(node.site.as_deref()) {
                node.coverage = Coverage::Outside;
            }
        }
        for target in &mut graph.targets.clusters {
            target.selected &= !self.spared.contains(target.site.as_deref());
        }
    }

    /// Whether it may remove what the past run did not have. Only the files can bring a Secret's values back.
    pub fn may_prune(&self, address: &Address, site: Option<&str>) -> bool {
        !self.spared.contains(site)
            && !self.unpruned.contains(&site.map(str::to_owned))
            && (!address.is("", "Secret") || self.present.body(address).is_some())
    }

    /// What is wrong with the plan, or worth knowing, because it is a rollback's.
    pub async fn review(&self, graph: &Graph, plan: &Plan) -> Vec<Problem> {
        let mut problems = identity::others(graph, plan, &self.past.reached);
        problems.extend(needs::unmet(graph, plan, &self.lost).await);
        problems.extend(old_references(&self.past, plan).into_iter().chain(lost_data(plan)));
        problems
    }
}

/// What the store kept of a run, and how the run ended.
async fn recorded(session: &Session, stack: &str, run: u64) -> Result<(Snapshot, RunStatus), Problem> {
    let found = match session.existing_store().await? {
        Some(store) => store.snapshot(stack, run).await?.zip(store.run(stack, run).await?.map(|run| run.status)),
        None => None,
    };
    found.ok_or_else(|| {
        Problem::error(format!("the store has no resources for run {run} of {stack}"))
            .hint("`windlass history` lists the runs; a destroy, or a run that was killed, keeps none")
    })
}

/// Why a resource cannot be brought back.
struct Unrestorable {
    reason: String,
    /// Whether it may be there in a later form, which names other resources.
    is_in_use: bool,
}

/// Puts in what a rollback cannot restore, and returns a warning for each such thing.
async fn bring_up_to_date(
    node: &mut Node,
    provider: &dyn Provider,
    present: &PresentFiles,
) -> Result<Vec<Problem>, Unrestorable> {
    let resource = Arc::make_mut(&mut node.resource);
    let (address, body) = (&resource.address, Arc::make_mut(&mut resource.body));
    let is_secret = address.is("", "Secret");
    let unrestorable =
        |reason: &str, may_exist| Unrestorable { reason: reason.into(), is_in_use: may_exist && !is_secret };
    restart::unmark(body);
    if !body.unknown.is_empty() {
        return Err(unrestorable("that run never got to write it", true));
    }
    if node.target != TargetId::Platform && body.secret.is_empty() && !is_secret {
        return Ok(Vec::new());
    }
    let live = read_live(provider, address).await.map_err(|problem| unrestorable(&problem.message, true))?;
    let live = live.map(|live| if node.target == TargetId::Platform { json!({"spec": live}) } else { live });
    let mut warnings: Vec<_> = live.iter().filter_map(|live| keep_version(address, body, live)).collect();
    let has_secrets = !body.secret.is_empty();
    if !secrets::fill(body, live.as_ref(), || present.body(address)) {
        let reason = "history keeps no secret value, and neither the cluster nor the files have it";
        return Err(unrestorable(reason, live.is_some()));
    }
    let keeps_keys = live.filter(|_| is_secret).is_some_and(|live| secrets::keep_later_keys(body, &live));
    if has_secrets || keeps_keys {
        warnings.push(Problem::warning("secret values are not restored: they stay as they are now"));
    }
    Ok(warnings)
}

async fn read_live(provider: &dyn Provider, address: &Address) -> Result<Option<Value>, Problem> {
    let selector = Selector { group: Some(address.group.clone()), ..address.into() };
    Ok(provider.read(&selector).await?.map(|live| live.value))
}

/// A cluster's or a pool's version never goes back.
fn keep_version(address: &Address, body: &mut Marked, live: &Value) -> Option<Problem> {
    let path = FieldPath::keys(["spec", windlass_google::version_field(address)?]);
    let now = path.get(live)?.as_str()?;
    let then = path.get_mut(&mut body.value).filter(|then| *then != now)?;
    let warning = Problem::warning(format!("the version is not restored: it stays {now}, and was {}", then.as_str()?));
    *then = now.into();
    Some(warning)
}

/// A warning about what a rollback makes again without the data that it held.
fn lost_data(plan: &Plan) -> Option<Problem> {
    let is_empty_again =
        |change: &&Change| change.action == Action::Create && HOLD_DATA.contains(&change.address.kind.as_str());
    let addresses: Vec<_> = plan.changes().filter(is_empty_again).map(|change| change.address.to_string()).collect();
    (!addresses.is_empty()).then(|| {
        Problem::warning(format!("deleted data is not restored; these come back empty: {}", addresses.join(", ")))
    })
}

/// A warning about the values that a rollback writes as they once were in other resources, which may have changed since.
fn old_references(past: &Snapshot, plan: &Plan) -> Option<Problem> {
    let writes_one = |(recorded, node): &(&Recorded, &PlannedNode)| {
        let Some(change) = node.decision.change() else { return false };
        let is_written =
            |path: &FieldPath| change.action.makes_new() || change.fields.iter().any(|it| it.at.overlaps(path));
        recorded.referred.iter().any(is_written)
    };
    let resources = past.resources.iter().zip(&plan.nodes).filter(writes_one);
    let addresses: Vec<_> = resources.map(|(recorded, _)| recorded.address.to_string()).collect();
    (!addresses.is_empty()).then(|| {
        Problem::warning(format!(
            "values from `ref` and `lookup` are restored as they were then: {}",
            addresses.join(", ")
        ))
        .hint("if what they came from has been made again since, apply the files of that run instead")
    })
}
