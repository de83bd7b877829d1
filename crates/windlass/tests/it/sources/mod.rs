//! Sources that are encrypted, built by kustomize or fetched.

mod kustomize;
mod remote;
mod sops;

use serde_json::Value;

use crate::harness::{Project, Ran};

fn config_map(name: &str, value: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: {value}\n")
}

/// Runs a script in the stack's folder, and returns what it prints.
#[track_caller]
fn script(project: &Project, text: &str) -> String {
    let mut shell = project.program("bash");
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "Tester").env(format!("GIT_{role}_EMAIL"), "tester@example.com");
    }
    Ran::of(shell.args(["-euo", "pipefail", "-c", text]).env("SOPS_DISABLE_VERSION_CHECK", "1")).succeeds().stdout
}

/// The documents of a YAML text.
fn documents(text: &str) -> Vec<Value> {
    windlass_stack::read_text("output", text).unwrap()
}
