//! The setting `rollout`, holds, and sites that are away or were broken before.

use insta::assert_snapshot;

use super::*;

const STAGED: &str = "stages: [{clusters: ring=canary}]";
const GOES_BACK: &str = "stages: [{clusters: ring=canary}], on-failure: rollback";
const APPLY: &str = "apply --yes --timeout 4s -o json";

fn release_a_crash(fleet: &Fleet) {
    fleet.edit("app/web.yaml", "app:1", "app:2").edit(
        "app/web.yaml",
        "metadata: {labels",
        &format!("metadata: {{{CRASH}"),
    );
}

#[test]
fn a_bad_release_stops_at_the_canary_however_often_it_is_tried() {
    let fleet = Fleet::new("stuck", STAGED).running();
    release_a_crash(&fleet);
    for _ in 0..2 {
        let ran = fleet.run_afresh(APPLY).fails().never_says("broken before");
        assert_eq!(sites(&ran), ["canary failed", "shop skipped the rollout stopped, as canary failed"]);
    }
    assert_eq!(fleet.images(), ["app:2", "app:1"]);
    fleet.run_afresh("rollback --yes").succeeds().says("as in run 1");
    assert_eq!(fleet.images(), ["app:1"; 2]);
}

#[test]
fn a_failure_takes_back_what_the_run_changed_and_leaves_the_data_that_it_made() {
    let fleet = Fleet::new("back", GOES_BACK).running();
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, \
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    fleet.write("app/c.yaml", claim).write("app/b.yaml", &config_map("b", "new")).edit("app/a.yaml", "one", "two");
    let at_the_shop = CRASH.replace("crash", "\"${{ cluster.name == 'shop' ? 'crash' : '' }}\"");
    fleet.edit("app/web.yaml", "metadata: {labels", &format!("metadata: {{{at_the_shop}"));
    let ran = fleet.run("apply --yes --timeout 8s -o json").fails().says("it stays, as deleting it needs consent");
    assert_eq!(sites(&ran), ["canary rolled-back to run 1", "shop rolled-back to run 1"]);
    assert_eq!((fleet.values(), &ran.json()["rolledBackBy"]), ([json!("one"), json!("one")], &json!(3)));
    assert!(
        fleet.live(SHOP, "configmaps", "b").is_null() && !fleet.live(SHOP, "persistentvolumeclaims", "c").is_null()
    );
}

#[test]
fn a_failure_within_the_budget_takes_back_only_its_own_site() {
    let fleet = Fleet::new("budget", "max-clusters: 1, max-failures: 1, on-failure: rollback").running();
    let at_the_canary = CRASH.replace("crash", "\"${{ cluster.name == 'canary' ? 'crash' : '' }}\"");
    fleet.edit("app/web.yaml", "metadata: {labels", &format!("metadata: {{{at_the_canary}")).edit(
        "app/a.yaml",
        "one",
        "two",
    );
    assert_eq!(
        sites(&fleet.run("apply --yes --timeout 8s -o json").fails()),
        ["canary rolled-back to run 1", "shop done"]
    );
    assert_eq!(fleet.values(), ["one", "two"]);
}

#[test]
fn what_was_broken_before_fails_the_run_and_holds_up_nothing() {
    let fleet = Fleet::new("before", GOES_BACK);
    fleet.write("app/old.yaml", &config_map("old", "old"));
    let fleet = fleet.running();
    fleet.break_web(CANARY);
    fleet.remove("app/old.yaml");
    for (old, new) in [("one", "two"), ("two", "six")] {
        fleet.edit("app/a.yaml", old, new);
        let ran = fleet.run_afresh(APPLY).fails().says("it was broken before this run");
        assert_eq!(
            (sites(&ran), fleet.values()),
            (["canary done", "shop done"].map(String::from).into(), [json!(new), json!(new)])
        );
    }
    assert!(fleet.live(CANARY, "configmaps", "old").is_null());
}

#[test]
fn what_breaks_while_it_soaks_stops_the_rollout() {
    let fleet = Fleet::new("soak", "").running();
    fleet.edit("windlass.yaml", "rollout: {}", "rollout: {stages: [{clusters: canary, soak: 20s}]}").edit(
        "app/a.yaml",
        "one",
        "two",
    );
    let mut command = fleet.command(&["apply", "--yes", "--timeout", "4s", "-o", "json"]);
    let mut child = command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let mut said = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(said.any(|line| line.unwrap() == "Soaking canary for 20s."));
    fleet.break_web(CANARY);
    let ran = Ran::from(child.wait_with_output().unwrap()).fails();
    assert_eq!(sites(&ran), ["canary failed", "shop skipped the rollout stopped, as canary failed"]);
    fleet.run(&format!("{APPLY} --soak 0s")).fails().never_says("broken before");
    assert_eq!(fleet.values(), ["two", "one"]);
}

#[test]
fn a_site_on_hold_is_shown_and_never_written() {
    let fleet = Fleet::new("hold", STAGED);
    fleet.run("apply --yes").succeeds();
    fleet.edit("windlass.yaml", "context: canary,", "context: canary, hold: refit until May,").edit(
        "app/a.yaml",
        "one",
        "two",
    );
    assert_snapshot!(fleet.transcript("apply --yes"), @r"
    $ windlass apply --yes
    hold → 2 clusters

    app
      ~ ConfigMap/hold/a   on 2 clusters (canary, shop); files changed
          data.value: one → two

    on hold, so never written: canary (refit until May)
    2 to update
    warning: stage 1 cannot stop this rollout
      hint: its sites are on hold or skipped, or `max-failures` lets all of them fail

      ✓ shop:ConfigMap/hold/a updated

    Left to do:
      ~ canary:ConfigMap/hold/a   files changed; skipped

    on hold, so never written: canary (refit until May)
    Run 2 done in [time]: 1 updated, 1 left to do
    ");
    assert_eq!(fleet.values(), ["one", "two"]);
    fleet.run("destroy --yes").succeeds();
    assert_eq!(fleet.values(), [json!("one"), Value::Null]);
    fleet.run("plan --context canary=down").succeeds().says("warning");
}

#[test]
fn a_site_that_does_not_answer_is_skipped_only_on_request_and_stays_out_of_a_saved_plan() {
    let fleet = Fleet::new("away", STAGED);
    let stopped = fleet.run("apply --yes -o json --context canary=down").fails();
    assert_eq!(sites(&stopped)[1], "shop skipped the rollout stopped, as canary could not be reached");
    fleet.run("plan --skip-unreachable --context canary=down --out ../saved").succeeds().says("unreachable: canary");
    fleet.run("apply --yes --plan ../saved").succeeds().says("did not answer when the plan was made");
    assert_eq!(fleet.values(), [Value::Null, json!("one")]);
}
