//! The loop: what sets it off, what it survives, and what it tells.

use std::fs;

use serde_json::json;
use windlass_testkit::{Fault, FaultProxy, cluster};

use super::rig::*;
use crate::harness::Project;

#[test]
fn a_folder_is_applied_when_it_changes_and_its_own_log_is_no_change() {
    let (project, name) = Project::on(cluster(), "folder");
    project.write("a.yaml", &config_map("a", "one")).write("b.yaml", &config_map("b", "one"));
    let mut agent = Agent::start(&project, "--interval 1h --poll 50ms");
    agent.until_it_says("run 1 made 2 changes");
    project.write("serve.log", "noise").write("a.yaml", &config_map("a", "two")).remove("b.yaml");
    agent.until_it_says("run 2 made 2 changes");
    assert_eq!([live(&name, "a"), live(&name, "b")], ["two", ""]);
    assert_eq!(agent.cycles(), 2);
    let ran = agent.terminate().succeeds();
    let lines: Vec<_> = ran.stdout.lines().skip(1).map(|line| line.split_once(' ').unwrap().1).collect();
    insta::assert_snapshot!(lines.join("\n").replace(&name, "shop"), @r"
    shop: run 1 made 2 changes
    shop: run 2 made 2 changes
    ");
}

#[test]
fn a_folder_that_changes_while_it_is_read_is_not_applied() {
    let (project, name) = Project::on(cluster(), "torn");
    project.write("a.yaml", &config_map("a", "one")).write("b.yaml", &config_map("b", "one"));
    project.run("apply --yes").succeeds();
    // The copy that brings b.yaml back ends while the plan is being made.
    let (proxy, file) = (FaultProxy::for_cluster(cluster()), project.remove("b.yaml").path("b.yaml"));
    let mut copy = Some(move || fs::write(file, config_map("b", "one")).unwrap());
    proxy.set_rule(move |_| copy.take().map(|copy| copy()).and(None));
    let project = project.with_env("KUBECONFIG", proxy.kubeconfig(cluster().token()));
    let mut agent = Agent::start(&project, "--interval 1h");
    agent.until_it_says(&format!("{name}: in sync"));
    agent.terminate().succeeds().never_says("run 2");
}

#[test]
fn a_branch_is_followed_through_a_bad_commit_and_an_absent_server() {
    let (project, name) = Project::on(cluster(), "branch");
    project.write("deploy/windlass.yaml", &fs::read_to_string(project.path("windlass.yaml")).unwrap());
    let first = commit(project.remove("windlass.yaml").write("deploy/a.yaml", &config_map("a", "one")), "First");
    let receiver = Receiver::start(&[503, 200], "");
    let mut agent =
        Agent::following(&project, &format!("deploy --interval 100ms --notify http://{}", receiver.address));
    assert_eq!(agent.until_it_tells_of(&first), "run 1 made 1 change");

    let broken = commit(project.remove("deploy/a.yaml").write("deploy/b.yaml", "kind: [\n"), "Break it");
    assert_eq!(agent.until_it_tells_of(&broken), "the files cannot be read, so the sites are left alone");
    agent.goes_round(2);
    assert_eq!((live(&name, "a"), agent.metric("in_sync")), ("one".into(), 0.0));
    let mended = commit(project.write("deploy/b.yaml", &config_map("a", "two")), "Mend it");
    assert_eq!(agent.until_it_tells_of(&mended), "run 2 made 1 change");

    fs::rename(project.path(".git"), project.scratch("away")).unwrap();
    agent.until_it_says("the repository cannot be fetched");
    assert_eq!(agent.metric("source_up"), 0.0);
    cluster().request("DELETE", &config_map_path(&name, "a"), None).unwrap();
    agent.until_it_says("run 3 made 1 change");
    fs::rename(project.scratch("away"), project.path(".git")).unwrap();
    agent.until_it_says(": in sync");
    agent.goes_round(3);
    agent.terminate().succeeds();

    let messages = receiver.messages();
    let outcomes: Vec<_> = messages.iter().map(|message| message["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["applied", "applied", "unreadable", "applied", "unfetched", "applied", "in-sync"]);
    assert_eq!((&messages[1]["commit"], &messages[1]["stack"]), (&json!(first), &json!(name)));
    let change = json!({"address": format!("ConfigMap/{name}/a"), "action": "create", "result": "done"});
    assert_eq!(messages[1]["changes"], json!([change]));
    assert_eq!(messages[2]["problems"][0]["file"], "deploy/b.yaml");
    let history = project.run("history -C deploy -o json").succeeds().stdout;
    assert!(history.contains(&mended) && !history.contains("\"run\": 4"), "{history}");
}

#[test]
fn an_observer_reports_and_writes_nothing() {
    let (project, name) = Project::on(cluster(), "observed");
    let (user, mark) = (cluster().new_admin(), cluster().audit_mark());
    let project = project.with_env("KUBECONFIG", &user.kubeconfig);
    let first = commit(project.write("a.yaml", &config_map("a", "one")), "First");
    let mut agent = Agent::following(&project, "--observe --interval 50ms -o json");
    agent.goes_round(4);
    assert_eq!(agent.metric("pending_changes"), 1.0);
    let ran = agent.terminate().succeeds();
    let [_, line] = ran.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{}", ran.output()) };
    let told: serde_json::Value = serde_json::from_str(line).unwrap();
    assert_eq!(told["text"], format!("{name} at {first:.10}: 1 change pending"));
    assert_eq!(cluster().writes_since(mark, &user.name), []);
}

#[test]
fn consent_is_needed_as_in_an_apply() {
    let (project, name) = Project::on(cluster(), "consent");
    cluster().kubectl(&["create", "configmap", "a", "-n", &name, "--from-literal=value=theirs"]);
    project.write("a.yaml", &config_map("a", "ours"));
    let mut agent = Agent::start(&project, "");
    agent.until_it_says("nothing was written");
    agent.terminate().succeeds().says("needs --adopt");
    assert_eq!(live(&name, "a"), "theirs");
    Agent::start(&project, "--adopt --force-conflicts").until_it_says("made 1 change");
    assert_eq!(live(&name, "a"), "ours");
}

#[test]
fn it_waits_for_a_site_and_a_store_that_are_away() {
    let (project, name) = Project::on(cluster(), "away");
    let proxy = FaultProxy::for_cluster(cluster());
    proxy.set_rule(|_| Some(Fault::Status(403)));
    let project = project.with_env("KUBECONFIG", proxy.kubeconfig(cluster().token()));
    project.write("a.yaml", &config_map("a", "one"));
    fs::write(project.scratch("disk"), "not mounted yet").unwrap();
    let mut agent = Agent::start(&project, "--interval 50ms --state ../disk/state.db");
    agent.until_it_says("nothing was written");
    proxy.heal();
    agent.until_it_says("state.db");
    assert!(agent.get("/healthz").starts_with("HTTP/1.1 200") && live(&name, "a").is_empty());
    fs::remove_file(project.scratch("disk")).unwrap();
    agent.until_it_says("run 1 made 1 change");
}

#[test]
fn sigterm_ends_a_run_cleanly_and_the_next_agent_finishes_it() {
    let (project, name) = Project::on(cluster(), "term");
    // This cluster has no Nodes, so the Job runs until the test ends its Pod.
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: slow}, \
        spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}";
    let after = config_map("a", "one")
        .replace("name: a", &format!("name: a, annotations: {{windlass/depends-on: Job/{name}/slow}}"));
    commit(project.write("job.yaml", job).write("a.yaml", &after), "First");
    let mut agent = Agent::following(&project, "");
    agent.until("it waits", |agent| agent.get("/").contains("Being applied") && agent.output().contains("… Job/"));
    agent.terminate().succeeds().says("interrupted");
    let lease = cluster().get(&format!("/apis/coordination.k8s.io/v1/namespaces/{name}/leases/windlass-{name}"));
    assert!(lease.is_none_or(|lease| lease["spec"]["holderIdentity"].is_null()));
    assert!(!project.home().join("cache/checkouts/0").exists());

    let mut agent = Agent::following(&project, "");
    let pods = format!("/api/v1/namespaces/{name}/pods");
    agent.until("the Job has a Pod", |_| cluster().get(&pods).unwrap()["items"][0].is_object());
    let pod = cluster().get(&pods).unwrap()["items"][0]["metadata"]["name"].as_str().unwrap().to_owned();
    cluster().patch(&format!("{pods}/{pod}/status"), &json!({"status": {"phase": "Succeeded"}}));
    agent.until("the rest is written", |_| live(&name, "a") == "one");
}
