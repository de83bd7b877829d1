//! Objects that others write to as well: co-owned fields, `ignore:`, autoscalers and operators.

use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::lab::*;

fn writes_to_objects(lab: &Lab, line: &str) -> Vec<String> {
    let (ran, requests) = lab.audited(line);
    ran.succeeds();
    let names = writes(requests).into_iter().filter(|write| write.resource != "leases").map(|write| write.name);
    names.filter(|name| !name.starts_with("windlass-")).collect()
}

#[test]
fn a_hotfix_that_was_committed_goes_when_it_is_reverted() {
    let lab = Lab::new();
    let (web, key) = (deployment("web"), secret("key", json!({"a": "1"})));
    let variables = json!([{"name": "DEBUG", "value": "1"}]);
    lab.declare([&web, &key]).apply("");
    lab.meddle(&web, json!([{"op": "add", "path": format!("{CONTAINER}/env"), "value": variables}]));
    lab.meddle(&key, json!({"stringData": {"spare": "2"}}));
    lab.declare([&with(&web, &format!("{CONTAINER}/env"), variables), &with(&key, "/stringData/spare", "2")]);
    assert_eq!(writes_to_objects(&lab, "apply --yes --no-wait"), [""; 0]);

    lab.declare([&web, &key]).refused("").says("ana changed data.spare").says("DEBUG");
    lab.apply("--force-conflicts");
    assert_eq!(lab.live(&web).pointer(CONTAINER).unwrap().get("env"), None);
    assert_eq!(lab.live(&key)["data"], json!({"a": "MQ=="}));
    lab.is_settled();
}

#[test]
fn a_block_goes_with_the_defaults_that_another_tool_owns_in_it() {
    let lab = Lab::new();
    let probed = with(&deployment("web"), &format!("{CONTAINER}/livenessProbe"), json!({"httpGet": {"port": 80}}));
    let marks = json!({"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:web"});
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "team": "ops"});
    lab.create_as("gitops", &with(&with(&probed, "/metadata/annotations", marks), "/metadata/labels", labels));
    lab.declare([&probed]).plan().says("tracking-id");
    lab.apply("--adopt");
    let metadata = lab.live(&probed)["metadata"].clone();
    assert_eq!(metadata["labels"]["team"], "ops");
    assert!(!metadata.to_string().contains("fluxcd") && !metadata.to_string().contains("argoproj"));

    lab.declare([&deployment("web")]).apply("--force-conflicts");
    assert_eq!(lab.live(&probed).pointer(CONTAINER).unwrap().get("livenessProbe"), None);
    lab.is_settled();
}

#[test]
fn a_lost_record_costs_one_dry_run_for_each_object_and_no_write() {
    let lab = Lab::new();
    lab.declare([&deployment("web"), &service("web")]).apply("");
    lab.delete(&config_map(&format!("windlass-{}.receipts", lab.name), json!({})));
    let dry_runs = || lab.audited("plan --detailed-exitcode").1.iter().filter(|it| it.uri.contains("dryRun")).count();
    assert!(dry_runs() >= 2);
    assert_eq!(writes_to_objects(&lab, "apply --yes --no-wait"), [""; 0]);
    assert_eq!(dry_runs(), 0);
    lab.run("destroy --yes").succeeds();
    let left = lab.cluster.get(&lab.collection(&config_map("", json!({})))).unwrap();
    assert!(!left.to_string().contains("windlass-"), "{left}");
}

#[test]
fn reordered_ports_are_seen_by_a_plain_plan() {
    let lab = Lab::new();
    let web = with(&service("web"), "/spec/ports", json!([{"name": "a", "port": 80}, {"name": "b", "port": 81}]));
    lab.declare([&web]).apply("");
    lab.meddle(&web, json!([{"op": "move", "from": "/spec/ports/0", "path": "/spec/ports/1"}]));
    assert_eq!(paths(&lab.plan()), ["spec.ports"]);
}

