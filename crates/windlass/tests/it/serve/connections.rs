//! Connections outlive a run, and what a run learnt of its cluster does not.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use windlass_testkit::{cluster, cluster_with_nodes};

use super::rig::*;
use crate::harness::Project;

#[test]
#[cfg(target_os = "linux")]
fn idle_cycles_keep_their_connection_and_their_token() {
    let (project, _) = Project::on(cluster(), "kept");
    let (calls, kubeconfig) = (project.scratch("calls"), project.scratch("kubeconfig"));
    let version = "client.authentication.k8s.io/v1beta1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster().token()}});
    let script = format!("echo >>{}; echo '{credential}'", calls.display());
    let mut config: Value = serde_json::from_slice(&fs::read(cluster().kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"] = json!({"exec": {"apiVersion": version, "command": "sh", "args": ["-c", script]}});
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let project = project.with_env("KUBECONFIG", kubeconfig);
    project.write("a.yaml", &config_map("a", "one"));
    let mut agent = Agent::start(&project, "--interval 20ms");
    agent.goes_round(3);
    let port = format!(":{:04X}", cluster().url().rsplit(':').next().unwrap().parse::<u16>().unwrap());
    let sockets = |agent: &Agent| {
        let files = fs::read_dir(agent.process().join("fd")).unwrap().flat_map(|file| file.unwrap().path().read_link());
        let files: Vec<_> = files.map(|target| target.display().to_string()).collect();
        let table = fs::read_to_string(agent.process().join("net/tcp")).unwrap();
        let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        let to_server = rows.filter(|row| row[2].ends_with(&port)).map(|row| format!("socket:[{}]", row[9]));
        to_server.filter(|socket| files.contains(socket)).collect::<BTreeSet<_>>()
    };
    let before = sockets(&agent);
    agent.goes_round(5);
    assert!(!before.is_empty());
    assert_eq!(sockets(&agent), before);
    assert_eq!(fs::read_to_string(calls).unwrap(), "\n");
}

#[test]
fn a_new_kind_and_a_rebuilt_cluster_are_seen_with_no_restart() {
    let (project, name) = Project::on(cluster(), "rebuilt");
    let (kubeconfig, group) = (project.scratch("kubeconfig"), format!("{name}.example.com"));
    fs::copy(cluster().kubeconfig(), &kubeconfig).unwrap();
    let project = project.with_env("KUBECONFIG", &kubeconfig);
    project.write("a.yaml", &config_map("a", "one"));
    project.write("b.yaml", &format!("{{apiVersion: {group}/v1, kind: Till, metadata: {{name: b}}}}"));
    let mut agent = Agent::start(&project, "--interval 50ms");
    agent.until_it_says("nothing was written");
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"plural": "tills", "kind": "Till"});
    let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]});
    let crd = json!({"metadata": {"name": format!("tills.{group}")}, "spec": spec});
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    cluster().create(definitions, &crd);
    agent.until_it_says("made 2 changes");

    let other = cluster_with_nodes();
    other.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
    other.create(definitions, &crd);
    fs::copy(other.kubeconfig(), &kubeconfig).unwrap();
    agent.until("the other cluster is filled", |_| other.get(&config_map_path(&name, "a")).is_some());
}
