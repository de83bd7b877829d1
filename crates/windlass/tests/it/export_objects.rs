//! Exporting Kubernetes objects.

use serde_json::Value;
use windlass_testkit::{cluster, eventually};

use crate::harness::Project;

/// Manifests with nothing in them that the server would default, in the order of an export.
const APP: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: flags}, data: {type: ClusterIP}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web}}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      containers:
        - name: app
          image: web:1
          imagePullPolicy: Always
          ports: [{containerPort: 80}, {containerPort: 53, protocol: UDP}]
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          readinessProbe: {httpGet: {path: /, port: 80}, periodSeconds: 5}
      volumes: [{name: flags, configMap: {name: flags}}, {name: scratch, emptyDir: {}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: app, image: web:1}]}
---
{apiVersion: v1, kind: Secret, metadata: {name: keys}, data: {key: aHVudGVyMg==}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
";

fn documents(yaml: &str) -> Vec<Value> {
    windlass_stack::read_text("manifests", yaml).unwrap()
}

fn export_gives_back_what_was_applied(how: &str) {
    let (project, ns) = Project::on(cluster(), "export");
    cluster().kubectl_with_input(&["apply", how, "-n", &ns, "-f", "-"], APP);
    let replica_sets = || cluster().get(&format!("/apis/apps/v1/namespaces/{ns}/replicasets")).unwrap()["items"].take();
    eventually("the controllers have acted", || replica_sets().get(0).is_some());

    project.run(&format!("export Namespace/{ns}")).succeeds().says("masked").never_says("aHVudGVyMg");
    let exported = project.run(&format!("export Namespace/{ns} --show-secrets")).succeeds().stdout;
    let mut expected = documents(APP);
    expected.iter_mut().for_each(|object| object["metadata"]["namespace"] = ns.as_str().into());
    expected.splice(..0, documents(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {ns}}}}}")));
    assert_eq!(documents(&exported), expected, "{exported}");

    let spec = |path: &str| cluster().get(&path.replace("NS", &ns)).unwrap()["spec"].take();
    let specs = || ["/apis/apps/v1/namespaces/NS/deployments/web", "/api/v1/namespaces/NS/services/web"].map(spec);
    let before = specs();
    project.write("app.yaml", &exported).run("apply --yes --adopt --no-wait").succeeds();
    project.run("plan --detailed-exitcode --thorough").succeeds();
    assert_eq!(specs(), before);
    assert_eq!(documents(&project.run(&format!("export Namespace/{ns} --show-secrets")).succeeds().stdout), expected);
}

#[test]
fn a_namespace_from_client_side_kubectl_comes_back_as_written_and_adopts_unchanged() {
    export_gives_back_what_was_applied("--server-side=false");
}

#[test]
fn a_namespace_from_server_side_kubectl_comes_back_as_written_and_adopts_unchanged() {
    export_gives_back_what_was_applied("--server-side");
}

#[test]
fn an_address_that_leads_nowhere_says_why() {
    let (project, ns) = Project::on(cluster(), "export");
    project.run(&format!("export Service/{ns}/none")).fails().says("does not exist");
    project.run("export Service/web").fails().says(&format!("Service/{ns}/web does not exist"));
    project.remove("windlass.yaml").run("export Service/web").fails().says("Service/NAMESPACE/web");
}
