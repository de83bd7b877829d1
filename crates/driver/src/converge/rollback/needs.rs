//! Refuses a rollback whose resources need something that it cannot restore.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde_json::Value;
use windlass_engine::{Action, Graph, Plan};
use windlass_model::secrecy::is_secret_object;
use windlass_model::{Address, FieldPath, Problem, Resource};

use super::read_live;

/// The fields of a Pod that name a Secret or a ConfigMap, with its kind.
const POD_REFERENCES: [(&str, &str); 6] = [
    ("secret", "Secret"),
    ("secretRef", "Secret"),
    ("secretKeyRef", "Secret"),
    ("configMap", "ConfigMap"),
    ("configMapRef", "ConfigMap"),
    ("configMapKeyRef", "ConfigMap"),
];

/// An error for each such need. `lost` holds the nodes whose values could not be found.
pub(super) async fn unmet(graph: &Graph, plan: &Plan, lost: &[usize]) -> Vec<Problem> {
    let of_lost = join_all(lost.iter().map(|&node| lost_values(graph, plan, node)));
    let (of_lost, of_outsiders) = futures::join!(of_lost, missing_outsiders(graph, plan));
    of_lost.into_iter().flatten().chain(of_outsiders).chain(lost_claims(graph, plan)).collect()
}

fn refusal(user: &Resource, needed: &Address, hint: &str) -> Problem {
    Problem::error(format!("it needs {needed}, which cannot be restored")).hint(hint).about(&user.address)
}

/// The nodes that the plan writes.
fn written(plan: &Plan) -> impl Iterator<Item = usize> {
    (0..plan.nodes.len()).filter(|&node| plan.nodes[node].decision.change().is_some())
}

/// An error for each workload that would start on an empty volume in place of the one that it had.
fn lost_claims(graph: &Graph, plan: &Plan) -> Vec<Problem> {
    let comes_back_empty = |node: usize| {
        let Resource { address, body, .. } = &*graph.nodes[node].resource;
        address.is("", "PersistentVolumeClaim")
            && plan.nodes[node].decision.change().is_some_and(|change| change.action == Action::Create)
            && ["volumeName", "dataSource", "dataSourceRef"].iter().all(|field| body.value["spec"][field].is_null())
    };
    let hint = "its data was deleted; restore the claim first, or apply the files of that run to start empty";
    let needs = written(plan).flat_map(|user| graph.order.waits(user)).filter(|wait| comes_back_empty(wait.on));
    needs.map(|it| refusal(&graph.nodes[it.dependant].resource, &graph.nodes[it.on].resource.address, hint)).collect()
}

/// An error for each Secret or ConfigMap that a workload would read again, that was never the stack's, and that is gone.
async fn missing_outsiders(graph: &Graph, plan: &Plan) -> Vec<Problem> {
    let mut needs = BTreeMap::new();
    for node in written(plan) {
        let (user, change) = (&*graph.nodes[node].resource, plan.nodes[node].decision.change());
        let is_written = |path: &FieldPath| {
            change.is_some_and(|it| it.action.makes_new() || it.fields.iter().any(|field| field.at.overlaps(path)))
        };
        if ["", "apps", "batch"].contains(&user.address.group.as_str()) {
            pod_references(&user.body.value, FieldPath::default(), &mut |path, kind, name| {
                let address =
                    Address { group: String::new(), kind: kind.into(), name: name.into(), ..user.address.clone() };
                needs.extend(is_written(path).then_some((address, node)));
            });
        }
    }
    // An operator may make it, as from a Certificate that names it.
    let may_make = |other: &Resource, needed: &Address| {
        let is_custom = other.address.group.contains('.') && !other.address.group.ends_with(".k8s.io");
        other.address == *needed
            || (is_custom && other.body.value.to_string().contains(&format!("\"{}\"", needed.name)))
    };
    needs.retain(|needed, _| !graph.nodes.iter().any(|node| may_make(&node.resource, needed)));
    let check = async |(needed, &user): (&Address, &usize)| {
        let live = read_live(plan.reader(graph, graph.nodes[user].target), needed).await;
        let hint = "that run did not make it, and it is gone: create it again first";
        matches!(live, Ok(None)).then(|| refusal(&graph.nodes[user].resource, needed, hint))
    };
    join_all(needs.iter().map(check)).await.into_iter().flatten().collect()
}

