//! What is still needed is deleted last, or by a later run.

use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::lab::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn hold(lab: &Lab, object: &Value) {
    lab.meddle(object, json!({"metadata": {"finalizers": ["example.com/clean"]}}));
}

fn let_go(lab: &Lab, object: &Value) {
    lab.meddle(object, json!({"metadata": {"finalizers": null}}));
}

fn is_untouched(lab: &Lab, object: &Value) -> bool {
    let metadata = &lab.live(object)["metadata"];
    metadata["uid"].is_string() && metadata["deletionTimestamp"].is_null()
}

#[test]
fn an_operator_and_a_parent_outlive_what_needs_them() {
    let lab = Lab::new();
    let (note, definition, operator) = (service("web"), widgets(&lab.name, json!({})), deployment("operator"));
    let (parent, theirs) = (widget(&lab.name, "parent", json!({})), widget(&lab.name, "theirs", json!({})));
    let child =
        with(&widget(&lab.name, "child", json!({})), "/metadata/annotations/windlass~1depends-on", "Widget/parent");
    lab.declare([&note, &definition, &operator, &parent, &child]).apply("");
    lab.create_as("ana", &theirs);
    hold(&lab, &child);
    hold(&lab, &theirs);
    let prune = || lab.declare([&note]).apply("--allow-data-loss --timeout 1s");

    prune().says(&format!("waits until Widget/{}/child is gone", lab.name));
    assert!([&parent, &definition, &operator].into_iter().all(|object| is_untouched(&lab, object)));
    let_go(&lab, &child);
    prune();
    assert!(lab.live(&parent).is_null() && !is_untouched(&lab, &definition) && is_untouched(&lab, &operator));
    let_go(&lab, &theirs);
    eventually("the CRD is gone", || lab.live(&definition).is_null());
    prune();
    assert!(lab.live(&operator).is_null());
}

#[test]
fn configuration_outlives_a_job_that_names_it_but_not_one_that_can_do_without() {
    let lab = Lab::new();
    let (needed, optional) = (config_map("needed", json!({})), config_map("optional", json!({})));
    lab.declare([&service("web"), &needed, &optional]).apply("");
    let sources =
        json!([{"configMapRef": {"name": "needed"}}, {"configMapRef": {"name": "optional", "optional": true}}]);
    let nightly = with(&job("nightly"), &format!("{CONTAINER}/envFrom"), sources);
    lab.create_as("ana", &nightly);
    lab.declare([&service("web")]).apply("").says("nightly still uses it");
    assert!(is_untouched(&lab, &needed) && lab.live(&optional).is_null());
    lab.run("destroy --yes").fails().says("which is in use");
    let background = format!("{}?propagationPolicy=Background", lab.url(&nightly));
    lab.cluster.request("DELETE", &background, None).unwrap();
    lab.run("destroy --yes").succeeds();
    assert!(lab.live(&needed).is_null() && lab.inventory().is_null());
}

#[test]
fn the_runs_own_rights_go_after_its_bookkeeping() {
    let cluster = windlass_testkit::cluster();
    let lab = Lab::acting_as(cluster, cluster.new_user());
    let rights = |name: &str, groups: Value| {
        let rules = json!({"rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]});
        let subjects = json!([{"kind": "User", "name": lab.user.name}]);
        [object(RBAC, "Role", name, rules), with(&role_binding(name, name), "/subjects", subjects)]
    };
    let own = rights("own", json!(["", "coordination.k8s.io"]));
    for object in rights("base", json!(["rbac.authorization.k8s.io"])).iter().chain(&own) {
        lab.create_as("admin", object);
    }
    let secrets: Vec<_> = (0..30).map(|number| secret(&format!("key-{number}"), json!({"a": "b"}))).collect();
    lab.declare(own.iter().chain(&secrets)).apply("--adopt --force-conflicts");
    lab.run("destroy --yes").succeeds();
    assert!(own.iter().chain(&secrets).chain([&lab.lease()]).all(|object| lab.live(object).is_null()));
    assert!(lab.inventory().is_null());
}

#[test]
fn a_replaced_stateful_set_hands_its_pods_and_claims_over() {
    let lab = Lab::new();
    let templates = json!([{"metadata": {"name": "data"}, "spec": claim("")["spec"]}]);
    let db = with(&workload("StatefulSet", "db"), "/spec/volumeClaimTemplates", templates);
    let db = with(&db, "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Delete");
    let made = [object("v1", "Pod", "db-0", json!({})), claim("data-db-0")];
    lab.declare([&db]).apply("");
    eventually("it has a Pod", || is_untouched(&lab, &made[0]));
    let uids = || made.each_ref().map(|object| lab.live(object)["metadata"]["uid"].clone());
    let before = uids();
    let grown = with(&db, "/spec/volumeClaimTemplates/0/spec/resources/requests/storage", "2Gi");
    lab.declare([&grown]).apply("--replace");
    let owner = || lab.live(&made[0])["metadata"]["ownerReferences"][0]["uid"].clone();
    eventually("the successor has the Pod", || owner() == lab.live(&db)["metadata"]["uid"]);
    assert!(uids() == before && made.iter().all(|object| is_untouched(&lab, object)));
    lab.declare([&with(&db, &format!("{CONTAINER}/image"), "app:2")]).refused("--replace").says("data-db-0");
}
