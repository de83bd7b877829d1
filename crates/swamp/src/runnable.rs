//! The one resource or swamp definition that `run` acts on.

use serde_json::{Value, json};
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Marked, Origin, Problem, Selector};
use windlass_stack::expr::{Expansion, Fault, Query, graft, part};
use windlass_stack::{Document, Draft, Stack, answers_from, distinct, is_gke};

use crate::definition::{CONNECTION, Definition, Identity, LOCATION, Models, as_data, known_kind, to_document};
use crate::{Input, Repository};

/// Stands for a part of a name that only a run will tell.
const ANY: &str = "any";

/// The argument that names the resource in place of the definition.
const IDENTIFIER: &str = "identifier";

/// A GKE On-Prem resource or a swamp definition, ready to be evaluated for one method.
pub struct Runnable {
    /// The definition's name, if it is one.
    pub model: Option<String>,
    /// Whether any file describes it. If none does, its body has an empty `spec`.
    pub declared: bool,
    /// The resource, with the stack's project and location filled in.
    pub identity: Identity,
    /// Locates the fields of [`Evaluated::body`].
    pub origin: Origin,
    /// The inputs that the definition declares or uses. Any other `k=v` is meant for the method.
    pub inputs: Vec<String>,
    /// The other resources whose values [`Runnable::evaluate`] needs.
    pub needs: Vec<Need>,
    /// The method's arguments and the connection's settings, as far as they are known without `needs`.
    pub settings: DefinitionSettings,
    body: Body,
}

/// A resource that an expression reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// Which one.
    pub identity: Identity,
    /// Which of its states.
    pub state: State,
}

/// One state of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// As it is now: `ref` and `lookup`.
    Live,
    /// The last one recorded, or the live one if there is none: `data.latest`.
    Latest,
    /// A recorded one: `data.version`.
    Version(u64),
}

/// What a definition sets beside the resource's body. Both are maps, and empty for a document.
#[derive(Clone, Debug)]
pub struct DefinitionSettings {
    /// `methods.METHOD.arguments`.
    pub arguments: Marked,
    /// Those of `accessToken`, `credentialsJson`, `scopes`, `quotaProject` and `apiEndpoint` that are set.
    pub connection: Marked,
}

/// A [`Runnable`] with every expression replaced.
#[derive(Clone, Debug)]
pub struct Evaluated {
    /// A GKE On-Prem document. A definition's has `enroll` only when the method is `enroll`.
    pub body: Marked,
    /// `methods.METHOD.arguments`, as a map.
    pub arguments: Marked,
}

enum Body {
    Document(Draft),
    Definition { definition: Box<Definition>, method: String, queries: Vec<Query>, models: Models },
}

/// A definition as far as it can be evaluated before a run. What needs the run is unknown.
pub struct Rehearsal {
    /// The resource, with a made-up name if its own is not known.
    pub identity: Identity,
    /// Its document.
    pub body: Marked,
    /// Locates the document's fields.
    pub origin: Origin,
}

impl Repository {
    /// Finds a definition by its name or id, or a GKE On-Prem resource by its address. It needs no stack name.
    ///
    /// Other definitions are not evaluated, so what only they need may be missing.
    pub fn find(&self, target: &str, method: &str, inputs: &[(String, Input)]) -> Result<Runnable, Vec<Problem>> {
        let (stack, given) = (&self.stack, [&self.variables, inputs].concat());
        let selector = target.parse::<Selector>().ok();
        let is_meant = |identity: &Identity| selector.as_ref().is_some_and(|selector| names(selector, identity));
        let by_address = || {
            let candidates: Vec<_> = self.definitions.iter().map(|definition| definition.with_inputs(&given)).collect();
            let models = Models::identify(&candidates, stack, &mut Vec::new());
            candidates.into_iter().find(|definition| models.of(definition).is_ok_and(|identity| is_meant(&identity)))
        };
        let documents: Vec<_> = gke_documents(stack, &self.documents).collect();
        let known = Known { stack, documents: &documents };
        if let Some(found) = self.definition(target).ok().map(|found| found.with_inputs(&given)).or_else(by_address) {
            let is_identified = inputs.iter().any(|(name, _)| name == IDENTIFIER);
            let models = self.models_with(&found);
            return from_definition(found, method, is_identified, models, known);
        }
        if let Some((document, identity)) = documents.iter().find(|(_, identity)| is_meant(identity)) {
            return Ok(from_document(document, identity.clone(), known));
        }
        if let Some(selector) = selector.filter(|selector| known_kind(&selector.kind).is_some()) {
            return undeclared(&selector, known).map_err(|problem| vec![problem]);
        }
        let addresses = documents.iter().map(|(_, it)| Selector { group: None, ..it.selector() }.to_string());
        let known: Vec<_> = self.definitions.iter().map(|it| it.name.clone()).chain(addresses).collect();
        let hint = match nearest(target, known.iter().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => "run it in a stack's folder or a swamp repository, or name that with -C".into(),
            None => format!("there are {}", known.iter().take(12).map(String::as_str).collect::<Vec<_>>().join(", ")),
        };
        let message = format!("there is no swamp model or GKE On-Prem resource `{target}` in {}", stack.root.display());
        Err(vec![Problem::error(message).hint(hint)])
    }

