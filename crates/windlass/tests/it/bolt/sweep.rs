//! Runs every original task with valid input, and checks what it did to the server. Each write is first run as a noop.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};
use windlass_catalog::{Gvk, KubeVersion, Method, OperationRef, builtin};
use windlass_kube_convert::successors;
use windlass_testkit::{Cluster, Version};

use super::caller::{as_hashes, as_old_strings, contains, file, message, run, server, with};
use super::module::original_tasks;

static SAMPLES: LazyLock<Value> = LazyLock::new(|| {
    windlass_sources::read_file(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/bolt/samples.yaml"),
        &mut Vec::new(),
    )
    .expect("YAML")
    .remove(0)
});

#[test]
#[ignore = "slow: starts old servers"]
fn all_528_tasks_have_their_effect_on_1_17() {
    assert_eq!(sweep(server(Version::V1_17)), (528, 0));
}

#[test]
#[ignore = "slow: a sweep"]
fn on_1_34_499_tasks_have_their_effect_and_29_say_what_replaced_them() {
    assert_eq!(sweep(server(Version::V1_34)), (499, 29));
}

/// How many tasks worked, and how many were refused for having no successor.
fn sweep(cluster: &Cluster) -> (usize, usize) {
    let api = builtin::kubernetes(KubeVersion::BUILT_IN[0]);
    let tasks: Vec<_> = original_tasks().iter().map(|name| api.operation(name).expect("an operation")).collect();
    let namespace = cluster.namespace("sweep");
    let templates: BTreeSet<String> = tasks.iter().map(|task| task.path.clone()).collect();
    let routes = templates.into_iter().filter_map(|path| route_on(cluster, &path).map(|route| (path, route))).collect();
    let mut sweep = Sweep { routes, cluster, namespace, tasks: &tasks, worked: BTreeSet::new() };
    let (live, gone) = tasks.iter().partition::<Vec<&OperationRef<'_>>, _>(|task| sweep.served(&task.path).is_some());
    let mut failed = Vec::new();
    for &task in &live {
        // One kind's failure must not hide the others'.
        let attempt = catch_unwind(AssertUnwindSafe(|| match (task.method, task.gvk.as_ref()) {
            (Method::Get, None) => sweep.discovery(task),
            (Method::Post, Some(gvk)) if !task.path.contains("{name}") && gvk.kind != "Binding" => {
                sweep.collection(task, gvk)
            }
            _ => {}
        }));
        failed.extend(attempt.err().map(|_| task.path.clone()));
    }
    sweep.outside_collections();
    for task in &gone {
        let body = task.body.as_ref().map(|_| json!({}));
        let refusal = message(run(cluster, &task.task_name(), sweep.arguments(task, "any", json!({"body": body}))));
        assert!(refusal.contains("no successor") && refusal.contains("replaced it"), "{}: {refusal}", task.id);
    }
    assert!(failed.is_empty(), "failed: {failed:?}");
    let missed: Vec<_> = live.iter().map(|task| &task.id).filter(|id| !sweep.worked.contains(*id)).collect();
    assert!(missed.is_empty(), "never run: {missed:?}");
    (sweep.worked.len(), gone.len())
}

/// The template at which a server serves the same thing, going by its discovery pages.
fn route_on(cluster: &Cluster, template: &str) -> Option<String> {
    let later = successors(template).into_iter().flat_map(|found| found.routes).map(|route| route.path);
    std::iter::once(template.to_owned()).chain(later).find(|path| {
        let path = path.replace("/namespaces/{namespace}", "").replace("/{name}", "");
        let parts: Vec<_> = path.trim_end_matches('/').split('/').collect();
        let (page, resource) = parts.split_at(parts.len().min(if path.starts_with("/api/") { 3 } else { 4 }));
        cluster.get(&page.join("/")).is_some_and(|page| {
            resource.is_empty() || contains(&page, &json!({"resources": [{"name": resource.join("/")}]}))
        })
    })
}

struct Sweep<'a> {
    /// Each task's path template that the server has a route for, and that route.
    routes: BTreeMap<String, String>,
    cluster: &'a Cluster,
    namespace: String,
    tasks: &'a [OperationRef<'static>],
    worked: BTreeSet<String>,
}

/// One object that the sweep works on.
struct Subject {
    name: String,
    sample: Value,
    object: Value,
    /// Its path template in the task's version, and its path on the server.
    template: String,
    path: String,
}

