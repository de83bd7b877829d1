//! Sources that run a program, from the files to the cluster.

use windlass_testkit::cluster;

use super::samples::{config_map, live_value, search_path};
use crate::harness::Project;

#[test]
fn a_source_that_fails_prunes_nothing() {
    let (project, name) = Project::on(cluster(), "command");
    project.write(
        "windlass.yaml",
        &format!("name: {name}\nnamespace: {name}\nsources: [{{path: app}}, {{command: [cat, made.txt]}}]"),
    );
    project.write("app/a.yaml", &config_map("a", "a")).write("made.txt", &config_map("made", "made"));
    project.run("apply --yes").succeeds().says("2 created");
    project.remove("made.txt").run("apply --yes").fails().says("cat");
    assert!(live_value(&name, "made").is_some());
}

#[test]
fn a_kustomization_is_rendered_by_kubectl() {
    let (project, name) = Project::on(cluster(), "kustomize");
    let project = project.with_env("PATH", search_path());
    project
        .write("app/kustomization.yaml", "namePrefix: blue-\nresources: [a.yaml]")
        .write("app/a.yaml", &config_map("a", "a"));
    assert_eq!(project.run("apply --yes -o json").succeeds().changes(), [format!("create ConfigMap/{name}/blue-a")]);
}