    /// Evaluates a definition with no request, and with inputs that may be unknown. Unless the method `needs_body`,
    /// only its arguments and the connection are judged. `is_expected` knows the models that a step will make.
    pub fn rehearse(
        &self,
        definition: &Definition,
        (method, needs_body): (&str, bool),
        inputs: &[(String, Input)],
        is_expected: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Rehearsal>, Vec<Problem>> {
        let kind = definition.require_kind().map_err(|problem| vec![problem])?;
        let definition = definition.with_inputs(&[&self.variables, inputs].concat());
        let models = self.models_with(&definition);
        let mut expansion = definition.expand(method, &mut |query| match query {
            Query::Data { model, .. } if self.definition(model).is_err() && !is_expected(model) => {
                Err(models.unknown(model))
            }
            Query::Data { .. } | Query::Resource(..) => Ok(Marked::wholly_unknown()),
            other => models.fixed(other),
        });
        let is_open = inputs.iter().any(|(_, input)| input.is_unknown()) || !expansion.queries.is_empty();
        expansion.faults.retain(|(fault, _)| !(is_open && fault.is_premature()));
        if !needs_body {
            return check_settings(&definition, &mut expansion).map(|()| None);
        }
        let problems = definition.problems(&expansion);
        if !problems.is_empty() {
            return Err(distinct(problems));
        }
        let mut identity = match models.of(&definition) {
            Err(_) if is_open => Identity { kind: kind.into(), ..Identity::default() },
            identity => identity.map_err(|problem| vec![problem])?,
        };
        identity.name.get_or_insert(ANY.into());
        identity.parent = identity.parent.or(kind.ends_with("NodePool").then(|| ANY.into()));
        let (body, origin) = (to_document(&expansion.body, &identity), definition.origin());
        Ok((kind != LOCATION).then_some(Rehearsal { identity, body, origin }))
    }

    /// Another definition may have an input of the same name, which means something else there.
    fn models_with(&self, definition: &Definition) -> Models {
        let others = self.definitions.iter().filter(|other| other.name != definition.name);
        Models::identify(&Vec::from_iter(others.chain([definition]).cloned()), &self.stack, &mut Vec::new())
    }
}

/// A fault in the body waits for a method that needs the body.
fn check_settings(definition: &Definition, expansion: &mut Expansion) -> Result<(), Vec<Problem>> {
    let connection = CONNECTION.map(|key| FieldPath::keys(["globalArguments", key]));
    let methods = FieldPath::keys(["methods"]);
    expansion.faults.retain(|(_, site)| connection.iter().chain([&methods]).any(|path| path.covers(&site.path)));
    if expansion.faults.is_empty() { Ok(()) } else { Err(definition.problems(expansion)) }
}

fn names(selector: &Selector, identity: &Identity) -> bool {
    selector.kind.eq_ignore_ascii_case(&identity.kind)
        && identity.name.as_ref() == Some(&selector.name)
        && identity.parent == selector.scope
}

/// What completes the identity of a resource that is only named.
#[derive(Clone, Copy)]
struct Known<'a> {
    stack: &'a Stack,
    documents: &'a [(&'a Document, Identity)],
}

fn gke_documents<'a>(stack: &Stack, documents: &'a [Document]) -> impl Iterator<Item = (&'a Document, Identity)> {
    documents.iter().filter(|document| is_gke(&document.body.value)).map(|document| {
        let text = |pointer| document.body.value.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let identity = Identity {
            kind: text("/kind").unwrap_or_default(),
            name: text("/metadata/name"),
            parent: text("/metadata/parent"),
            project: text("/metadata/project").or(stack.project.clone()),
            location: text("/metadata/location").or(stack.location.clone()),
        };
        (document, identity)
    })
}

/// The resource behind `ref` or `lookup`.
fn live(selector: &Selector, Known { stack, documents }: Known) -> Need {
    let declared = documents.iter().map(|(_, identity)| identity.clone()).find(|identity| names(selector, identity));
    let identity = declared.unwrap_or_else(|| Identity {
        kind: known_kind(&selector.kind).unwrap_or(&selector.kind).to_owned(),
        name: Some(selector.name.clone()),
        parent: selector.scope.clone(),
        project: stack.project.clone(),
        location: stack.location.clone(),
    });
    Need { identity, state: State::Live }
}

