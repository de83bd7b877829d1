use std::process::Command;

use serde_json::{Value, json};

#[test]
#[ignore = "needs Puppet, and unshare"]
fn puppets_loader_accepts_every_task() {
    let modules = tempfile::tempdir().unwrap();
    let written = super::module::write(&modules.path().join("kubernetes"), true, &[]).unwrap();
    // Puppet's facts probe for cloud metadata, so it runs with no network.
    let output = Command::new("unshare")
        .args(["--net", "--map-root-user", "ruby", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/bolt/load_tasks.rb")])
        .arg(modules.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report, json!({"loaded": written.tasks, "faults": []}));
}
