//! `ref` and `lookup`: what is found before anything exists, and what is made of the values later.

use serde_json::json;
use windlass_model::{FieldPath, Marked, Reach};
use windlass_stack::Document;

use crate::expressions::{fault, stack_with};
use crate::folder::{Folder, line_and_column, object, only, says};

fn document(spec: &str) -> Document {
    stack_with(spec).stack().documents.remove(0)
}

fn addresses(document: &Document) -> Vec<(String, Reach)> {
    let references = document.template.iter().flat_map(|template| template.references());
    references.map(|reference| (reference.selector.to_string(), reference.reach)).collect()
}

#[test]
fn a_reference_is_unknown_and_holds_its_text() {
    let text = "${{ ref('Service/' + vars.name).ip }}:${{ lookup('Node/a').port }}:${{ ref('Service/shop').id }}";
    let document = document(text);
    assert_eq!(addresses(&document), [("Service/shop".into(), Reach::Stack), ("Node/a".into(), Reach::Live)]);
    assert_eq!(
        (&document.body.value["spec"], &document.body.unknown[..]),
        (&json!(text), &[FieldPath::keys(["spec"])][..])
    );
    let resolved =
        document.template.unwrap().resolve(&[json!({"ip": "h", "id": 1}).into(), json!({"port": 80}).into()]).unwrap();
    assert_eq!(resolved.masked()["spec"], "h:80:1");
}

#[test]
fn references_are_found_in_loops_and_in_branches_that_may_be_taken() {
    let found = |spec| addresses(&document(spec)).into_iter().map(|(address, _)| address).collect::<Vec<_>>();
    assert_eq!(found("${{ vars.zones.map(z, ref('Zone/' + z).id) }}"), ["Zone/a", "Zone/b"]);
    assert_eq!(found("\"${{ ref('A/a').up ? ref('B/b').v : ref('C/c').v }}\""), ["A/a", "B/b", "C/c"]);
    assert_eq!(found("\"${{ vars.count > 5 ? ref('B/b').v : ref('C/c').v }}\""), ["C/c"]);
    assert_eq!(found("${{ ref('A/a').items.filter(i, i == ref('B/b').v) }}"), ["A/a", "B/b"]);
    assert!(document("${{ vars.count }}").template.is_none());
    says(&fault("ref(ref('A/a').next)"), "cannot come from");
}

#[test]
fn a_mark_passes_on_only_where_the_path_overlaps_it() {
    let spec = "\n- ${{ ref('A/a').name }}\n- ${{ ref('A/a').data.key }}\n- ${{ ref('A/a').status.ip }}\n- ${{ ref('A/a').data }}\n- ${{ size(ref('A/a')) }}";
    let value = Marked {
        value: json!({"name": "a", "data": {"key": "hunter2", "other": 1}}),
        secret: vec![FieldPath::keys(["data", "key"])],
        unknown: vec![FieldPath::keys(["status"])],
    };
    let resolved = document(spec).template.unwrap().resolve(&[value]).unwrap();
    let unknown = "(known after apply)";
    assert_eq!(resolved.masked()["spec"], json!(["a", "(secret)", unknown, {"key": "(secret)", "other": 1}, unknown]));
}

#[test]
fn a_missing_field_fails_at_the_expression() {
    let template = document("${{ ref('A/a').spec.clusterIp }}").template.unwrap();
    let problem = only(template.resolve(&[json!({"spec": {"clusterIP": "x"}}).into()]).unwrap_err());
    says(&problem, "did you mean `clusterIP`?");
    assert_eq!(line_and_column(&problem), (4, 7));
}

#[test]
fn an_identity_cannot_wait_or_be_secret() {
    for name in ["${{ ref('A/a').name }}", "${{ secret(vars.name) }}"] {
        let folder = stack_with("1");
        folder.write("app.yaml", object(name));
        says(&folder.problem(), "`metadata.name` cannot come from");
    }
}

#[test]
fn a_secrets_values_are_marked_before_and_after_resolving() {
    let folder = stack_with("1");
    folder.write(
        "app.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {a: Yg==}\nstringData: ${{ ref('A/a') }}",
    );
    let document = folder.stack().documents.remove(0);
    assert_eq!(document.body.masked()["data"], json!({"a": "(secret)"}));
    let resolved = document.template.unwrap().resolve(&[json!({"b": "c"}).into()]).unwrap();
    assert_eq!(resolved.masked()["stringData"], json!({"b": "(secret)"}));
}

#[test]
fn dependencies_come_from_the_source_and_the_annotation() {
    let app = "apiVersion: v1\nkind: Pod\nmetadata:\n  annotations:\n    windlass/depends-on: Job/a/b, lab:Job/a/c\n";
    let folder =
        Folder::with(&[("windlass.yaml", "sources: [{path: a.yaml, depends-on: [Job/a/a]}]"), ("a.yaml", app)]);
    let references = folder.stack().documents.remove(0).depends_on;
    assert_eq!(
        references.iter().map(|on| on.selector.to_string()).collect::<Vec<_>>(),
        ["Job/a/a", "Job/a/b", "lab:Job/a/c"]
    );
    folder.write("a.yaml", app.replace("lab:Job/a/c", "migrate"));
    assert_eq!(line_and_column(&folder.problem()), (5, 35));
}
