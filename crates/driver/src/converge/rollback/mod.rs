//! The resources of an earlier run, with what history cannot restore taken from the present.

mod secrets;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use futures::future::join_all;
use serde_json::{Value, json};
use windlass_catalog::Catalog;
use windlass_engine::{
    Action, Address, Change, Coverage, Failure, FieldPath, Graph, Marked, Node, Plan, PlannedNode, Problem, Provider,
    Recorded, Selector, Snapshot,
};
use windlass_stack::{Extent, Stack};

use super::wanted::redraw;
use crate::blueprint::{Blueprint, GOOGLE, Scopes, restart};
use crate::files::name_of;
use crate::fleet::Fleet;
use crate::{Files, Session};

/// The kinds that come back empty when they are made again.
const HOLD_DATA: [&str; 6] = [
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "VmwareCluster",
    "BareMetalCluster",
];

/// What the store kept of a run.
pub(super) async fn snapshot(
    session: &Session,
    stack: &Stack,
    run: u64,
    problems: &mut Vec<Problem>,
) -> Result<Snapshot, Problem> {
    let name = name_of(stack)?;
    if stack.extent == Extent::Narrowed {
        return Err(Problem::error("a path cannot narrow a rollback, as history does not keep the files")
            .hint("give the stack's folder, and narrow it with --target or --cluster"));
    }
    let snapshot = match session.existing_store().await? {
        Some(store) => store.snapshot(&name, run).await?,
        None => None,
    };
    let mut snapshot = snapshot.ok_or_else(|| {
        Problem::error(format!("the store has no resources for run {run} of {name}"))
            .hint("`windlass history` lists the runs; a destroy, or a run that was killed, keeps none")
    })?;
    let is_retired = |site: &String| !stack.clusters.iter().any(|entry| entry.name == *site);
    let retired: BTreeSet<_> = snapshot.resources.iter().filter_map(|it| it.site.clone().filter(is_retired)).collect();
    if !retired.is_empty() {
        snapshot.retain(|resource| !resource.site.as_ref().is_some_and(is_retired));
        // The entry may only have been renamed, and all of its objects would look like orphans.
        snapshot.partial = true;
        let names = retired.into_iter().collect::<Vec<_>>().join(", ");
        let warning =
            Problem::warning(format!("what is not in `clusters` any more is left out, and nothing is pruned: {names}"));
        problems.push(warning.hint("to bring a site back, put its entry back first"));
    }
    Ok(snapshot)
}

/// The nodes that still hold placeholders, and so must not be made even if something depends on them.
pub(super) fn with_placeholders(blueprint: &Blueprint) -> Vec<usize> {
    let has_placeholders = |node: &Node| {
        let body = &node.resource.body;
        node.coverage == Coverage::Outside && !(body.secret.is_empty() && body.unknown.is_empty())
    };
    (0..blueprint.nodes.len()).filter(|&node| has_placeholders(&blueprint.nodes[node])).collect()
}

/// The run's resources.
pub(super) async fn blueprint(
    session: &Session,
    files: &Files,
    fleet: &Fleet,
    snapshot: &Snapshot,
    problems: &mut Vec<Problem>,
) -> Result<Blueprint, Failure> {
    let Graph { targets, mut nodes, order } = fleet.graph(redraw(snapshot, fleet)?, None).await?;
    let in_files = LazyLock::new(|| {
        let mut stack = files.load(session).stack;
        let scopes = Scopes::offline(&stack, &Catalog::builtin());
        Blueprint::sketch(&mut stack, &scopes, &mut Vec::new()).0
    });
    let declared = |address: &Address| in_files.iter().find(|twin| twin.resource.address == *address);
    let update = async |node: &mut Node| {
        let address = node.resource.address.clone();
        let provider = &*targets[node.target].provider;
        let warnings = bring_up_to_date(node, provider, || Some(&declared(&address)?.resource.body)).await;
        let warnings = warnings.unwrap_or_else(|reason| {
            node.coverage = Coverage::Outside;
            vec![Problem::warning(format!("it is left alone: {reason}"))]
        });
        warnings.into_iter().map(|warning| warning.about(&address)).collect::<Vec<_>>()
    };
    let covered = nodes.iter_mut().filter(|node| node.coverage == Coverage::Selected);
    problems.extend(join_all(covered.map(update)).await.into_iter().flatten());
    restart::relink(&mut nodes)?;
    Ok(Blueprint { nodes, order })
}

/// Puts in what a rollback cannot restore, and returns a warning for each such thing; or says why it cannot be done.
async fn bring_up_to_date<'a>(
    node: &mut Node,
    provider: &dyn Provider,
    declared: impl Fn() -> Option<&'a Marked>,
) -> Result<Vec<Problem>, String> {
    let resource = Arc::make_mut(&mut node.resource);
    let (address, body) = (&resource.address, &mut resource.body);
    restart::unmark(body);
    if !body.unknown.is_empty() {
        return Err("that run never got to write it".into());
    }
    if node.target != GOOGLE && body.secret.is_empty() {
        return Ok(Vec::new());
    }
    let selector = Selector { group: Some(address.group.clone()), ..address.into() };
    let live = provider.read(&selector).await.map_err(|problem| problem.message)?;
    let live = live.map(|live| if node.target == GOOGLE { json!({"spec": live.value}) } else { live.value });
    let mut warnings: Vec<_> = live.iter().filter_map(|live| keep_version(address, body, live)).collect();
    if !secrets::fill(body, live.as_ref(), declared) {
        return Err("history keeps no secret value, and neither the cluster nor the files have it".into());
    }
    if !body.secret.is_empty() {
        warnings.push(Problem::warning("secret values are not restored: they stay as they are now"));
    }
    Ok(warnings)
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
pub(super) fn lost_data(plan: &Plan) -> Option<Problem> {
    let is_empty_again =
        |change: &&Change| change.action == Action::Create && HOLD_DATA.contains(&change.address.kind.as_str());
    let addresses: Vec<_> = plan.changes().filter(is_empty_again).map(|change| change.address.to_string()).collect();
    (!addresses.is_empty()).then(|| {
        Problem::warning(format!("deleted data is not restored; these come back empty: {}", addresses.join(", ")))
    })
}

/// A warning about the values that a rollback writes as they once were in other resources, which may have changed since.
pub(super) fn old_references(past: &Snapshot, plan: &Plan) -> Option<Problem> {
    let writes_one = |(recorded, node): &(&Recorded, &PlannedNode)| {
        let Some(change) = node.fate.change() else { return false };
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
