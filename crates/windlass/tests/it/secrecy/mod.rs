//! Secrets stay hidden wherever they go, and what stands for one is never written.

mod masking;
mod placeholders;
mod variables;

use serde_json::Value;
use windlass_testkit::cluster;

use crate::harness::Project;

/// Every secret in these tests starts with this.
const MARKER: &str = "otter";

/// A stack on the shared cluster whose `app.yaml` is expanded, and its name.
fn expanding(prefix: &str) -> (Project, String) {
    let (project, name) = Project::on(cluster(), prefix);
    project.edit("windlass.yaml", "namespace:", "sources: [{path: app.yaml, expand: true}]\nnamespace:");
    (project.with_env("PASSWORD", "otter-one"), name)
}

/// One object of the core API.
fn object(kind: &str, name: &str, annotations: &str, fields: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}, annotations: {{{annotations}}}}}, {fields}}}\n"
    )
}

fn live(namespace: &str, path: &str) -> Value {
    cluster().get(&format!("/api/v1/namespaces/{namespace}/{path}")).unwrap_or_default()
}
