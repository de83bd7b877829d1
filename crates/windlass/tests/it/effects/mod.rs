//! Each prediction beside what the real scheduler and controllers then do, and beside near misses that have none.

mod access;
mod configuration;
mod exposure;
mod gates;
mod pools;
mod rollouts;
mod scheduling;

use serde_json::{Value, json};
use windlass_testkit::{Cluster, cluster_with_nodes, eventually};

use crate::harness::Project;

/// A stack in a namespace of its own, on the cluster where Pods run.
struct Stage {
    cluster: &'static Cluster,
    project: Project,
    namespace: String,
    objects: Vec<Value>,
}

/// The effects of a plan, as in its JSON.
struct Effects(Vec<Value>);

impl Effects {
    fn of(project: &Project, flags: &str) -> Self {
        let report = project.run(&format!("plan -o json {flags}")).succeeds().json();
        Self(report["effects"].as_array().unwrap().clone())
    }

    /// The `pods` of an object's effect of some kind, or 0 if it has no such effect.
    fn pods(&self, kind: &str, name: &str) -> u64 {
        let is_it = |it: &&Value| it["kind"] == kind && it["address"].as_str().unwrap().ends_with(&format!("/{name}"));
        self.0.iter().find(is_it).map_or(0, |effect| effect["pods"].as_u64().unwrap_or(1))
    }

    fn lines(&self, kinds: &str) -> String {
        let line = |it: &Value| format!("{}: {}\n", it["kind"].as_str().unwrap(), it["message"].as_str().unwrap());
        self.0.iter().filter(|it| kinds.is_empty() || kinds.contains(it["kind"].as_str().unwrap())).map(line).collect()
    }
}

impl Stage {
    /// Applies the objects, and waits until they are ready.
    fn new(prefix: &str, objects: impl IntoIterator<Item = Value>) -> Self {
        let cluster = cluster_with_nodes();
        let (project, namespace) = Project::on(cluster, prefix);
        let stage = Self { cluster, project, namespace, objects: objects.into_iter().collect() };
        stage.save();
        stage.project.run("apply --yes").succeeds();
        stage
    }

    /// In an object's text, `HERE` stands for the namespace.
    fn save(&self) {
        let documents: Vec<_> = self.objects.iter().map(|it| it.to_string().replace("HERE", &self.namespace)).collect();
        self.project.write("objects.yaml", &documents.join("\n---\n"));
    }

    fn position(&self, address: &str) -> usize {
        let (kind, name) = address.split_once('/').unwrap();
        self.objects.iter().position(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap()
    }

    fn set(&mut self, address: &str, path: &str, value: Value) -> &mut Self {
        let at = self.position(address);
        self.objects[at] = with(self.objects[at].take(), path, value);
        self
    }

    fn add(&mut self, object: Value) -> &mut Self {
        self.objects.push(object);
        self
    }

    fn remove(&mut self, address: &str) -> &mut Self {
        self.objects.remove(self.position(address));
        self
    }

    fn plan(&self) -> Effects {
        self.save();
        Effects::of(&self.project, "")
    }

    /// Plans, and then applies without waiting.
    fn carry_out(&self) -> Effects {
        let effects = self.plan();
        self.project.run("apply --yes --no-wait --replace --allow-data-loss").succeeds();
        effects
    }

    /// The effects of some kinds, or of all, with a fixed name for the namespace.
    fn told(&self, effects: &Effects, kinds: &str) -> String {
        effects.lines(kinds).replace(&self.namespace, "HERE")
    }

    /// Reads a path below the namespace, such as `apps/v1` and `deployments/web`.
    fn get(&self, version: &str, path: &str) -> Option<Value> {
        let root = if version == "v1" { "api" } else { "apis" };
        self.cluster.get(&format!("/{root}/{version}/namespaces/{}/{path}", self.namespace))
    }

    fn list(&self, version: &str, query: &str) -> Vec<Value> {
        self.get(version, query).unwrap()["items"].as_array().unwrap().clone()
    }

    fn pods(&self, app: &str) -> Vec<Value> {
        self.list("v1", &format!("pods?labelSelector=app%3D{app}"))
    }

    /// Waits until every workload's controller has seen its latest change.
    fn settle(&self) {
        let is_seen = |it: &Value| it["metadata"]["generation"] == it["status"]["observedGeneration"];
        let kinds = ["deployments", "statefulsets", "daemonsets", "replicasets"];
        eventually("the controllers have acted", || {
            kinds.iter().all(|kind| self.list("apps/v1", kind).iter().all(is_seen))
        });
    }
}

impl Drop for Stage {
    /// Its Pods would go on taking room on the shared Nodes.
    fn drop(&mut self) {
        let _ = self.cluster.request("DELETE", &format!("/api/v1/namespaces/{}", self.namespace), None);
    }
}

/// Sets a field by its path, in which `POD` stands for a workload's Pod spec and `MAIN` for its container.
fn with(mut object: Value, path: &str, value: Value) -> Value {
    let path = path.replace("MAIN", "POD.containers.0").replace("POD", "spec.template.spec");
    let place = path.split('.').fold(&mut object, |at, key| match key.parse::<usize>() {
        Ok(index) => &mut at[index],
        Err(_) => &mut at[key],
    });
    *place = value;
    object
}

fn object(version: &str, kind: &str, name: &str, rest: Value) -> Value {
    with(with(with(rest, "apiVersion", version.into()), "kind", kind.into()), "metadata.name", name.into())
}

fn workload(kind: &str, name: &str, replicas: u8) -> Value {
    let pod = json!({"containers": [{"name": "main", "image": "app:1"}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    let workload = object(
        "apps/v1",
        kind,
        name,
        json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}),
    );
    if kind == "DaemonSet" { workload } else { with(workload, "spec.replicas", replicas.into()) }
}

fn deployment(name: &str, replicas: u8) -> Value {
    workload("Deployment", name, replicas)
}

fn service(name: &str) -> Value {
    object("v1", "Service", name, json!({"spec": {"selector": {"app": name}, "ports": [{"port": 80}]}}))
}

fn has_condition(object: &Value, kind: &str, status: &str) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == kind && condition["status"] == status)
}

fn uids(pods: &[Value]) -> Vec<Value> {
    pods.iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
}
