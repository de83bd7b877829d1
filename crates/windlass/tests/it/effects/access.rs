//! `access`, beside what the API server's authoriser says.

use insta::assert_snapshot;
use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::{Stage, deployment, object, with};

const RBAC: &str = "rbac.authorization.k8s.io";

fn rules(verbs: &[&str], resource: &str) -> Value {
    json!([{"apiGroups": [""], "resources": [resource], "verbs": verbs}])
}

fn role(kind: &str, name: &str, rules: Value) -> Value {
    object(&format!("{RBAC}/v1"), kind, name, json!({"rules": rules}))
}

/// Binds a role, given as `Kind/name`, to a user, or to an account if the name says so.
fn binding(name: &str, role: &str, user: &str) -> Value {
    let (kind, role) = role.split_once('/').unwrap();
    let subjects = json!([{"apiGroup": RBAC, "kind": "User", "name": user}]);
    let rest = json!({"roleRef": {"apiGroup": RBAC, "kind": kind, "name": role}, "subjects": subjects});
    object(&format!("{RBAC}/v1"), "RoleBinding", name, rest)
}

#[test]
fn rights_are_gained_only_by_those_who_did_not_hold_them() {
    let selectors = json!({"clusterRoleSelectors": [{"matchLabels": {"feeds": "HERE"}}]});
    let mut stage = Stage::new(
        "rbac",
        [
            role("Role", "grows", rules(&["get"], "pods")),
            role("Role", "narrows", rules(&["*"], "*")),
            role("Role", "unbound", rules(&["get"], "pods")),
            role("Role", "reader", rules(&["get"], "secrets")),
            with(role("ClusterRole", "HERE-all", json!([])), "aggregationRule", selectors),
            role("ClusterRole", "HERE-part", rules(&["get"], "secrets")),
            binding("ann", "Role/grows", "ann"),
            binding("bo", "Role/narrows", "bo"),
            binding("cy", "ClusterRole/HERE-all", "cy"),
            binding("di", "ClusterRole/edit", "di"),
            binding("ed", "Role/reader", "ed"),
        ],
    );
    let may_read_secrets = |stage: &Stage, user: &str| {
        let attributes = json!({"namespace": stage.namespace, "verb": "get", "resource": "secrets"});
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        stage.cluster.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"] == true
    };
    let users = ["ann", "bo", "cy", "di", "ed", "flo", "gil"];
    eventually("the bindings count", || ["bo", "di", "ed"].iter().all(|user| may_read_secrets(&stage, user)));
    let before = users.map(|user| may_read_secrets(&stage, user));
    for name in ["grows", "narrows", "unbound"] {
        stage.set(&format!("Role/{name}"), "rules", rules(&["get", "list"], "secrets"));
    }
    stage.set("ClusterRole/HERE-part", "metadata.labels.feeds", "HERE".into());
    stage.add(binding("di-again", "Role/reader", "di")).remove("RoleBinding/ed").add(binding(
        "ed-anew",
        "Role/reader",
        "ed",
    ));
    stage.add(binding("flo", "ClusterRole/cluster-admin", "flo")).add(binding(
        "gil",
        "ClusterRole/no-such-role",
        "gil",
    ));
    let told = stage.told(&stage.carry_out(), "access");
    assert_snapshot!(told, @r"
    access: the user cy gains rights in HERE: get on secrets
    access: the user ann gains rights in HERE: get, list on secrets
    access: the user flo gains an administrator's rights in HERE
    ");
    for (user, could) in users.into_iter().zip(before) {
        let is_told = told.contains(&format!("user {user} "));
        eventually(&format!("{user} is as foreseen"), || (may_read_secrets(&stage, user) && !could) == is_told);
    }

    let everyone = json!([{"apiGroup": RBAC, "kind": "Group", "name": "system:authenticated"}]);
    let open = with(binding("HERE", "ClusterRole/cluster-admin", ""), "subjects", everyone);
    stage.add(with(open, "kind", "ClusterRoleBinding".into()));
    assert_snapshot!(stage.told(&stage.plan(), ""), @"access: everyone who can sign in (system:authenticated) gains an administrator's rights in the whole cluster");
}

#[test]
fn a_pod_gains_privileges_only_beyond_those_that_it_had() {
    let host_path = |path: &str| json!([{"name": "host", "hostPath": {"path": path}}]);
    let account = |name| object("v1", "ServiceAccount", name, json!({}));
    let mut stage = Stage::new(
        "node",
        [
            deployment("web", 0),
            deployment("binds", 0),
            deployment("promoted", 0),
            deployment("renamed", 0),
            with(deployment("agent", 0), "POD.volumes", host_path("/var/log")),
            account("powerful"),
            account("plain"),
            role("Role", "reader", rules(&["get"], "secrets")),
            binding("powerful", "Role/reader", "system:serviceaccount:HERE:powerful"),
        ],
    );
    stage.set("Deployment/web", "MAIN.securityContext.privileged", true.into()).set(
        "Deployment/web",
        "POD.volumes",
        host_path("/"),
    );
    stage.set("Deployment/binds", "MAIN.securityContext.capabilities.add", json!(["NET_BIND_SERVICE"]));
    stage.set("Deployment/agent", "POD.volumes", host_path("/var/log/pods"));
    stage.set("Deployment/promoted", "POD.serviceAccountName", "powerful".into());
    stage.set("Deployment/renamed", "POD.serviceAccountName", "plain".into());
    assert_snapshot!(stage.told(&stage.plan(), ""), @r"
    access: promoted's Pods run as the account powerful, and gain rights in HERE: get on secrets
    access: web's Pods gain privileges over their Nodes: a privileged container and the host path /
    ");
}
