//! A sandbox of one test's own.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// A temporary `WINDLASS_HOME`. Its sandbox is stopped when it is dropped.
pub struct Home(tempfile::TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }

    /// Awkward for a shell, and longer than the name of a Unix socket may be.
    pub fn path(&self) -> PathBuf {
        self.0.path().join("it's $(my) home").join("long".repeat(30))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_windlass"));
        command.arg("sandbox").args(arguments).env("WINDLASS_HOME", self.path());
        command.env("WINDLASS_SANDBOX_BIN", windlass_testkit::sandbox_bin());
        command
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&succeed(self.command(arguments).args(["-o", "json"]))).expect("the output is JSON")
    }

    /// Runs kubectl in a shell that has evaluated `sandbox env CLUSTER`.
    #[track_caller]
    pub fn kubectl(&self, cluster: &str, arguments: &[&str]) -> String {
        let exports = succeed(&mut self.command(&["env", cluster]));
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"eval "$0"; exec "$@""#, &exports]).arg(windlass_testkit::kubectl_path()).args(arguments);
        succeed(shell.env("KUBECACHEDIR", self.0.path().join("kubectl")))
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let _ = self.command(&["down"]).output();
    }
}

/// What a command that must succeed printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().expect("the command runs");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// What a command that must fail said.
#[track_caller]
pub fn fail(command: &mut Command) -> String {
    let output = command.output().expect("the command runs");
    assert_eq!(output.status.code(), Some(1), "{command:?}");
    String::from_utf8_lossy(&output.stderr).into_owned()
}
