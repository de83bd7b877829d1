//! The module as `bolt-module` writes it, run as Bolt runs it.

use std::fs::File;

use serde_json::{Value, json};
use windlass_testkit::cluster;

use crate::harness::{Project, Ran};

#[test]
fn the_modules_engine_runs_tasks_and_never_borrows_from_a_kubeconfig() {
    let project = Project::new().with_env("KUBECONFIG", cluster().kubeconfig());
    project
        .run("bolt-module modules/k8s --name k8s --only list_core_v1_namespace")
        .succeeds()
        .says("Wrote 4 tasks")
        .never_says("warning");
    let engine = project.path("modules/k8s/tasks/engine");
    let task = |input: &Value| {
        project.write("input", &input.to_string());
        Ran::of(project.program(&engine).stdin(File::open(project.path("input")).unwrap()))
    };

    let mut input = json!({"_task": "k8s::swagger_k8s_list_core_v1_namespace", "kube_api": cluster().url()});
    task(&input).fails().says("certificate");
    input["ca_file"] = json!(cluster().ca_file());
    assert!(matches!(task(&input).fails().json()["_error"]["details"]["code"].as_u64(), Some(401 | 403)));
    input["token"] = cluster().token().into();
    assert_eq!(task(&input).succeeds().never_says(cluster().token()).json()["kind"], "NamespaceList");
    assert!(!project.home().exists());

    let without_input = Ran::of(&mut project.program(&engine)).fails();
    assert_eq!(without_input.json()["_error"]["kind"], "puppetlabs-kubernetes/error");
    Ran::of(project.program(&engine).arg("--version")).succeeds().says("windlass");
}

#[test]
fn a_folder_of_another_name_is_warned_of_and_a_missing_binary_writes_nothing() {
    let project = Project::new();
    project.run("bolt-module out --binary missing").fails().says("missing");
    assert!(!project.path("out").exists());
    project
        .write("other-build", "a build")
        .run("bolt-module out --binary other-build")
        .succeeds()
        .says("is not named kubernetes");
}
