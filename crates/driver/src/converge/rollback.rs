//! The resources of an earlier run, with what history cannot restore taken from the present.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use windlass_engine::{
    Action, Address, Coverage, Failure, FieldPath, Graph, Marked, Node, Plan, Problem, Selector, Step,
};

use super::wanted::redraw;
use crate::blueprint::{Blueprint, GOOGLE};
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

/// The run's resources, and whether they were the whole stack.
pub(super) async fn blueprint(
    session: &Session,
    files: &Files,
    fleet: &Fleet,
    run: u64,
    problems: &mut Vec<Problem>,
) -> Result<(Blueprint, bool), Failure> {
    let snapshot = match session.existing_store().await? {
        Some(store) => store.snapshot(&fleet.name, run).await?,
        None => None,
    };
    let snapshot = snapshot.ok_or_else(|| {
        Problem::error(format!("the store has no resources for run {run} of {}", fleet.name))
            .hint("`windlass history` lists the runs; a destroy, or a run that was killed, keeps none")
    })?;
    let blueprint = redraw(&snapshot, fleet)?;
    let Graph { targets, mut nodes, order } = fleet.graph(blueprint, None).await?;
    let needs_present = |node: &&mut Node| {
        node.coverage == Coverage::Selected && (node.target == GOOGLE || !node.resource.body.secret.is_empty())
    };
    let in_files = std::sync::OnceLock::new();
    let in_files = || {
        in_files.get_or_init(|| {
            let stack = files.load(session).stack;
            Blueprint::sketch(
                &stack,
                &crate::blueprint::Scopes::offline(&stack, &windlass_catalog::Catalog::builtin()),
                &mut Vec::new(),
            )
            .0
        })
    };
    let update = async |node: &mut Node| -> Result<Vec<Problem>, Problem> {
        let address = node.resource.address.clone();
        let provider = &targets[node.target].provider;
        let selector = Selector { group: Some(address.group.clone()), ..(&address).into() };
        // A cluster that cannot be read is reported by the plan; its secrets then come from the files or not at all.
        let live = provider
            .read(&selector)
            .await
            .or_else(|problem| if node.target == GOOGLE { Err(problem) } else { Ok(None) })?;
        let live =
            live.map(|live| if node.target == GOOGLE { serde_json::json!({"spec": live.value}) } else { live.value });
        let body = &mut Arc::make_mut(&mut node.resource).body;
        let mut warnings: Vec<_> = live.iter().filter_map(|live| keep_version(&address, body, live)).collect();
        if !body.secret.is_empty() {
            let declared =
                || in_files().iter().find(|twin| twin.resource.address == address).map(|twin| &twin.resource.body);
            if keep_secrets(body, live.as_ref(), declared) {
                warnings.push(Problem::warning("secret values are not restored: they stay as they are now"));
            } else {
                node.coverage = Coverage::Outside;
                warnings.push(Problem::warning(
                    "it is left alone: history keeps no secret value, and neither the cluster nor the files have it",
                ));
            }
        }
        Ok(warnings.into_iter().map(|warning| warning.about(&address)).collect())
    };
    for warnings in join_all(nodes.iter_mut().filter(needs_present).map(update)).await {
        problems.extend(warnings?);
    }
    for node in
        nodes.iter_mut().filter(|node| node.coverage == Coverage::Selected && !node.resource.body.unknown.is_empty())
    {
        node.coverage = Coverage::Outside;
        problems.push(
            Problem::warning(format!("it is left alone: run {run} never got to write it"))
                .about(&node.resource.address),
        );
    }
    Ok((Blueprint { nodes, order }, !snapshot.partial))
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

/// Fills each secret part from the live resource, or else from the files. Returns whether all were found.
fn keep_secrets<'a>(body: &mut Marked, live: Option<&Value>, declared: impl Fn() -> Option<&'a Marked>) -> bool {
    let recorded = body.value.clone();
    body.secret.iter().all(|path| {
        let now = live.and_then(|live| counterpart(path, &recorded, live).cloned().or_else(|| decoded(path, live)));
        let in_files = || {
            declared()
                .filter(|twin| !twin.has_unknown_at(path))
                .and_then(|twin| counterpart(path, &recorded, &twin.value))
                .cloned()
        };
        now.or_else(in_files).zip(path.get_mut(&mut body.value)).map(|(now, part)| *part = now).is_some()
    })
}

/// What a live Secret holds in `data` for a key that was written in `stringData`.
fn decoded(path: &FieldPath, live: &Value) -> Option<Value> {
    use base64::Engine as _;
    let [Step::Key(field), Step::Key(key)] = &path.0[..] else { return None };
    let encoded = live["data"][key].as_str().filter(|_| field == "stringData")?;
    String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?).ok().map(Value::from)
}

/// The same field in another version of the document. List items are matched by name, so that a value never lands in
/// its neighbour's place.
fn counterpart<'a>(path: &FieldPath, recorded: &Value, other: &'a Value) -> Option<&'a Value> {
    let step = |(recorded, other): (&'_ Value, &'a Value), step: &Step| -> Option<&'a Value> {
        match step {
            Step::Key(key) => other.get(key),
            Step::Index(index) => match recorded[index].get("name") {
                Some(name) => other.as_array()?.iter().find(|item| item["name"] == *name),
                None => {
                    other.get(index).filter(|_| recorded.as_array().map(Vec::len) == other.as_array().map(Vec::len))
                }
            },
        }
    };
    let (mut recorded, mut other) = (recorded, other);
    for next in &path.0 {
        other = step((recorded, other), next)?;
        recorded = FieldPath(vec![next.clone()]).get(recorded)?;
    }
    Some(other)
}

/// A warning about what a rollback makes again without the data that it held.
pub(super) fn lost_data(plan: &Plan) -> Option<Problem> {
    let is_empty_again = |change: &&windlass_engine::Change| {
        change.action == Action::Create && HOLD_DATA.contains(&change.address.kind.as_str())
    };
    let addresses: Vec<_> = plan.changes().filter(is_empty_again).map(|change| change.address.to_string()).collect();
    (!addresses.is_empty()).then(|| {
        Problem::warning(format!("deleted data is not restored; these come back empty: {}", addresses.join(", ")))
    })
}
