//! `bolt-module --installed`: tasks that run the target's own windlass.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use insta::assert_snapshot;
use serde_json::{Value, json};
use windlass_testkit::cluster;

use crate::harness::{Project, Ran};

const WINDLASS: &str = env!("CARGO_BIN_EXE_windlass");
const ENGINE: &str = "kubernetes/tasks/engine";
/// A file's name with all that a shell, `printf` or JSON could take for more than text.
const ODD: &str = "it's \"a\" $(touch ran) `touch ran` \\n %s é*\n;!x";

fn module(flag: &str) -> Project {
    let project = Project::new();
    Ran::of(&mut project.command(&["bolt-module", "kubernetes", "--only", "call", flag])).succeeds();
    fs::create_dir(project.path("bin")).expect("a folder");
    project
}

/// Runs a task as Bolt would, on a target whose `PATH` is the project's `bin`.
fn task(project: &Project, input: &Value) -> Ran {
    let input = File::open(project.write("input", &input.to_string()).path("input")).expect("just written");
    Ran::of(project.program(project.path(ENGINE)).env("PATH", project.path("bin")).stdin(input))
}

fn error(project: &Project) -> String {
    let error = task(project, &json!({"_task": "kubernetes::call"})).fails().json()["_error"].take();
    assert_eq!(error["kind"], "puppetlabs-kubernetes/error");
    format!("{}: {}", error["details"]["reason"], error["msg"].as_str().expect("a message"))
}

#[test]
fn a_task_runs_the_windlass_on_the_targets_path_or_at_any_path() {
    let input = json!({
        "_task": "kubernetes::call", "operation": "listCoreV1Namespace",
        "kube_api": cluster().url(), "ca_file": cluster().ca_file(), "token": cluster().token(),
    });
    let by_name = module("--installed");
    assert!(fs::metadata(by_name.path(ENGINE)).unwrap().len() < 4096);
    symlink(WINDLASS, by_name.path("bin/windlass")).unwrap();
    assert_eq!(task(&by_name, &input).succeeds().json()["kind"], "NamespaceList");

    let odd = by_name.path(ODD).display().to_string();
    let by_path = module(&format!("--installed={odd}"));
    assert!(error(&by_path).contains(&format!("there is no {odd}\n")), "{}", error(&by_path));
    symlink(WINDLASS, &odd).unwrap();
    assert_eq!(task(&by_path, &input).succeeds().json()["kind"], "NamespaceList");
    assert!(!by_path.path("ran").exists());
}

#[test]
fn a_missing_or_old_windlass_is_an_error_in_bolts_form() {
    let project = module("--installed");
    assert_snapshot!(error(&project), @r#"
    "WindlassMissing": windlass is not installed on the target: there is no `windlass` on the task's PATH
    hint: install windlass there, or write the module again with --installed=PATH or without --installed
    "#);

    // Like the first release, this knows no such flag.
    symlink("/bin/ls", project.path("bin/windlass")).unwrap();
    assert_snapshot!(error(&project).replace(env!("CARGO_PKG_VERSION"), "THIS"), @r#"
    "WindlassTooOld": windlass on the target is too old for this module, or is not a working windlass
    hint: install on the target the windlass that wrote the module (THIS), or a later one
    "#);

    fs::remove_file(project.path("bin/windlass")).unwrap();
    symlink(WINDLASS, project.path("bin/windlass")).unwrap();
    let later = fs::read_to_string(project.path(ENGINE)).unwrap().replace(env!("CARGO_PKG_VERSION"), "99.0.0");
    let by_hand = Ran::of(project.program("/bin/sh").args(["-c", &later]).env("PATH", project.path("bin"))).fails();
    assert_snapshot!(by_hand.json()["_error"]["msg"].as_str().unwrap().replace(env!("CARGO_PKG_VERSION"), "THIS"), @r"
    the target has windlass THIS, which is too old for a module that 99.0.0 wrote
    hint: install on the target the windlass that wrote the module (99.0.0), or a later one
    ");

    assert_snapshot!(error(&module("--installed=/etc")), @r#"
    "WindlassMissing": the target cannot run /etc
    hint: check that it is an executable file, built for the target's platform
    "#);
}

#[test]
fn a_path_that_depends_on_where_bolt_starts_writes_nothing() {
    let project = Project::new();
    for path in ["", "bin/windlass", "~/bin/windlass", "-a"] {
        let flag = format!("--installed={path}");
        Ran::of(&mut project.command(&["bolt-module", "out", &flag])).fails().says("neither an absolute path");
    }
    project.run("bolt-module out --installed --binary other").fails().says("cannot be used with");
    assert!(!project.path("out").exists());
}

#[test]
#[ignore = "needs shellcheck"]
fn the_launcher_passes_shellcheck() {
    let project = module("--installed");
    Ran::of(std::process::Command::new("shellcheck").arg(project.path(ENGINE))).succeeds();
}
