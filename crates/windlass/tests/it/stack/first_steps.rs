//! What a new user meets: the first apply, the first mistakes, and the shape of the output.

use insta::assert_snapshot;
use serde_json::json;
use windlass_testkit::cluster;

use super::samples::{config_map, live_value};
use crate::harness::{Project, repository};

/// The transcript of a command that must leave no trace in the home.
#[track_caller]
fn refused(project: &Project, line: &str) -> String {
    let transcript = project.transcript(line);
    assert!(!project.home().exists());
    transcript
}

#[test]
fn a_malformed_file_is_pointed_at() {
    let (project, name) = Project::on(cluster(), "malformed");
    project
        .write("a.yaml", &config_map("early", "a"))
        .write("b.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: [\n");
    assert_snapshot!(refused(&project, "apply --yes"), @r"
    $ windlass apply --yes
    error: invalid YAML: unclosed bracket '['
     --> b.yaml:3:18
      |
    3 | metadata: {name: [
      |                  ^
      |
      = hint: check the indentation, quotes and brackets on this line and the one before

    [exit 1]
    ");
    assert_eq!(live_value(&name, "early"), None);
}

#[test]
fn a_stack_needs_a_name() {
    assert_snapshot!(refused(Project::new().write("a.yaml", &config_map("a", "a")), "apply --yes"), @r"
    $ windlass apply --yes
    error: the stack has no name
      hint: pass --stack NAME, or put `name: NAME` in a windlass.yaml; the name decides what gets pruned, so keep it
    [exit 1]
    ");
}

#[test]
fn an_unreachable_server_is_named() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let line = format!("apply --yes --stack s --server https://{closed} --token t");
    assert_snapshot!(refused(Project::new().write("a.yaml", &config_map("a", "a")), &line), @r"
    $ windlass apply --yes --stack s --server https://127.0.0.1:[port] --token t
    error: cannot reach https://127.0.0.1:[port]: Connection refused (os error)
      hint: check the address, that the server is running, and any VPN or proxy
    [exit 1]
    ");
}

#[test]
fn missing_credentials_come_with_a_next_step() {
    assert_snapshot!(refused(Project::new().write("a.yaml", &config_map("a", "a")), "apply --yes --stack s"), @r"
    $ windlass apply --yes --stack s
    error: no Kubernetes cluster is configured in [root]/user/.kube/config
      hint: set KUBECONFIG, pass --kubeconfig or --server, or try it with --sandbox
    [exit 1]
    ");
    let site = Project::new().with_env("GCP_API_ENDPOINT", "http://127.0.0.1:9");
    assert_snapshot!(refused(site.copy_from(&repository("examples/edge-site")), "apply --yes"), @r"
    $ windlass apply --yes
    error: no Google credentials were found
      hint: run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file; to try windlass without an account, add --sandbox
    [exit 1]
    ");
}

#[test]
fn without_a_terminal_nothing_is_written_unless_yes_is_given() {
    let (project, name) = Project::on(cluster(), "asking");
    assert_snapshot!(project.write("a.yaml", &config_map("a", "a")).transcript("apply"), @r"
    $ windlass apply
    asking → test (https://127.0.0.1:[port])

      + ConfigMap/asking/a
          keys: value

    1 to create
    error: there is no terminal to ask on, so nothing was changed
      hint: pass --yes to go ahead
    [exit 1]
    ");
    assert_eq!(live_value(&name, "a"), None);
    assert_snapshot!(project.transcript("apply --yes"), @r"
    $ windlass apply --yes
    asking → test (https://127.0.0.1:[port])

      + ConfigMap/asking/a
          keys: value

    1 to create

      ✓ ConfigMap/asking/a created

    Run 1 done in [time]: 1 created
    ");
}

#[test]
fn a_usage_error_exits_1_because_2_means_changes() {
    for line in ["plan --no-such-flag -o json", "-C no-such-folder validate --output=json"] {
        let report = Project::new().run(line).fails().json();
        assert!(report["problems"][0]["message"].as_str().unwrap().contains("no-such"), "{report}");
    }
    Project::new().run("completions bash").succeeds().says("--detailed-exitcode");
}

#[test]
fn json_is_one_object_whether_the_run_fails_or_not() {
    let (project, name) = Project::on(cluster(), "json");
    project.write("a.yaml", &config_map("a", "one")).run("apply --yes").succeeds();
    let mut report = project.edit("a.yaml", "one", "two").run("apply --yes -o json").succeeds().json();
    report.as_object_mut().unwrap().remove("target");
    let object = report["changes"][0].as_object_mut().unwrap().remove("object").unwrap();
    assert_eq!(object["data"], json!({"value": "two"}));
    let change = json!({
        "address": format!("ConfigMap/{name}/a"), "action": "update", "reason": "files changed", "needs": [],
        "fields": [{"path": "data.value", "before": "one", "after": "two"}], "result": "done",
        "source": ".",
    });
    let summary = json!({"create": 0, "update": 1, "replace": 0, "delete": 0, "unchanged": 0});
    let whole =
        json!({"stack": name, "run": 2, "summary": summary, "effects": [], "changes": [change], "problems": []});
    assert_eq!(report, whole);

    for command in ["plan", "apply --yes", "destroy --yes", "validate"] {
        let problem =
            project.write("b.yaml", "kind: [").run(&format!("{command} -o json")).fails().json()["problems"][0].clone();
        assert_eq!((&problem["severity"], &problem["file"]), (&json!("error"), &json!("b.yaml")), "{command}");
    }
}

#[test]
fn the_contexts_namespace_is_never_used_silently() {
    let (project, name) = Project::on(cluster(), "context");
    let kubeconfig = project.scratch("kubeconfig");
    std::fs::copy(cluster().kubeconfig(), &kubeconfig).unwrap();
    cluster().kubectl(&[
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
        "config",
        "set-context",
        "--current",
        "--namespace",
        &name,
    ]);
    let project = project.with_env("KUBECONFIG", kubeconfig);
    project.write("windlass.yaml", &format!("name: {name}")).write("a.yaml", &config_map("a", "a"));
    assert_snapshot!(project.transcript("plan"), @r"
    $ windlass plan
    error: the context names the namespace `context`, and the stack names none
      hint: contexts differ between teammates, so say which you mean: -n context or -n default, or `namespace:` in windlass.yaml
    [exit 1]
    ");
    assert_snapshot!(project.transcript(&format!("plan -n {name}")), @r"
    $ windlass plan -n context
    context → test (https://127.0.0.1:[port])

      + ConfigMap/context/a
          keys: value

    1 to create
    ");
}

#[test]
fn init_never_overwrites() {
    let project = Project::new();
    assert_snapshot!(project.write("app/web.yaml", "mine").transcript("init"), @r"
    $ windlass init
    error: ./app/web.yaml already exists, so nothing was written
      hint: name a folder that is new or empty: `windlass init DIR`
    [exit 1]
    ");
    assert!(!project.path("windlass.yaml").exists());
    project.run("init demo").succeeds();
    assert_snapshot!(project.transcript("-C demo validate"), @r"
    $ windlass -C demo validate
    ✓ 9 resources valid (for Kubernetes 1.34, with fields checked against the 1.34 schema)
    ");
}

#[test]
fn missing_credentials_are_reported_once_and_a_missing_flag_by_name() {
    let project = Project::new().with_env("GCP_API_ENDPOINT", "http://127.0.0.1:1");
    project.run("init").succeeds();
    assert_eq!(project.run("plan -o json").fails().json()["problems"].as_array().unwrap().len(), 1);
    let usage = project.run("rollback -o json --to").fails().json();
    assert!(usage["problems"][0]["message"].as_str().unwrap().contains("--to"));
}

#[test]
fn credentials_given_in_place_of_a_path_are_not_printed() {
    for (variable, content, line) in [
        ("KUBECONFIG", "users:\n- user: {token: hunter2}", "call listCoreV1Node"),
        ("KUBECONFIG", "YXBpVmVyc2lvbjoghunter2", "call listCoreV1Node"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "ewogICJhunter2", "call gkeonprem.projects.locations.list name=projects/a"),
    ] {
        let project = Project::new().with_env(variable, content).with_env("GCP_API_ENDPOINT", "http://127.0.0.1:1");
        project.run(line).fails().says("not its path").never_says("hunter2");
    }
}
