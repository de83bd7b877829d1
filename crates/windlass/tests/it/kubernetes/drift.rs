//! Fields that people add by hand, with the real kubectl.

use serde_json::{Value, json};

use super::lab::*;
use crate::harness::Ran;

const PRIVILEGED: &str =
    r#"{"spec":{"template":{"spec":{"containers":[{"name":"main","securityContext":{"privileged":true}}]}}}}"#;

fn kubectl(lab: &Lab, line: &str) {
    Ran::of(lab.program(windlass_testkit::kubectl_path()).args(["-n", &lab.name]).args(line.split(' '))).succeeds();
}

fn drift(lab: &Lab) -> Vec<String> {
    let plan = lab.run("plan --detailed-exitcode -o json").succeeds().json();
    let line = |it: &Value| format!("{} {} {}", it["by"].as_str().unwrap(), it["path"].as_str().unwrap(), it["value"]);
    let mut lines: Vec<_> = plan["drift"].as_array().into_iter().flatten().map(line).collect();
    lines.sort();
    lines
}

/// A stack in which people and a controller have been at work.
fn meddled_with() -> Lab<'static> {
    let lab = Lab::new();
    lab.declare([&deployment("web"), &secret("key", json!({"a": "b"}))]).apply("");
    kubectl(&lab, "rollout restart deployment/web");
    kubectl(&lab, "scale deployment/web --replicas=2");
    lab.cluster.patch(
        &format!("{}?fieldManager=operator", lab.url(&deployment("web"))),
        &json!({"metadata": {"labels": {"seen": "yes"}}}),
    );
    assert_eq!(drift(&lab), [""; 0]);
    kubectl(&lab, &format!("patch deployment/web -p {PRIVILEGED}"));
    kubectl(&lab, "set env deployment/web DEBUG=1");
    kubectl(&lab, "label deployment/web team=red");
    kubectl(&lab, r#"patch secret/key -p {"stringData":{"extra":"amber-otter"}}"#);
    lab
}

#[test]
fn what_people_add_is_shown_and_stays() {
    let lab = meddled_with();
    let expected = [
        r#"kubectl-label metadata.labels.team "red""#,
        r#"kubectl-patch data.extra "(secret)""#,
        "kubectl-patch spec.template.spec.containers[main].securityContext.privileged true",
        r#"kubectl-set spec.template.spec.containers[main].env[DEBUG] {"name":"DEBUG","value":"1"}"#,
    ];
    assert_eq!(drift(&lab), expected);
    lab.apply("");
    assert_eq!(drift(&lab), expected, "a fresh receipt must not hide it");
    lab.run("status").says("added by kubectl-label: metadata.labels.team");

    lab.edit("windlass.yaml", "namespace:", "ignore: [{target: 'Deployment/*', fields: [spec.template]}]\nnamespace:");
    assert_eq!(drift(&lab), expected[..2]);
}

#[test]
fn revert_removes_it_with_no_flag_and_leaves_the_rest() {
    let lab = meddled_with();
    let plan = lab.edit("windlass.yaml", "namespace:", "drift: revert\nnamespace:");
    plan.run("plan --detailed-exitcode").exits(2).says("changed by kubectl-patch").never_says("files changed");
    lab.apply("");
    lab.is_settled();
    assert_eq!(drift(&lab), [""; 0]);
    let web = lab.live(&deployment("web"));
    let container = web.pointer(CONTAINER).unwrap();
    assert!(container["env"].is_null() && container["securityContext"].is_null(), "{container}");
    assert_eq!((&web["metadata"]["labels"]["seen"], &web["spec"]["replicas"]), (&json!("yes"), &json!(2)));
    assert!(web["spec"]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string());
    assert_eq!(lab.live(&secret("key", json!({})))["data"], json!({"a": "Yg=="}));
}

#[test]
fn work_that_is_not_applied_yet_is_no_drift() {
    let lab = Lab::new();
    lab.declare([&config_map("a", json!({"k": "1"}))]).apply("");
    let status = lab.declare([&config_map("a", json!({"k": "2"}))]).run("status -o json").succeeds().json();
    assert_eq!(
        (&status["resources"][0]["drift"], &status["resources"][0]["pending"]),
        (&Value::Null, &json!("files changed: data.k"))
    );
}
