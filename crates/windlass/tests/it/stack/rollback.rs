//! A rollback never makes things worse.

use serde_json::{Value, json};
use windlass_testkit::{cluster, cluster_with_nodes};

use super::samples::{config_map, deployment, drop_kept_secrets, live_value, secret};
use crate::harness::Project;

fn live(path: &str) -> Value {
    cluster().get(path).unwrap_or_default()
}

/// It has no Pods, which would hold up the deletion of what they use.
fn idle_deployment() -> String {
    deployment("web", "").replace("  selector:", "  replicas: 0\n  selector:")
}

#[test]
fn it_does_not_go_back_to_a_run_that_failed() {
    let (project, name) = Project::on(cluster(), "failed");
    project.write("web.yaml", &deployment("web", "")).run("apply --yes --timeout 1s").fails();
    project.edit("web.yaml", "app:1", "app:2").run("apply --yes --no-wait").succeeds();
    project.run("rollback --to 1 --yes --no-wait").fails().says("run 1 did not succeed");
    assert!(live(&format!("/apis/apps/v1/namespaces/{name}/deployments/web"))["spec"].to_string().contains("app:2"));
}

#[test]
fn it_leaves_alone_a_site_that_opened_later_or_that_failed() {
    let (project, name) = Project::on(cluster(), "opened");
    let other = cluster_with_nodes();
    other.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
    let entry = |name: &str, site: &windlass_testkit::Cluster| {
        let read =
            |path: &str| site.kubectl(&["config", "view", "--raw", "--flatten", "-o", &format!("jsonpath={path}")]);
        let [server, user] = ["{.clusters[0].cluster}", "{.users[0].user}"].map(read);
        let context = format!("{{name: {name}, context: {{cluster: {name}, user: {name}}}}}");
        let file =
            format!("clusters: [{{name: {name}, cluster: {server}}}]\nusers: [{{name: {name}, user: {user}}}]\n");
        project.write(&format!("../{name}"), &format!("{file}contexts: [{context}]")).scratch(name)
    };
    let kubeconfigs = std::env::join_paths([entry("old", cluster()), entry("new", other)]).unwrap();
    let project = project.with_env("KUBECONFIG", kubeconfigs);
    let sources = "sources: [{path: a.yaml, cluster: '*'}]\nclusters:\n  old: {context: old}\nnamespace:";
    project.edit("windlass.yaml", "namespace:", sources).write("a.yaml", &config_map("a", "one"));
    project.run("apply --yes").succeeds();
    project.edit("windlass.yaml", "clusters:", "clusters:\n  new: {context: nowhere}").edit("a.yaml", "one", "two");
    project.run("apply --yes").fails();
    project.edit("windlass.yaml", "nowhere", "new").edit("a.yaml", "two", "six").run("apply --yes").succeeds();

    let values = || {
        let theirs = other.get(&format!("/api/v1/namespaces/{name}/configmaps/a")).unwrap();
        json!([live_value(&name, "a"), theirs["data"]["value"]])
    };
    project.run("rollback --to 1 --yes").succeeds().says("did not cover");
    assert_eq!(values(), json!(["one", "six"]));
    project.run("rollback --to 2 --yes").fails().says("did not succeed on new");
    assert_eq!(values(), json!(["two", "six"]));
    project.run("rollback --to 2 --yes --cluster old").succeeds();
}

#[test]
fn it_is_refused_if_a_restored_object_needs_a_secret_that_is_gone() {
    let (project, name) = Project::on(cluster(), "generated");
    for release in ["db-one", "db-two"] {
        let uses = format!("name: main, envFrom: [{{secretRef: {{name: {release}}}}}]");
        project.write("a.yaml", &(secret(release, "otter") + &idle_deployment().replace("name: main", &uses)));
        project.run("apply --yes --no-wait").succeeds();
    }
    drop_kept_secrets(&name);
    project.run("rollback --to 1 --yes --no-wait").fails().says("db-one, which cannot be restored");
    project.run("plan --detailed-exitcode").succeeds();
    assert!(!live(&format!("/api/v1/namespaces/{name}/secrets/db-two")).is_null());
}

#[test]
fn it_drops_no_secret_value_that_nothing_could_bring_back() {
    let (project, name) = Project::on(cluster(), "keys");
    let path = |secret: &str| format!("/api/v1/namespaces/{name}/secrets/{secret}");
    project.write("a.yaml", &secret("db", "otter")).run("apply --yes").succeeds();
    project.write("a.yaml", &(secret("db", "otter") + "  later: lynx\n" + &secret("lost", "x")));
    project.write("b.yaml", &secret("declared", "x")).run("apply --yes").succeeds();
    cluster().patch(&path("db"), &json!({"data": {"theirs": "eA=="}}));
    drop_kept_secrets(&name);

    project.write("a.yaml", &secret("db", "otter")).run("rollback --to 1 --yes").succeeds();
    assert_eq!(live(&path("db"))["data"], json!({"later": "bHlueA==", "theirs": "eA==", "value": "b3R0ZXI="}));
    assert!(!live(&path("lost")).is_null() && live(&path("declared")).is_null());
    project.run("apply --yes").succeeds();
    assert_eq!(live(&path("db"))["data"], json!({"theirs": "eA==", "value": "b3R0ZXI="}));
}

#[test]
fn it_is_refused_if_a_restored_workload_needs_a_deleted_claim_or_someone_elses_object() {
    let (project, name) = Project::on(cluster(), "needs");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, \
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n";
    let volumes = "{volumes: [{name: a, persistentVolumeClaim: {claimName: c}}, {name: b, configMap: {name: theirs}}, \
                   {name: c, secret: {secretName: spare, optional: true}}], containers";
    project.write("a.yaml", &format!("{claim}{}", idle_deployment().replace("{containers", volumes)));
    project.run("apply --yes --no-wait").succeeds();
    project.write("a.yaml", &idle_deployment()).run("apply --yes --no-wait --allow-data-loss").succeeds();
    windlass_testkit::eventually("the claim is gone", || {
        live(&format!("/api/v1/namespaces/{name}/persistentvolumeclaims/c")).is_null()
    });
    let refused = project.run("rollback --to 1 --yes --no-wait").fails().never_says("needs Secret");
    refused.says("needs PersistentVolumeClaim").says("theirs, which cannot be restored");
}

#[test]
fn a_run_that_only_the_store_has_is_gone_back_to_by_default() {
    let (project, name) = Project::on(cluster(), "stored");
    project.write("a.yaml", &config_map("a", "one")).run("apply --yes").succeeds();
    project.edit("a.yaml", "one", "two").run("apply --yes").succeeds();
    project.run("apply --yes").succeeds();
    // So the first release left a cluster.
    cluster()
        .patch(&format!("/api/v1/namespaces/{name}/configmaps/windlass-{name}"), &json!({"data": {"revisions": null}}));
    project.run("rollback --yes").succeeds().says("as in run 1");
    assert_eq!(live_value(&name, "a").unwrap(), "one");
}
