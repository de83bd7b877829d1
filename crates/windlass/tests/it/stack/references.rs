//! `ref`, `lookup`, `depends-on` and `restart-on` between live objects.

use serde_json::json;
use windlass_testkit::cluster;

use super::samples::{config_map, deployment, live_value, secret};
use crate::harness::Project;

fn expanding(prefix: &str) -> (Project, String) {
    let (project, name) = Project::on(cluster(), prefix);
    project.write("windlass.yaml", &format!("name: {name}\nnamespace: {name}\nsources: [{{path: app, expand: true}}]"));
    (project, name)
}

#[test]
fn a_reference_is_unknown_until_apply_and_known_afterwards() {
    let (project, name) = expanding("ref");
    project
        .write("app/service.yaml", "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{port: 1}]}}");
    project
        .write("app/config.yaml", &config_map("a", &format!(r#"${{{{ ref("Service/{name}/db").spec.clusterIP }}}}"#)));
    project.run("apply --yes --no-wait").succeeds().says("(known after apply)");
    let service = cluster().get(&format!("/api/v1/namespaces/{name}/services/db")).unwrap();
    assert_eq!(live_value(&name, "a").as_deref(), service["spec"]["clusterIP"].as_str());

    // The address survives an update, so what is made from it has not changed.
    let planned = project.edit("app/service.yaml", "port: 1", "port: 2").run("plan -o json").succeeds();
    assert_eq!(planned.changes(), [format!("update Service/{name}/db")]);
}

#[test]
fn what_is_looked_up_in_a_secret_stays_masked() {
    let (project, name) = expanding("lookup");
    project.write("app/a.yaml", &config_map("a", &format!(r#"x-${{{{ lookup("Secret/{name}/theirs").data.key }}}}"#)));
    project.run("plan").fails().says("does not exist").says("app/a.yaml:7");
    let theirs = json!({"metadata": {"name": "theirs"}, "data": {"key": "b3R0ZXItMTIzNA=="}});
    cluster().create(&format!("/api/v1/namespaces/{name}/secrets"), &theirs);
    project.run("apply --yes").succeeds();
    assert_eq!(live_value(&name, "a").unwrap(), "x-b3R0ZXItMTIzNA==");
    project
        .edit("app/a.yaml", "x-", "y-")
        .run("apply --yes")
        .succeeds()
        .says("(secret) → (secret)")
        .never_says("b3R0ZXIt");
    project.run("history --run 2 -o json").succeeds().never_says("b3R0ZXIt");
}

#[test]
fn a_change_of_configuration_rolls_the_workload_and_nothing_else_does() {
    let (project, name) = Project::on(cluster(), "restart");
    let annotations = "  annotations: {windlass/restart-on: 'ConfigMap/a, Secret/b'}\n";
    project.write("a.yaml", &config_map("a", "one")).write("b.yaml", &secret("b", "first-otter"));
    project.write("web.yaml", &deployment("web", annotations));
    let web = format!("/apis/apps/v1/namespaces/{name}/deployments/web");
    let live_template = || cluster().get(&web).unwrap()["spec"]["template"].clone();
    let template = || {
        project.run("apply --yes --no-wait").succeeds();
        project.run("plan --detailed-exitcode").succeeds();
        live_template()
    };
    let first = template();
    project.edit("a.yaml", "  name: a\n", "  name: a\n  labels: {tier: web}\n");
    assert_eq!(template(), first);
    project.edit("a.yaml", "one", "two");
    let second = template();
    assert_ne!(second, first);
    project.run("rollback --to 1 --yes --no-wait").succeeds();
    assert_eq!(live_template(), first);
    assert_eq!(template(), second);
    project.edit("b.yaml", "first", "second");
    assert_ne!(template(), second);
}

#[test]
fn cycles_and_misspelt_addresses_are_found_offline() {
    let depending =
        |name: &str, on: &str| deployment(name, &format!("  annotations: {{windlass/depends-on: Deployment/{on}}}\n"));
    let project = Project::new();
    project.write("a.yaml", &(depending("web", "db") + &depending("db", "web")));
    project.run("validate").fails().says("Deployment/default/web → Deployment/default/db → Deployment/default/web");
    project.write("a.yaml", &(depending("web", "default/dbb") + &deployment("db", "")));
    project.run("validate").fails().says("did you mean `Deployment/default/db`?").says("a.yaml:6");
}

#[test]
fn a_number_where_text_belongs_gets_a_hint_that_fits_how_it_was_written() {
    let project = Project::new();
    project.write("windlass.yaml", "name: shop\nvars: {port: 80}\nsources: [{path: app.yaml, expand: true}]");
    project.write("app.yaml", &config_map("port", "${{ vars.port }}"));
    project.run("validate").fails().says("`string(…)`").never_says("in quotes");
    project.write("app.yaml", &config_map("port", "80"));
    project.run("validate").fails().says("put it in quotes");
}

#[test]
fn a_saved_plan_is_stale_once_an_input_of_an_unknown_value_changes() {
    let (project, name) = expanding("sealed-inputs");
    let value = format!(r#"${{{{ ref("ConfigMap/{name}/b").metadata.uid + env.TAG + file("tag.txt") }}}}"#);
    project.write("app/a.yaml", &(config_map("a", &value) + &config_map("b", "b"))).write("tag.txt", "one");
    let project = project.with_env("TAG", "one");
    project.run("plan --out ../plan").succeeds();
    let project = project.with_env("TAG", "two");
    project.run("apply --plan ../plan --yes").fails().says("stale");
    let project = project.with_env("TAG", "one").with_env("UNRELATED", "new");
    project.write("tag.txt", "two").run("apply --plan ../plan --yes").fails().says("stale");
    project.write("tag.txt", "one").edit("windlass.yaml", "name: ", "name: other-");
    project.run("apply --plan ../plan --yes").fails().says("not the plan's stack");
    project.edit("windlass.yaml", "other-", "").run("apply --plan ../plan --yes").succeeds();

    project.write("app/a.yaml", &config_map("c", "c")).run("apply --yes").succeeds();
    project.run("rollback --to 1 --yes").succeeds().says("restored as they were then");
}

#[test]
fn a_saved_plan_sees_an_input_however_the_expression_spells_it() {
    let (project, name) = expanding("sealed-spellings");
    let uid = format!(r#"ref("ConfigMap/{name}/b").metadata.uid"#);
    let values = [
        format!("{{'k': {uid} + vars.tag}}"),
        format!("{{'k': {uid} +\nvars.tag}}"),
        format!("{{'k': {uid} + vars['t' + 'ag']}}"),
    ];
    for value in values {
        let object = serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": format!("${{{{ {value} }}}}")});
        project.write("app/a.yaml", &config_map("b", "b")).write("app/b.json", &object.to_string());
        project.run("plan --out ../plan --var tag=one").succeeds();
        project.run("apply --plan ../plan --yes --var tag=two").fails().says("stale");
    }
    project.run("apply --plan ../plan --yes --var tag=one").succeeds();
    assert!(live_value(&name, "b").is_some());
}

#[test]
fn a_masked_export_cannot_overwrite_the_secret() {
    let (project, name) = expanding("masked");
    let project = project.with_env("KEY", "otter");
    project.write("app/a.yaml", &config_map("a", "${{ secret(env.KEY) }}")).run("apply --yes").succeeds();
    project.write("app/a.yaml", &project.run(&format!("export ConfigMap/{name}/a")).succeeds().stdout);
    project.run("apply --yes").fails().says("holds the mask");
    assert_eq!(live_value(&name, "a").unwrap(), "otter");
}
