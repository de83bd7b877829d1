//! A source's `patches`, written as in kustomize.

use serde_json::Value;
use windlass_model::secrecy::mark_secret_values;
use windlass_model::{FieldPath, Marked, Problem};

use super::Field;
use super::input::NamedFiles;
use crate::expr::{Scope, expand_now};
use crate::transform::{Patch, Target};
use crate::yaml;

const EXAMPLE: &str = "- {target: {kind: Deployment}, patch: {spec: {replicas: 2}}}";

pub(super) fn read(list: &Field, files: NamedFiles, scope: &Scope, problems: &mut Vec<Problem>) -> Vec<Patch> {
    let mut patches = Vec::new();
    for entry in list.items() {
        let (entry, known) = (Field { name: "a patch".into(), ..entry }, problems.len());
        entry.allow(&["target", "patch", "path", "options"], EXAMPLE, problems);
        if entry.get("patch").is_absent() == entry.get("path").is_absent() && problems.len() == known {
            problems.push(entry.error("a patch needs either `patch` or `path`", format!("for example, `{EXAMPLE}`")));
        }
        let (target, options) = (entry.get("target").expanded(scope, problems), entry.get("options"));
        target.allow(&Target::KEYS, "target: {kind: Deployment, name: till}", problems);
        options.allow(&["allowNameChange", "allowKindChange"], "options: {allowNameChange: true}", problems);
        let unusable = |error| target.error(error, "write the `target` as for kustomize");
        let target = (!target.is_absent()).then(|| Target::new(&target.value).map_err(unusable)).transpose();
        let Ok(target) = target.map_err(|problem| problems.push(problem)) else { continue };
        if problems.len() > known {
            continue;
        }
        for body in bodies(&entry, files, scope, problems) {
            let patch = Patch::new(body, target.clone(), &options.value, Some(entry.place.value()));
            let unusable = |error| problems.push(entry.error(error, format!("for example, `{EXAMPLE}`")));
            patches.extend(patch.map_err(unusable).ok());
        }
    }
    patches
}

/// The documents of a patch, which may be a file, text, or a value.
fn bodies(entry: &Field, files: NamedFiles, scope: &Scope, problems: &mut Vec<Problem>) -> Vec<Marked> {
    let (written, known) = (entry.get("patch"), problems.len());
    let documents = match &written.value {
        Value::Null => {
            let documents = files.documents(&entry.get("path"), scope, problems).into_iter();
            return documents.map(|it| marked(Marked { secret: it.secret, ..it.value.into() })).collect();
        }
        // The text is read before its expressions are, so that what they yield cannot change its structure.
        Value::String(text) => yaml::read_text("the patch", text).unwrap_or_else(|error| {
            let line = error.location.map_or(1, |at| at.line);
            let message = format!("line {line} of this patch is not YAML: {}", error.message);
            problems.push(Problem::error(message).hint("correct the patch").at(written.place.key()));
            Vec::new()
        }),
        value => vec![value.clone()],
    };
    if documents.is_empty() && problems.len() == known {
        problems.push(written.error("`patch` is empty", "fill it in, or remove it"));
    }
    let expand = |document: &Value| {
        let expansion = expand_now(document, scope);
        problems.extend(expansion.problems(&written.place));
        (!expansion.body.has_unknown_at(&FieldPath::default())).then(|| marked(expansion.body))
    };
    documents.iter().filter_map(expand).collect()
}

fn marked(mut body: Marked) -> Marked {
    mark_secret_values(&mut body);
    body
}
