//! Which resource a definition stands for.

use std::collections::HashMap;

use serde_json::{Value, json};
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Marked, Problem, Selector, Step};
use windlass_stack::expr::{Expansion, Fault, Query};
use windlass_stack::{GKE_GROUP, Stack, unsettled};

use super::{Definition, ENROLL, as_data};

/// The kind of the one model that is only read.
pub(crate) const LOCATION: &str = "Location";

pub(super) const ONLY_OURS: &str = "windlass runs only @swamp/gcp/gkeonprem models";

/// Stands for a project or location that is not set, as it does in Google's own names.
const UNSET: &str = "-";

/// A pool's name may come from its cluster's, and that from its location's.
const NAMING_ROUNDS: usize = 3;

/// A GKE On-Prem resource, or a location, as far as the files and the defaults name it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// One of the six kinds, or `Location`.
    pub kind: String,
    /// The short name. A definition that is only used to list, or with an `identifier`, may have none.
    pub name: Option<String>,
    /// A pool's cluster.
    pub parent: Option<String>,
    /// The Google project.
    pub project: Option<String>,
    /// The Google location.
    pub location: Option<String>,
}

impl Identity {
    pub(crate) fn selector(&self) -> Selector {
        let (kind, name) = (self.kind.clone(), self.name.clone().unwrap_or_default());
        Selector { cluster: None, kind, group: Some(GKE_GROUP.into()), scope: self.parent.clone(), name }
    }

    /// The fields that follow from the identity alone.
    pub(super) fn attributes(&self) -> Value {
        let [project, location, parent, name] =
            [&self.project, &self.location, &self.parent, &self.name].map(|part| part.as_deref().unwrap_or(UNSET));
        let base = format!("projects/{project}/locations/{location}");
        let own = collection(&self.kind);
        match cluster_kind(&self.kind) {
            _ if self.kind == LOCATION => json!({"name": base, "locationId": location}),
            Some(cluster) => json!({"name": format!("{base}/{}/{parent}/{own}/{name}", collection(&cluster))}),
            None => json!({"name": format!("{base}/{own}/{name}")}),
        }
    }
}

fn lower_camel(kind: &str) -> String {
    let mut letters = kind.chars();
    letters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(letters).collect()
}

fn collection(kind: &str) -> String {
    lower_camel(kind) + "s"
}

/// The argument that holds a short name, such as `vmwareClusterId`.
pub(super) fn id_key(kind: &str) -> String {
    lower_camel(kind) + "Id"
}

fn cluster_kind(pool_kind: &str) -> Option<String> {
    pool_kind.strip_suffix("NodePool").map(|platform| format!("{platform}Cluster"))
}

/// The identity behind each model's name.
#[derive(Default)]
pub(crate) struct Models(HashMap<String, Model>);

struct Model {
    identity: Result<Identity, Problem>,
    /// The identity without the argument for the short name, which may be an input that was not given.
    nameless: Option<Identity>,
    /// What `model[NAME]` holds.
    description: Marked,
}

impl Models {
    pub fn identify(definitions: &[Definition], stack: &Stack, problems: &mut Vec<Problem>) -> Self {
        let ours = || definitions.iter().filter_map(|definition| Some((definition, definition.kind?)));
        let mut first_named = HashMap::new();
        for (definition, _) in ours() {
            if let Some(other) = first_named.insert(&definition.name, definition) {
                let [here, there] =
                    [definition, other].map(|definition| definition.document.place.join("name").value());
                let message = format!("the model `{}` is also defined in {}", definition.name, there.file);
                problems.push(Problem::error(message).hint("rename one of them").at(here));
            }
        }
        let mut models = Self::default();
        for _ in 0..NAMING_ROUNDS {
            let identify = |(definition, kind): (&Definition, _)| {
                let Expansion { mut body, .. } = definition.expand(ENROLL, &mut |query| match query {
                    Query::Data { model, name, .. } => Ok(as_data(models.data(model, name)?.attributes().into())),
                    Query::Resource(..) => Ok(Marked::wholly_unknown()),
                    other => models.fixed(other),
                });
                let description = describe(definition, body.clone());
                let whole = identity(definition, kind, &body, stack);
                let nameless = whole.is_err().then(|| {
                    forget_id(&mut body, kind);
                    identity(definition, kind, &body, stack).ok()
                });
                (definition.name.clone(), Model { identity: whole, nameless: nameless.flatten(), description })
            };
            models = Self(ours().map(identify).collect());
            if models.0.values().all(|model| model.identity.is_ok()) {
                break;
            }
        }
        models
    }

    pub fn of(&self, definition: &Definition) -> Result<Identity, Problem> {
        definition.require_kind()?;
        self.0.get(&definition.name).ok_or_else(|| self.unknown(&definition.name))?.identity.clone()
    }

    /// Where a model's resources are, if only its short name is not known.
    pub fn nameless(&self, model: &str) -> Option<Identity> {
        self.0.get(model)?.nameless.clone()
    }

    /// An identity that names one resource.
    pub(super) fn named(&self, definition: &Definition) -> Result<Identity, Problem> {
        let identity = self.of(definition)?;
        let hint = match cluster_kind(&identity.kind) {
            _ if identity.name.is_none() => format!("set `{}`, or a full `name`", id_key(&identity.kind)),
            Some(_) if identity.parent.is_none() => {
                "set `parent` to the full name of its cluster, or give a full `name`".into()
            }
            _ => return Ok(identity),
        };
        let message = format!("`{}` does not say which resource it is", definition.name);
        Err(Problem::error(message).hint(hint).at(definition.document.place.join("globalArguments").key()))
    }

