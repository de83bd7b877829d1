//! Runs that cover part of a stack never prune outside that part, and one site cannot block the others.

use windlass_testkit::cluster;

use super::samples::{config_map, live_value};
use crate::harness::Project;

#[test]
fn a_target_or_a_path_narrows_the_run_and_its_prune() {
    let (project, name) = Project::on(cluster(), "narrow");
    project.write("one/a.yaml", &config_map("a", "old")).write("b.yaml", &config_map("b", "old"));
    project.write("c.yaml", &config_map("c", "old")).run("apply --yes").succeeds();
    project.edit("one/a.yaml", "old", "new").edit("b.yaml", "old", "new").remove("c.yaml");

    let planned = |flags: &str| project.run(&format!("plan -o json {flags}")).succeeds().changes();
    assert_eq!(planned("one"), [format!("update ConfigMap/{name}/a")]);
    assert_eq!(planned("b.yaml"), [format!("update ConfigMap/{name}/b")]);
    assert_eq!(planned(&format!("--target ConfigMap/{name}/c")), [format!("delete ConfigMap/{name}/c")]);
    assert_eq!(planned("one --destroy"), [format!("delete ConfigMap/{name}/a")]);
    project.run("plan --target ConfigMap/nope").fails().says("matches nothing");

    project.run("apply one --yes").succeeds();
    assert_eq!(planned(""), [format!("update ConfigMap/{name}/b"), format!("delete ConfigMap/{name}/c")]);
}

#[test]
fn standard_input_prunes_only_when_asked() {
    let (project, name) = Project::on(cluster(), "stdin");
    let apply = |flags: &str, input: String| {
        project.run_with_input(&format!("apply - --yes --stack {name} -n {name} {flags}"), &input).succeeds()
    };
    apply("", config_map("a", "a"));
    apply("", config_map("b", "b"));
    assert!(live_value(&name, "a").is_some());
    apply("--prune", config_map("b", "b"));
    assert_eq!(live_value(&name, "a"), None);
}

#[test]
fn an_unreachable_site_is_reported_and_the_others_go_ahead() {
    let (project, name) = Project::on(cluster(), "sites");
    let context = cluster().kubectl(&["config", "current-context"]);
    let clusters = format!("clusters:\n  up: {{context: {}}}\n  down: {{context: elsewhere}}\n", context.trim());
    project.write(
        "windlass.yaml",
        &format!("name: {name}\nnamespace: {name}\n{clusters}sources: [{{path: app, cluster: '*'}}]"),
    );
    let report =
        project.write("app/a.yaml", &config_map("a", "a")).run("apply --yes -o json").fails().says("cluster down");
    assert_eq!(report.changes(), [format!("create up:ConfigMap/{name}/a")]);
    assert!(live_value(&name, "a").is_some());

    project.run("plan --cluster up --detailed-exitcode").succeeds();
    project.run("plan --cluster sideways").fails().says("up, down");
    project.run("plan --context elsewhere").fails().says("--context up=elsewhere");

    // The cluster's inventory remembers the entry, so a new machine is warned too.
    std::fs::remove_dir_all(project.home()).unwrap();
    project.edit("windlass.yaml", "  down: {context: elsewhere}\n", "").run("plan").succeeds().says("down has left");
    project.run("destroy --cluster dawn --yes").fails().says("matches no cluster");
    project.run("destroy --cluster down --yes").succeeds();
    project.run("plan --detailed-exitcode").succeeds().never_says("warning");
}

#[test]
fn two_entries_that_lead_to_one_cluster_are_refused() {
    let (project, name) = Project::on(cluster(), "twins");
    let context = cluster().kubectl(&["config", "current-context"]);
    let clusters = format!("clusters:\n  a: {{context: {0}}}\n  b: {{context: {0}}}\n", context.trim());
    project.write(
        "windlass.yaml",
        &format!(
            "name: {name}\nnamespace: {name}\n{clusters}sources: [{{path: a, cluster: a}}, {{path: b, cluster: b}}]"
        ),
    );
    project.write("a/a.yaml", &config_map("a", "a")).write("b/b.yaml", &config_map("b", "b"));
    project.run("apply --yes").fails().says("the same cluster");
    assert_eq!(live_value(&name, "a"), None);

    project.run(&format!("plan --cluster a --target b:ConfigMap/{name}/b")).fails().says("matches nothing on the");
    project.run("apply --yes --cluster a").succeeds();
    project.run("apply --yes --cluster b").fails().says("is the cluster of the entry a");
    assert!(live_value(&name, "a").is_some());

    let uid = cluster().get("/api/v1/namespaces/kube-system").unwrap()["metadata"]["uid"].to_string();
    project.edit("windlass.yaml", "b: {", &format!("b: {{uid: {uid}, "));
    let swap = [format!("create b:ConfigMap/{name}/b"), format!("delete b:ConfigMap/{name}/a")];
    assert_eq!(project.run("plan --cluster b -o json").succeeds().changes(), swap);
}
