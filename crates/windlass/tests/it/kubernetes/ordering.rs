//! Objects that rest on others of the same apply: CRDs, operators and webhooks.

use serde_json::json;
use windlass_testkit::{cluster_with_nodes, eventually};

use super::lab::*;

#[test]
fn a_custom_object_is_checked_against_the_crd_in_the_files() {
    let lab = Lab::new();
    let first = widgets(&lab.name, json!({"arms": {"type": "integer"}}));
    lab.declare([&widget(&lab.name, "one", json!({"arms": "three"})), &first]).refused("").says("arms");
    lab.declare([&widget(&lab.name, "one", json!({"arms": 3})), &first]).apply("");
    lab.is_settled();

    let second = widgets(&lab.name, json!({"arms": {"type": "integer"}, "legs": {"type": "integer"}}));
    let one = widget(&lab.name, "one", json!({"arms": 3, "legs": 2}));
    lab.declare([&one, &second]).plan().says("spec.legs").says("changes its CRD");
    lab.apply("");
    assert_eq!(lab.live(&one)["spec"], one["spec"]);
    lab.is_settled();
}

#[test]
fn a_kind_that_an_operator_installs_is_waited_for() {
    let lab = Lab::new();
    let operator = config_map("operator", json!({}));
    let needs = json!({"windlass/depends-on": format!("ConfigMap/{}/operator", lab.name)});
    let one = with(&widget(&lab.name, "one", json!({})), "/metadata/annotations", needs);
    lab.declare([&operator, &one]).plan().says("not installed yet");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the operator is there", || lab.live(&operator).is_object());
            lab.create_as("operator", &widgets(&lab.name, json!({})));
        });
        lab.apply("");
    });
    lab.is_settled();
}

#[test]
fn what_the_stacks_own_webhook_guards_is_unchecked_and_retried() {
    let lab = Lab::new();
    let hook = json!({
        "name": format!("{}.example.com", lab.name),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": lab.name, "name": "absent"}},
        "objectSelector": {"matchLabels": {"guarded-by": lab.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    });
    let webhook = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        &lab.name,
        json!({"webhooks": [hook]}),
    );
    let notes = with(&config_map("notes", json!({})), "/metadata/labels/guarded-by", lab.name.as_str());
    lab.declare([&webhook]).apply("");
    let dry_run = format!("{}?dryRun=All", lab.collection(&notes));
    eventually("the webhook guards", || {
        lab.cluster.request("POST", &dry_run, Some(("application/json", &notes))).is_err()
    });
    lab.declare([&webhook, &notes]).plan().says("is not up");
    let (ran, requests) = lab.audited("apply --yes --no-wait --timeout 300ms");
    ran.fails().says("failed calling webhook");
    assert!(writes(requests).iter().filter(|write| write.name == "notes").count() > 1);
}

#[test]
fn a_job_that_removes_itself_runs_again_only_when_it_changes() {
    let lab = Lab::on(cluster_with_nodes());
    let once = with(&job("once"), "/spec/ttlSecondsAfterFinished", 0);
    lab.declare([&once]).run("apply --yes").succeeds();
    eventually("the Job is removed", || lab.live(&once).is_null());
    lab.is_settled();
    let changed = with(&once, &format!("{CONTAINER}/image"), "app:2");
    assert_eq!(lab.declare([&changed]).plan().changes(), [format!("create Job/{}/once", lab.name)]);
}

#[test]
fn a_crd_cannot_drop_a_field_that_a_file_still_sets() {
    let lab = Lab::new();
    let one = widget(&lab.name, "one", json!({"arms": 3}));
    lab.declare([&one, &widgets(&lab.name, json!({"arms": {"type": "integer"}}))]).apply("");
    lab.declare([&one, &widgets(&lab.name, json!({"legs": {"type": "integer"}}))])
        .refused("")
        .says("unknown field `arms`");
}

#[test]
fn custom_objects_follow_their_crd_to_a_new_version_or_scope() {
    let lab = Lab::new();
    let (first, one) = (widgets(&lab.name, json!({})), widget(&lab.name, "one", json!({})));
    lab.declare([&first, &one, &widget(&lab.name, "two", json!({}))]).apply("");

    let old = &first["spec"]["versions"][0];
    let versions = json!([with(&with(old, "/served", false), "/storage", false), with(old, "/name", "v2")]);
    let second = with(&first, "/spec/versions", versions);
    let one = with(&one, "/apiVersion", format!("{}.example.com/v2", lab.name));
    lab.declare([&second, &one]).apply("").says("1 deleted");
    lab.is_settled();

    lab.declare([&with(&second, "/spec/scope", "Cluster"), &one]).apply("--replace --allow-data-loss");
    lab.is_settled();
}