    /// The resource behind `data.latest(model, data)`.
    pub fn data(&self, model: &str, data: &str) -> Result<Identity, Fault> {
        let is_named = !["current", "state", model].contains(&data);
        let mut identity = match self.0.get(model) {
            Some(Model { identity: Ok(identity), .. }) => identity.clone(),
            Some(Model { nameless: Some(identity), .. }) if is_named => identity.clone(),
            Some(Model { identity: Err(problem), .. }) => {
                let message = format!("the model `{model}` does not say which resource it is: {}", problem.message);
                return Err(Fault::new(
                    message,
                    "give the inputs that its name needs with --var, or correct its definition",
                ));
            }
            None => return Err(self.unknown(model)),
        };
        if is_named {
            // swamp files a full name with `_` for each slash.
            identity.name = data.rsplit(['/', '_']).next().map(str::to_owned);
        }
        Ok(identity)
    }

    /// The answer to a query that is about no resource.
    pub fn fixed(&self, query: &Query) -> Result<Marked, Fault> {
        let Query::Model(name) = query else {
            return Err(Fault::new("this function works only in a workflow", "pass its result as an input"));
        };
        self.0.get(name).map(|model| model.description.clone()).ok_or_else(|| self.unknown(name))
    }

    pub fn unknown(&self, model: &str) -> Fault {
        let near = nearest(model, self.0.keys().map(String::as_str)).map(|near| format!("did you mean `{near}`?"));
        let hint = near.unwrap_or("give the `name` of a definition in this folder".into());
        Fault::new(format!("there is no GKE On-Prem model named `{model}`"), hint)
    }
}

/// A definition as others see it. It lacks the arguments that only its own run can work out.
fn describe(definition: &Definition, mut expanded: Marked) -> Marked {
    for mut mark in std::mem::take(&mut expanded.unknown) {
        // Taking an item out of a list would move the others.
        mark.0.truncate(mark.0.iter().take_while(|step| matches!(step, Step::Key(_))).count());
        mark.remove(&mut expanded.value);
    }
    expanded.secret.extend(["accessToken", "credentialsJson"].map(|key| FieldPath::keys(["globalArguments", key])));
    for key in ["id", "name", "version", "tags"] {
        expanded.value[key] = definition.document.value[key].clone();
    }
    crate::inputs::map([("input".into(), expanded.clone()), ("definition".into(), expanded)])
}

/// Takes out the short name if it is not known.
fn forget_id(expanded: &mut Marked, kind: &str) {
    let key = id_key(kind);
    let path = FieldPath::keys(["globalArguments", &key]);
    if let Some(mark) = expanded.unknown.iter().position(|mark| *mark == path) {
        expanded.unknown.remove(mark);
        expanded.value["globalArguments"][key] = Value::Null;
    }
}

fn identity(definition: &Definition, kind: &str, expanded: &Marked, stack: &Stack) -> Result<Identity, Problem> {
    let id_key = id_key(kind);
    let refuse =
        |key: &str, problem: Problem| problem.at(definition.document.place.join("globalArguments").join(key).value());
    let argument = |key: &str| {
        let path = FieldPath::keys(["globalArguments", key]);
        match path.get(&expanded.value) {
            _ if expanded.has_unknown_at(&path) || expanded.has_secret_at(&path) => Err(refuse(key, unsettled(key))),
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
            Some(_) => Err(refuse(key, Problem::error(format!("`{key}` must be text")).hint("put it in quotes"))),
        }
    };
    // Each slot is a collection in Google's names, and the argument that gives that part by itself.
    let own = if kind == LOCATION { "locations".into() } else { collection(kind) };
    let cluster = cluster_kind(kind).map(|kind| collection(&kind));
    let mut parts: HashMap<&str, &str> = HashMap::new();
    for (key, slot) in [
        ("project", "projects"),
        ("location", "locations"),
        (&id_key, &own),
        ("name", &own),
        ("parent", cluster.as_deref().unwrap_or("locations")),
    ] {
        let Some(text) = argument(key)? else { continue };
        let segments: Vec<_> = if text.contains('/') { text.split('/').collect() } else { vec![slot, text] };
        let (pairs, rest) = segments.as_chunks();
        let is_ours =
            |found: &str| ["projects", "locations", &own].contains(&found) || Some(found) == cluster.as_deref();
        if !rest.is_empty() || !pairs.iter().all(|[found, value]| is_ours(found) && !value.is_empty()) {
            let hint = "a full name reads projects/PROJECT/locations/LOCATION/COLLECTION/NAME";
            return Err(refuse(
                key,
                Problem::error(format!("`{text}` is not a valid `{key}` for a {kind}")).hint(hint),
            ));
        }
        for &[found, value] in pairs.iter().filter(|[_, value]| *value != UNSET) {
            let earlier = *parts.entry(found).or_insert(value);
            // A project may be given once by its id and once by its number.
            let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
            if earlier != value && (found != "projects" || is_number(earlier) == is_number(value)) {
                let message = format!("`{key}` says `{value}` where another argument says `{earlier}`");
                return Err(refuse(key, Problem::error(message).hint("make them agree, or remove one")));
            }
        }
    }
    let part = |slot: &str| parts.get(slot).map(|value| value.to_string());
    let enrolled = FieldPath::keys(["methods", ENROLL, "arguments", &id_key]);
    let is_plain = !expanded.has_unknown_at(&enrolled) && !expanded.has_secret_at(&enrolled);
    let enrolled = enrolled.get(&expanded.value).and_then(Value::as_str).filter(|_| is_plain);
    Ok(Identity {
        kind: kind.into(),
        name: part(&own).or(enrolled.map(str::to_owned)),
        parent: cluster.as_deref().and_then(part),
        project: part("projects").or(stack.project.clone()),
        location: part("locations").or(stack.location.clone()),
    })
}
