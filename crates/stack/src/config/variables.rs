//! `vars`, `--var-file` and `--var`, of which the later wins.

use std::collections::HashSet;

use serde_json::{Map, Value};
use windlass_catalog::nearest;
use windlass_engine::{FieldPath, Marked, Problem};

use super::Field;
use crate::expr::{Scope, expand_now, graft, type_name};
use crate::yaml::{self, Text};
use crate::{CONFIG_FILE, LoadOptions};

/// The values of `vars`.
pub(super) fn gather(declared: &[Field], options: &LoadOptions, scope: &Scope, problems: &mut Vec<Problem>) -> Marked {
    let mut written: Vec<Field> = declared.to_vec();
    for path in &options.var_files {
        let name = path.to_string_lossy();
        let reading = Text::open(path, &name).map_or_else(Into::into, |text| yaml::read(text, scope.budget()));
        if reading.documents.is_empty() && reading.problems.is_empty() {
            problems
                .push(Problem::warning(format!("{name} sets no variable")).hint("check that it was written in full"));
        }
        // Nothing in such a file says which of its values will be passed to secret().
        problems.extend(reading.problems.into_iter().map(without_excerpt));
        for document in reading.documents {
            let file = Field { value: document.value, place: document.place, name: name.to_string() };
            let mut found = Vec::new();
            written.extend(file.entries("workers: 3", &mut found));
            problems.extend(found.into_iter().map(without_excerpt));
        }
    }
    let mut names = HashSet::new();
    written.reverse();
    written.retain(|field| names.insert(field.name.clone()));
    written.reverse();
    let (overridden, kept): (Vec<_>, Vec<_>) =
        written.into_iter().partition(|field| options.vars.iter().any(|(name, _)| *name == field.name));
    let mut faults = Vec::new();
    let mut variables = expand_entries(&kept, scope, &mut faults);
    let is_in_config = |fault: &Problem| fault.location.as_ref().is_some_and(|at| at.file.ends_with(CONFIG_FILE));
    problems.extend(faults.into_iter().map(|fault| if is_in_config(&fault) { fault } else { without_excerpt(fault) }));
    for (name, text) in &options.vars {
        let default = overridden.iter().find(|field| field.name == *name).map_or(&Value::Null, |field| &field.value);
        // Overriding a secret variable must not unmask it.
        if default.as_str().is_some_and(|written| written.contains("secret(")) {
            variables.secret.push(FieldPath::keys([name.as_str()]));
        }
        match typed(text, default) {
            Some(value) => variables.value[name] = value,
            None => problems.push(
                Problem::error(format!("--var {name} must be {}, as its default is", type_name(default)))
                    .hint("write a list as [a, b], a map as {a: b} and a boolean as true or false"),
            ),
        }
    }
    variables
}

/// A map of variables with their expressions replaced. One that is null is declared but not set.
pub(super) fn expand_entries(entries: &[Field], scope: &Scope, problems: &mut Vec<Problem>) -> Marked {
    let mut variables = Marked::from(Value::from(Map::new()));
    for entry in entries.iter().filter(|entry| !entry.is_absent()) {
        let expansion = expand_now(&entry.value, scope);
        problems.extend(expansion.problems(&entry.place));
        variables.value[&entry.name] = graft(&mut variables, &FieldPath::keys([entry.name.as_str()]), expansion.body);
    }
    variables
}

/// Text from the command line, as the type of its default. With none, only what is unmistakable is more than text.
pub(crate) fn typed(text: &str, default: &Value) -> Option<Value> {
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
    let unused = options.vars.iter().filter(|(name, _)| !declared.contains(name) && !scope.was_used(name));
    let warn = |(name, _): &(String, String)| {
        Problem::warning(format!("nothing declares or uses --var {name}")).hint(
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

fn without_excerpt(mut problem: Problem) -> Problem {
    if let Some(location) = &mut problem.location {
        location.excerpt = None;
    }
    problem
}
