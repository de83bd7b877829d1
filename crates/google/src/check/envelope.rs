//! The parts of a document around its `spec`.

use serde_json::Value;
use windlass_catalog::{Node, builtin, nearest};
use windlass_model::{FieldPath, Part, Problem};

use super::Problems;
use crate::document::spec_path;
use crate::kind::{ADMIN_MEMBERSHIP, API_VERSION};
use crate::marks::KEEP;
use crate::requests::OPTIONS;

const TOP: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "options", "enroll"];
const METADATA: [&str; 5] = ["name", "parent", "project", "location", "annotations"];
const ANNOTATIONS: [&str; 3] = ["windlass/depends-on", KEEP, windlass_model::secrecy::LITERAL];

pub(super) fn check(report: &mut Problems) {
    let document = report.document;
    let body = &document.resource.body.value;
    if body["apiVersion"] != API_VERSION {
        report.error(
            &FieldPath::keys(["apiVersion"]),
            "this version of the API does not exist",
            format!("write {API_VERSION}"),
        );
    }
    only_keys(report, &FieldPath::default(), &TOP, "the fields of the REST body go under `spec`");
    only_keys(
        report,
        &FieldPath::keys(["metadata"]),
        &METADATA,
        "`metadata` has name, parent, project, location and annotations",
    );
    let annotations = FieldPath::keys(["metadata", "annotations"]);
    only_keys(report, &annotations, &ANNOTATIONS, "annotations for the live resource go in `spec.annotations`");
    if document.known(&annotations.join(KEEP)).is_some_and(|keep| !is_flag(keep)) {
        report.error(
            &annotations.join(KEEP),
            format!("`{KEEP}` must be \"true\" or \"false\""),
            "write \"true\" to keep it",
        );
    }
    let (name, longest) = (&document.resource.address.name, document.kind.longest_name());
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if name.len() > longest || !name.chars().all(is_allowed) || name.starts_with('-') || name.ends_with('-') {
        let hint = format!("use up to {longest} lower-case letters, digits and inner hyphens");
        report.error(
            &FieldPath::keys(["metadata", "name"]),
            format!("`{name}` cannot be the name of a {}", document.kind.name),
            hint,
        );
    }
    check_options(report);
    check_enroll(report);
}

fn is_flag(value: &Value) -> bool {
    value.is_boolean() || matches!(value.as_str(), Some("true" | "false"))
}

fn only_keys(report: &mut Problems, path: &FieldPath, known: &[&str], hint: &str) {
    let body = &report.document.resource.body;
    match path.get(&body.value) {
        Some(Value::Object(fields)) => {
            for key in fields.keys().filter(|key| !known.contains(&key.as_str())) {
                let hint =
                    nearest(key, known.iter().copied()).map_or(hint.to_owned(), |it| format!("did you mean `{it}`?"));
                report.add(
                    &path.join(key.as_str()),
                    Part::Key,
                    Problem::error(format!("unknown field `{key}`")).hint(hint),
                );
            }
        }
        None | Some(Value::Null) => {}
        Some(_) if body.has_unknown_at(path) => {}
        Some(_) => report.error(path, format!("`{path}` must be a mapping"), "write `key: value` lines"),
    }
}

fn check_options(report: &mut Problems) {
    let document = report.document;
    let methods = || ["create", "patch", "delete"].into_iter().filter_map(|method| document.kind.method(method));
    let parameter = |option: &str| methods().find_map(|method| method.operation.parameter(option));
    let known: Vec<_> = OPTIONS.into_iter().filter(|option| parameter(option).is_some()).collect();
    let root = FieldPath::keys(["options"]);
    only_keys(report, &root, &known, &format!("the options of a {} are: {}", document.kind.name, known.join(", ")));
    for parameter in known.into_iter().filter_map(parameter) {
        let (path, node) = (root.join(parameter.name.as_str()), Node::new(builtin::gke_on_prem(), &parameter.schema));
        let Some(value) = document.known(&path) else { continue };
        let values = value.as_array().filter(|_| parameter.repeated).map_or(std::slice::from_ref(value), Vec::as_slice);
        // They travel in a URL, where `true` and "true" are the same.
        let typed = |value: &Value| value.as_str().map_or_else(|| value.clone(), |text| node.value_from_text(text));
        if values.iter().any(|value| !node.check(&typed(value)).is_empty()) {
            let expected = if parameter.repeated { "a list of names" } else { "true or false" };
            report.error(
                &path,
                format!("`{path}` must be {expected}"),
                "see `windlass explain` for the create operation",
            );
        }
    }
}

fn check_enroll(report: &mut Problems) {
    let document = report.document;
    let Some((enroll, schema)) = document.enroll().zip(document.kind.method("enroll").and_then(|it| it.body_schema()))
    else {
        return;
    };
    let root = FieldPath::keys(["enroll"]);
    let nothing = Value::Object(Default::default());
    let in_spec = |path: &FieldPath| {
        *path == root.join(ADMIN_MEMBERSHIP) && spec_path(ADMIN_MEMBERSHIP).get(&document.resource.body.value).is_some()
    };
    report.schema(&root, schema, if enroll.is_null() { &nothing } else { enroll }, in_spec);
    let id = root.join(document.kind.id_parameter().as_str());
    if document.known(&id).is_some_and(|id| *id != *document.resource.address.name) {
        report.error(&id, format!("`{id}` differs from `metadata.name`"), "remove it; the name is used");
    }
    if enroll["validateOnly"] == true {
        report.error(
            &root.join("validateOnly"),
            "with `validateOnly` nothing would be enrolled",
            "remove it; `plan` validates",
        );
    }
}
