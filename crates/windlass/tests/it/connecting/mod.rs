//! Connecting as kubectl and psql do. Most tests give one configuration to both the real client and windlass.

mod certificates;
mod front;
mod kubeconfigs;
mod postgres;
mod proxies;
mod throttling;
mod tls;

use serde_json::{Value, json};
use windlass_testkit::kubectl_path;

use crate::harness::{Project, Ran};

/// A project whose kubeconfig has this cluster and user.
fn project(cluster: Value, user: Value) -> Project {
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    });
    let project = Project::new().with_env("KUBECONFIG", "config");
    project.write("config", &config.to_string());
    project
}

fn kubectl(project: &Project, flags: &str) -> Ran {
    Ran::of(project.program(kubectl_path()).args(["get", "--raw", "/version"]).args(flags.split_whitespace()))
}

fn windlass(project: &Project, flags: &str) -> Ran {
    project.run(&format!("call getCodeVersion {flags}"))
}

#[track_caller]
fn both_connect(project: &Project, flags: &str) {
    kubectl(project, flags).succeeds();
    windlass(project, flags).succeeds();
}
