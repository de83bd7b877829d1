//! Sources that run a program.

use crate::folder::{Folder, names, object, says};

fn running(script: &str) -> Folder {
    let config = "clusters: {a: {}, b: {}}\nsources: [{command: [sh, render.sh, '$HOME; *'], cluster: '*'}]";
    Folder::with(&[
        ("windlass.yaml", config),
        ("render.sh", &format!("echo >> runs\n{script}")),
        ("a.txt", &object("NAME")),
    ])
}

fn runs(folder: &Folder) -> usize {
    std::fs::read(folder.path("runs")).expect("the command ran").len()
}

#[test]
fn a_command_runs_once_in_the_stacks_folder_with_its_arguments_as_written() {
    let folder = running("sed \"s/NAME/$1/\" a.txt");
    assert_eq!(names(&folder.stack()), ["a:$HOME; *", "b:$HOME; *"]);
    assert_eq!(runs(&folder), 1);
}

#[test]
fn a_failure_or_no_output_is_never_an_empty_source() {
    for (script, words) in [
        ("cat a.txt; echo no such chart >&2; exit 3", "no such chart"),
        ("echo '# nothing'", "no resource"),
        ("yes", "limit of 32 MiB"),
    ] {
        let loaded = running(script).load();
        assert!(loaded.documents.is_empty() && loaded.problems[0].is_error());
        says(&loaded.problems[0], words);
    }
    says(&Folder::with(&[("windlass.yaml", "sources: [{command: [./absent]}]")]).problem(), "cannot run `./absent`");
}

#[test]
fn a_command_that_hangs_is_stopped() {
    let folder = Folder::with(&[("windlass.yaml", "sources: [{command: [sleep, '600'], timeout: 50ms}]")]);
    says(&folder.problem(), "did not finish within 50ms");
}

#[test]
fn a_secret_that_changes_between_runs_is_refused() {
    let secret = |value: &str| format!("sed s/ConfigMap/Secret/ a.txt; echo \"stringData: {{key: hunter{value}}}\"");
    let steady = running(&secret("2"));
    assert_eq!((steady.stack().documents.len(), runs(&steady)), (2, 2));
    let problem = running(&secret("$$")).problem();
    says(&problem, "the Secret `NAME` is different each time");
    assert!(!format!("{problem:?}").contains("hunter"));
}

#[test]
fn what_a_command_that_succeeded_complained_of_is_a_warning() {
    let problem = running("cat a.txt; echo cannot open b.txt >&2").problem();
    says(&problem, "cannot open b.txt");
    assert!(!problem.is_error());
}
