//! The stacks that a cluster holds, found by their inventories.

use serde_json::Value;
use windlass_kube_client::{ApiResource, Client, ListOptions};
use windlass_model::Problem;

use crate::inventory::{self, ID};
use crate::rejection::failed;
use crate::revision::History;

/// What an inventory says of its stack.
pub struct FoundStack {
    /// The stack's name.
    pub name: String,
    /// The namespace of its inventory.
    pub namespace: String,
    /// The entry of `clusters` that this cluster is.
    pub entry: Option<String>,
    /// The kinds of its objects.
    pub kinds: Vec<String>,
    /// The other namespaces that it has objects in.
    pub other_namespaces: Vec<String>,
    /// Its revisions.
    pub history: History,
}

/// The stacks whose inventories are in one namespace or in any. One that cannot be read is a warning.
pub async fn list(client: &Client, namespace: Option<&str>) -> Result<Vec<Result<FoundStack, Problem>>, Problem> {
    let api = ApiResource::new("v1", "ConfigMap", "configmaps", true);
    let options =
        ListOptions { namespace: namespace.map(str::to_owned), labels: Some(ID.into()), ..ListOptions::default() };
    let found = client.list::<Value>(&api, &options).await.map_err(|error| {
        let problem = failed("cannot list the inventories", &error);
        if error.is_forbidden() && namespace.is_none() {
            problem.hint("look in one namespace, with -n")
        } else {
            problem
        }
    })?;
    Ok(found.items.iter().filter(|object| inventory::is_ours(object)).filter_map(read).collect())
}

fn read(object: &Value) -> Option<Result<FoundStack, Problem>> {
    let [name, namespace] = ["name", "namespace"].map(|key| object["metadata"][key].as_str().unwrap_or_default());
    let stack = name.strip_prefix("windlass-")?;
    Some(match inventory::parse(object, &inventory::id_of(name, namespace)) {
        Ok(contents) => Ok(FoundStack {
            name: stack.to_owned(),
            namespace: namespace.to_owned(),
            entry: contents.entry,
            kinds: contents.kinds.iter().map(ToString::to_string).collect(),
            other_namespaces: contents.namespaces.into_iter().collect(),
            history: contents.history,
        }),
        Err((fault, _)) => Err(Problem::warning(format!("ConfigMap/{namespace}/{name} {fault}"))),
    })
}