/// Visits the place, the kind and the name of each object that a Pod cannot start without.
fn pod_references(value: &Value, path: FieldPath, visit: &mut impl FnMut(&FieldPath, &str, &str)) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pod_references(item, path.join(index), visit);
    }
    for (field, part) in value.as_object().into_iter().flatten() {
        let (path, name) = (path.join(field.as_str()), part["name"].as_str().or(part["secretName"].as_str()));
        match POD_REFERENCES.iter().find(|(known, _)| known == field).zip(name) {
            Some(((_, kind), name)) if part["optional"] != true => visit(&path, kind, name),
            _ => pod_references(part, path, visit),
        }
    }
}

/// An error if a resource that the plan writes needs the node `lost`, and what is live cannot stand in for it.
async fn lost_values(graph: &Graph, plan: &Plan, lost: usize) -> Option<Problem> {
    let (target, resource) = (graph.nodes[lost].target, &*graph.nodes[lost].resource);
    let uses_of = |node: usize| {
        let named = if graph.nodes[node].target == target { uses(&graph.nodes[node].resource, resource) } else { None };
        named.or_else(|| graph.order.waits(node).iter().any(|wait| wait.on == lost).then(|| vec![Use::Whole]))
    };
    let users: Vec<_> = written(plan).filter_map(|node| Some((node, uses_of(node)?))).collect();
    if users.is_empty() {
        return None;
    }
    let live = match read_live(plan.reader(graph, target), &resource.address).await {
        Ok(live) => live,
        Err(problem) => return Some(problem),
    };
    let is_there = |key: &String| live.as_ref().is_some_and(|live| live["data"].get(key).is_some());
    let keys = ["data", "stringData"].iter().filter_map(|field| resource.body.value[field].as_object());
    let keys: Vec<_> = keys.flat_map(|values| values.keys()).collect();
    let is_met = |used: &Use| match used {
        Use::Key(key) => is_there(key),
        Use::Whole => live.is_some() && keys.iter().all(|key| is_there(key)),
    };
    let (user, _) = users.iter().find(|(_, uses)| !uses.iter().all(is_met))?;
    let hint = "its values were not kept: put it back in the files or the cluster, or apply the files of that run";
    Some(refusal(&graph.nodes[*user].resource, &resource.address, hint))
}

/// How much of a resource another one reads.
#[derive(Debug, PartialEq)]
enum Use {
    Whole,
    Key(String),
}

/// What an object cannot do without in a Secret, if it names that Secret. Any kind names one in a field that has
/// "secret" in its name, such as `secretName` and `secretKeyRef`.
fn uses(user: &Resource, secret: &Resource) -> Option<Vec<Use>> {
    let is_in_reach = user.address.scope.is_none() || user.address.scope == secret.address.scope;
    let mut references = Vec::new();
    if is_secret_object(&secret.body.value) && is_in_reach {
        find_references(&user.body.value, "", &secret.address.name, &mut references);
    }
    let required = references.iter().filter(|reference| reference["optional"] != true);
    let key = |holder: &Value| holder["key"].as_str().map_or(Use::Whole, |key| Use::Key(key.into()));
    let uses = required.flat_map(|reference| match reference["items"].as_array() {
        Some(items) => items.iter().map(key).collect(),
        None => vec![key(reference)],
    });
    (!references.is_empty()).then(|| uses.collect())
}

fn find_references<'v>(value: &'v Value, field: &str, name: &str, found: &mut Vec<&'v Value>) {
    let is_about_secrets = |field: &str| field.to_lowercase().contains("secret");
    match value {
        Value::Array(items) => items.iter().for_each(|item| find_references(item, field, name, found)),
        Value::Object(map) => {
            let names_it = |(key, value): (&String, &Value)| {
                value == name && (is_about_secrets(key) || (key == "name" && is_about_secrets(field)))
            };
            found.extend(map.iter().any(names_it).then_some(value));
            map.iter().for_each(|(key, value)| find_references(value, key, name, found));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use windlass_model::Origin;

    use super::*;

    #[test]
    fn any_kind_may_name_a_secret_or_some_of_its_keys() {
        let resource = |body: Value| Resource {
            address: Address::new("", "Secret", Some("shop"), "db"),
            body: std::sync::Arc::new(body.into()),
            origin: Origin::default(),
        };
        let used = |body| uses(&resource(body), &resource(json!({"apiVersion": "v1", "kind": "Secret"})));
        assert_eq!(used(json!({"tls": [{"secretName": "db"}]})), Some(vec![Use::Whole]));
        assert_eq!(used(json!({"secretKeyRef": {"name": "db", "key": "a"}})), Some(vec![Use::Key("a".into())]));
        assert_eq!(used(json!({"secretRef": {"name": "db", "optional": true}})), Some(vec![]));
        assert_eq!(used(json!({"containers": [{"name": "db"}]})), None);
    }
}
