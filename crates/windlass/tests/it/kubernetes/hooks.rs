//! Helm's and Argo CD's hooks: when they run, in which order, and what they leave behind.

use serde_json::{Value, json};
use windlass_testkit::{AuditEntry, cluster_with_nodes};

use super::lab::*;

fn annotated(object: &Value, key: &str, value: &str) -> Value {
    with(object, &format!("/metadata/annotations/{}", key.replace('/', "~1")), value)
}

fn helm(object: &Value, events: &str) -> Value {
    annotated(object, "helm.sh/hook", events)
}

fn argo(object: &Value, events: &str) -> Value {
    annotated(object, "argocd.argoproj.io/hook", events)
}

/// A Job that counts as done at once, with no Node.
fn quick(name: &str) -> Value {
    with(&job(name), "/spec/suspend", true)
}

fn crashing(job: &Value) -> Value {
    let job = with(job, "/spec/template/metadata/annotations", json!({"sandbox.windlass/fail": "crash"}));
    with(&job, "/spec/backoffLimit", 0)
}

fn app(version: &str) -> Value {
    config_map("app", json!({"version": version}))
}

fn account(name: &str) -> Value {
    object("v1", "ServiceAccount", name, json!({}))
}

/// What a command that succeeds writes, in order: `+name` for an apply and `-name` for a deletion.
#[track_caller]
fn steps(lab: &Lab, line: &str) -> Vec<String> {
    let (ran, requests) = lab.audited(&format!("{line} --yes --no-wait"));
    ran.succeeds();
    let step = |write: AuditEntry| format!("{}{}", if write.verb == "delete" { '-' } else { '+' }, write.name);
    writes(requests)
        .into_iter()
        .filter(|it| !it.name.starts_with("windlass") && !it.name.is_empty())
        .map(step)
        .collect()
}

fn list_sources(lab: &Lab, paths: &[&str]) {
    let sources: Vec<_> = paths.iter().map(|path| json!({"path": path, "expand": true})).collect();
    lab.write("windlass.yaml", &json!({"name": lab.name, "namespace": lab.name, "sources": sources}).to_string());
}

#[test]
fn each_of_helms_events_runs_when_helm_would_run_it() {
    let lab = Lab::new();
    let hooks =
        ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "pre-delete", "post-delete"]
            .map(|event| helm(&quick(event), event));
    let test = helm(&quick("test"), "test");
    let declare = |version: &str| lab.declare(hooks.iter().chain([&test, &app(version)]));
    declare("1").run("plan").says("pre-install hook").says("2 to run").never_says("pre-upgrade hook");
    assert_eq!(steps(&lab, "apply"), ["+pre-install", "+app", "+post-install"]);
    lab.is_settled();
    lab.run("status").succeeds().never_says("Job/");

    declare("2");
    assert_eq!(steps(&lab, "apply"), ["+pre-upgrade", "+app", "+post-upgrade"]);
    declare("3").run("plan --out ../plan.json").succeeds();
    let again = ["-pre-upgrade", "+pre-upgrade", "+app", "-post-upgrade", "+post-upgrade"];
    assert_eq!(steps(&lab, "apply --plan ../plan.json"), again);
    assert_eq!(steps(&lab, "rollback --to 1"), ["+pre-rollback", "+app"]);
    assert_eq!(steps(&lab, "destroy"), ["+pre-delete", "-app", "+post-delete"]);
    assert_eq!(lab.inventory(), Value::Null);
}

#[test]
fn hooks_go_by_weight_and_name_and_leave_what_their_policy_says() {
    let lab = Lab::new();
    let hook =
        |object: &Value, weight| annotated(&helm(object, "pre-install,pre-upgrade"), "helm.sh/hook-weight", weight);
    let brief = |object: Value| annotated(&object, "helm.sh/hook-delete-policy", "hook-succeeded");
    let other_b = with(&hook(&quick("b"), "11"), &format!("{CONTAINER}/image"), "other:1");
    let fixed =
        [hook(&quick("b"), "10"), other_b, brief(hook(&quick("a"), "10")), brief(hook(&account("rights"), "9"))];
    lab.declare(fixed.iter().chain([&hook(&quick("z-x7k2p"), "-1"), &app("1")]));
    assert_eq!(steps(&lab, "apply"), ["+z-x7k2p", "+rights", "+a", "-a", "+b", "-b", "+b", "-rights", "+app"]);
    lab.declare(fixed.iter().chain([&hook(&quick("z-9fq4d"), "-1"), &app("1")])).is_settled();
}

