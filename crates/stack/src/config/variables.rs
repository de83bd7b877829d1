//! `vars`, `--var-file` and `--var`, of which the later wins.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};
use windlass_catalog::nearest;
use windlass_model::secrecy::calls_secret;
use windlass_model::{FieldPath, Marked, Problem, Step};

pub use super::fields::Field;
use super::input::NamedFiles;
use crate::expr::{Respelt, Scope, expand_now, graft, part, type_name};
use crate::yaml::{self, Parsed, Reading};
use crate::{CONFIG_FILE, LoadOptions};

/// A map of variables.
pub(super) struct Variables {
    pub values: Marked,
    /// The numbers among them that must not be put into text.
    pub respelt: Respelt,
}

/// The values of `vars`.
pub(super) fn gather(
    declared: &[Field],
    files: Vec<(String, Reading)>,
    options: &LoadOptions,
    scope: &Scope,
    problems: &mut Vec<Problem>,
) -> Variables {
    let documents = files.iter().flat_map(|(_, reading)| &reading.documents);
    let decrypted: Vec<_> = documents.flat_map(|document| document.secret.clone()).collect();
    let from_files: Vec<_> = files.into_iter().flat_map(|(name, file)| entries(&name, file, problems)).collect();
    let written: Vec<_> = declared.iter().chain(&from_files).collect();
    let latest: HashMap<_, _> = written.iter().map(|field| (field.name.as_str(), *field)).collect();
    let is_given = |field: &Field| options.vars.iter().any(|(name, _)| *name == field.name);
    let (kept, overridden): (Vec<&Field>, Vec<&Field>) =
        written.iter().partition(|field| std::ptr::eq(latest[field.name.as_str()], **field) && !is_given(field));

    let mut faults = Vec::new();
    let mut variables = expand_entries(kept, scope, &mut faults);
    let is_in_config = |fault: &Problem| fault.location.as_ref().is_some_and(|at| at.file.ends_with(CONFIG_FILE));
    problems.extend(faults.into_iter().map(|fault| if is_in_config(&fault) { fault } else { without_excerpt(fault) }));
    for (name, text) in &options.vars {
        let default = latest.get(name.as_str()).map_or(&Value::Null, |field| &field.value);
        match typed(text, default) {
            Some(value) => {
                variables.respelt.note_flag(name, text, &value);
                variables.values.value[name] = value;
            }
            None => problems.push(
                Problem::error(format!("--var {name} must be {}, as its default is", type_name(default)))
                    .hint("write a list as [a, b], a map as {a: b} and a boolean as true or false"),
            ),
        }
    }
    for field in overridden {
        let (values, path) = (&mut variables.values, FieldPath::keys([field.name.as_str()]));
        inherit_secrecy(&field.value, &values.value[&field.name], path, &mut values.secret);
    }
    let values = &mut variables.values;
    values.secret.extend(decrypted.into_iter().filter(|path| path.get(&values.value).is_some()));
    scope.note_secrets(&variables.values);
    variables
}

/// A source's `vars` laid over the stack's, and their names. They are a map, or a list of maps and files.
pub(super) fn of_source(
    written: &Field,
    files: NamedFiles,
    scope: &Scope,
    problems: &mut Vec<Problem>,
) -> (Scope, Vec<String>) {
    let (mut scope, mut names) = (scope.clone(), Vec::new());
    for item in written.items() {
        let layers = if item.value.is_string() {
            let mut found = Vec::new();
            let layer = |document| in_document(document, &scope, &mut found);
            let layers = files.documents(&item, &scope, problems).into_iter().map(layer).collect();
            problems.extend(found.into_iter().map(without_excerpt));
            layers
        } else {
            vec![expand_entries(&item.entries("vars: {DOMAIN: example.com}", problems), &scope, problems)]
        };
        for Variables { values, respelt } in layers {
            let mut all = scope.get("vars").map(|(_, vars)| Marked::clone(&vars)).unwrap_or_default();
            for name in values.value.as_object().into_iter().flat_map(Map::keys) {
                let path = FieldPath::keys([name.as_str()]);
                all.secret.retain(|mark| !path.covers(mark));
                all.value[name] = graft(&mut all, &path, part(&values, &path));
                names.push(name.clone());
            }
            scope.note_secrets(&values);
            scope = scope.with("vars", all).with_respelt("vars", respelt);
        }
    }
    (scope, names)
}

/// The variables of a map, or of a ConfigMap or a Secret, which is where Flux keeps them.
fn in_document(Parsed { value, place, secret }: Parsed, scope: &Scope, problems: &mut Vec<Problem>) -> Variables {
    let document = Field { value, name: place.file().to_owned(), place };
    let kind = document.value["kind"].as_str().filter(|_| document.value["apiVersion"] == "v1");
    if !matches!(kind, Some("ConfigMap" | "Secret")) {
        let mut variables = expand_entries(&document.entries("workers: 3", problems), scope, problems);
        variables.values.secret.extend(secret);
        return variables;
    }
    let mut values = Marked::from(Value::from(Map::new()));
    for key in ["data", "stringData"] {
        for mut entry in document.get(key).entries("DOMAIN: example.com", problems) {
            if kind == Some("Secret") && key == "data" {
                let bytes = entry.value.as_str().and_then(|text| STANDARD.decode(text).ok());
                let Some(text) = bytes.and_then(|bytes| String::from_utf8(bytes).ok()) else {
                    problems.push(entry.error(format!("`{}` is not text in base64", entry.name), "use `stringData`"));
                    continue;
                };
                entry.value = text.into();
            }
            let path = FieldPath::keys([key, &entry.name]);
            let is_secret = kind == Some("Secret") || secret.iter().any(|mark| mark.overlaps(&path));
            values.secret.extend(is_secret.then(|| FieldPath::keys([entry.name.as_str()])));
            values.value[&entry.name] = entry.value;
        }
    }
    Variables { values, respelt: Respelt::default() }
}

