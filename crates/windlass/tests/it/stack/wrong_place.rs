//! A run acts on the stack and the place that were meant.

use windlass_testkit::cluster;

use super::samples::{Sandboxed, config_map, live_value};
use crate::harness::Project;

#[test]
fn what_contradicts_the_stacks_own_settings_is_refused() {
    let project = Project::new().with_env("GCP_PROJECT", "ambient");
    project.write("windlass.yaml", "name: shop\ngoogle: {project: acme, location: us-west1}\nclusters: {lab: {}}");
    project.write("a.yaml", &config_map("a", "a"));
    project.run("validate").succeeds().says("only a default");
    project.run("validate --project acme --location us-west1").succeeds();
    project.run("destroy --yes --project other").fails().says("--project other contradicts");
    project.run("plan --location us-east1").fails().says("--location us-east1 contradicts");
    project.run("plan --context lab=").fails().says("the context is empty");

    let project = project.with_env("WINDLASS_STACK", "other");
    project.run("destroy --yes").fails().says("WINDLASS_STACK is `other`");
    project.run("validate --stack other").succeeds();
    project.edit("windlass.yaml", "shop", "other").run("validate").succeeds();
}

#[test]
fn another_entrys_cluster_is_refused_until_the_entry_says_that_it_was_renamed() {
    let (project, name) = Project::on(cluster(), "renamed");
    project.edit("windlass.yaml", "namespace:", "clusters: {prod: {}}\nnamespace:");
    project.write("a.yaml", &config_map("a", "one")).run("apply --yes").succeeds();
    project.edit("a.yaml", "one", "two").run("apply --yes").succeeds();
    project.edit("windlass.yaml", "{prod: {}}", "{}").run("apply --yes").fails().says("the entry prod");
    project.edit("windlass.yaml", "{}", "{live: {}}").run("destroy --yes").fails().says("renamed-from: prod");

    project.edit("windlass.yaml", "{}", "{renamed-from: prod}").run("apply --yes").succeeds().never_says("has left");
    project.edit("windlass.yaml", "renamed-from: prod", "");
    project.run("plan --detailed-exitcode").succeeds().never_says("has left");
    project.edit("windlass.yaml", "{}", "{renamed-from: prod}").run("rollback --to 1 --yes").succeeds();
    assert_eq!(live_value(&name, "a").unwrap(), "one");
    project.edit("windlass.yaml", "{live", "{prod: {}, live").run("validate").fails().says("still uses");
}

#[test]
fn the_sandbox_keeps_its_history_where_the_flag_says() {
    let project = Sandboxed::with_example("edge-site");
    project.run("apply --sandbox --target VmwareAdminCluster/* --state ../runs.db").succeeds();
    project.run("history --state ../runs.db").succeeds().says("Run 1");
    project.run("history --sandbox").succeeds().never_says("Run 1");
}
