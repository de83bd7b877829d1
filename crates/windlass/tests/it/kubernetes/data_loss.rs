//! Changes that take data along without naming it.

use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::lab::*;

#[test]
fn scaling_down_needs_consent_where_the_policy_deletes_claims() {
    let lab = Lab::new();
    let template = json!([{"metadata": {"name": "data"}, "spec": claim("")["spec"]}]);
    let db = with(&workload("StatefulSet", "db"), "/spec/volumeClaimTemplates", template);
    let sized = |replicas: u8, policy: &str| {
        with(&with(&db, "/spec/replicas", replicas), "/spec/persistentVolumeClaimRetentionPolicy/whenScaled", policy)
    };
    for harmless in [sized(3, "Retain"), sized(2, "Retain"), sized(4, "Delete")] {
        lab.declare([&harmless]).apply("");
    }
    lab.declare([&with(&sized(4, "Delete"), "/spec/ordinals/start", 2)]).refused("").says("2 of its 4 Pods");
    lab.declare([&with(&db, "/spec/replicas", 1)]).plan().never_says("--allow-data-loss");
    lab.declare([&sized(1, "Delete")]).refused("").says("the claims of 3 of its 4 Pods");
    lab.apply("--allow-data-loss");
    lab.is_settled();
}

#[test]
fn a_custom_object_that_owns_a_claim_needs_consent() {
    let lab = Lab::new();
    let (definition, db) = (widgets(&lab.name, json!({})), widget(&lab.name, "db", json!({})));
    lab.declare([&definition, &db, &widget(&lab.name, "cache", json!({}))]).apply("");
    let owner = json!({"apiVersion": db["apiVersion"], "kind": "Widget", "name": "db", "uid": lab.live(&db)["metadata"]["uid"]});
    lab.create_as("operator", &with(&claim("db-1"), "/metadata/ownerReferences", json!([owner])));
    lab.declare([&definition, &db]).apply("");
    lab.declare([&definition]).refused("").says(&format!("PersistentVolumeClaim/{}/db-1", lab.name));
}

#[test]
fn a_namespace_names_the_stacks_own_claims_in_it() {
    let lab = Lab::new();
    let name = format!("{}-data", lab.name);
    lab.declare([&namespace(&name), &with(&claim("books"), "/metadata/namespace", name.as_str())]).apply("");
    lab.run(&format!("destroy --yes --target Namespace/{name}"))
        .fails()
        .says(&format!("PersistentVolumeClaim/{name}/books"));
}

#[test]
fn a_misspelt_wish_to_keep_is_refused() {
    let lab = Lab::new();
    for (annotations, says) in [
        (json!({"windlass/kep": "true"}), "did you mean `windlass/keep`?"),
        (json!({"windlass/keep": "yes"}), "must be \"true\" or \"false\""),
    ] {
        lab.declare([&with(&claim("books"), "/metadata/annotations", annotations)]).refused("").says(says);
        lab.run("validate").fails().says(says);
    }
}

fn owned_by(lab: &Lab, object: &Value, owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &lab.live(owner)["metadata"]["uid"]);
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid});
    with(object, "/metadata/ownerReferences", json!([reference]))
}

#[test]
fn data_is_found_behind_a_chain_of_owners_and_in_the_keys_of_others() {
    let lab = Lab::new();
    let (parent, shared) = (config_map("parent", json!({})), config_map("shared", json!({"ours": "1"})));
    lab.declare([&service("web"), &parent, &shared]).apply("");
    let middle = owned_by(&lab, &service("middle"), &parent);
    lab.create_as("operator", &middle);
    lab.create_as("operator", &owned_by(&lab, &secret("password", json!({"a": "b"})), &middle));
    lab.meddle(&shared, json!({"data": {"zone": "only-copy"}}));
    // A key can also have no manager at all.
    let entries = lab.live(&shared)["metadata"]["managedFields"].clone();
    let ours: Vec<_> = entries.as_array().unwrap().iter().filter(|entry| entry["manager"] == "windlass").collect();
    lab.meddle(&shared, json!({"metadata": {"managedFields": ours}}));
    lab.meddle(&shared, json!({"data": {"serial": "7"}}));
    let refusal = lab.declare([&service("web")]).refused("");
    refusal.says(&format!("Secret/{}/password", lab.name)).says("someone else wrote: serial, zone");
}