#[test]
fn an_object_that_is_also_a_hook_is_written_early_and_kept() {
    let lab = Lab::new();
    let twin =
        annotated(&helm(&account("twin"), "pre-install,pre-upgrade"), "helm.sh/hook-delete-policy", "hook-succeeded");
    let parts = [twin, account("twin"), helm(&quick("migrate"), "pre-install,pre-upgrade")];
    assert_eq!(steps(lab.declare(parts.iter().chain([&app("1")])), "apply"), ["+twin", "+migrate", "+app"]);
    assert_eq!(steps(lab.declare(parts.iter().chain([&app("2")])), "apply"), ["-migrate", "+migrate", "+app"]);
}

#[test]
fn a_failed_hook_stops_its_source_and_runs_again_at_the_next_apply() {
    let lab = Lab::on(cluster_with_nodes());
    let (check, seed) = (helm(&job("check"), "pre-install"), helm(&job("seed"), "post-install"));
    let migrate = with(&helm(&job("migrate"), "pre-upgrade"), &format!("{POD}/serviceAccountName"), "app");
    let rest = [account("app"), check, migrate.clone()];
    let fail = |objects: &[&Value]| lab.declare(rest.iter().chain(objects.iter().copied())).run("apply --yes").fails();
    fail(&[&crashing(&seed), &app("1")]).says("BackoffLimitExceeded");
    lab.run("status").says("/seed").says("BackoffLimitExceeded").never_says("/check");
    assert_eq!(lab.plan().changes(), [format!("run Job/{}/seed", lab.name)]);
    assert_eq!(steps(lab.declare(rest.iter().chain([&seed, &app("1")])), "apply"), ["-seed", "+seed"]);
    lab.is_settled();

    let doomed =
        annotated(&crashing(&helm(&job("backup"), "pre-upgrade")), "helm.sh/hook-delete-policy", "hook-failed");
    fail(&[&seed, &doomed, &app("2")]);
    assert!(lab.live(&doomed).is_null() && lab.live(&migrate).is_null());
    assert_eq!(lab.live(&app("1"))["data"]["version"], "1");
}

#[test]
fn delete_hooks_run_when_their_source_goes_and_not_when_it_moves() {
    let lab = Lab::new();
    let key = json!([{"name": "KEY", "value": "${{ secret('otter-' + 'key') }}"}]);
    let drain = with(&helm(&quick("drain"), "pre-delete"), &format!("{CONTAINER}/env"), key);
    let chart = [app("1"), helm(&quick("seed"), "post-install"), drain.clone(), argo(&quick("sweep"), "PostDelete")];
    let chart = chart.map(|object| object.to_string()).join("\n---\n");
    lab.write("base.yaml", &config_map("base", json!({})).to_string())
        .write("one.yaml", &chart)
        .write("two.yaml", &chart);
    list_sources(&lab, &["base.yaml", "one.yaml"]);
    lab.apply("");
    list_sources(&lab, &["two.yaml", "base.yaml"]);
    assert_eq!(steps(&lab, "apply"), [""; 0]);
    assert!(!lab.inventory().to_string().contains("otter"));

    list_sources(&lab, &["base.yaml"]);
    lab.plan().says("pre-delete hook").never_says("otter");
    assert_eq!(steps(&lab, "apply"), ["+drain", "-app", "+sweep"]);
    assert_eq!(lab.live(&drain).pointer(&format!("{CONTAINER}/env/0/value")).unwrap(), "otter-key");
    assert_eq!(lab.cluster.get(&lab.collection(&secret("any", json!({})))).unwrap()["items"], json!([]));
    lab.is_settled();
}

#[test]
fn a_destroy_runs_its_hooks_while_their_namespace_is_there_and_resumes_after_a_failure() {
    let lab = Lab::on(cluster_with_nodes());
    let home = format!("{}-own", lab.name);
    let inside = |object: Value| with(&object, "/metadata/namespace", home.as_str());
    let parts = [namespace(&home), inside(app("1")), inside(helm(&job("drain"), "pre-delete"))];
    let sweep = inside(helm(&job("sweep"), "post-delete"));
    lab.declare(parts.iter().chain([&crashing(&sweep)])).apply("");
    lab.run("destroy --yes --allow-data-loss").fails().says("BackoffLimitExceeded");
    let resumed = steps(lab.declare(parts.iter().chain([&sweep])), "destroy --allow-data-loss");
    assert_eq!(resumed, ["-sweep".into(), "+sweep".into(), format!("-{home}")]);
}

