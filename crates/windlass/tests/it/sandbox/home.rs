//! A sandbox of one test's own.

use std::path::PathBuf;

use serde_json::Value;

use crate::harness::{Project, Ran};

/// A project whose sandbox downloads nothing, and is stopped when this is dropped.
pub struct Home(pub Project);

impl Home {
    pub fn new() -> Self {
        let project = Project::new().with_env("WINDLASS_SANDBOX_BIN", windlass_testkit::sandbox_bin());
        let path = awkward(&project);
        Self(project.with_env("WINDLASS_HOME", path))
    }

    pub fn path(&self) -> PathBuf {
        awkward(&self.0)
    }

    /// Runs `windlass sandbox LINE`, which must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.0.run(&format!("sandbox {line} -o json")).succeeds().json()
    }

    /// Runs kubectl in a shell that has evaluated `sandbox env CLUSTER`.
    #[track_caller]
    pub fn kubectl(&self, cluster: &str, line: &str) -> String {
        let exports = self.0.run(&format!("sandbox env {cluster}")).succeeds().stdout;
        let mut shell = self.0.program("sh");
        shell.args(["-c", r#"eval "$0"; exec "$@""#, &exports]).arg(windlass_testkit::kubectl_path());
        Ran::of(shell.args(line.split_whitespace())).succeeds().stdout
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.0.run("sandbox down");
    }
}

/// A home that needs quoting in a shell, and is longer than the name of a Unix socket may be.
fn awkward(project: &Project) -> PathBuf {
    project.scratch("it's $(my) home").join("long".repeat(30))
}