#[test]
fn what_stays_declared_does_not_go_with_its_owner() {
    let lab = Lab::new();
    lab.declare([&deployment("clerk"), &claim("ledger")]).apply("");
    let owners = owned_by(&lab, &claim("ledger"), &deployment("clerk"))["metadata"].clone();
    lab.meddle(&claim("ledger"), json!({"metadata": owners}));
    lab.declare([&claim("ledger")]).apply("");
    let metadata = &lab.live(&claim("ledger"))["metadata"];
    assert!(metadata["uid"].is_string() && metadata["ownerReferences"].is_null(), "{metadata}");
    lab.is_settled();
}

#[test]
fn a_deletion_is_judged_again_before_it_is_sent() {
    let (lab, proxy) = Lab::new().proxied();
    let parent = config_map("parent", json!({}));
    lab.declare([&service("web"), &parent]).apply("");
    let (cluster, path) = (lab.cluster, lab.collection(&claim("")));
    let mut latecomer = Some(owned_by(&lab, &claim("late"), &parent));
    proxy.set_rule(move |request| {
        let is_write = request.target.contains("services/other") && !request.target.contains("dryRun");
        if let Some(claim) = latecomer.take_if(|_| is_write) {
            let path = path.clone();
            std::thread::spawn(move || cluster.create(&path, &claim)).join().unwrap();
        }
        None
    });
    lab.declare([&service("web"), &service("other")]).run("apply --yes --no-wait").fails().says("/late");
    assert!(lab.live(&parent).is_object());
}

#[test]
fn keep_counts_before_it_is_applied() {
    let lab = Lab::new();
    let authority = secret("authority", json!({"a": "b"}));
    lab.declare([&authority]).apply("");
    lab.declare([&with(&authority, "/metadata/annotations/windlass~1keep", "true")]).run("destroy --yes").succeeds();
    assert!(lab.live(&authority).is_object());
}

#[test]
fn protect_asks_before_a_prune_a_replacement_and_a_saved_plan() {
    let lab = Lab::new();
    lab.write("windlass.yaml", &format!("name: {0}\nnamespace: {0}\nprotect: [\"ConfigMap/db-*\"]\n", lab.name));
    let frozen = with(&config_map("db-frozen", json!({"a": "1"})), "/immutable", true);
    lab.declare([&frozen, &config_map("db-old", json!({})), &config_map("cache", json!({}))]).apply("");
    let refusal = lab.declare([&with(&frozen, "/data/a", "2")]).refused("--replace");
    refusal.says(&format!("--allow-data-loss=ConfigMap/{0}/db-frozen,ConfigMap/{0}/db-old\n", lab.name));
    lab.run("plan --out ../saved").succeeds();
    lab.refused("--plan ../saved --replace").says("`protect`");
    lab.apply("--replace --allow-data-loss=ConfigMap/db-*");
}

#[test]
fn a_volume_waits_for_its_claim_and_once_released_is_saved_only_by_its_policy() {
    let lab = Lab::new();
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": lab.name,
        "hostPath": {"path": "/srv/disk"}, "persistentVolumeReclaimPolicy": "Retain"});
    let volume = object("v1", "PersistentVolume", &lab.name, json!({"spec": spec}));
    let books = with(&claim("books"), "/spec/storageClassName", lab.name.as_str());
    let path = format!("/api/v1/persistentvolumes/{}", lab.name);
    let reaches = |phase: &str| eventually(phase, || lab.cluster.get(&path).unwrap()["status"]["phase"] == phase);
    lab.declare([&service("web"), &volume]).apply("");
    reaches("Available");
    lab.declare([&service("web"), &volume, &books]).apply("");
    reaches("Bound");
    lab.declare([&service("web"), &books]).refused("--allow-data-loss").says("books is bound to it");
    let narrowed = lab.declare([&service("web")]).run("apply --yes --allow-data-loss --target PersistentVolume/*");
    narrowed.fails().says("books is bound to it");
    lab.apply("--allow-data-loss --target PersistentVolumeClaim/*");
    reaches("Released");
    let deleting = with(&volume, "/spec/persistentVolumeReclaimPolicy", "Delete");
    lab.declare([&service("web"), &deleting]).refused("").says("only its reclaim policy");
}