#[test]
fn argo_cds_phases_waves_and_generated_names_are_honoured() {
    let lab = Lab::on(cluster_with_nodes());
    let in_wave = |object: Value, wave| annotated(&object, "argocd.argoproj.io/sync-wave", wave);
    let generated = with(&with(&quick("none"), "/metadata/name", Value::Null), "/metadata/generateName", "smoke-");
    let parts = [
        argo(&generated, "PostSync"),
        in_wave(config_map("late", json!({})), "2"),
        argo(&quick("before"), "PreSync"),
        argo(&quick("alarm"), "SyncFail"),
        argo(&config_map("skipped", json!({})), "Skip"),
    ];
    let sync = in_wave(argo(&job("sync"), "Sync"), "1");
    lab.declare(parts.iter().chain([&sync, &app("1")])).run("validate").succeeds();
    let first = steps(&lab, "apply");
    assert_eq!(first[..4], ["+before", "+app", "+sync", "+late"]);
    assert!(first.len() == 5 && first[4].len() == "+smoke-".len() + 5, "{first:?}");
    lab.is_settled();

    lab.declare(parts.iter().chain([&crashing(&sync), &app("2")])).run("apply --yes").fails();
    assert!(lab.live(&quick("alarm")).is_object());
    let mended = steps(lab.declare(parts.iter().chain([&sync, &app("2")])), "apply");
    assert!(mended[..2] == ["-sync", "+sync"] && mended[2] != first[4], "{mended:?}");
}

#[test]
fn a_hook_is_checked_by_the_plan_and_takes_no_strangers_place() {
    let lab = Lab::new();
    lab.declare([&app("1"), &with(&helm(&quick("seed"), "post-install"), "/spec/parallelism", -1)])
        .refused("")
        .says("parallelism");
    lab.create_as("ana", &config_map("notes", json!({"by": "ana"})));
    lab.declare([&app("1"), &helm(&config_map("notes", json!({})), "pre-install")]).refused("").says("needs --adopt");
}

#[test]
fn a_hooks_new_secret_value_is_an_upgrade() {
    let lab = Lab::new();
    let login = |password: &str| helm(&secret("login", json!({"password": password})), "pre-install,pre-upgrade");
    lab.declare([&app("1"), &login("otter")]).apply("");
    lab.is_settled();
    assert_eq!(steps(lab.declare([&app("1"), &login("marten")]), "apply"), ["-login", "+login"]);
    lab.is_settled();
}

#[test]
fn hooks_that_were_applied_as_objects_neither_run_again_nor_are_pruned() {
    let lab = Lab::new();
    let (seed, migrate) = (helm(&quick("seed"), "post-install"), helm(&quick("migrate"), "post-install,post-upgrade"));
    // The first release gave hooks the stack's marks, and kept no record of releases.
    lab.declare([&app("1"), &quick("seed"), &quick("migrate")]).apply("");
    for hook in [&seed, &migrate] {
        lab.meddle(hook, json!({"metadata": {"annotations": hook["metadata"]["annotations"]}}));
    }
    lab.declare([&app("1"), &seed, &migrate]).is_settled();
    assert_eq!(steps(&lab, "apply"), [""; 0]);
    let requests = lab.audited("plan").1;
    assert_eq!(requests.iter().filter(|it| it.resource == "jobs").count(), 1, "{requests:#?}");
    assert_eq!(steps(lab.declare([&app("2"), &seed, &migrate]), "apply"), ["+app", "-migrate", "+migrate"]);
    lab.is_settled();
}

#[test]
fn an_object_that_two_sources_declare_alike_is_one_object() {
    let lab = Lab::new();
    let shared = config_map("shared", json!({"a": "1"}));
    lab.write("one.yaml", &format!("{shared}\n---\n{}", app("1")));
    lab.write("two.yaml", &format!("{shared}\n---\n{}", config_map("other", json!({}))));
    let sources = json!([{"path": "two.yaml", "depends-on": "ConfigMap/app"}, {"path": "one.yaml"}]);
    lab.write("windlass.yaml", &json!({"name": lab.name, "namespace": lab.name, "sources": sources}).to_string());
    lab.apply("").says("3 created");
    lab.edit("one.yaml", r#""a":"1""#, r#""a":"2""#);
    lab.refused("").says("defined twice");
    list_sources(&lab, &["two.yaml"]);
    assert_eq!(steps(&lab, "apply"), ["-app"]);
}

#[test]
fn a_blank_file_does_not_set_off_the_delete_hooks_that_it_held() {
    let lab = Lab::new();
    let drain = helm(&quick("drain"), "pre-delete");
    lab.write("base.yaml", &config_map("base", json!({})).to_string()).write("hooks/drain.yaml", &drain.to_string());
    list_sources(&lab, &["base.yaml", "hooks"]);
    lab.apply("");
    lab.write("hooks/drain.yaml", "");
    lab.refused("").says("--allow-data-loss");
    assert!(lab.live(&drain).is_null());
}
