//! The ways out that a secret once found.

use serde_json::json;
use windlass_testkit::cluster;

use super::{MARKER, expanding, live, object};
use crate::harness::Project;

#[test]
fn a_password_in_a_url_reaches_the_cluster_and_nothing_else() {
    let (project, name) = expanding("url");
    project.write("app.yaml", &object("ConfigMap", "app", "", "data: {url: 'db://app:otter-one@old/shop'}"));
    project.run("apply --yes").succeeds();
    project.edit("app.yaml", "one@old", "two@new").run("plan --out ../saved").succeeds().says("app:(secret)@new");
    assert!(!std::fs::read_to_string(project.scratch("saved")).unwrap().contains(MARKER));
    project.edit("app.yaml", "two", "six").run("apply --plan ../saved --yes").fails().says("stale");
    project.edit("app.yaml", "six", "two").run("apply --plan ../saved --yes").succeeds().never_says(MARKER);
    assert_eq!(live(&name, "configmaps/app")["data"]["url"], "db://app:otter-two@new/shop");

    let reads = ["render", "export ConfigMap/app", &format!("call listCoreV1NamespacedConfigMap -n {name}")];
    for line in reads {
        project.run(line).succeeds().says("app:(secret)@new").never_says(MARKER);
        project.run(&format!("{line} --show-secrets")).succeeds().says("otter-two");
    }
    project.run("history --run 2").succeeds().says("@new").never_says(MARKER);
    project.run("rollback --to 1 --yes").succeeds().never_says(MARKER);
    assert_eq!(live(&name, "configmaps/app")["data"]["url"], "db://app:otter-two@old/shop");
    project.edit("app.yaml", "data:", "bad: 1, data:").run("validate").fails().never_says(MARKER);
}

#[test]
fn a_password_that_moves_into_a_secret_is_not_shown_as_it_leaves() {
    let (project, _) = expanding("moved");
    project.write("app.yaml", &object("ConfigMap", "app", "", "data: {login: 'app otter-one', size: small}"));
    project.run("apply --yes").succeeds();
    let secret = object("Secret", "db", "", "stringData: {password: otter-one}");
    project.write("app.yaml", &(object("ConfigMap", "app", "", "data: {size: large}") + &secret));
    project.run("apply --yes").succeeds().says("data.login").says("small").never_says(MARKER);
}

#[test]
fn a_released_object_and_a_copy_of_it_stay_masked() {
    let (project, name) = expanding("released");
    let other = object("ConfigMap", "other", "", "");
    let kept = object("ConfigMap", "app", "windlass/keep: 'true'", "data: {key: '${{ secret(env.PASSWORD) }}'}");
    project.write("app.yaml", &(kept + &other)).run("apply --yes").succeeds();
    project.write("app.yaml", &other).run("apply --yes").succeeds().says("release");
    let copy = json!({"metadata": {"annotations": {"kapp.k14s.io/original": r#"{"data":{"key":"otter-old"}}"#}}});
    cluster().patch(&format!("/api/v1/namespaces/{name}/configmaps/app"), &copy);
    assert_eq!(live(&name, "configmaps/app")["data"]["key"], "otter-one");
    for line in ["export ConfigMap/app", &format!("call readCoreV1NamespacedConfigMap -n {name} name=app")] {
        project.run(line).succeeds().says("(secret)").never_says(MARKER);
    }
    project.write("app.yaml", &(object("ConfigMap", "app", "", "data: {key: plain}") + &other));
    project.run("apply --yes --adopt").succeeds().never_says(MARKER);
}

#[test]
fn a_servers_refusal_of_a_call_shows_no_secret_of_the_live_object() {
    let (project, name) = expanding("refusal");
    let container = "{name: main, image: app, env: [{name: A, value: '${{ secret(env.PASSWORD) }}'}]}";
    let spec = format!("{{suspend: true, template: {{spec: {{restartPolicy: Never, containers: [{container}]}}}}}}");
    project.write("app.yaml", &format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: seed}}, spec: {spec}}}"));
    project.run("apply --yes --no-wait").succeeds();
    let patch = format!("call patchBatchV1NamespacedJob -n {name} name=seed");
    project
        .run(&format!("{patch} body.spec.template.spec.hostname=other"))
        .fails()
        .says("immutable")
        .never_says(MARKER);
    project.run(&format!("{patch} body.metadata.labels.a=otter-one!")).fails().says("label").never_says(MARKER);
}

#[test]
fn a_commands_error_shows_none_of_what_it_was_given() {
    let project = Project::new().with_env("LOGIN", "otter-one").with_env("API_TOKEN", "otter-two");
    let command = r#"[sh, -c, 'echo "bad: $LOGIN $API_TOKEN $1" >&2; exit 1', --set, db.password=otter-six]"#;
    project.write(
        "windlass.yaml",
        &format!("vars: {{a: '${{{{ secret(env.LOGIN) }}}}'}}\nsources: [{{command: {command}}}]"),
    );
    project.run("validate").fails().says("bad: (secret) (secret) db.password=(secret)").never_says(MARKER);
}
