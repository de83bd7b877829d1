//! Users who are not administrators.

use serde_json::{Value, json};

use super::lab::*;

const RBAC: &str = "rbac.authorization.k8s.io";

fn grant(lab: &Lab, namespace: &str, groups: Value) {
    grant_verbs(lab, namespace, groups, &["get", "list", "watch", "create", "patch", "delete"]);
}

fn grant_verbs(lab: &Lab, namespace: &str, groups: Value, verbs: &[&str]) {
    let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": verbs}]);
    let role = object(&format!("{RBAC}/v1"), "Role", "deployer", json!({"rules": rules}));
    let binding =
        with(&role_binding("deployer", "deployer"), "/subjects", json!([{"kind": "User", "name": lab.user.name}]));
    for object in [role, binding] {
        lab.create_as("admin", &with(&object, "/metadata/namespace", namespace));
    }
}

fn lab_of_a_tenant() -> Lab<'static> {
    let cluster = windlass_testkit::cluster();
    Lab::acting_as(cluster, cluster.new_user())
}

#[test]
fn rights_over_the_stacks_namespaces_are_enough_for_everything() {
    let lab = lab_of_a_tenant();
    let second = lab.cluster.namespace("second");
    for namespace in [&lab.name, &second] {
        grant(&lab, namespace, json!(["", "apps", "coordination.k8s.io", RBAC]));
    }
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    let reader = object(&format!("{RBAC}/v1"), "Role", "reader", rules);
    let away = with(&secret("key", json!({"a": "b"})), "/metadata/namespace", second.as_str());
    lab.declare([&deployment("web"), &role_binding("reader", "reader"), &reader, &away])
        .apply("")
        .says("could not be judged (unschedulable): you may not read Node")
        .never_says("warning: cannot");
    lab.is_settled();
    lab.declare([&with(&deployment("web"), "/spec/replicas", 0)]).run("apply --yes").succeeds();
    assert!(lab.live(&away).is_null());
    lab.run("destroy --yes").succeeds();
    assert!(lab.inventory().is_null() && lab.live(&deployment("web")).is_null());
}

#[test]
fn with_no_right_to_the_lease_the_way_out_is_named() {
    let lab = lab_of_a_tenant();
    grant(&lab, &lab.name, json!([""]));
    lab.declare([&service("web")]).plan();
    lab.refused("").says("--no-lock");
    lab.apply("--no-lock");
    lab.is_settled();
}

#[test]
fn an_adoption_that_cannot_end_helms_hold_needs_consent() {
    let lab = lab_of_a_tenant();
    grant(&lab, &lab.name, json!(["", "coordination.k8s.io"]));
    let notes = config_map("notes", json!({"mode": "slow"}));
    let release = json!({"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "kube-system"});
    lab.create_as("helm", &with(&notes, "/metadata/annotations", release));
    lab.declare([&notes]).refused("--adopt").says("uninstalling the Helm release \"shop\" may still delete it");
    lab.apply("--adopt --allow-data-loss");
    lab.is_settled();
}

#[test]
fn someone_who_may_only_read_makes_a_plan_that_someone_else_applies() {
    let lab = lab_of_a_tenant();
    grant_verbs(&lab, &lab.name, json!(["*"]), &["get", "list"]);
    let as_admin =
        |line: &str| lab.run(&format!("{line} --yes --no-wait --kubeconfig {}", lab.cluster.kubeconfig().display()));
    let (web, key) = (deployment("web"), secret("key", json!({"a": "b"})));
    lab.declare([&web, &key, &config_map("old", json!({"a": "b"})), &config_map("older", json!({}))]);
    as_admin("apply").succeeds();
    lab.is_settled();

    // The server would add a protocol to the port, and respell the amount.
    let web = with(&web, &format!("{CONTAINER}/ports"), json!([{"containerPort": 81}]));
    let web = with(&web, &format!("{CONTAINER}/resources"), json!({"requests": {"cpu": 0.5}}));
    let hook = with(&job("migrate"), "/metadata/annotations", json!({"helm.sh/hook": "post-upgrade"}));
    lab.declare([&web, &with(&key, "/stringData/a", "c"), &service("web"), &hook]);
    let plan = lab.run("plan -o json --out ../plan").succeeds().json();
    let changes = plan["changes"].as_array().unwrap();
    assert_eq!(changes.len(), 6, "{plan:#}");
    assert!(changes.iter().all(|change| change["unchecked"] == "a dry-run needs the right to write"), "{plan:#}");

    lab.refused("").says("cannot delete");
    lab.run("plan --destroy").succeeds();

    lab.declare([&web, &with(&key, "/stringData/a", "c"), &service("web")]).run("plan --out ../plan").succeeds();
    lab.scale(&web, 3);
    as_admin("apply --plan ../plan").succeeds();
    lab.is_settled();
}
