//! A short run of every fuzzer.

use std::process::Command;

#[test]
fn no_parser_panics_or_hangs_on_a_few_hundred_mutated_inputs() {
    let out = tempfile::tempdir().unwrap();
    let mut fuzz = Command::new(env!("CARGO_BIN_EXE_windlass-fuzz"));
    let output = fuzz.args(["--inputs", "300", "--out"]).arg(out.path()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}{}\nkept in {:?}", String::from_utf8_lossy(&output.stderr), out.keep());
    assert!(report.lines().count() > 1 && report.lines().all(|line| line.contains(": 300 inputs")), "{report}");
    assert!(!report.contains(" 0 accepted"), "{report}");
}