fn entries(name: &str, reading: Reading, problems: &mut Vec<Problem>) -> Vec<Field> {
    if reading.documents.is_empty() && reading.problems.is_empty() {
        problems.push(Problem::warning(format!("{name} sets no variable")).hint("check that it was written in full"));
    }
    let (mut found, mut entries) = (reading.problems, Vec::new());
    for document in reading.documents {
        let file = Field { value: document.value, place: document.place, name: name.to_string() };
        entries.extend(file.entries("workers: 3", &mut found));
    }
    // Nothing in such a file says which of its values will be passed to secret().
    problems.extend(found.into_iter().map(without_excerpt));
    entries
}

/// Marks the parts of an override that stand where `default` calls `secret()`. The default is not evaluated, as what
/// it reads may be missing.
fn inherit_secrecy(default: &Value, value: &Value, path: FieldPath, marks: &mut Vec<FieldPath>) {
    match (default, value) {
        (_, Value::Null) => {}
        (Value::Object(defaults), Value::Object(map)) => {
            for (key, default) in defaults {
                inherit_secrecy(default, map.get(key).unwrap_or(&Value::Null), path.join(key.as_str()), marks);
            }
        }
        // The items may have moved, so what is secret in one is secret in all.
        (Value::Array(defaults), Value::Array(items)) => {
            for default in defaults.iter().filter(|default| has_secret(default)) {
                let each = items.iter().enumerate();
                each.for_each(|(index, item)| inherit_secrecy(default, item, path.join(Step::Index(index)), marks));
            }
        }
        _ => marks.extend(has_secret(default).then_some(path)),
    }
}

fn has_secret(written: &Value) -> bool {
    match written {
        Value::String(text) => calls_secret(text),
        Value::Array(items) => items.iter().any(has_secret),
        Value::Object(map) => map.values().any(has_secret),
        _ => false,
    }
}

/// A map of variables with their expressions replaced. One that is null is declared but not set.
pub(super) fn expand_entries<'a>(
    entries: impl IntoIterator<Item = &'a Field>,
    scope: &Scope,
    problems: &mut Vec<Problem>,
) -> Variables {
    let (mut values, mut respelt) = (Marked::from(Value::from(Map::new())), Respelt::default());
    for entry in entries.into_iter().filter(|entry| !entry.is_absent()) {
        let (path, expansion) = (FieldPath::keys([entry.name.as_str()]), expand_now(&entry.value, scope));
        problems.extend(expansion.problems(&entry.place));
        respelt.note_written(&path, &entry.value, &entry.place);
        respelt.graft(&path, expansion.respelt);
        values.value[&entry.name] = graft(&mut values, &path, expansion.body);
    }
    Variables { values, respelt }
}

/// Text from the command line, as the type of its default. With none, only what is unmistakable is more than text.
pub fn typed(text: &str, default: &Value) -> Option<Value> {
    let as_json = || serde_json::from_str::<Value>(text).ok();
    let as_yaml = || yaml::read_text("--var", text).ok().filter(|values| values.len() == 1)?.pop();
    match default {
        Value::String(_) => Some(text.into()),
        Value::Bool(_) => as_json().filter(Value::is_boolean),
        Value::Number(_) => as_json().filter(Value::is_number),
        Value::Array(_) => as_yaml().filter(Value::is_array),
        Value::Object(_) => as_yaml().filter(Value::is_object),
        Value::Null => Some(match as_json() {
            Some(value @ (Value::Bool(_) | Value::Array(_) | Value::Object(_))) => value,
            Some(value) if value.is_i64() && text.trim() == text => value,
            _ => text.into(),
        }),
    }
}

/// A warning for each `--var` that had no effect, which is usually a misspelling.
pub(crate) fn unused(declared: &[String], options: &LoadOptions, scope: &Scope) -> Vec<Problem> {
    let unused =
        options.vars.iter().zip(1..).filter(|((name, _), _)| !declared.contains(name) && !scope.was_used(name));
    let warn = |((name, text), position): (&(String, String), usize)| {
        // What stands before the `=` is the value itself in `--var password:c2VjcmV0=`.
        let is_name = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'))
            && !text.trim_matches('=').is_empty();
        let flag = if is_name { format!("--var {name}") } else { format!("the name in --var number {position}") };
        Problem::warning(format!("nothing declares or uses {flag}")).hint(
            match nearest(name, declared.iter().map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => {
                    "check its spelling; a manifest's expressions are read only in a source with `expand: true`".into()
                }
            },
        )
    };
    unused.map(warn).collect()
}

pub(super) fn without_excerpt(mut problem: Problem) -> Problem {
    if let Some(location) = &mut problem.location {
        location.excerpt = None;
    }
    problem
}
