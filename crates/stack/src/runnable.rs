//! The one resource or swamp definition that `run` acts on.

use serde_json::{Value, json};
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Marked, Origin, Problem, Selector};

use crate::expr::{Fault, Query, graft, part};
use crate::load::{Loader, distinct};
use crate::manifest::is_gke;
use crate::swamp::{CONNECTION, Definition, Identity, LOCATION, Models, as_data, known_kind, to_document};
use crate::template::{Draft, answers_from};
use crate::{Document, Stack, discretion};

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
    pub settings: Settings,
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
pub struct Settings {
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

/// Finds a definition by its name, or a GKE On-Prem resource by its address. It needs no stack name.
///
/// Other definitions are not evaluated, so what only they need may be missing.
pub fn find_runnable(
    loader: Loader,
    target: &str,
    method: &str,
    inputs: &[(String, String)],
) -> Result<Runnable, Vec<Problem>> {
    let Loader { config, documents, definitions, mut problems, root, options, .. } = loader;
    root.budget.check().map_err(|excess| vec![excess])?;
    let (stack, given) = (&config.stack, [&options.vars, inputs].concat());
    let mut definitions: Vec<_> = definitions.into_iter().map(|(definition, _)| definition).collect();
    let selector = target.parse::<Selector>().ok();
    let is_meant = |identity: &Identity| selector.as_ref().is_some_and(|selector| names(selector, identity));
    let by_address = || {
        let candidates: Vec<_> = definitions.iter().map(|definition| definition.with_inputs(&given)).collect();
        let models = Models::identify(&candidates, stack, &mut Vec::new());
        candidates.iter().position(|definition| models.of(definition).is_ok_and(|identity| is_meant(&identity)))
    };
    let found = definitions.iter().position(|definition| definition.name == target).or_else(by_address);
    // Another definition may have an input of the same name, which means something else there.
    if let Some(found) = found {
        definitions[found] = definitions[found].with_inputs(&given);
    }
    let models = Models::identify(&definitions, stack, &mut problems);
    problems.retain(Problem::is_error);
    if !problems.is_empty() {
        discretion::scrub(&mut problems, &config, &documents, &root);
        return Err(distinct(problems));
    }
    let documents: Vec<_> = gke_documents(stack, &documents).collect();
    let known = Known { stack, documents: &documents };
    if let Some(found) = found {
        let is_identified = inputs.iter().any(|(name, _)| name == IDENTIFIER);
        return from_definition(definitions.swap_remove(found), method, is_identified, models, known);
    }
    if let Some((document, identity)) = documents.iter().find(|(_, identity)| is_meant(identity)) {
        return Ok(from_document(document, identity.clone(), known));
    }
    if let Some(selector) = selector.filter(|selector| known_kind(&selector.kind).is_some()) {
        return undeclared(&selector, known).map_err(|problem| vec![problem]);
    }
    let addresses = documents.iter().map(|(_, identity)| Selector { group: None, ..identity.selector() }.to_string());
    let known: Vec<_> = definitions.iter().map(|definition| definition.name.clone()).chain(addresses).collect();
    let hint = match nearest(target, known.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "run it in a stack's folder or a swamp repository, or name that with -C".into(),
        None => format!("there are {}", known.iter().take(12).map(String::as_str).collect::<Vec<_>>().join(", ")),
    };
    let message = format!("there is no swamp model or GKE On-Prem resource `{target}` in {}", stack.root.display());
    Err(vec![Problem::error(message).hint(hint)])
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
        settings: Settings { arguments: json!({}).into(), connection: json!({}).into() },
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
        settings: Settings { arguments: json!({}).into(), connection: json!({}).into() },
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
    let need = |query: &Query| -> Result<Need, Fault> {
        Ok(match query {
            Query::Resource(selector, _) => live(selector, known),
            Query::Data { model, name, version } => {
                Need { identity: models.data(model, name)?, state: version.map_or(State::Latest, State::Version) }
            }
        })
    };
    let mut expansion = definition.expand(method, &mut |query| need(query).map(|_| Marked::wholly_unknown()));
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
    let paths = CONNECTION.map(|key| FieldPath::keys(["globalArguments", key]));
    for (key, path) in CONNECTION.iter().zip(&paths) {
        let setting = part(&expansion.body, path);
        if !setting.value.is_null() && setting.unknown.is_empty() {
            connection.value[key] = graft(&mut connection, &FieldPath::keys([*key]), setting);
        }
    }
    connection.secret.extend(["accessToken", "credentialsJson"].map(|key| FieldPath::keys([key])));
    // A fault in the body waits for a method that needs the body.
    let methods = FieldPath::keys(["methods"]);
    expansion.faults.retain(|(_, site)| paths.iter().chain([&methods]).any(|path| path.covers(&site.path)));
    if !expansion.faults.is_empty() {
        return Err(definition.problems(&expansion));
    }

    let (queries, needs) =
        expansion.queries.iter().filter_map(|(query, _)| Some((query.clone(), need(query).ok()?))).unzip();
    Ok(Runnable {
        model: Some(definition.name.clone()),
        declared: true,
        identity,
        origin: definition.origin(),
        inputs: definition.inputs(),
        needs,
        settings: Settings { arguments: arguments(&expansion.body, method), connection },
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