#[test]
fn an_ignored_field_is_set_at_creation_and_then_left_alone() {
    let lab = Lab::new();
    let settings = |ignore: &str| lab.write("windlass.yaml", &format!("name: {0}\nnamespace: {0}\n{ignore}", lab.name));
    settings(
        "ignore: [{target: 'Deployment/*', fields: [spec.replicas, 'spec.template.spec.containers[main].image']}]",
    );
    let web = with(&deployment("web"), "/spec/replicas", 2);
    lab.declare([&web]).apply("");
    lab.meddle(&web, json!([{"op": "replace", "path": format!("{CONTAINER}/image"), "value": "app:9"}]));
    lab.is_settled();
    lab.declare([&with(&with(&web, "/spec/replicas", Value::Null), "/spec/minReadySeconds", 5)]);
    lab.run("plan --out saved").succeeds();
    lab.run("apply --plan saved --yes --no-wait").succeeds();
    let spec = lab.live(&web)["spec"].clone();
    assert_eq!((&spec["replicas"], &spec["minReadySeconds"]), (&json!(2), &json!(5)));
    assert_eq!(spec["template"]["spec"]["containers"][0]["image"], "app:9");

    settings("");
    lab.refused("").says("ana changed");
    settings("ignore: [{target: 'Deployment/*', fields: [/spec/replicas]}]");
    lab.run("validate").fails().says("windlass.yaml:3").says("is not a field");
}

#[test]
fn a_count_is_left_to_an_outside_autoscaler_for_as_long_as_there_is_one() {
    let lab = Lab::new();
    let web = with(&deployment("web"), "/spec/replicas", 2);
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"spec": {"scaleTargetRef": target, "maxReplicas": 9}});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec);
    lab.declare([&web]).apply("");
    lab.create_as("operator", &autoscaler);
    lab.scale(&web, 5);
    lab.apply("");
    lab.is_settled();
    lab.delete(&autoscaler);
    assert_eq!(paths(&lab.plan()), ["spec.replicas"]);
}

#[test]
fn what_an_operator_filled_in_or_grew_survives_an_update() {
    let lab = Lab::new();
    let serving = with(&secret("serving", json!({"tls.crt": "", "tls.key": ""})), "/type", "kubernetes.io/tls");
    let class = json!({"provisioner": "example.com/none", "allowVolumeExpansion": true});
    let class = object("storage.k8s.io/v1", "StorageClass", &lab.name, class);
    lab.cluster.create("/apis/storage.k8s.io/v1/storageclasses", &class);
    let volume = json!({
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": lab.name,
        "hostPath": {"path": "/srv"},
    });
    lab.cluster
        .create("/api/v1/persistentvolumes", &object("v1", "PersistentVolume", &lab.name, json!({"spec": volume})));
    let data = with(&claim("data"), "/spec/storageClassName", lab.name.as_str());
    lab.declare([&serving, &data]).apply("");
    eventually("the claim is bound", || lab.live(&data)["status"]["phase"] == "Bound");
    lab.meddle(&serving, json!({"stringData": {"tls.key": "made"}}));
    lab.meddle(&data, json!({"spec": {"resources": {"requests": {"storage": "3Gi"}}}}));

    let labelled = |object: &Value| with(object, "/metadata/labels/tier", "warm");
    lab.declare([&labelled(&serving), &labelled(&claim("data"))]).apply("");
    assert_eq!(lab.live(&serving)["data"]["tls.key"], "bWFkZQ==");
    let live = lab.live(&data);
    assert_eq!(live["spec"]["resources"]["requests"]["storage"], "3Gi");
    assert_eq!(
        (&live["spec"]["storageClassName"], &live["metadata"]["labels"]["tier"]),
        (&json!(lab.name), &json!("warm"))
    );
    lab.is_settled();
}

