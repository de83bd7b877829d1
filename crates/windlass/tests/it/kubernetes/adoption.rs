//! Taking objects over from other tools.

use serde_json::{Value, json};

use super::lab::*;
use crate::harness::Ran;

/// What the previous tool applied. The stack's own files lack `legacy`.
fn previous() -> [Value; 4] {
    let probe = json!({"httpGet": {"port": 80}});
    let web = with(&deployment("web"), &format!("{CONTAINER}/readinessProbe"), probe);
    [
        config_map("notes", json!({"mode": "slow", "legacy": "on"})),
        web,
        service("web"),
        secret("key", json!({"a": "1", "legacy": "2"})),
    ]
}

/// Adoption removes what the files lack and restarts nothing. Afterwards edits and removals need no consent.
fn adopt_and_edit(lab: &Lab, owner: &str) {
    let [notes, web, front, key] = previous();
    let (notes, key) = (with(&notes, "/data/legacy", Value::Null), with(&key, "/stringData/legacy", Value::Null));
    let pods = lab.live(&web)["spec"]["template"].clone();
    let address = lab.live(&front)["spec"]["clusterIP"].clone();
    lab.declare([&notes, &web, &front, &key]).refused("").says("--adopt").says(owner);
    assert!(paths(&lab.plan()).contains(&"data.legacy".to_owned()));
    lab.apply("--adopt");
    assert_eq!((&lab.live(&web)["spec"]["template"], &lab.live(&front)["spec"]["clusterIP"]), (&pods, &address));
    assert_eq!(lab.live(&notes)["data"], json!({"mode": "slow"}));
    assert_eq!(lab.live(&key)["data"], json!({"a": "MQ=="}));
    assert!(!lab.live(&key).to_string().contains("last-applied-configuration\":\""));
    lab.is_settled();

    let web =
        with(&with(&deployment("web"), &format!("{CONTAINER}/image"), "app:2"), "/spec/strategy/type", "Recreate");
    lab.declare([&with(&notes, "/data/mode", "fast"), &web, &front, &key]).apply("");
    assert_eq!(lab.live(&web).pointer(CONTAINER).unwrap().get("readinessProbe"), None);
    lab.is_settled();
}

pub fn adopt_from_kubectl(lab: &Lab, flags: &[&str]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": previous()});
    let arguments = [&["apply", "--validate=false", "-n", &lab.name, "-f", "-"], flags].concat();
    lab.cluster.kubectl_with_input(&arguments, &list.to_string());
    adopt_and_edit(lab, "needs --adopt");
}

#[test]
fn client_side_kubectl_hands_everything_over() {
    adopt_from_kubectl(&Lab::new(), &[]);
}

#[test]
fn server_side_kubectl_hands_everything_over() {
    adopt_from_kubectl(&Lab::new(), &["--server-side"]);
}

#[test]
fn helm_hands_everything_over() {
    let lab = Lab::new();
    for object in previous() {
        lab.create_as("helm", &with(&object, "/metadata/annotations", json!({"meta.helm.sh/release-name": "shop"})));
    }
    adopt_and_edit(&lab, "the Helm release \"shop\"");
}

#[test]
fn a_port_can_be_renumbered_while_adopting() {
    let lab = Lab::new();
    lab.cluster
        .kubectl_with_input(&["apply", "--validate=false", "-n", &lab.name, "-f", "-"], &service("web").to_string());
    lab.declare([&with(&service("web"), "/spec/ports/0/port", 81)]).apply("--adopt");
    assert_eq!(lab.live(&service("web"))["spec"]["ports"], json!([{"port": 81, "protocol": "TCP", "targetPort": 81}]));
}

