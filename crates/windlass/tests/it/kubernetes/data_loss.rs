//! Changes that take claims along without naming one.

use serde_json::json;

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
