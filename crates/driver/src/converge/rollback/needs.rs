//! Refuses a rollback whose resources need something that it cannot restore.

use serde_json::Value;
use windlass_engine::secrecy::is_secret_object;
use windlass_engine::{Graph, Plan, Problem, Resource};

use super::read_live;

/// An error if a resource that the plan writes needs the node `lost`, and what is live cannot stand in for it.
pub(super) async fn check(graph: &Graph, plan: &Plan, lost: usize) -> Option<Problem> {
    let (target, resource) = (graph.nodes[lost].target, &*graph.nodes[lost].resource);
    let uses_of = |node: usize| {
        let named = if graph.nodes[node].target == target { uses(&graph.nodes[node].resource, resource) } else { None };
        named.or_else(|| graph.order.waits(node).iter().any(|wait| wait.on == lost).then(|| vec![Use::Whole]))
    };
    let written = (0..graph.nodes.len()).filter(|&node| plan.nodes[node].fate.change().is_some());
    let users: Vec<_> = written.filter_map(|node| Some((node, uses_of(node)?))).collect();
    if users.is_empty() {
        return None;
    }
    let live = match read_live(&*graph.targets[target].provider, &resource.address).await {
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
    let problem = Problem::error(format!("it needs {}, which cannot be restored", resource.address)).hint(
        "history keeps no secret value: put that back in the files or in the cluster, or apply the files of that run",
    );
    Some(problem.about(&graph.nodes[*user].resource.address))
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
    use windlass_engine::{Address, Origin};

    use super::*;

    #[test]
    fn any_kind_may_name_a_secret_or_some_of_its_keys() {
        let resource = |body: Value| Resource {
            address: Address::new("", "Secret", Some("shop"), "db"),
            body: body.into(),
            origin: Origin::default(),
        };
        let used = |body| uses(&resource(body), &resource(json!({"apiVersion": "v1", "kind": "Secret"})));
        assert_eq!(used(json!({"tls": [{"secretName": "db"}]})), Some(vec![Use::Whole]));
        assert_eq!(used(json!({"secretKeyRef": {"name": "db", "key": "a"}})), Some(vec![Use::Key("a".into())]));
        assert_eq!(used(json!({"secretRef": {"name": "db", "optional": true}})), Some(vec![]));
        assert_eq!(used(json!({"containers": [{"name": "db"}]})), None);
    }
}
