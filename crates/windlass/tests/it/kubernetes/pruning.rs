//! Only what is ours and has left the files goes, and data only with consent.

use serde_json::json;
use windlass_testkit::{Fault, eventually};

use super::lab::*;

#[test]
fn labels_that_controllers_copied_prune_nothing() {
    let lab = Lab::new();
    let endpoints = |name: &str| object("v1", "Endpoints", name, json!({}));
    let copied = format!("/api/v1/namespaces/{}/endpoints/web", lab.name);
    lab.declare([&service("web"), &endpoints("external")]).apply("");
    eventually("the Service has Endpoints", || lab.cluster.get(&copied).is_some());
    let plan = lab.declare([&service("web")]).plan();
    assert_eq!(plan.changes(), [format!("delete Endpoints/{}/external", lab.name)]);
    plan.never_says("did not put it there");
    lab.apply("");
    assert!(lab.cluster.get(&copied).is_some());
    assert_eq!(lab.inventory()["metadata"]["annotations"]["applyset.kubernetes.io/contains-group-kinds"], "Service");
}

#[test]
fn consent_to_delete_a_namespace_or_a_crd_says_what_goes_with_it() {
    let lab = Lab::new();
    let space = format!("{}-extra", lab.name);
    lab.declare([&service("web"), &namespace(&space), &widgets(&lab.name, json!({}))]).apply("");
    lab.create_as("ana", &with(&secret("theirs", json!({})), "/metadata/namespace", space.as_str()));
    lab.create_as("ana", &widget(&lab.name, "hers", json!({})));
    let refusal = lab.declare([&service("web")]).refused("").says("--allow-data-loss");
    refusal
        .says(&format!("1 object that is not this stack's: Secret/{space}/theirs"))
        .says(&format!("Widget/{}/hers", lab.name));
}

#[test]
fn a_stateful_set_needs_consent_only_if_it_takes_its_claims_along() {
    let lab = Lab::new();
    let templates = json!([{"metadata": {"name": "data"}, "spec": claim("")["spec"]}]);
    let set = |name| with(&workload("StatefulSet", name), "/spec/volumeClaimTemplates", templates.clone());
    let tidy = with(&set("tidy"), "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Delete");
    lab.declare([&set("plain"), &tidy]).apply("");
    lab.declare([&service("web")]).refused("").says(&format!("--allow-data-loss=StatefulSet/{}/tidy\n", lab.name));
}

#[test]
fn a_namespace_or_a_crd_that_holds_declared_objects_is_not_pruned() {
    let lab = Lab::new();
    let space = format!("{}-extra", lab.name);
    let one = with(&widget(&lab.name, "one", json!({})), "/metadata/namespace", space.as_str());
    lab.declare([&one, &namespace(&space), &widgets(&lab.name, json!({}))]).apply("");
    let refusal = lab.declare([&one]).refused("--allow-data-loss");
    assert_eq!(refusal.output().matches("still in the files").count(), 2, "{}", refusal.output());
}

#[test]
fn what_is_to_be_kept_is_released_with_its_namespace() {
    let lab = Lab::new();
    let space = namespace(&format!("{}-extra", lab.name));
    let data = with(&claim("data"), "/metadata/namespace", space["metadata"]["name"].clone());
    let charted =
        with(&config_map("charted", json!({})), "/metadata/annotations", json!({"helm.sh/resource-policy": "keep"}));
    lab.declare([&space, &data, &charted]).apply("");
    lab.meddle(&data, json!({"metadata": {"annotations": {"windlass/keep": "true"}}}));
    let destroyed = lab.run("destroy --yes -o json").succeeds();
    assert_eq!(destroyed.changes().iter().filter(|change| change.starts_with("release")).count(), 3);
    for kept in [space, data, charted] {
        let metadata = &lab.live(&kept)["metadata"];
        assert!(
            metadata["uid"].is_string() && metadata["labels"]["applyset.kubernetes.io/part-of"].is_null(),
            "{metadata}"
        );
    }
    assert!(lab.inventory().is_null() && lab.live(&lab.lease()).is_null());
}

#[test]
fn a_stuck_deletion_names_the_finalizer_and_stays_in_the_inventory() {
    let lab = Lab::new();
    let held = with(&config_map("held", json!({})), "/metadata/finalizers", json!(["example.com/hold"]));
    lab.declare([&service("web"), &held]).apply("");
    lab.declare([&service("web")]).run("apply --yes --timeout 300ms").fails().says("example.com/hold");
    assert_eq!(lab.plan().changes(), [format!("delete ConfigMap/{}/held", lab.name)]);
}

#[test]
fn a_kind_that_cannot_be_listed_is_neither_pruned_nor_forgotten() {
    let (lab, proxy) = Lab::new().proxied();
    let notes = config_map("notes", json!({}));
    lab.declare([&service("web"), &notes]).apply("");
    proxy.set_rule(|request| request.target.contains("configmaps?").then_some(Fault::Status(403)));
    lab.declare([&service("other")]).apply("").says("cannot list ConfigMap");
    lab.run("destroy --yes").fails().says("may still own");
    assert!(lab.live(&notes).is_object());
    proxy.heal();
    lab.run("destroy --yes").succeeds();
    assert!(lab.live(&notes).is_null() && lab.inventory().is_null());
}

#[test]
fn a_declared_home_is_made_first_and_destroyed_last() {
    let lab = Lab::new();
    let home = namespace(&format!("{}-home", lab.name));
    lab.write("windlass.yaml", &format!("name: {0}\nnamespace: {0}-home\n", lab.name));
    lab.declare([&service("web")]).refused("").says("does not exist");
    assert_eq!(lab.declare([&home, &service("web")]).apply("-o json").json()["summary"]["create"], 2);
    lab.is_settled();
    lab.run("destroy --yes --allow-data-loss").succeeds();
    assert!(lab.live(&home).is_null());
}

#[test]
fn a_lost_inventory_is_written_again_and_a_lone_one_is_destroyed() {
    let lab = Lab::new();
    lab.declare([&service("web")]).apply("");
    lab.delete(&lab.inventory());
    lab.apply("");
    assert!(lab.inventory().is_object());
    lab.delete(&service("web"));
    lab.run("destroy --yes").succeeds();
    assert!(lab.inventory().is_null() && lab.live(&lab.lease()).is_null());
}
