//! Secret values are compared, and never shown or hashed.

use serde_json::{Value, json};

use super::lab::*;

#[test]
fn a_key_that_leaves_string_data_leaves_the_secret() {
    let lab = Lab::new();
    let login = secret("login", json!({"password": "amber-otter"}));
    lab.declare([&with(&login, "/stringData/legacy", "violet-heron")]).apply("").never_says("amber-otter");
    assert!(!lab.live(&login)["metadata"]["annotations"].to_string().contains("hash"));
    assert_eq!(paths(&lab.declare([&login]).plan().never_says("dmlvbGV0LWhlcm9u")), ["data.legacy"]);
    lab.apply("");
    assert_eq!(lab.live(&login)["data"], json!({"password": "YW1iZXItb3R0ZXI="}));
    lab.is_settled();

    lab.meddle(&login, json!({"data": {"password": "Y29wcGVyLWx5bng="}}));
    lab.refused("").says("ana changed data.password").never_says("Y29wcGVyLWx5bng");
}

#[test]
fn a_value_of_the_wrong_type_is_not_quoted() {
    let lab = Lab::new();
    lab.declare([&secret("door", json!({"pin": 730_194_628}))])
        .refused("")
        .says("must be a string")
        .never_says("30194628");
}

#[test]
fn a_secret_in_another_kind_stays_hidden_after_it_has_left_the_file() {
    let lab = Lab::new();
    let config = format!("name: {0}\nnamespace: {0}\nsources: [{{path: objects.yaml, expand: true}}]\n", lab.name);
    lab.write("windlass.yaml", &config);
    let web = |variables: Value| with(&deployment("web"), &format!("{CONTAINER}/env"), variables);
    let run = |line: &str| {
        crate::harness::Ran::of(lab.command(&line.split(' ').collect::<Vec<_>>()).env("KEY", "slate-finch"))
    };
    lab.declare([&web(json!([{"name": "KEY", "value": "${{ secret(env.KEY) }}"}]))]);
    run("apply --yes --no-wait").succeeds().never_says("slate-finch");
    run("plan --detailed-exitcode").succeeds();
    assert!(!lab.live(&deployment("web"))["metadata"]["annotations"].to_string().contains("hash"));
    for later in [json!([{"name": "A", "value": "1"}, {"name": "KEY", "value": "plain"}]), json!([])] {
        lab.declare([&web(later)]).plan().says("(secret)").never_says("slate-finch");
    }
}

#[test]
fn another_tools_copy_of_a_secret_is_not_shown() {
    let lab = Lab::new();
    let login = secret("login", json!({"password": "amber-otter"}));
    let original = json!({"kapp.k14s.io/original": login.to_string()});
    lab.create_as("kubectl-client-side-apply", &with(&login, "/metadata/annotations", original));
    lab.declare([&login]).plan().never_says("amber-otter");
    lab.run(&format!("call readCoreV1NamespacedSecret name=login -n {}", lab.name))
        .succeeds()
        .never_says("amber-otter");
}

#[test]
fn a_misindented_or_misspelt_value_is_not_shown() {
    let project = crate::harness::Project::new();
    for rest in [
        "  stringData:\n  password: hunter2",
        "stringData:\npassword: hunter2",
        "stringdata: {password: hunter2}",
        "spec: {stringData: {password: hunter2}}",
    ] {
        project.write("secret.yaml", &format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n{rest}\n"));
        project.run("validate").fails().never_says("hunter2");
        project.run("render").succeeds().never_says("hunter2");
    }
}
