//! Masks, ciphertext and unexpanded expressions.

use super::{expanding, live, object};

const SEALED: &str = "ENC[AES256_GCM,data:3q2+7w==,iv:AAAA,tag:AAAA,type:str]";

#[test]
fn neither_a_create_nor_an_update_writes_one() {
    let (project, name) = expanding("placeholder");
    let secret = |annotations| object("Secret", "db", annotations, "stringData: {password: '${{ vars.password }}'}");
    let apply = |password: &str| {
        crate::harness::Ran::of(&mut project.command(&["apply", "--yes", "--var", &format!("password={password}")]))
    };
    project.write("app.yaml", &secret(""));
    apply("(secret)").fails().says("holds the mask");
    assert!(live(&name, "secrets/db").is_null());
    apply("otter").succeeds();
    apply(SEALED).fails().says("SOPS ciphertext");
    apply("${{ secret(env.PASSWORD) }}").fails().says("not expanded");
    let patch = format!("call patchCoreV1NamespacedSecret -n {name} name=db body.data.password=KHNlY3JldCk=");
    project.run(&patch).fails().says("holds the mask");
    assert_eq!(live(&name, "secrets/db")["data"]["password"], "b3R0ZXI=");

    project.write("app.yaml", &secret("windlass/literal: 'true'"));
    apply(SEALED).succeeds();
    project.run(&patch).succeeds();
}

#[test]
fn an_expression_is_refused_unless_it_is_expanded_or_escaped() {
    let (project, name) = expanding("escaped");
    project.write("app.yaml", &object("ConfigMap", "app", "", "data: {a: '$${{ secret(env.A) }}'}"));
    project.run("apply --yes").succeeds();
    assert_eq!(live(&name, "configmaps/app")["data"]["a"], "${{ secret(env.A) }}");
    project.edit("app.yaml", "$$", "$").edit("windlass.yaml", "true", "false");
    project.run("validate").fails().says("expand: true");
}