impl Sweep<'_> {
    fn served(&self, template: &str) -> Option<String> {
        self.routes.get(template).cloned()
    }

    fn task(&self, method: Method, template: &str) -> Option<OperationRef<'static>> {
        let found = self.tasks.iter().find(|task| task.method == method && task.path == template);
        found.copied().filter(|task| self.served(&task.path).is_some())
    }

    fn arguments(&self, task: &OperationRef<'_>, name: &str, parameters: Value) -> Value {
        let in_path = [("name", name), ("namespace", &self.namespace)];
        with(in_path.into_iter().filter(|(key, _)| task.path.contains(&format!("{{{key}}}"))).collect(), parameters)
    }

    fn run(&mut self, task: &OperationRef<'_>, name: &str, parameters: Value) -> Value {
        let result = run(self.cluster, &task.task_name(), self.arguments(task, name, parameters));
        let result = result.unwrap_or_else(|error| panic!("{}: {error}", task.id));
        let moved = self.served(&task.path).as_ref() != Some(&task.path);
        assert!(!moved || result["_warnings"].is_array(), "{} moved with no warning", task.id);
        self.worked.insert(task.id.clone());
        result
    }

    /// The noop must not have the effect, and then the task must. A missing object reads as null.
    fn write(
        &mut self,
        task: &OperationRef<'_>,
        subject: &Subject,
        parameters: Value,
        effect: impl Fn(&Value) -> bool,
    ) {
        self.run(task, &subject.name, with(parameters.clone(), json!({"_noop": true})));
        assert!(!effect(&self.live(subject)), "{} had its effect as a noop", task.id);
        self.run(task, &subject.name, parameters);
        assert!(effect(&self.live(subject)), "{} left {}", task.id, self.live(subject));
    }

    fn live(&self, subject: &Subject) -> Value {
        self.cluster.get(&subject.path).unwrap_or_default()
    }

    fn subject(&self, collection: &str, gvk: &Gvk) -> Subject {
        let id = self.cluster.unique_name("sample");
        let sample = SAMPLES.get(gvk.to_string()).or(SAMPLES.get(&gvk.kind)).expect("a sample").to_string();
        let sample =
            sample.replace("$ID", &id).replace("$NAMESPACE", &self.namespace).replace("$TOKEN", self.cluster.token());
        let sample: Value = serde_json::from_str(&sample).expect("JSON");
        let name = sample["name"].as_str().unwrap_or(&id).to_owned();
        let metadata = json!({"name": name, "labels": {"id": id, "by": "sweep"}});
        let object = with(
            json!({"apiVersion": gvk.api_version(), "kind": gvk.kind, "metadata": metadata}),
            sample["object"].clone(),
        );
        let path =
            format!("{}/{name}", self.served(collection).expect("served").replace("{namespace}", &self.namespace));
        Subject { name, sample, object, template: format!("{collection}/{{name}}"), path }
    }

    fn create(&mut self, task: &OperationRef<'_>, subject: &Subject, parameters: Value) {
        let converted =
            subject.sample.get("converted").filter(|_| self.served(&task.path).as_ref() != Some(&task.path));
        let expected = converted.or(subject.sample.get("stored")).unwrap_or(&subject.sample["object"]);
        self.write(task, subject, parameters, |live| contains(live, expected));
    }

    fn discovery(&mut self, task: &OperationRef<'_>) {
        let expected = self.cluster.get(&self.served(&task.path).expect("served")).expect("a page");
        let reply = self.run(task, "", json!({}));
        // Other tests add groups and resources meanwhile.
        for key in ["kind", "name", "groupVersion", "versions"] {
            assert_eq!(reply[key], expected[key], "{}", task.id);
        }
    }

    /// Takes one kind in one version through its life.
    fn collection(&mut self, create: &OperationRef<'_>, gvk: &Gvk) {
        let first = self.subject(&create.path, gvk);
        if let Some(expected) = first.sample.get("reply") {
            let reply = self.run(create, "", as_old_strings(&first.sample["object"]));
            return assert!(contains(&reply, expected), "{}: {reply}", create.id);
        }
        self.create(create, &first, as_old_strings(&first.object));
        let second = self.subject(&create.path, gvk);
        let body = file(&second.object.to_string());
        self.create(create, &second, json!({"body": body.path()}));

        let selector = json!({"label_selector": format!("by=sweep;id={}", second.object["metadata"]["labels"]["id"].as_str().expect("an id"))});
        let identity = json!({"metadata": {"uid": self.live(&second)["metadata"]["uid"]}});
        let list = self.task(Method::Get, &create.path.replace("/namespaces/{namespace}", ""));
        if let Some(list) = list {
            let items = self.run(&list, "", selector.clone())["items"].take();
            assert!(contains(&items[0], &identity) && items[1].is_null(), "{}: {items}", list.id);
        }
        if let Some(read) = self.task(Method::Get, &second.template) {
            assert!(contains(&self.run(&read, &second.name, json!({})), &identity), "{}", read.id);
        }
        self.replace(&first);
        self.subresources(&first);

        if let Some(delete) = self.task(Method::Delete, &create.path) {
            self.write(&delete, &second, selector, is_deleted);
            assert!(!is_deleted(&self.live(&first)), "{} ignored its selector", delete.id);
        }
        let delete = self.task(Method::Delete, &first.template).expect("a delete");
        self.write(&delete, &first, as_old_strings(&json!({"metadata": first.object["metadata"]})), is_deleted);
    }

    /// The object to send in a replace. It has no resourceVersion.
    fn replacement(&self, subject: &Subject) -> Value {
        let mut object = if subject.sample["from_live"] == true { self.live(subject) } else { subject.object.clone() };
        object["metadata"] =
            with(subject.object["metadata"].clone(), json!({"labels": self.live(subject)["metadata"]["labels"]}));
        object
    }

    fn replace(&mut self, subject: &Subject) {
        let mut object = self.replacement(subject);
        object["metadata"]["labels"]["replaced"] = "yes".into();
        let replace = self.task(Method::Put, &subject.template).expect("a replace");
        self.write(&replace, subject, as_hashes(&object), |live| live["metadata"]["labels"]["replaced"] == "yes");
    }

    fn subresources(&mut self, subject: &Subject) {
        let status = json!({"status": subject.sample["status"]});
        let approved = json!({"status": {"conditions": [{"type": "Approved"}]}});
        let scaled = json!({"spec": {"replicas": 4}});
        let rollback = json!({"rollbackTo": {"revision": 2}});
        let finalized = json!({"spec": {"finalizers": ["example.com/sweep"]}});
        let whole = |part: &Value| with(self.replacement(subject), part.clone());
        for (method, name, body, expected) in [
            (Method::Put, "status", whole(&status), status),
            (Method::Put, "approval", whole(&approved), approved),
            (Method::Put, "finalize", whole(&finalized), finalized),
            (Method::Put, "scale", scaled.clone(), scaled),
            (Method::Post, "rollback", rollback.clone(), json!({"spec": rollback})),
        ] {
            if let Some(task) = self.task(method, &format!("{}/{name}", subject.template)) {
                self.write(&task, subject, as_old_strings(&body), |live| contains(live, &expected));
            }
        }
    }

    /// The tasks that act on an object of another kind or group than their own, or on none that can be created.
    fn outside_collections(&mut self) {
        let binding = json!({"target": {"kind": "Node", "name": "node-1"}});
        let is_bound: fn(&Value) -> bool = |pod| pod["spec"]["nodeName"] == "node-1";
        let is_scaled: fn(&Value) -> bool = |controller| controller["spec"]["replicas"] == 4;
        let dummy_scale = "/apis/extensions/v1beta1/namespaces/{namespace}/replicationcontrollers/{name}/scale";
        for (kind, method, template, body, effect) in [
            ("Pod", Method::Post, "/api/v1/namespaces/{namespace}/bindings", binding.clone(), is_bound),
            ("Pod", Method::Post, "/api/v1/namespaces/{namespace}/pods/{name}/binding", binding, is_bound),
            ("Pod", Method::Post, "/api/v1/namespaces/{namespace}/pods/{name}/eviction", json!({}), is_deleted),
            ("ReplicationController", Method::Put, dummy_scale, json!({"spec": {"replicas": 4}}), is_scaled),
        ] {
            let Some(task) = self.task(method, template) else { continue };
            let collection = format!("/api/v1/namespaces/{{namespace}}/{}s", kind.to_lowercase());
            let subject = self.subject(&collection, &Gvk::new("v1", kind));
            self.cluster.create(&collection.replace("{namespace}", &self.namespace), &subject.object);
            self.write(
                &task,
                &subject,
                as_old_strings(&with(body, json!({"metadata": {"name": subject.name}}))),
                effect,
            );
        }
        let components = self.task(Method::Get, "/api/v1/componentstatuses").expect("a task");
        assert!(contains(&self.run(&components, "", json!({})), &json!({"items": [{"metadata": {"name": "etcd-0"}}]})));
    }
}

/// With no controllers, a finalizer holds an object for ever.
fn is_deleted(live: &Value) -> bool {
    live.is_null() || live["metadata"]["deletionTimestamp"].is_string()
}
