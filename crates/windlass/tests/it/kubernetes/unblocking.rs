//! A change that unblocks another goes first, and a refusal that nothing in the plan lifts is final.

use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::lab::*;

#[test]
fn a_node_port_is_given_up_before_it_is_taken() {
    let lab = Lab::new();
    let exposed =
        |name: &str, port: u16| with(&with(&service(name), "/spec/type", "NodePort"), "/spec/ports/0/nodePort", port);
    // The lowest ports are never handed out at random.
    lab.declare([&exposed("blue", 30011), &exposed("green", 30012)]).apply("");
    lab.declare([&exposed("blue", 30011), &exposed("green", 30011)]).refused("");
    lab.declare([&exposed("blue", 30012), &exposed("green", 30011)]).refused("").says("two runs");
    lab.declare([&exposed("blue", 30012), &exposed("green", 30013)]).apply("");
    lab.declare([&exposed("red", 30012), &exposed("green", 30013)]).refused("").says("--replace");
    lab.apply("--replace");
    assert!(lab.live(&service("blue")).is_null());
    lab.is_settled();
}

#[test]
fn a_dead_webhook_is_relaxed_or_removed_before_what_it_guards() {
    let lab = Lab::new();
    let webhook = |policy: &str| {
        let hook = json!({
            "name": format!("{}.example.com", lab.name),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": policy,
            "clientConfig": {"service": {"namespace": lab.name, "name": "absent"}},
            "objectSelector": {"matchLabels": {"guarded-by": lab.name}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}],
        });
        object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            &lab.name,
            json!({"webhooks": [hook]}),
        )
    };
    let notes =
        |text: &str| with(&config_map("notes", json!({"a": text})), "/metadata/labels/guarded-by", lab.name.as_str());
    let guard = |text: &str| {
        lab.declare([&webhook("Fail"), &notes(text)]).apply("");
        let (path, patch) = (format!("{}?dryRun=All", lab.url(&notes(""))), json!({"data": {"b": "1"}}));
        eventually("the webhook guards", || {
            lab.cluster.request("PATCH", &path, Some(("application/merge-patch+json", &patch))).is_err()
        });
    };
    guard("1");
    lab.declare([&webhook("Ignore"), &notes("2")]).apply("--timeout 30s");
    guard("2");
    lab.declare([&notes("3")]).apply("--timeout 30s");
    assert_eq!(lab.live(&notes(""))["data"]["a"], "3");
}

#[test]
fn a_quota_is_final_unless_the_plan_changes_it() {
    let lab = Lab::new();
    let quota = |count: &str| object("v1", "ResourceQuota", "room", json!({"spec": {"hard": {"services": count}}}));
    lab.declare([&quota("0")]).apply("");
    eventually("the quota counts", || lab.live(&quota(""))["status"]["used"].is_object());
    lab.declare([&quota("0"), &service("web")]).refused("").says("exceeded quota");
    lab.declare([&quota("1"), &service("web")]).plan().says("comes first");
    lab.apply("");
    lab.is_settled();
}

fn in_two_versions(stack: &str, conversion: Value) -> Value {
    let definition = widgets(stack, json!({}));
    let first = &definition["spec"]["versions"][0];
    let versions = json!([first, with(&with(first, "/name", "v2"), "/storage", false)]);
    with(&with(&definition, "/spec/versions", versions), "/spec/conversion", conversion)
}

#[test]
fn a_broken_conversion_stops_neither_a_prune_nor_its_own_repair() {
    let lab = Lab::new();
    let sound = in_two_versions(&lab.name, json!({"strategy": "None"}));
    let (one, two) = (widget(&lab.name, "one", json!({})), widget(&lab.name, "two", json!({})));
    let newer = with(&one, "/apiVersion", format!("{}.example.com/v2", lab.name));
    let config =
        json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": "a", "name": "b"}}});
    let broken = in_two_versions(&lab.name, json!({"strategy": "Webhook", "webhook": config}));
    lab.declare([&sound, &one, &two]).apply("");
    lab.declare([&broken, &one, &two]).apply("");
    lab.declare([&broken, &one]).apply("").says("1 deleted");
    lab.declare([&sound, &newer]).apply("");
    lab.is_settled();
}

#[test]
fn a_kind_that_serves_no_version_for_a_while_is_still_pruned() {
    let lab = Lab::new();
    let (definition, one) = (widgets(&lab.name, json!({})), widget(&lab.name, "one", json!({})));
    let serve = |served: bool| {
        lab.meddle(&definition, json!([{"op": "replace", "path": "/spec/versions/0/served", "value": served}]));
        eventually("discovery follows", || {
            lab.cluster.get("/apis").unwrap().to_string().contains(&format!("{}.example", lab.name)) == served
        });
    };
    lab.create_as("operator", &definition);
    serve(true);
    lab.declare([&service("web"), &one]).apply("");
    serve(false);
    lab.declare([&service("web"), &service("more")]).apply("").says("serves no version");
    serve(true);
    lab.apply("").says("1 deleted");
}

#[test]
fn an_object_too_large_to_store_is_refused_before_any_write() {
    let lab = Lab::new();
    let definition = widgets(&lab.name, json!({"text": {"type": "string"}}));
    lab.declare([&definition]).apply("");
    let large = widget(&lab.name, "one", json!({"text": "a".repeat(1700 * 1024)}));
    lab.declare([&definition, &large, &service("web")]).refused("").says("stores at most");
}
