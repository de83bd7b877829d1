//! A stack with a namespace and a user of its own on a shared cluster, and sample objects for it.

use std::ops::Deref;

use serde_json::{Value, json};
use windlass_testkit::{AuditEntry, Cluster, FaultProxy, Identity};

use crate::harness::{Project, Ran};

pub struct Lab<'c> {
    project: Project,
    pub cluster: &'c Cluster,
    /// The stack's name, and its namespace's.
    pub name: String,
    pub user: Identity,
}

impl Deref for Lab<'_> {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl<'c> Lab<'c> {
    pub fn new() -> Self {
        Self::on(windlass_testkit::cluster())
    }

    pub fn on(cluster: &'c Cluster) -> Self {
        Self::acting_as(cluster, cluster.new_admin())
    }

    pub fn acting_as(cluster: &'c Cluster, user: Identity) -> Self {
        let (project, name) = Project::on(cluster, "lab");
        Self { project: project.with_env("KUBECONFIG", &user.kubeconfig), cluster, name, user }
    }

    /// Sends the stack's requests through a proxy from now on.
    pub fn proxied(self) -> (Self, FaultProxy) {
        let proxy = FaultProxy::for_cluster(self.cluster);
        let project = self.project.with_env("KUBECONFIG", proxy.kubeconfig(&self.user.token));
        (Self { project, ..self }, proxy)
    }

    /// Makes these objects the whole of the stack's files.
    pub fn declare<'v>(&self, objects: impl IntoIterator<Item = &'v Value>) -> &Self {
        let documents: Vec<_> = objects.into_iter().map(|object| format!("{object:#}")).collect();
        self.write("objects.yaml", &documents.join("\n---\n"));
        self
    }

    #[track_caller]
    pub fn apply(&self, flags: &str) -> Ran {
        self.run(&format!("apply --yes --no-wait {flags}")).succeeds()
    }

    /// An apply that must fail before any write.
    #[track_caller]
    pub fn refused(&self, flags: &str) -> Ran {
        let (ran, requests) = self.audited(&format!("apply --yes --no-wait {flags}"));
        let beyond_the_lock = writes(requests).into_iter().find(|write| write.resource != "leases");
        assert_eq!(beyond_the_lock, None, "{}", ran.output());
        ran.fails()
    }

    /// A plan that must have changes, and write nothing.
    #[track_caller]
    pub fn plan(&self) -> Ran {
        let (ran, requests) = self.audited("plan --detailed-exitcode -o json");
        assert_eq!(writes(requests), []);
        ran.exits(2)
    }

    /// Checks that neither kind of plan has anything to do.
    #[track_caller]
    pub fn is_settled(&self) {
        self.run("plan --detailed-exitcode").succeeds();
        self.run("plan --detailed-exitcode --thorough").succeeds();
    }

    pub fn audited(&self, line: &str) -> (Ran, Vec<AuditEntry>) {
        let mark = self.cluster.audit_mark();
        let ran = self.run(line);
        (ran, self.cluster.requests_since(mark, &self.user.name))
    }

    /// The API path of an object's kind. The sample objects' kinds all have regular plurals.
    pub fn collection(&self, object: &Value) -> String {
        let (api_version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        let root = if api_version == "v1" { "api" } else { "apis" };
        let is_global = kind.starts_with("Cluster") || ["Namespace", "CustomResourceDefinition"].contains(&kind);
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&self.name);
        let scope = if is_global { String::new() } else { format!("/namespaces/{namespace}") };
        format!("/{root}/{api_version}{scope}/{}s", kind.to_lowercase())
    }

    pub fn url(&self, object: &Value) -> String {
        format!("{}/{}", self.collection(object), object["metadata"]["name"].as_str().unwrap())
    }

    /// The live object, or null.
    pub fn live(&self, object: &Value) -> Value {
        self.cluster.get(&self.url(object)).unwrap_or_default()
    }

    /// Creates an object as some other manager.
    pub fn create_as(&self, manager: &str, object: &Value) -> Value {
        self.cluster.create(&format!("{}?fieldManager={manager}", self.collection(object)), object)
    }

    /// Edits an object as the manager `ana`, with a merge patch or a JSON patch.
    pub fn meddle(&self, object: &Value, patch: Value) {
        let media_type = if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        let path = format!("{}?fieldManager=ana", self.url(object));
        self.cluster.request("PATCH", &path, Some((media_type, &patch))).unwrap();
    }

    pub fn scale(&self, workload: &Value, replicas: u64) {
        let path = format!("{}/scale?fieldManager=ana", self.url(workload));
        self.cluster.patch(&path, &json!({"spec": {"replicas": replicas}}));
    }

    pub fn delete(&self, object: &Value) {
        self.cluster.request("DELETE", &self.url(object), None).unwrap();
    }

    pub fn inventory(&self) -> Value {
        self.live(&config_map(&format!("windlass-{}", self.name), json!({})))
    }

    pub fn lease(&self) -> Value {
        object("coordination.k8s.io/v1", "Lease", &format!("windlass-{}", self.name), json!({}))
    }
}

