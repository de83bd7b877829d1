//! Waiting for readiness and for deletion, with real controllers and simulated Nodes.

use std::process::Stdio;

use serde_json::{Value, json};
use windlass_testkit::{Cluster, Identity, Version, cluster_with_nodes, eventually};

use crate::harness::{Project, Ran};

fn cluster() -> &'static Cluster {
    cluster_with_nodes()
}

fn template(name: &str) -> Value {
    json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": "app:1"}]}})
}

fn workload(kind: &str, name: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name)});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn job(name: &str) -> Value {
    let mut template = template(name);
    template["spec"]["restartPolicy"] = json!("Never");
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": template}})
}

fn stack(prefix: &str, objects: &[Value]) -> (Project, String) {
    let (project, namespace) = Project::on(cluster(), prefix);
    project.write("app.json", &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    (project, namespace)
}

/// A user who may do anything in one namespace, and nothing outside it.
fn tenant(namespace: &str) -> Identity {
    let user = cluster().new_user();
    let (role, subject) =
        (json!({"kind": "ClusterRole", "name": "cluster-admin"}), json!({"kind": "User", "name": user.name}));
    let binding = json!({"metadata": {"name": "tenant"}, "roleRef": role, "subjects": [subject]});
    cluster().create(&format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings"), &binding);
    user
}

#[test]
fn many_deployments_share_one_watch() {
    let deployments: Vec<_> = (0..8).map(|number| workload("Deployment", &format!("web-{number}"))).collect();
    let (project, namespace) = stack("shared-watch", &deployments);
    let (user, mark) = (cluster().new_admin(), cluster().audit_mark());
    project.with_env("KUBECONFIG", &user.kubeconfig).run("apply --yes").succeeds();
    let live = cluster().get(&format!("/apis/apps/v1/namespaces/{namespace}/deployments")).unwrap();
    assert!(live["items"].as_array().unwrap().iter().all(|it| it["status"]["availableReplicas"] == 1));
    let requests = cluster().requests_since(mark, &user.name);
    let count = |verb: &str| requests.iter().filter(|it| it.resource == "deployments" && it.verb == verb).count();
    assert_eq!(count("watch"), 1, "{requests:#?}");
    assert!(count("get") < deployments.len(), "{requests:#?}");
}

#[test]
fn every_kind_becomes_ready_for_a_user_with_one_namespace() {
    let mut vanishing = job("vanishing");
    vanishing["spec"]["ttlSecondsAfterFinished"] = json!(0);
    let balancer = json!({"type": "LoadBalancer", "ports": [{"port": 80}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": balancer});
    let objects = [workload("StatefulSet", "db"), workload("DaemonSet", "agent"), job("migrate"), vanishing, service];
    let (project, namespace) = stack("tenant-wait", &objects);
    project.with_env("KUBECONFIG", tenant(&namespace).kubeconfig).run("apply --yes").succeeds();
    let status = |api: &str, rest: &str| {
        cluster().get(&format!("{api}/namespaces/{namespace}/{rest}")).unwrap()["status"].take()
    };
    assert_eq!(status("/apis/apps/v1", "statefulsets/db")["readyReplicas"], 1);
    assert_eq!(status("/apis/apps/v1", "daemonsets/agent")["numberAvailable"], 3);
    assert_eq!(status("/apis/batch/v1", "jobs/migrate")["succeeded"], 1);
    assert!(status("/api/v1", "services/web")["loadBalancer"]["ingress"].is_array());
}

#[test]
fn a_claim_that_waits_for_its_first_consumer_is_not_waited_for() {
    let class = json!({"metadata": {"name": "late"}, "provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer"});
    cluster().create("/apis/storage.k8s.io/v1/storageclasses", &class);
    let spec = json!({"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec});
    let (project, namespace) = stack("late-claim", &[claim]);
    project.run("apply --yes --timeout 60s").succeeds();
    // This user cannot read the class, and learns the same from the claim's events.
    project.with_env("KUBECONFIG", tenant(&namespace).kubeconfig).run("apply --yes --timeout 60s").succeeds();
    let live = cluster().get(&format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/data")).unwrap();
    assert_eq!(live["status"]["phase"], "Pending");
}

#[test]
fn a_rollout_past_its_deadline_fails_with_the_pod_its_reason_and_events() {
    let mut deployment = workload("Deployment", "web");
    deployment["spec"]["progressDeadlineSeconds"] = json!(1);
    deployment["spec"]["template"]["spec"]["nodeSelector"] = json!({"no-such": "label"});
    let failed = stack("stuck", &[deployment]).0.run("apply --yes").fails();
    failed
        .says("it is stuck: ProgressDeadlineExceeded")
        .says("Pod web-")
        .says("Unschedulable")
        .says("event: FailedScheduling");
}

#[test]
fn a_failed_job_ends_the_wait_with_its_containers_exit() {
    let mut job = job("migrate");
    job["spec"]["template"]["metadata"]["annotations"] = json!({"sandbox.windlass/fail": "crash"});
    stack("failed-job", &[job])
        .0
        .run("apply --yes")
        .fails()
        .says("it has failed: BackoffLimitExceeded")
        .says("exited with");
}

#[test]
fn a_custom_object_is_waited_for_until_its_controller_says_ready() {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "dials.wait.example"},
        "spec": {
            "group": "wait.example", "scope": "Namespaced", "names": {"kind": "Dial", "plural": "dials"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    });
    let dial = json!({"apiVersion": "wait.example/v1", "kind": "Dial", "metadata": {"name": "one"}});
    let (project, namespace) = stack("conditions", &[definition, dial]);
    let report = |ready: &str| {
        let status = json!({"status": {"conditions": [{"type": "Ready", "status": ready, "reason": "WarmingUp"}]}});
        cluster().patch(&format!("/apis/wait.example/v1/namespaces/{namespace}/dials/one/status"), &status);
    };
    project.run("apply --yes --no-wait").succeeds();
    report("False");
    project.run("apply --yes --timeout 1s").fails().says("not ready after 1s: WarmingUp");
    let (user, mark) = (cluster().new_admin(), cluster().audit_mark());
    let project = project.with_env("KUBECONFIG", &user.kubeconfig);
    let apply = project.command(&["apply", "--yes"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let watching =
        || cluster().requests_since(mark, &user.name).iter().any(|it| it.verb == "watch" && it.resource == "dials");
    eventually("the apply watches", watching);
    report("True");
    Ran::from(apply.wait_with_output().unwrap()).succeeds();
}

#[test]
fn a_stuck_deletion_names_the_finalizer() {
    let metadata = json!({"name": "held", "finalizers": ["example.com/backup"]});
    let (project, namespace) = stack("held", &[json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})]);
    project.run("apply --yes").succeeds();
    project.run("destroy --yes --timeout 1s").fails().says("held by the finalizer example.com/backup");
    cluster()
        .patch(&format!("/api/v1/namespaces/{namespace}/configmaps/held"), &json!({"metadata": {"finalizers": null}}));
    project.run("destroy --yes").succeeds();
}

#[test]
fn an_api_service_that_nothing_serves_fails_with_its_reason_and_can_be_destroyed() {
    // It would spoil discovery for every other test on a shared cluster.
    let cluster = Cluster::start_without_controllers(Version::V1_34);
    let (project, namespace) = Project::on(&cluster, "aggregated");
    let spec = json!({
        "group": "tills.example.com",
        "version": "v1",
        "service": {"namespace": namespace, "name": "tills"},
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    });
    let metadata = json!({"name": "v1.tills.example.com"});
    let api =
        json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": spec});
    project.write("api.json", &api.to_string()).run("apply --yes --no-wait").succeeds();
    let path = "/apis/apiregistration.k8s.io/v1/apiservices/v1.tills.example.com";
    eventually("it is judged", || cluster.get(path).unwrap()["status"]["conditions"][0].is_object());
    project.edit("api.json", "100", "200").run("apply --yes --timeout 3s").fails().says("ServiceNotFound");
    project.run("destroy --yes").succeeds();
    assert_eq!(cluster.get(path), None);
}

/// A stack with a CRD that has a status, a Gauge, and a ConfigMap that waits for it. Returns the Gauge's path too.
fn gauge_with_a_dependant(prefix: &str) -> (Project, String, String) {
    let (project, namespace) = Project::on(cluster(), prefix);
    let group = format!("{namespace}.example");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("gauges.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Gauge", "plural": "gauges"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    });
    let gauge = json!({"apiVersion": format!("{group}/v1"), "kind": "Gauge", "metadata": {"name": "one"}});
    let metadata = json!({"name": "after", "annotations": {"windlass/depends-on": "Gauge/one"}});
    let after = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"take": "first"}});
    project.write(
        "app.json",
        &json!({"apiVersion": "v1", "kind": "List", "items": [definition, gauge, after]}).to_string(),
    );
    let path = format!("/apis/{group}/v1/namespaces/{namespace}/gauges/one");
    (project, namespace, path)
}

#[test]
#[ignore = "slow: sits out a time limit"]
fn a_silent_controller_is_given_time_once_and_a_refusal_holds_dependants_back() {
    let (project, namespace, gauge) = gauge_with_a_dependant("silent");
    let after = || cluster().get(&format!("/api/v1/namespaces/{namespace}/configmaps/after"));
    project.run("apply --yes --timeout 3s").fails().says("no controller has reported on it");
    assert_eq!(after(), None);
    project.run("apply --yes").succeeds();
    project.edit("app.json", "first", "second").run("apply --yes --timeout 3s").succeeds().never_says("no controller");

    let refusal = json!([{"type": "Programmed", "status": "False", "reason": "NoAddress"}]);
    cluster().patch(&format!("{gauge}/status"), &json!({"status": {"conditions": refusal}}));
    project.edit("app.json", "second", "third").run("apply --yes --timeout 1s").fails().says("NoAddress");
    assert_eq!(after().unwrap()["data"]["take"], "second");
}

#[test]
fn health_says_when_a_kind_is_ready_and_when_it_has_failed() {
    let (project, namespace, gauge) = gauge_with_a_dependant("health");
    let rule = |ready: &str| {
        let row = format!("{{kind: Gauge.{namespace}.example, ready: \"{ready}\", failed: \"status.level < 0\"}}");
        project.write("windlass.yaml", &format!("name: {namespace}\nnamespace: {namespace}\nhealth: [{row}]\n"))
    };
    let report = |level: i64| cluster().patch(&format!("{gauge}/status"), &json!({"status": {"level": level}}));
    rule("staus.level >= 2").run("validate").fails().says("did you mean `status`?");
    rule("status.level >= 2").run("apply --yes --timeout 1s").fails().says("`status.level >= 2` has no answer yet");
    report(1);
    project.run("plan --out ../plan.json").succeeds();
    project.run("apply --plan ../plan.json --yes --timeout 1s").fails().says("`status.level >= 2` is false");
    report(-1);
    project.run("status").says("`status.level < 0` is true");
    report(2);
    project.run("apply --yes").succeeds();
}
