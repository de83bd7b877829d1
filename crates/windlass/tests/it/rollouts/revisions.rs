//! What a fresh runner can do from the clusters alone.

use insta::assert_snapshot;

use super::*;
use crate::serve::rig::{commit, git};
use crate::stack::samples::secret;

#[test]
fn a_site_that_opened_later_goes_to_its_own_revision_and_is_left_alone_by_an_earlier_run() {
    let fleet = Fleet::new("opened", "");
    fleet.run_afresh("apply --yes --cluster canary").succeeds();
    for (old, new) in [("one", "two"), ("two", "six")] {
        fleet.edit("app/a.yaml", old, new);
        fleet.run_afresh(&format!("apply --yes --cluster {}", if new == "two" { "shop" } else { "*" })).succeeds();
    }
    let runs = fleet.run_afresh("history -o json").succeeds().json();
    let runs: Vec<_> =
        runs.as_array().unwrap().iter().map(|it| format!("{} {} {}", it["run"], it["status"], it["target"])).collect();
    // The second run met no site that knew of the first.
    assert_eq!(runs, [r#"2 "succeeded" "canary and shop""#, r#"1 "succeeded" "shop""#, r#"1 "succeeded" "canary""#]);
    fleet.run_afresh("rollback --yes").succeeds();
    assert_eq!(fleet.values(), ["one", "two"]);

    let fleet = Fleet::new("later", "");
    fleet.edit("windlass.yaml", "  shop:", "  # shop:");
    fleet.run_afresh("apply --yes").succeeds();
    fleet.edit("windlass.yaml", "  # shop:", "  shop:").edit("app/a.yaml", "one", "two");
    fleet.run_afresh("apply --yes").succeeds();
    fleet
        .run_afresh("rollback --to 1 --yes")
        .succeeds()
        .says("run 1 did not cover these, so they are left alone: shop");
    assert_eq!(fleet.values(), ["one", "two"]);
}

#[test]
fn secrets_come_back_and_are_kept_only_in_secrets() {
    let fleet = Fleet::new("rotated", "");
    for (name, value) in [("db-one", "amber-otter"), ("db-two", "brown-heron")] {
        fleet.write("app/db.yaml", &(secret(name, value) + &secret("token", value)));
        fleet.run_afresh("apply --yes").succeeds();
    }
    fleet.write("app/db.yaml", "kind: [\n");
    fleet.run_afresh("rollback --yes").succeeds().never_says("otter").never_says("warning");
    let value = |name| fleet.live(SHOP, "secrets", name)["data"]["value"].take();
    assert_eq!(
        ["db-one", "token", "db-two"].map(value),
        [json!("YW1iZXItb3R0ZXI="), json!("YW1iZXItb3R0ZXI="), Value::Null]
    );
    let unpack = format!(
        "kubectl --context shop get configmap -n {0} windlass-{0}.revision.1 -o 'jsonpath={{.binaryData.*}}' | base64 -d | gunzip",
        fleet.name
    );
    crate::stack::samples::shell(&fleet, &unpack)
        .succeeds()
        .says("db-one")
        .never_says("otter")
        .never_says("YW1iZXItb3R0ZXI");

    fleet.run_afresh("rollback --yes").succeeds();
    assert_eq!(value("db-two"), "YnJvd24taGVyb24=");
    fleet.remove("app/db.yaml");
    fleet.run_afresh("destroy --yes").succeeds();
    for kind in ["secrets", "configmaps"] {
        assert!(!fleet.live(SHOP, kind, "").to_string().contains("windlass-"), "{kind}");
    }
}

#[test]
fn ten_revisions_are_kept_and_a_narrowed_one_knows_the_rest() {
    let fleet = Fleet::new("ten", "");
    fleet.edit("windlass.yaml", "  shop:", "  # shop:").write("app/b.yaml", &config_map("b", "old"));
    for release in 0..11 {
        fleet.write("app/a.yaml", &config_map("a", &format!("v{release}"))).run("apply --yes").succeeds();
    }
    fleet.edit("app/a.yaml", "v10", "narrow").edit("app/b.yaml", "old", "new");
    fleet.run(&format!("apply --yes --target ConfigMap/{}/a", fleet.name)).succeeds();
    fleet
        .write("app/c.yaml", &config_map("c", "new"))
        .edit("app/a.yaml", "narrow", "whole")
        .run("apply --yes")
        .succeeds();
    let kept = fleet.live(CANARY, "configmaps", "")["items"].take();
    assert_eq!(
        kept.as_array().unwrap().iter().filter(|it| it["metadata"]["name"].to_string().contains(".revision.")).count(),
        10
    );
    fleet.run_afresh("rollback --yes").succeeds();
    let value = |name| fleet.live(CANARY, "configmaps", name)["data"]["value"].take();
    assert_eq!(["a", "b", "c"].map(value), [json!("narrow"), json!("old"), Value::Null]);
    fleet.run_afresh("rollback --to 1 --yes").fails().says("a cluster keeps its last ten");
}

#[test]
fn an_older_commit_needs_consent_even_from_a_shallow_checkout() {
    let fleet = Fleet::new("older", "");
    let old = commit(&fleet, "First");
    git(&fleet, &["clone", "--quiet", "--depth=1", &format!("file://{}", fleet.path("").display()), "../stale"]);
    let new = commit(fleet.edit("app/a.yaml", "one", "two"), "Second");
    fleet.run("apply --yes").succeeds();
    fleet
        .run_afresh("plan ../stale --out ../saved")
        .succeeds()
        .says(&format!("commit {old:.10} is older than {new:.10}"));
    for line in ["apply ../stale --yes", "apply --plan ../saved --yes"] {
        fleet.run_afresh(line).fails().says("--allow-older");
    }
    assert_eq!(fleet.values(), ["two"; 2]);
    fleet.run_afresh("apply ../stale --yes --allow-older").succeeds();
    fleet.run_afresh("apply --yes").succeeds();
}

#[test]
fn a_cluster_lists_its_stacks_and_a_stack_its_sites_versions() {
    let fleet = Fleet::new("listed", "");
    let first = commit(&fleet, "First");
    let fleet = Fleet { project: fleet.project.with_alias(&first[..10], "[commit]"), name: fleet.name };
    fleet.run("apply --yes --cluster shop").succeeds();
    std::fs::remove_dir_all(fleet.home()).unwrap();
    assert_snapshot!(fleet.transcript("status --versions"), @r"
    $ windlass status --versions
    listed → 2 clusters

    SITE    RUN  COMMIT      HEALTH   app
    canary  -    -           missing  ✗ missing
    shop    1    [commit]  healthy  ✓
    [exit 1]
    ");
    let stacks = fleet.run("stacks --context shop -o json").succeeds().json();
    let own = stacks.as_array().unwrap().iter().find(|it| it["name"] == *fleet.name).unwrap();
    assert_eq!(
        json!([own["cluster"], own["run"], own["commit"], own["kinds"]]),
        json!(["shop", 1, first, ["ConfigMap"]])
    );
}

#[test]
fn an_object_moves_to_another_stack_and_a_stack_is_renamed_with_no_deletion() {
    let (from, name) = Project::on(SITES[CANARY], "moved");
    let uid = |object: &str| {
        SITES[CANARY].get(&format!("/api/v1/namespaces/{name}/configmaps/{object}")).unwrap()["metadata"]["uid"].take()
    };
    from.write("a.yaml", &config_map("a", "one"))
        .write("b.yaml", &config_map("b", "one"))
        .run("apply --yes")
        .succeeds();
    let before = ["a", "b"].map(uid);
    from.write("../to/windlass.yaml", &format!("{{name: to, namespace: {name}}}"))
        .write("../to/a.yaml", &config_map("a", "one"));
    from.run("apply ../to --yes --adopt").succeeds();
    assert_eq!(from.remove("a.yaml").run("apply --yes -o json").succeeds().changes(), [""; 0]);

    from.edit("windlass.yaml", &format!("name: {name}"), "name: renamed").run("apply --yes --adopt").succeeds();
    let destroyed = from.run(&format!("destroy --stack {name} --yes -o json")).succeeds();
    assert_eq!(destroyed.changes(), [format!("delete ConfigMap/{name}/windlass-{name}")]);
    assert_eq!(["a", "b"].map(uid), before);
    let stacks = from.run(&format!("stacks -n {name} -o json")).succeeds().json();
    assert_eq!(Vec::from_iter(stacks.as_array().unwrap().iter().map(|it| &it["name"])), ["renamed", "to"]);
}

#[test]
fn a_rollback_that_missed_a_site_is_finished_and_never_undone() {
    let fleet = Fleet::new("missed", "");
    fleet.run("apply --yes").succeeds();
    fleet.edit("app/a.yaml", "one", "bad").run("apply --yes").succeeds();
    for _ in 0..2 {
        fleet.run_afresh("rollback --yes --context shop=down").fails();
        assert_eq!(fleet.values(), ["one", "bad"]);
    }
    assert_eq!(fleet.run_afresh("history -o json").json()[0]["status"], "failed");
    fleet.run_afresh("rollback --yes").succeeds();
    assert_eq!(fleet.values(), ["one", "one"]);
}

#[test]
fn undoing_an_adoption_deletes_nothing_that_was_there_before() {
    let fleet = Fleet::new("undone", "");
    fleet.run("apply --yes").succeeds();
    SITES[SHOP].create(&fleet.url("configmaps", ""), &json!({"metadata": {"name": "old"}, "data": {"value": "x"}}));
    fleet.write("app/old.yaml", &config_map("old", "x")).run("apply --yes --adopt").succeeds();
    fleet.run_afresh("rollback --yes").succeeds().says("what a later run adopted");
    assert_eq!([CANARY, SHOP].map(|site| fleet.live(site, "configmaps", "old").is_null()), [true, false]);
}

#[test]
fn a_stage_that_cannot_stop_the_rollout_is_warned_of() {
    let fleet = Fleet::new("toothless", "stages: [{clusters: ring=canary}], max-failures: 1");
    fleet.run("apply --yes").succeeds().says("stage 1 cannot stop this rollout");
    fleet.edit("app/a.yaml", "one", "two").run("apply --yes --max-failures 0").succeeds().never_says("cannot stop");
}
