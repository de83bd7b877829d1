//! Variables that are overridden, mistyped or read as other digits.

use super::{MARKER, object};
use crate::harness::Project;

fn with_variables(vars: &str, text: &str) -> Project {
    let project = Project::new();
    project.write("windlass.yaml", &format!("vars: {vars}\nsources: [{{path: app.yaml, expand: true}}]"));
    project.write("app.yaml", &object("ConfigMap", "app", "", &format!("data: {{{text}}}")));
    project
}

#[test]
fn an_override_is_secret_where_its_default_is() {
    let vars = "{db: {host: a, key: '${{ secret(env.A) }}'}, users: [{key: '${{ secret(env.B) }}'}]}";
    let project =
        with_variables(vars, "a: '${{ vars.db.host }}', b: '${{ vars.db.key }}', c: '${{ vars.users[1].key }}'");
    project.write("../vars.yaml", "db: {host: visible, key: otter}\nusers: [{key: otter}, {key: otter}]");
    for flags in ["", r#"--var db={"host":"visible","key":"otter-two"}"#] {
        project.run(&format!("render --var-file ../vars.yaml {flags}")).succeeds().says("visible").never_says(MARKER);
    }
}

#[test]
fn a_warning_about_a_file_of_variables_quotes_no_value() {
    let project = with_variables("{}", "a: '${{ secret(vars.login.name) }}'");
    project
        .write("../vars.yaml", "login: {name: 0730}")
        .run("render --var-file ../vars.yaml")
        .says("number")
        .never_says("730");
}

#[test]
fn a_mistyped_flag_is_not_quoted() {
    let project = with_variables("{key: a}", "a: b");
    for words in [
        "--var otter",
        "--var key:otter",
        "--var key otter",
        ". --var key=an otter",
        "--var key= otter",
        "key=otter",
        ". key=otter",
        "--var-file key=otter",
    ] {
        project.run(&format!("validate -o json {words}")).fails().never_says(MARKER);
    }
    project.run("validate --var key:otter==").succeeds().says("nothing declares").never_says(MARKER);
}

#[test]
fn digits_that_would_change_inside_text_are_refused() {
    let vars = "{pin: 0123, app: {version: 1.10, share: 1.1}, long: 12345678901234567890123, port: 80}";
    for used in ["vars.pin", "secret(vars.pin)", "string(vars.app.version)", "'%d'.format([vars.pin])", "vars.long"] {
        let project = with_variables(vars, &format!("a: \"x${{{{ {used} }}}}\""));
        project.run("render").fails().says("in windlass.yaml is read as a number");
    }
    let project = with_variables(vars, "a: '${{ vars.app.share }}:${{ vars.port }}', mode: '${{ vars.pin }}'");
    project.run("render").succeeds().says("1.1:80").says("mode: 83");
    project.run("render --var port=1.50").fails().says("`port` in --var");
    project.write("../vars.yaml", "port: 080").run("render --var-file ../vars.yaml").fails().says("in ../vars.yaml");
    with_variables("{country: NO}", "a: 'x-${{ vars.country }}'").run("render").fails().says("read as a boolean");
}
