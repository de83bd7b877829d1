//! A document with expressions: what is known of it now, and the rest once its references have values.

use std::sync::Arc;

use serde_json::Value;
use windlass_model::secrecy::mark_secret_values;
use windlass_model::{FieldPath, Locate, Marked, Part, Problem, Reference, Resolve};

use crate::expr::{Answers, Expansion, Fault, Query, Scope, expand, sources};
use crate::yaml::Parsed;

/// Fields that decide what a resource is and what it waits for, so they are needed before anything is read.
pub const IDENTITY_FIELDS: [&[&str]; 9] = [
    &["apiVersion"],
    &["kind"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "parent"],
    &["metadata", "project"],
    &["metadata", "location"],
    &["metadata", "annotations", "windlass/depends-on"],
    &["metadata", "annotations", "windlass/restart-on"],
];

/// A document's body, and the means to complete it if it has references.
pub struct Draft {
    /// What is known now.
    pub body: Marked,
    /// What gives the rest.
    pub template: Option<Arc<dyn Resolve>>,
}

struct Template {
    document: Parsed,
    scope: Scope,
    queries: Vec<Query>,
    references: Vec<Reference>,
}

/// Expands what can be expanded now. There is no draft if the resource's identity is not known.
pub(crate) fn draft(document: Parsed, scope: &Scope, problems: &mut Vec<Problem>) -> Option<Draft> {
    let expansion = expand(&document.value, scope, &mut |query| match query {
        Query::Resource(..) => Ok(Marked::wholly_unknown()),
        _ => Err(Fault::new("`data` and `model` work only in swamp's files", "use ref('Kind/name') instead")),
    });
    problems.extend(expansion.problems(&document.place));
    if let Some(path) = unsettled_identity(&expansion.body) {
        if !expansion.faults.iter().any(|(_, site)| site.path.overlaps(&path)) {
            problems.push(unsettled(&path).at(document.place.locate(&path, Part::Value)));
        }
        return None;
    }
    let Expansion { mut body, queries, .. } = expansion;
    body.secret.extend(document.secret.iter().cloned());
    mark_secret_values(&mut body);
    let references: Vec<_> = queries
        .iter()
        .filter_map(|(query, site)| match query {
            Query::Resource(selector, reach) => Some(Reference {
                selector: selector.clone(),
                reach: *reach,
                location: Some(site.locate(&document.place)),
            }),
            _ => None,
        })
        .collect();
    let queries = queries.into_iter().map(|(query, _)| query).collect();
    let template = (!references.is_empty())
        .then(|| Arc::new(Template { document, scope: scope.clone(), queries, references }) as _);
    Some(Draft { body, template })
}

pub(crate) fn unsettled_identity(body: &Marked) -> Option<FieldPath> {
    let marks = || body.unknown.iter().chain(&body.secret);
    // A whole map of annotations may come from a reference. It then says nothing about order.
    let touches = |path: &FieldPath| marks().any(|mark| mark.overlaps(path) && (path.0.len() < 3 || path.covers(mark)));
    IDENTITY_FIELDS.iter().map(|keys| FieldPath::keys(keys.iter().copied())).find(touches)
}

/// The problem of a field that says which resource is meant, and is unknown or secret.
pub fn unsettled(field: impl std::fmt::Display) -> Problem {
    Problem::error(format!("`{field}` cannot come from another resource or from a secret"))
        .hint("it is needed before anything is read, and is shown in plans: use text, `vars`, `env` or `cluster`")
}

/// Answers each of `queries` with the value at the same position.
pub fn answers_from<'a>(queries: &'a [Query], values: &'a [Marked]) -> Box<Answers<'a>> {
    Box::new(|query| {
        let value = queries.iter().position(|known| known == query).and_then(|position| values.get(position));
        value.cloned().ok_or_else(|| {
            Fault::new("an address cannot come from another resource", "make it of text, `vars`, `env` and `cluster`")
        })
    })
}

impl Resolve for Template {
    fn references(&self) -> &[Reference] {
        &self.references
    }

    fn sources(&self) -> Value {
        sources(&self.document.value, &self.scope)
    }

    fn resolve(&self, values: &[Marked]) -> Result<Marked, Vec<Problem>> {
        let mut expansion = expand(&self.document.value, &self.scope, &mut *answers_from(&self.queries, values));
        if !expansion.faults.is_empty() {
            return Err(expansion.problems(&self.document.place));
        }
        expansion.body.secret.extend(self.document.secret.iter().cloned());
        mark_secret_values(&mut expansion.body);
        Ok(expansion.body)
    }
}
