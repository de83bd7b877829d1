//! Input with no end, floods of mistakes, and the file that `plan --out` writes.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use windlass_testkit::cluster;

use super::samples::config_map;
use crate::harness::{Project, Ran};

#[test]
fn a_file_with_no_end_is_refused() {
    let project = Project::new();
    project.write("windlass.yaml", "name: endless\n").write("a.yaml", &config_map("a", "a"));
    for line in [
        "apply --yes --plan /dev/zero",
        "validate --var-file /dev/zero",
        "plan --kubeconfig /dev/zero",
        "plan --server https://127.0.0.1:1 --certificate-authority /dev/zero",
    ] {
        project.run(line).fails().says("/dev/zero").says("larger than the limit");
    }
    let project = project.with_env("GOOGLE_APPLICATION_CREDENTIALS", "/dev/zero");
    let call = "call gkeonprem.projects.locations.list name=projects/acme --google-endpoint http://127.0.0.1:1";
    project.run(call).fails().says("larger than the limit");
}

#[test]
fn a_flood_of_errors_is_counted_and_only_the_first_are_shown() {
    let unknown: Vec<_> = (0..1000).map(|number| format!("ConfigMap/gone-{number}")).collect();
    let metadata = format!("{{name: a, annotations: {{windlass/depends-on: '{}'}}}}", unknown.join(","));
    let project = Project::new();
    project.write("a.yaml", &format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {metadata}\n"));
    project.run("validate").fails().says("the first 100 of 1000 errors");
    let report = project.run("validate -o json").fails().json();
    assert_eq!((report["problems"].as_array().unwrap().len(), report["errors"].as_u64()), (1000, Some(1000)));
    assert_eq!(report["problems"][999]["code"], "unknown-reference");
}

#[test]
fn a_plan_replaces_only_a_plan_or_an_empty_file() {
    let (project, _) = Project::on(cluster(), "out");
    let manifest = config_map("a", "a");
    project.write("a.yaml", &manifest).run("plan --out a.yaml").fails().says("a.yaml exists and is not a plan");
    assert_eq!(std::fs::read_to_string(project.path("a.yaml")).unwrap(), manifest);

    std::os::unix::fs::symlink("saved", project.scratch("link")).unwrap();
    for earlier in ["", "{\n  \"windlassPlan\": 1,\n  \"sta"] {
        std::fs::write(project.scratch("saved"), earlier).unwrap();
        project.run("plan --out ../link").succeeds();
        assert!(project.scratch("link").is_symlink());
    }
    project.run("plan --out /dev/stdout").succeeds().says("windlassPlan");

    // A limit on the size of files stands in for a disk that fills up.
    let script = r#"trap '' XFSZ; ulimit -f 1; exec "$0" plan --out ../cut"#;
    Ran::of(project.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_windlass")])).fails().says("cannot write");
    assert!(!project.scratch("cut").exists());
    project.run("apply --plan ../saved --yes").succeeds();
}

#[test]
fn a_hang_up_ends_a_command_unless_it_runs_under_nohup() {
    for (starter, code) in [("--default-signal=HUP", 130), ("nohup", 0)] {
        let project = Project::new();
        let mut command = project.program("env");
        command.args([starter, env!("CARGO_BIN_EXE_windlass"), "validate", "-"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        // More than a pipe holds, so the command is past its start when this returns.
        input.write_all((config_map("a", "a") + &"#".repeat(1 << 20)).as_bytes()).unwrap();
        kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
        let _kept_open = (code != 0).then_some(input);
        Ran::from(child.wait_with_output().unwrap()).exits(code);
    }
}
