//! Small manifests, and a project that has a sandbox.

use std::ops::Deref;

use crate::harness::{Project, Ran, repository};

pub fn config_map(name: &str, value: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  value: {value}\n")
}

pub fn secret(name: &str, value: &str) -> String {
    format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData:\n  value: {value}\n")
}

/// A Deployment whose `metadata` also has the given lines.
pub fn deployment(name: &str, metadata: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\n{metadata}spec:\n  \
         selector: {{matchLabels: {{app: {name}}}}}\n  template:\n    metadata: {{labels: {{app: {name}}}}}\n    \
         spec: {{containers: [{{name: main, image: 'app:1'}}]}}\n"
    )
}

/// The `value` of a live ConfigMap on the shared cluster, if there is one.
pub fn live_value(namespace: &str, name: &str) -> Option<String> {
    let live = windlass_testkit::cluster().get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}"))?;
    live["data"]["value"].as_str().map(str::to_owned)
}

/// Deletes the values that revisions keep, as if the runs had not been allowed to.
pub fn drop_kept_secrets(namespace: &str) {
    windlass_testkit::cluster().kubectl(&[
        "delete",
        "secrets",
        "-n",
        namespace,
        "--field-selector=type=windlass/revision",
    ]);
}

/// A project whose sandbox is stopped when it is dropped.
pub struct Sandboxed(Project);

impl Sandboxed {
    pub fn new() -> Self {
        let project = Project::new().with_env("WINDLASS_SANDBOX_BIN", windlass_testkit::sandbox_bin());
        project.run("sandbox up --operation-time 200ms").succeeds();
        Self(project)
    }

    pub fn with_example(name: &str) -> Self {
        let project = Self::new();
        project.copy_from(&repository(&format!("examples/{name}")));
        project
    }

    /// The lines that kubectl prints in a shell that has evaluated `sandbox env CLUSTER`.
    #[track_caller]
    pub fn kubectl(&self, cluster: &str, arguments: &str) -> Vec<String> {
        let script = format!(r#"eval "$(windlass sandbox env {cluster})" && kubectl {arguments}"#);
        shell(self, &script).succeeds().stdout.lines().map(str::to_owned).collect()
    }
}

impl Deref for Sandboxed {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Drop for Sandboxed {
    fn drop(&mut self) {
        self.run("sandbox down");
    }
}

/// A search path with windlass and kubectl in front.
pub fn search_path() -> std::ffi::OsString {
    let ours = [env!("CARGO_BIN_EXE_windlass").into(), windlass_testkit::kubectl_path()];
    let folders = ours.iter().map(|program: &std::path::PathBuf| program.parent().unwrap().to_owned());
    std::env::join_paths(folders.chain(std::env::split_paths(&std::env::var_os("PATH").unwrap()))).unwrap()
}

/// Runs a script in the project's folder, stopping at the first command that fails.
pub fn shell(project: &Project, script: &str) -> Ran {
    Ran::of(project.program("bash").args(["-e", "-o", "pipefail", "-c", script]).env("PATH", search_path()))
}
