//! `plan --out` and `apply --plan`.

use serde_json::json;
use windlass_testkit::{Cluster, cluster, cluster_with_nodes};

use super::samples::{config_map, deployment, live_value, secret};
use crate::harness::{Project, repository};

#[test]
fn what_was_reviewed_is_applied_whatever_the_files_say_now() {
    let (project, name) = Project::on(cluster(), "saved");
    project.write("a.yaml", &config_map("a", "reviewed")).run("plan --out ../plan").succeeds();
    project.edit("a.yaml", "reviewed", "later").run("apply --plan ../plan --yes").succeeds();
    assert_eq!(live_value(&name, "a").unwrap(), "reviewed");
    project.run("apply --plan ../plan --yes").succeeds().says("No changes");
    project.run("apply --yes").succeeds();
    project.run("apply --plan ../plan --yes").fails().says("stale");
}

#[test]
fn only_an_edit_of_what_a_plan_changes_makes_it_stale() {
    let (project, name) = Project::on(cluster(), "stale");
    let web = format!("/apis/apps/v1/namespaces/{name}/deployments/web");
    project.write("web.yaml", &deployment("web", "")).run("apply --yes --no-wait").succeeds();
    windlass_testkit::eventually("the controller has seen it", || {
        cluster().get(&web).unwrap()["status"]["replicas"] == 1
    });

    project.edit("web.yaml", "app:1", "app:2").run("plan --out ../plan").succeeds();
    let set_image = |image: &str| {
        let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]);
        cluster().request("PATCH", &web, Some(("application/json-patch+json", &patch))).unwrap();
    };
    set_image("app:hotfix");
    project.run("apply --plan ../plan --yes --no-wait --force-conflicts").fails().says("stale").says("Deployment/");

    project.run("plan --out ../plan").succeeds();
    cluster().patch(&web, &json!({"metadata": {"labels": {"edited": "outside"}}}));
    cluster().patch(&format!("{web}/scale"), &json!({"spec": {"replicas": 3}}));
    project.run("apply --plan ../plan --yes --no-wait --force-conflicts").succeeds().says("1 updated");
}

#[test]
fn a_plan_is_applied_a_site_at_a_time() {
    let (project, name) = Project::on(cluster(), "sites");
    let other = cluster_with_nodes();
    other.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
    let site = |cluster: &Cluster, name: &str| {
        json!({
            "clusters": [{"name": name, "cluster": {"server": cluster.url(), "certificate-authority": cluster.ca_file()}}],
            "users": [{"name": name, "user": {"token": cluster.token()}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        })
    };
    let kubeconfigs = [("one", cluster()), ("two", other)].map(|(name, cluster)| {
        std::fs::write(project.scratch(name), site(cluster, name).to_string()).unwrap();
        project.scratch(name)
    });
    let project = project.with_env("KUBECONFIG", std::env::join_paths(kubeconfigs).unwrap());
    let sites = "clusters: {one: {context: one}, two: {context: two}}\nsources: [{path: a.yaml, cluster: '*'}]";
    project.write("windlass.yaml", &format!("name: {name}\nnamespace: {name}\n{sites}\n"));
    project.write("a.yaml", &secret("a", "amber-otter")).run("plan --out ../plan").succeeds();

    let apply = |flags: &str| project.run(&format!("apply --plan ../plan --yes -o json {flags}"));
    assert_eq!(apply("--cluster one").succeeds().changes(), [format!("create one:Secret/{name}/a")]);
    apply("--cluster three").fails().says("matches no cluster of the plan");
    assert_eq!(apply("").succeeds().changes(), [format!("create two:Secret/{name}/a")]);
}

#[test]
fn a_plan_is_refused_against_another_cluster() {
    let project = Project::new().with_env("KUBECONFIG", cluster().kubeconfig());
    project.write("a.yaml", &config_map("misdirected", "a")).run("plan --stack misdirected --out ../plan").succeeds();
    let project = project.with_env("KUBECONFIG", cluster_with_nodes().kubeconfig());
    project.run("apply --plan ../plan --yes").fails().says("different cluster");
}

#[test]
fn secrets_are_not_in_the_file_and_must_match_at_apply() {
    let (project, _) = Project::on(cluster(), "sealed");
    project.write("a.yaml", &secret("a", "amber-otter")).run("plan --out ../plan").succeeds();
    let saved = std::fs::read_to_string(project.scratch("plan")).unwrap();
    assert!(!saved.contains("amber-otter") && !saved.contains("YW1iZXItb3R0ZX"));
    project.edit("a.yaml", "amber", "other").run("apply --plan ../plan --yes").fails().says("a secret value");
    project.remove("a.yaml").run("apply --plan ../plan --yes").fails().says("read again");
    project.write("a.yaml", &secret("a", "amber-otter")).run("apply --plan ../plan --yes").succeeds().says("1 created");
}

#[test]
fn a_saved_destroy_destroys() {
    let (project, name) = Project::on(cluster(), "saved-destroy");
    project.write("a.yaml", &config_map("a", "a")).run("apply --yes").succeeds();
    project.run("plan --destroy --out ../plan").succeeds();
    project.run("apply --plan ../plan --yes").succeeds();
    assert_eq!(live_value(&name, "a"), None);
}

#[test]
fn a_plan_that_fails_leaves_no_earlier_plan_behind() {
    let (project, _) = Project::on(cluster(), "discarded");
    project.write("a.yaml", &config_map("a", "a")).run("plan --out ../plan").succeeds();
    project.write("a.yaml", "kind: [").run("plan --out ../plan").fails();
    assert!(!project.scratch("plan").exists());
}

#[test]
fn other_files_and_newer_formats_are_named() {
    let project = Project::new();
    project.write("plan", "a: b").run("apply --plan plan --yes").fails().says("plan --out");
    project.write("plan", r#"{"windlassPlan": 2}"#).run("apply --plan plan --yes").fails().says("newer release");
}

/// The fixture is what the first release saved. Only the cluster's identity is put in.
#[test]
fn a_plan_of_format_1_applies() {
    let project = Project::new().with_env("KUBECONFIG", cluster().kubeconfig());
    project.copy_from(&repository("crates/windlass/tests/fixtures/plan-1"));
    let uid = cluster().get("/api/v1/namespaces/kube-system").unwrap()["metadata"]["uid"].clone();
    project.edit("saved.plan", "\"UID\"", &uid.to_string()).run("apply --plan saved.plan --yes").succeeds();
    assert_eq!(live_value("plan-1", "settings").unwrap(), "reviewed");
    project.run("plan --detailed-exitcode").succeeds();
}

#[test]
fn markdown_keeps_the_files_text_inside_its_code_block() {
    let (project, _) = Project::on(cluster(), "markdown");
    project.write("a.yaml", &config_map("a", "one")).run("apply --yes").succeeds();
    let comment = project.edit("a.yaml", "one", "'``` @all'").run("plan -o markdown").succeeds().stdout;
    assert!(comment.contains("\n\n````diff\n") && comment.ends_with("one → ``` @all\n````\n"), "{comment}");
}