#[test]
fn the_default_account_of_a_new_namespace_needs_no_adoption() {
    let lab = Lab::new();
    let space = format!("{}-new", lab.name);
    let account = object("v1", "ServiceAccount", "default", json!({"imagePullSecrets": [{"name": "registry"}]}));
    let account = with(&account, "/metadata/namespace", space.as_str());
    lab.declare([&namespace(&space)]).apply("");
    eventually("the controller has made it", || lab.live(&account).is_object());
    lab.declare([&namespace(&space), &account]).apply("");
    assert_eq!(lab.live(&account)["imagePullSecrets"], account["imagePullSecrets"]);
    lab.is_settled();
}

#[test]
fn a_finished_job_runs_again_when_its_secret_changes() {
    let lab = Lab::on(windlass_testkit::cluster_with_nodes());
    let config = format!("name: {0}\nnamespace: {0}\nsources: [{{path: objects.yaml, expand: true}}]\n", lab.name);
    lab.write("windlass.yaml", &config);
    let once = with(&job("once"), "/spec/ttlSecondsAfterFinished", 0);
    lab.declare([&with(&once, &format!("{CONTAINER}/args"), json!(["${{ secret(env.KEY) }}"]))]);
    let run = |line: &str, key: &str| {
        crate::harness::Ran::of(lab.command(&line.split(' ').collect::<Vec<_>>()).env("KEY", key))
    };
    run("apply --yes", "slate-finch").succeeds();
    eventually("the Job is removed", || lab.live(&once).is_null());
    run("plan --detailed-exitcode", "slate-finch").succeeds();
    run("plan --detailed-exitcode", "amber-otter").exits(2);
}

#[test]
fn a_manager_that_names_a_dropped_version_does_not_block_edits() {
    let lab = Lab::new();
    let first = widgets(&lab.name, json!({"arms": {"type": "integer"}, "legs": {"type": "integer"}}));
    let (old, one) = (&first["spec"]["versions"][0], widget(&lab.name, "one", json!({"arms": 1, "legs": 1})));
    lab.declare([&first, &one]).apply("");
    lab.meddle(&one, json!({"metadata": {"labels": {"seen": "yes"}}}));
    let (new, one) = (with(old, "/name", "v2"), with(&one, "/apiVersion", format!("{}.example.com/v2", lab.name)));
    let both = with(&first, "/spec/versions", json!([with(old, "/storage", false), new]));
    lab.declare([&both, &with(&one, "/spec/arms", 2)]).apply("");
    lab.cluster.patch(&format!("{}/status", lab.url(&first)), &json!({"status": {"storedVersions": ["v2"]}}));
    lab.declare([&with(&first, "/spec/versions", json!([new])), &with(&one, "/spec", json!({"arms": 3}))]).apply("");
    let live = lab.live(&one);
    assert_eq!((&live["spec"], &live["metadata"]["labels"]["seen"]), (&json!({"arms": 3}), &json!("yes")));
    lab.is_settled();
}

#[test]
fn a_manager_of_an_older_version_does_not_block_a_field_of_the_newer() {
    let lab = Lab::new();
    let version = |properties| widgets(&lab.name, properties)["spec"]["versions"][0].clone();
    let old = with(&with(&version(json!({"arms": {"type": "integer"}})), "/name", "v1beta1"), "/storage", false);
    let new = version(json!({"arms": {"type": "integer"}, "legs": {"type": "integer"}}));
    let both = with(&widgets(&lab.name, json!({})), "/spec/versions", json!([old, new]));
    let one = widget(&lab.name, "one", json!({"arms": 1}));
    lab.declare([&both, &one]).apply("");
    let as_of_old = with(&one, "/apiVersion", format!("{}.example.com/v1beta1", lab.name));
    lab.meddle(&as_of_old, json!({"metadata": {"labels": {"seen": "yes"}}}));
    lab.declare([&both, &with(&one, "/spec/tails", 1)]).refused("").says("tails");
    lab.declare([&both, &with(&one, "/spec/legs", 4)]).apply("");
    assert_eq!(lab.live(&one)["spec"], json!({"arms": 1, "legs": 4}));
    lab.is_settled();
}