#[test]
fn a_field_that_changes_hands_but_not_its_value_is_no_conflict() {
    let lab = Lab::new();
    // The list is atomic, and the server adds a protocol to it.
    let spec = json!({"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}]});
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "web", json!({"spec": spec}));
    lab.cluster.create(&format!("/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies", lab.name), &policy);
    lab.declare([&policy]).apply("--adopt");
    lab.is_settled();
}

#[test]
fn adopting_does_not_override_someone_elses_value() {
    let lab = Lab::new();
    lab.create_as("ana", &config_map("notes", json!({"mode": "slow", "team": "ops"})));
    let notes = config_map("notes", json!({"mode": "fast"}));
    lab.declare([&notes]).refused("").says("--adopt").says("--force-conflicts");
    lab.apply("--adopt --force-conflicts");
    assert_eq!(lab.live(&notes)["data"], json!({"mode": "fast", "team": "ops"}));
}

#[test]
fn an_object_that_moved_to_another_stack_is_no_longer_pruned() {
    let (old, new) = (Lab::new(), Lab::new());
    let notes = with(&config_map("notes", json!({})), "/metadata/namespace", old.name.as_str());
    old.declare([&notes, &service("web")]).apply("");
    new.declare([&notes]).refused("").says(&format!("the stack \"{}\"", old.name));
    new.apply("--adopt");
    old.declare([&service("web")]).is_settled();
}

#[test]
fn an_export_applies_elsewhere_and_a_copy_with_our_label_is_not_ours() {
    let (lab, other) = (Lab::new(), Lab::new());
    lab.declare([&job("once"), &config_map("notes", json!({"a": "b"}))]).apply("");
    other.declare([&with(&lab.live(&job("once")), "/metadata/namespace", Value::Null)]).apply("");
    other.is_settled();

    let labels = lab.live(&job("once"))["metadata"]["labels"].clone();
    lab.create_as("ana", &with(&config_map("copy", json!({})), "/metadata/labels", labels));
    lab.run("plan --detailed-exitcode").succeeds().says("did not put it there");
}

#[test]
fn finalizers_outlast_an_adoption() {
    let lab = Lab::new();
    let notes = config_map("notes", json!({}));
    let guarded = with(&notes, "/metadata/finalizers", json!(["example.com/keep"]));
    lab.cluster.kubectl_with_input(&["apply", "-n", &lab.name, "-f", "-"], &guarded.to_string());
    lab.declare([&notes]).apply("--adopt");
    assert_eq!(lab.live(&notes)["metadata"]["finalizers"], guarded["metadata"]["finalizers"]);
    lab.is_settled();
}

#[test]
#[ignore = "needs Helm"]
fn helm_cannot_uninstall_what_was_adopted_until_it_is_given_back() {
    let lab = Lab::new();
    let (notes, extra) = (config_map("notes", json!({"mode": "slow"})), config_map("extra", json!({})));
    let seed = with(&config_map("seed", json!({})), "/metadata/annotations/helm.sh~1hook", "post-install");
    lab.write("../chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    for (file, object) in [("notes", &notes), ("extra", &extra), ("seed", &seed)] {
        lab.write(&format!("../chart/templates/{file}.yaml"), &format!("{object:#}"));
    }
    let helm = |line: &str| Ran::of(lab.program("helm").args(line.split(' ')).args(["-n", &lab.name]));
    helm("install shop ../chart").succeeds();
    helm("upgrade shop ../chart").succeeds();
    lab.delete(&seed);

    let plan = lab.declare([&notes, &seed]).plan().says(&format!("no longer managed: ConfigMap/{}/extra\"", lab.name));
    let record = format!("update Secret/{}/sh.helm.release.v1.shop.v2", lab.name);
    assert_eq!(plan.changes(), [record, format!("adopt ConfigMap/{}/notes", lab.name)]);
    lab.refused("");
    lab.apply("--adopt");
    helm("uninstall shop").fails().says("not found");
    assert!(lab.live(&notes).is_object() && lab.live(&extra).is_object() && lab.live(&seed).is_null());
    lab.is_settled();

    let ours = "owner=helm-set-aside,name=shop";
    lab.cluster.kubectl(&["label", "secrets", "-n", &lab.name, "-l", ours, "owner=helm", "--overwrite"]);
    helm("history shop").succeeds().says("Upgrade complete");
}

#[test]
fn create_namespace_uses_a_namespace_that_exists_and_leaves_it_as_it_is() {
    let lab = Lab::new();
    let name = format!("{}-shared", lab.name);
    let shared = lab.create_as("ana", &with(&namespace(&name), "/metadata/labels", json!({"team": "ana"})));
    let notes = config_map("notes", json!({"mode": "slow"}));
    let sources = format!("[{{path: objects.yaml, namespace: {name}, create-namespace: true}}]");
    lab.write("windlass.yaml", &format!("{{name: {0}, namespace: {0}, sources: {sources}}}", lab.name));
    lab.declare([&notes]).run("apply --yes").succeeds();
    assert_eq!(lab.live(&with(&notes, "/metadata/namespace", name.as_str()))["data"], notes["data"]);
    lab.is_settled();
    lab.run("status").succeeds();
    lab.run("destroy --yes").succeeds();
    assert_eq!(lab.live(&shared), shared);
}
