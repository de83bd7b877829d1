//! Problems point at the right text, and never show a secret.

use windlass_model::{FieldPath, Location, Part};

use crate::folder::{Folder, line_and_column, object};

fn locate(text: &str, path: FieldPath, part: Part) -> Location {
    let loaded = Folder::with(&[("a.yaml", text)]).load();
    loaded.documents.last().and_then(|document| document.origin.locate(&path, part)).expect("a location")
}

#[test]
fn a_field_is_found_in_a_later_document_by_characters() {
    let text = format!("{}---\n{}data: {{größe: [a, bcd]}}\n", object("a"), object("b"));
    let at = locate(&text, FieldPath::keys(["data", "größe"]).join(1), Part::Value);
    assert_eq!((at.line, at.column, at.width, at.excerpt.as_deref()), (8, 19, 3, Some("data: {größe: [a, bcd]}")));
    let at = locate(&text, FieldPath::keys(["data", "absent", "deeper"]), Part::Key);
    assert_eq!((at.line, at.column, at.width), (8, 1, 4));
}

#[test]
fn a_field_is_found_through_merges_duplicates_lists_and_json() {
    let text = object("a") + "base: &b\n  p: 1\n  q: 1\ndata:\n  <<: *b\n  q: 2\n  q: 3\n";
    assert_eq!(locate(&text, FieldPath::keys(["data", "p"]), Part::Key).line, 5);
    assert_eq!(locate(&text, FieldPath::keys(["data", "q"]), Part::Key).line, 10);
    let text = "{\"apiVersion\": \"v1\", \"kind\": \"PodList\", \"items\": [\n{\"spec\": 1},\n{\"spec\": 2}]}";
    let at = locate(text, FieldPath::keys(["spec"]), Part::Value);
    assert_eq!((at.line, at.column), (3, 10));
}

#[test]
fn every_broken_document_is_reported_at_its_line() {
    let text = format!("{0}a: b: c\n---\n{0}---\n{0}a: \"open\n", object("a"));
    let problems = Folder::with(&[("a.yaml", &text)]).load().problems;
    assert_eq!(problems.iter().map(|problem| line_and_column(problem).0).collect::<Vec<_>>(), [4, 13]);
    assert_eq!(problems[0].location.as_ref().unwrap().excerpt.as_deref(), Some("a: b: c"));
}

#[test]
fn no_excerpt_of_a_secret_shows_its_value() {
    let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n";
    let texts = [
        format!("{head}stringData:\n  key: hunter2 # was hunter1\n"),
        format!("{head}data:\n  key: |\n    hunter2\n"),
        format!("{head}dta: {{other: hunter2, key: x}}\n"),
        format!("{head}data: {{key:hunter2}}\n"),
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a, labels: {key: &s hunter2}}\ndata: {key: *s}\n".into(),
        r#"{"data": {"key": "hunter2"}, "apiVersion": "v1", "kind": "Secret"}"#.into(),
        "apiVersion: v1\nkind: SecretList\nitems:\n- data: {key: hunter2}\n".into(),
        object("a") + "data:\n  key: ${{ secret('hunter2') }}\n",
    ];
    for text in &texts {
        for field in ["data", "stringData", "dta", "kind"] {
            for part in [Part::Key, Part::Value] {
                let at = locate(text, FieldPath::keys([field, "key"]), part);
                assert!(!format!("{at:?}").contains("hunter"), "{at:?}");
            }
        }
    }
    let at = locate(&texts[0], FieldPath::keys(["stringData", "key"]), Part::Value);
    assert_eq!((at.excerpt.as_deref(), at.column, at.width), (Some("  key: (secret)"), 8, 8));
}

#[test]
fn no_problem_in_a_secret_shows_its_value() {
    let values = [
        "\"hunter2",
        "hunter2: x: y",
        "*hunter2",
        "@hunter2",
        "!!int hunter2",
        "\"hunter2\\q\"",
        "0755002",
        "|\n  x\n hunter2",
        "|\n-----hunter2",
    ];
    for value in values {
        let text = format!("apiVersion: v1\ndata:\n  key: {value}\nkind: 'Secret'\n");
        let problem = Folder::with(&[("a.yaml", &text)]).problem();
        assert!(problem.location.is_some());
        assert!(!["hunter", "0755", "@"].iter().any(|part| format!("{problem:?}").contains(part)), "{problem:?}");
    }
}
