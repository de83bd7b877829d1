//! The tasks that a module can hold, and their metadata.

mod options;
mod original;
mod parameters;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use windlass_catalog::{Catalog, Family, KubeVersion, Method, Node, OperationRef, Shape, builtin};

use self::options::{Options, TEXT, TEXT_OR_HASH};
pub use self::parameters::{Role, roles};

/// The name of the executable that every task runs. Puppet allows no hyphen in it.
pub const ENGINE: &str = "engine";
/// How the name of every Kubernetes operation's task starts.
pub const PREFIX: &str = "swagger_k8s_";

/// Operations that need a protocol upgrade could only ever be refused.
const UPGRADES: [&str; 3] = ["/exec", "/attach", "/portforward"];

pub struct Task {
    pub name: String,
    description: String,
    parameters: Map<String, Value>,
}

impl Task {
    fn new(name: &str, description: &str, options: &[Options]) -> Self {
        let mut task = Self { name: name.into(), description: description.into(), parameters: Map::new() };
        for (name, puppet_type, description) in options.iter().copied().flatten() {
            task.declare(name, puppet_type, options::SENSITIVE.contains(name));
            task.parameters[*name]["description"] = (*description).into();
        }
        task
    }

    fn declare(&mut self, name: &str, puppet_type: &str, sensitive: bool) {
        let mut parameter = json!({"type": format!("Optional[{puppet_type}]")});
        if sensitive {
            parameter["sensitive"] = true.into();
        }
        self.parameters.insert(name.into(), parameter);
    }

    pub fn metadata(&self) -> Value {
        json!({
            "description": self.description,
            "input_method": "stdin",
            "supports_noop": true,
            "implementations": Self::implementations(),
            "parameters": self.parameters,
        })
    }

    /// The first serves remote targets, and the second all others.
    pub fn implementations() -> Value {
        json!([{"name": ENGINE, "remote": true}, {"name": ENGINE}])
    }
}

/// The tasks that every module has.
pub fn general() -> [Task; 3] {
    use options::{APPLY, CALL, CLUSTER, GOOGLE, PATCH, STACK, WAIT};
    [
        Task::new("call", "Run any operation of Kubernetes or GKE On-Prem", &[CALL, PATCH, WAIT, CLUSTER, GOOGLE]),
        Task::new("plan", "Show what applying a stack would change", &[STACK, CLUSTER, GOOGLE]),
        Task::new("apply", "Apply a stack without asking; with noop, plan it", &[STACK, APPLY, CLUSTER, GOOGLE]),
    ]
}

/// The original module's tasks and, with `all`, one for every other current operation.
pub fn for_operations(all: bool) -> Vec<Task> {
    let current = [builtin::kubernetes(KubeVersion::NEWEST), builtin::gke_on_prem()].into_iter().filter(|_| all);
    let current = current.flat_map(|api| api.operations());
    let current = current.filter(|operation| !UPGRADES.iter().any(|suffix| operation.path.ends_with(suffix)));
    let ids: BTreeSet<&str> = current.map(|found| found.operation.id.as_str()).chain(original::ids()).collect();
    // A running task looks its operation up in the same way, so the two agree on its parameters.
    let catalog = Catalog::builtin();
    ids.into_iter().filter_map(|id| catalog.operation(id).ok()).map(for_operation).collect()
}

fn for_operation(operation: OperationRef<'_>) -> Task {
    let options: &[Options] = match (operation.api.family(), operation.method) {
        (Family::Kubernetes, Method::Patch) => &[options::CLUSTER, options::PATCH],
        (Family::Kubernetes, _) => &[options::CLUSTER],
        (Family::Google, _) => &[options::GOOGLE, options::WAIT],
    };
    let mut task = Task::new(&operation.task_name(), &describe(operation), options);
    let secrets: &[&str] = match operation.gvk.as_ref().map(|gvk| gvk.kind.as_str()) {
        Some("Secret") => &["body", "data", "stringdata"],
        Some("TokenReview") => &["body", "spec"],
        _ => &[],
    };
    for (name, role) in roles(operation) {
        let puppet_type = match role {
            Role::Argument(parameter) if parameter.repeated => "Variant[String[1], Array]",
            Role::Argument(parameter) => type_of(Node::new(operation.api, &parameter.schema)),
            Role::Field(_, schema) => type_of(schema),
            Role::Body if operation.method == Method::Patch => options::TEXT_OR_STRUCTURE,
            Role::Body => TEXT_OR_HASH,
            // A plan may pass a delete the same hashes as the create before it.
            Role::Ignored => "Data",
        };
        task.declare(&name, puppet_type, secrets.contains(&name.as_str()));
    }
    task
}

/// Text is always accepted, since the original tasks took nothing else.
fn type_of(schema: Node<'_>) -> &'static str {
    match schema.shape() {
        Shape::String => TEXT,
        Shape::Boolean => "Variant[String[1], Boolean]",
        Shape::Integer | Shape::Int64String | Shape::IntOrString => "Variant[String[1], Integer]",
        Shape::Number | Shape::Quantity => "Variant[String[1], Numeric]",
        Shape::List(_) => "Variant[String[1], Array]",
        Shape::Object(_) | Shape::Any | Shape::Ref(_) => TEXT_OR_HASH,
    }
}

fn describe(operation: OperationRef<'_>) -> String {
    let route = format!("{} {}", operation.method, operation.path);
    let verb = match operation.action.as_deref() {
        Some("post") => "Create",
        Some("get") => "Read",
        Some("put") => "Replace",
        Some("patch") => "Patch",
        Some("delete") => "Delete",
        Some("deletecollection") => "Delete each matching",
        Some("list") => "List each",
        Some("watch" | "watchlist") => "Watch",
        _ => return route,
    };
    let Some(gvk) = &operation.gvk else { return route };
    let part =
        operation.path.split_once("{name}/").map(|(_, part)| part).filter(|part| !gvk.kind.eq_ignore_ascii_case(part));
    format!("{verb} {}{}: {route}", gvk.kind, part.map(|part| format!(" {part}")).unwrap_or_default())
}
