//! Which files are read, and how much of a stack a path stands for.

use std::os::unix::fs::{PermissionsExt, symlink};

use windlass_sources::blocking::load;
use windlass_stack::{Extent, LoadOptions};

use crate::folder::{Folder, clean, names, object, only, says};

#[test]
fn a_folder_is_read_in_order_without_hidden_folders_and_other_files() {
    let folder = Folder::with(&[
        ("b/c.yml", &object("c")),
        ("a.YAML", &object("a")),
        ("d.json", r#"{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "d"}}"#),
        ("empty.yaml", "# nothing yet\n"),
        (".git/x.yaml", "{"),
        ("._a.yaml", "\0"),
        (".lint.yaml", "rules: []"),
        ("notes.md", "{"),
    ]);
    assert_eq!(names(&folder.stack()), ["a", "c", "d"]);
}

#[test]
fn a_file_that_is_no_resource_is_skipped_only_if_nobody_named_it() {
    let folder = Folder::with(&[("values.yaml", "replicas: 2"), ("a.yaml", &object("a"))]);
    assert!(!folder.problem().is_error());
    assert!(only(load(&LoadOptions { path: folder.path("values.yaml"), ..folder.options() }).problems).is_error());
    assert_eq!(
        names(&clean(load(&LoadOptions { var_files: vec![folder.path("values.yaml")], ..folder.options() }))),
        ["a"]
    );
}

#[test]
fn a_file_that_a_failed_export_left_empty_is_named() {
    let folder = Folder::with(&[("a.yaml", "")]);
    says(&folder.problem(), "a.yaml is empty");
    let options = LoadOptions { var_files: vec![folder.path("a.yaml")], ..folder.options() };
    says(&only(load(&options).problems), "sets no variable");
}

#[test]
fn half_a_resource_is_an_error() {
    let cases = [
        ("kind: Pod".to_owned(), "no `apiVersion`"),
        ("apiVersion: v1\nKind: Pod".to_owned(), "did you mean `kind`?"),
        ("apiVersion: 1\nkind: Pod".to_owned(), "must be text"),
        (object("a") + "---\ndata: {}", "no `apiVersion`"),
        ("- {apiVersion: v1, kind: Pod}".to_owned(), "is a list"),
        ("apiVersion: v1\nkind: List\nitem: []".to_owned(), "`items`"),
    ];
    for (text, words) in cases {
        let problem = Folder::with(&[("a.yaml", &text)]).problem();
        says(&problem, words);
        assert!(problem.is_error());
    }
}

#[test]
fn links_are_followed_and_broken_ones_stop_the_run() {
    let (folder, shared) = (Folder::with(&[]), Folder::with(&[("a.yaml", &object("a"))]));
    symlink(shared.path(""), folder.path("shared")).unwrap();
    assert_eq!(names(&folder.stack()), ["a"]);
    symlink(folder.path(""), shared.path("back")).unwrap();
    says(&folder.problem(), "links to a folder that holds it");
    drop(shared);
    says(&folder.problem(), "cannot read");
}

#[test]
fn charts_and_other_stacks_are_not_read_file_by_file() {
    says(
        &Folder::with(&[("c/Chart.yaml", "apiVersion: v2"), ("c/templates/a.yaml", "{{ a }}")]).problem(),
        "is a Helm chart",
    );
    says(&Folder::with(&[("b/windlass.yaml", "name: b"), ("b/a.yaml", &object("a"))]).problem(), "is another stack");
}

#[test]
fn only_a_stacks_own_folder_is_whole() {
    let folder = Folder::with(&[("app/a.yaml", &object("a")), ("app2/b.yaml", &object("b")), ("docs/x.md", "")]);
    let at = |path: &str| load(&LoadOptions { path: folder.path(path), ..folder.options() });
    let extent = |path: &str| {
        let stack = clean(at(path));
        (stack.extent, stack.documents.iter().map(|document| document.selected).collect::<Vec<_>>())
    };
    assert_eq!(extent("app"), (Extent::Whole, vec![true]));
    assert_eq!(extent("app/a.yaml"), (Extent::Fragment, vec![true]));

    folder.write("windlass.yaml", "name: a");
    let elsewhere = Folder::with(&[]);
    symlink(folder.path("app"), elsewhere.path("link")).unwrap();
    for path in ["", "windlass.yaml", "app/.."] {
        assert_eq!(extent(path), (Extent::Whole, vec![true, true]));
    }
    for path in ["app", "app/", "app/a.yaml", elsewhere.path("link").to_str().unwrap()] {
        assert_eq!(extent(path), (Extent::Narrowed, vec![true, false]));
    }
    says(&only(at("docs").problems), "holds no resource");
    says(&only(at("absent").problems), "cannot read");
}

#[test]
fn settings_are_not_picked_up_from_a_folder_that_all_users_share() {
    let folder =
        Folder::with(&[("windlass.yaml", "sources: [{command: [touch, ran]}]"), ("mine/a.yaml", &object("a"))]);
    std::fs::set_permissions(folder.path(""), PermissionsExt::from_mode(0o1777)).unwrap();
    says(&only(load(&LoadOptions { path: folder.path("mine"), ..folder.options() }).problems), "any user");
    assert!(!folder.path("ran").exists());
}

#[test]
#[ignore = "needs kubectl"]
fn a_kustomize_folder_is_rendered() {
    let folder = Folder::with(&[
        ("app/kustomization.yaml", "namePrefix: dev-\nresources: [a.yaml]"),
        ("app/a.yaml", &object("a")),
    ]);
    assert_eq!(names(&folder.stack()), ["dev-a"]);
    folder.write("app/kustomization.yaml", "resources: [gone.yaml]");
    says(&folder.problem(), "gone.yaml");
}

#[test]
fn only_what_gave_nothing_by_accident_is_noted_as_unread() {
    let config = "clusters: {a: {}, b: {}}\nsources:
      - {path: app, cluster: a}
      - {path: empty, cluster: b}
      - {path: off.yaml, cluster: a}
      - {path: missing, cluster: a, optional: true}
      - {path: 'sites/${{ cluster.name }}', cluster: '*', when: '${{ cluster.name == \"b\" }}'}";
    let folder = Folder::with(&[
        ("windlass.yaml", config),
        ("app/a.yaml", &object("a")),
        ("app/blank.yaml", "---\n"),
        ("app/page.yaml", "404: Not Found"),
        ("empty/notes.md", ""),
        ("off.yaml", "# kind: Secret"),
        ("sites/b/b.yaml", &object("b")),
    ]);
    let loaded = folder.load();
    assert!(!loaded.problems.iter().any(|problem| problem.is_error()), "{:?}", loaded.problems);
    let loaded = crate::folder::Read::from(loaded);
    assert_eq!(names(&loaded), ["a:a", "b:b"]);
    let faults: Vec<_> = loaded.safeguards.unread.iter().map(|unread| unread.fault.as_str()).collect();
    let expected =
        ["app/blank.yaml is blank", "app/page.yaml does not read as manifests", "the source empty gives no resource"];
    assert_eq!(faults, expected);
    let provenance = loaded.documents[1].origin.provenance().unwrap();
    assert_eq!((provenance.source.as_str(), provenance.file.as_str()), ("sites/b", "sites/b/b.yaml"));
}

#[test]
fn a_source_is_turned_off_only_by_false() {
    for when in ["''", "null", "0"] {
        let config = format!("sources: [{{path: a.yaml, when: {when}}}]");
        says(&Folder::with(&[("windlass.yaml", &config), ("a.yaml", &object("a"))]).problem(), "true or false");
    }
}
