//! `history`, `rollback` and `status`.

use serde_json::json;
use windlass_testkit::{cluster, cluster_with_nodes};

use super::samples::{config_map, deployment, drop_kept_secrets, live_value, secret, shell};
use crate::harness::Project;

#[test]
fn history_says_who_changed_what_from_which_commit() {
    let (project, name) = Project::on(cluster(), "history");
    project.write("a.yaml", &config_map("a", "one"));
    let script =
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm a && git rev-parse HEAD";
    let commit = shell(&project, script).succeeds().stdout.trim().to_owned();
    project.run("apply --yes").succeeds();
    project.edit("a.yaml", "one", "two").write("b.yaml", &config_map("b", "b")).run("apply --yes").succeeds();

    let runs = project.run("history -o json").succeeds().json();
    assert_eq!([&runs[0]["commit"], &runs[1]["commit"]], [&json!(format!("{commit}-dirty")), &json!(commit)]);
    assert_eq!((&runs[0]["user"], &runs[0]["status"]), (&json!("tester"), &json!("succeeded")));
    project.run("history").succeeds().says("Run 2").says(&format!("+ ConfigMap/{name}/b"));
    project.run(&format!("history ConfigMap/{name}/a")).succeeds().says("one → two").never_says("/b");
    project.run("history --run 3").fails().says("no run 3");
}

#[test]
fn a_rollback_restores_and_prunes_and_says_what_it_cannot_restore() {
    let (project, name) = Project::on(cluster(), "rollback");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, \
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    project
        .write("a.yaml", &config_map("a", "one"))
        .write("s.yaml", &secret("s", "first-otter"))
        .write("c.yaml", claim);
    project.run("apply --yes --no-wait").succeeds();
    project.edit("a.yaml", "one", "two").edit("s.yaml", "first", "second").write("b.yaml", &config_map("b", "b"));
    project.remove("c.yaml").run("apply --yes --no-wait --allow-data-loss").succeeds();

    drop_kept_secrets(&name);
    let rolled_back = project.run("rollback --to 1 --yes --no-wait").succeeds();
    rolled_back.says("secret values are not restored").says("deleted data is not restored").never_says("otter");
    assert_eq!((live_value(&name, "a"), live_value(&name, "b")), (Some("one".into()), None));
    let kept = cluster().get(&format!("/api/v1/namespaces/{name}/secrets/s")).unwrap();
    assert_eq!(kept["data"]["value"], "c2Vjb25kLW90dGVy");
    project.run("rollback --to 2 --yes --no-wait").fails().says("--allow-data-loss");
    project.run("rollback --to 9 --yes").fails().says("windlass history");
}

#[test]
fn a_rollback_to_a_narrowed_run_prunes_nothing() {
    let (project, name) = Project::on(cluster(), "partial");
    project.write("a.yaml", &config_map("a", "one")).run("apply a.yaml --yes").succeeds();
    project.edit("a.yaml", "one", "two").write("b.yaml", &config_map("b", "b")).run("apply --yes").succeeds();
    assert_eq!(
        project.run("rollback --to 1 --yes -o json").succeeds().changes(),
        [format!("update ConfigMap/{name}/a")]
    );
}

#[test]
fn status_shows_drift_and_fails_for_what_is_missing() {
    let (project, name) = Project::on(cluster(), "status");
    project.write("a.yaml", &config_map("a", "one")).run("apply --yes").succeeds();
    cluster().patch(&format!("/api/v1/namespaces/{name}/configmaps/a"), &json!({"data": {"value": "theirs"}}));
    project.run("status").succeeds().says("drift: changed by").says("data.value");
    let status = project.write("b.yaml", &config_map("b", "b")).run("status -o json").fails().json();
    assert_eq!((&status["healthy"], &status["resources"][1]["health"]), (&json!(false), &json!("missing")));
}

#[test]
fn a_rollback_never_writes_a_placeholder_in_place_of_a_secret() {
    let (project, name) = Project::on(cluster(), "placeholder");
    let annotation = "  annotations: {windlass/depends-on: Secret/s}\ndata:";
    project.write("a.yaml", &config_map("a", "one").replace("data:\n  value", &format!("{annotation}\n  value")));
    project.write("s.yaml", &secret("s", "otter")).run("apply --yes").succeeds();
    project.write("a.yaml", &config_map("a", "one")).remove("s.yaml").run("apply --yes").succeeds();
    drop_kept_secrets(&name);
    project.run("rollback --to 1 --yes --timeout 1s").says("it is left alone");
    assert!(cluster().get(&format!("/api/v1/namespaces/{name}/secrets/s")).is_none());
}

#[test]
fn a_rollback_is_refused_for_a_part_of_the_files_and_on_another_cluster() {
    let project = Project::new().with_env("KUBECONFIG", cluster().kubeconfig());
    project.write("windlass.yaml", "name: astray").write("a.yaml", &config_map("astray", "one"));
    project.run("apply --yes").succeeds();
    project.run("rollback a.yaml --to 1 --yes").fails().says("--target");
    let project = project.with_env("KUBECONFIG", cluster_with_nodes().kubeconfig());
    project.run("rollback --to 1 --yes").fails().says("different cluster");
}

#[test]
fn a_rollback_leaves_out_a_site_that_has_left_the_files() {
    let (project, name) = Project::on(cluster(), "retired");
    let context = cluster().kubectl(&["config", "current-context"]);
    let clusters = format!("clusters: {{old: {{context: {}}}}}\nnamespace:", context.trim());
    project.edit("windlass.yaml", "namespace:", &clusters).write("a.yaml", &config_map("a", "one"));
    project.run("apply --yes").succeeds();
    project.edit("windlass.yaml", "old:", "new:").run("rollback --to 1 --yes").says("not in `clusters` any more");
    assert_eq!(live_value(&name, "a").unwrap(), "one");
}

#[test]
fn status_judges_what_has_left_the_files_too() {
    let (project, _) = Project::on(cluster_with_nodes(), "orphan");
    let stuck = deployment("web", "").replace("{containers", "{nodeSelector: {no-such: node}, containers");
    project.write("a.yaml", &config_map("a", "a")).write("web.yaml", &stuck).run("apply --yes --no-wait").succeeds();
    project.remove("web.yaml");
    windlass_testkit::eventually("it is unhealthy", || project.run("status").code == Some(1));
    project.run("status").says("no longer in the files").says("Unschedulable");
}
