//! Definitions as the resources of a stack, for `plan` and `apply`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use windlass_model::{Marked, Origin, Problem, Reach, Reference, Resolve, Selector};
use windlass_stack::expr::{Fault, Query, Scope, sources};
use windlass_stack::{Draft, LoadOptions, Parsed, Stack, answers_from};

use super::{CONNECTION, Definition, ENROLL, Identity, LOCATION, Models, as_data, to_document};
use crate::inputs::from_variables;

/// A draft for each definition that stands for a resource.
pub fn convert(
    written: Vec<(Parsed, Scope)>,
    stack: &Stack,
    options: &LoadOptions,
    problems: &mut Vec<Problem>,
) -> Vec<Option<(Draft, Origin)>> {
    let given = from_variables(&options.vars);
    let read: Vec<_> =
        written.into_iter().map(|(file, scope)| Definition::new(file, &scope, &given, problems)).collect();
    let definitions: Vec<_> = read.iter().flatten().cloned().collect();
    let foreign: Vec<_> = definitions.iter().filter(|definition| definition.kind.is_none()).collect();
    if let Some(first) = foreign.first() {
        let types: BTreeSet<_> = foreign.iter().map(|definition| definition.written_type()).collect();
        let types = types.into_iter().collect::<Vec<_>>().join(", ");
        problems.push(
            Problem::warning(format!("skipped the swamp definitions of other types: {types}"))
                .hint("windlass manages only @swamp/gcp/gkeonprem models")
                .at(first.document.place.join("type").value()),
        );
    }
    let models = Arc::new(Models::identify(&definitions, stack, problems));
    read.into_iter().map(|definition| draft(definition?, &models, problems)).collect()
}

fn draft(definition: Definition, models: &Arc<Models>, problems: &mut Vec<Problem>) -> Option<(Draft, Origin)> {
    definition.kind.filter(|kind| *kind != LOCATION)?;
    let place = &definition.document.place;
    let expansion = definition.expand(ENROLL, &mut |query| match need(query, models)? {
        Needed::Fixed(value) => Ok(value),
        Needed::Resource(..) => Ok(Marked::wholly_unknown()),
    });
    problems.extend(definition.problems(&expansion));
    let identity = models
        .named(&definition)
        .map_err(|problem| problems.extend(expansion.faults.is_empty().then_some(problem)))
        .ok()?;

    if let Some(key) = CONNECTION.iter().find(|key| !expansion.body.value["globalArguments"][key].is_null()) {
        problems.push(
            Problem::warning(format!("a definition's `{key}` is used only by `run`"))
                .hint("other commands take credentials and the endpoint from flags and the environment")
                .at(place.join("globalArguments").join(*key).key()),
        );
    }
    let (mut queries, mut references) = (Vec::new(), Vec::new());
    for (query, site) in &expansion.queries {
        if let Ok(Needed::Resource(selector, reach)) = need(query, models) {
            queries.push(query.clone());
            references.push(Reference { selector, reach, location: Some(site.locate(place)) });
        }
    }
    let (body, origin) = (to_document(&expansion.body, &identity), definition.origin());
    let template = Template { definition, identity, models: models.clone(), queries, references };
    Some((Draft { body, template: (!template.references.is_empty()).then(|| Arc::new(template) as _) }, origin))
}

/// What a query means in a stack.
enum Needed {
    Fixed(Marked),
    Resource(Selector, Reach),
}

fn need(query: &Query, models: &Models) -> Result<Needed, Fault> {
    match query {
        Query::Resource(selector, reach) => Ok(Needed::Resource(selector.clone(), *reach)),
        Query::Data { version: Some(_), .. } => Err(Fault::new(
            "`data.version` reads history, which a plan never depends on",
            "use `data.latest`, or `windlass run`",
        )),
        Query::Data { model, name, version: None } => Ok(match models.data(model, name)? {
            location if location.kind == LOCATION => Needed::Fixed(as_data(location.attributes().into())),
            resource => Needed::Resource(resource.selector(), Reach::Stack),
        }),
        other => models.fixed(other).map(Needed::Fixed),
    }
}

struct Template {
    definition: Definition,
    identity: Identity,
    models: Arc<Models>,
    queries: Vec<Query>,
    references: Vec<Reference>,
}

impl Resolve for Template {
    fn references(&self) -> &[Reference] {
        &self.references
    }

    fn sources(&self) -> Value {
        let written = &self.definition.document.value;
        let mut arguments = written["globalArguments"].as_object().cloned().unwrap_or_default();
        arguments.retain(|key, _| !CONNECTION.contains(&key.as_str()));
        sources(&json!([arguments, written["methods"][ENROLL]]), &self.definition.scope)
    }

    fn resolve(&self, values: &[Marked]) -> Result<Marked, Vec<Problem>> {
        let mut supplied = answers_from(&self.queries, values);
        let expansion = self.definition.expand(ENROLL, &mut |query| match (need(query, &self.models)?, query) {
            (Needed::Fixed(value), _) => Ok(value),
            (Needed::Resource(..), Query::Data { .. }) => supplied(query).map(as_data),
            (Needed::Resource(..), _) => supplied(query),
        });
        match self.definition.problems(&expansion) {
            problems if problems.is_empty() => Ok(to_document(&expansion.body, &self.identity)),
            problems => Err(problems),
        }
    }
}