pub fn writes(requests: Vec<AuditEntry>) -> Vec<AuditEntry> {
    requests.into_iter().filter(AuditEntry::is_write).collect()
}

/// The paths of the fields in a JSON report's first change.
pub fn paths(ran: &Ran) -> Vec<String> {
    let report = ran.json();
    let fields = report["changes"][0]["fields"].as_array().unwrap();
    fields.iter().map(|field| field["path"].as_str().unwrap().to_owned()).collect()
}

/// A copy with the value at a JSON pointer set, or removed if it is null.
pub fn with(object: &Value, pointer: &str, value: impl Into<Value>) -> Value {
    let (mut object, value) = (object.clone(), value.into());
    let (parents, key) = pointer.rsplit_once('/').unwrap();
    let parent = parents.split('/').skip(1).fold(&mut object, |parent, key| match key.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[key],
    });
    let key = key.replace("~1", "/");
    if value.is_null() {
        parent.as_object_mut().unwrap().shift_remove(&key);
    } else {
        parent[key] = value;
    }
    object
}

pub const POD: &str = "/spec/template/spec";
pub const CONTAINER: &str = "/spec/template/spec/containers/0";

pub fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    object.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    object
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

pub fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"data": data}))
}

pub fn secret(name: &str, values: Value) -> Value {
    object("v1", "Secret", name, json!({"stringData": values}))
}

pub fn service(name: &str) -> Value {
    object("v1", "Service", name, json!({"spec": {"selector": {"app": name}, "ports": [{"port": 80}]}}))
}

pub fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

pub fn workload(kind: &str, name: &str) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"containers": [{"name": "main", "image": "app:1", "ports": [{"containerPort": 80}]}]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    object("apps/v1", kind, name, json!({"spec": spec}))
}

pub fn deployment(name: &str) -> Value {
    workload("Deployment", name)
}

pub fn job(name: &str) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "app:1"}]});
    object("batch/v1", "Job", name, json!({"spec": {"template": {"spec": pod}}}))
}

pub fn role_binding(name: &str, role: &str) -> Value {
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role});
    let rest = json!({"roleRef": role, "subjects": [{"kind": "ServiceAccount", "name": "default"}]});
    object("rbac.authorization.k8s.io/v1", "RoleBinding", name, rest)
}

/// A CRD for Widgets in a group named after the stack, whose `spec` has these properties.
pub fn widgets(stack: &str, properties: Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    let spec = json!({
        "group": format!("{stack}.example.com"),
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    });
    let name = format!("widgets.{stack}.example.com");
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, json!({"spec": spec}))
}

pub fn widget(stack: &str, name: &str, spec: Value) -> Value {
    object(&format!("{stack}.example.com/v1"), "Widget", name, json!({"spec": spec}))
}
