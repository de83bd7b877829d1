//! swamp's model definitions, read as GKE On-Prem resources.

mod convert;
mod definition;
mod identity;
mod inputs;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use windlass_model::{FieldPath, Marked, Origin, Problem, Reach, Reference, Resolve, Selector};

pub(crate) use self::convert::{CONNECTION, to_document};
pub(crate) use self::definition::Definition;
pub use self::identity::Identity;
pub(crate) use self::identity::{LOCATION, Models};
use crate::Stack;
use crate::expr::{Fault, Query, graft, sources};
use crate::template::{Draft, answers_from};

/// The only method whose arguments matter to a plan.
const ENROLL: &str = "enroll";

pub(crate) fn is_definition(document: &Value) -> bool {
    let has = |key| document.get(key).is_some();
    !has("apiVersion") && !has("kind") && (has("globalArguments") || (has("type") && has("typeVersion")))
}

/// One of the six kinds, or `Location`, as the API spells it.
pub(crate) fn known_kind(typed: &str) -> Option<&'static str> {
    definition::TYPES.into_iter().map(|(_, kind)| kind).find(|kind| kind.eq_ignore_ascii_case(typed))
}

/// A resource as `data.latest` gives it.
pub(crate) fn as_data(resource: Marked) -> Marked {
    let mut data = Marked::default();
    data.value = json!({"attributes": graft(&mut data, &FieldPath::keys(["attributes"]), resource)});
    data
}

/// A draft for each definition that stands for a resource.
pub(crate) fn convert_all(
    definitions: Vec<Definition>,
    stack: &Stack,
    problems: &mut Vec<Problem>,
) -> Vec<Option<(Draft, Origin)>> {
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
    definitions.into_iter().map(|definition| draft(definition, &models, problems)).collect()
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
            (Needed::Resource(..), Query::Resource(..)) => supplied(query),
        });
        match self.definition.problems(&expansion) {
            problems if problems.is_empty() => Ok(to_document(&expansion.body, &self.identity)),
            problems => Err(problems),
        }
    }
}