/// A resource that no file describes, for the methods that need only its name.
fn undeclared(selector: &Selector, known: Known) -> Result<Runnable, Problem> {
    let mut identity = live(selector, known).identity;
    let is_pool = identity.kind.ends_with("NodePool");
    if is_pool != identity.parent.is_some() {
        let hint = format!("write {}/{}NAME", identity.kind, if is_pool { "CLUSTER/" } else { "" });
        return Err(Problem::error(format!("`{selector}` is not the address of a {}", identity.kind)).hint(hint));
    }
    if identity.kind == LOCATION {
        identity.location.clone_from(&identity.name);
    }
    Ok(Runnable {
        model: None,
        declared: false,
        origin: Origin::default(),
        inputs: Vec::new(),
        needs: Vec::new(),
        settings: DefinitionSettings { arguments: json!({}).into(), connection: json!({}).into() },
        body: Body::Document(Draft { body: to_document(&Marked::default(), &identity), template: None }),
        identity,
    })
}

fn from_document(document: &Document, identity: Identity, known: Known) -> Runnable {
    let references = document.template.iter().flat_map(|template| template.references());
    Runnable {
        model: None,
        declared: true,
        identity,
        origin: document.origin.clone(),
        inputs: Vec::new(),
        needs: references.map(|reference| live(&reference.selector, known)).collect(),
        settings: DefinitionSettings { arguments: json!({}).into(), connection: json!({}).into() },
        body: Body::Document(Draft { body: Marked::clone(&document.body), template: document.template.clone() }),
    }
}

fn from_definition(
    definition: Definition,
    method: &str,
    is_identified: bool,
    models: Models,
    known: Known,
) -> Result<Runnable, Vec<Problem>> {
    let need = |query: &Query| -> Result<Option<Need>, Fault> {
        Ok(match query {
            Query::Resource(selector, _) => Some(live(selector, known)),
            Query::Data { model, name, version } => {
                Some(Need { identity: models.data(model, name)?, state: version.map_or(State::Latest, State::Version) })
            }
            _ => None,
        })
    };
    let mut expansion = definition.expand(method, &mut |query| match need(query)? {
        Some(_) => Ok(Marked::wholly_unknown()),
        None => models.fixed(query),
    });
    let is_identified = is_identified || !arguments(&expansion.body, method).value[IDENTIFIER].is_null();
    let nameless = models.nameless(&definition.name).filter(|_| is_identified || method == "list");
    let identity =
        models.of(&definition).or_else(|problem| nameless.ok_or(problem)).map_err(|problem| {
            match definition.problems(&expansion) {
                problems if problems.is_empty() || definition.kind.is_none() => vec![problem],
                problems => problems,
            }
        })?;

    let mut connection = Marked::from(json!({}));
    for key in CONNECTION {
        let setting = part(&expansion.body, &FieldPath::keys(["globalArguments", key]));
        if !setting.value.is_null() && setting.unknown.is_empty() {
            connection.value[key] = graft(&mut connection, &FieldPath::keys([key]), setting);
        }
    }
    connection.secret.extend(["accessToken", "credentialsJson"].map(|key| FieldPath::keys([key])));
    check_settings(&definition, &mut expansion)?;

    let (queries, needs) =
        expansion.queries.iter().filter_map(|(query, _)| Some((query.clone(), need(query).ok()??))).unzip();
    Ok(Runnable {
        model: Some(definition.name.clone()),
        declared: true,
        identity,
        origin: definition.origin(),
        inputs: definition.inputs(),
        needs,
        settings: DefinitionSettings { arguments: arguments(&expansion.body, method), connection },
        body: Body::Definition { definition: Box::new(definition), method: method.to_owned(), queries, models },
    })
}

fn arguments(definition: &Marked, method: &str) -> Marked {
    Some(part(definition, &FieldPath::keys(["methods", method, "arguments"])))
        .filter(|arguments| arguments.value.is_object())
        .unwrap_or_else(|| json!({}).into())
}

impl Runnable {
    /// The body, given each of [`Runnable::needs`] as the API returns it, in order.
    pub fn evaluate(&self, values: &[Marked]) -> Result<Evaluated, Vec<Problem>> {
        match &self.body {
            Body::Document(document) => {
                let body = document
                    .template
                    .as_ref()
                    .map_or(Ok(document.body.clone()), |template| template.resolve(values))?;
                Ok(Evaluated { body, arguments: self.settings.arguments.clone() })
            }
            Body::Definition { definition, method, queries, models } => {
                let mut supplied = answers_from(queries, values);
                let expansion = definition.expand(method, &mut |query| match query {
                    Query::Data { model, name, .. } => {
                        models.data(model, name).and_then(|_| supplied(query)).map(as_data)
                    }
                    Query::Resource(..) => supplied(query),
                    other => models.fixed(other),
                });
                match definition.problems(&expansion) {
                    problems if problems.is_empty() => Ok(Evaluated {
                        body: to_document(&expansion.body, &self.identity),
                        arguments: arguments(&expansion.body, method),
                    }),
                    problems => Err(problems),
                }
            }
        }
    }
}
