//! A model's definition, read as a GKE On-Prem resource.

mod convert;
mod direct;
mod identity;
mod stack;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Locate, Location, Marked, Origin, Part, Problem, Step};
use windlass_stack::expr::{Answers, Expansion, Scope, expand, graft, part};
use windlass_stack::{Field, Parsed, Place};

pub(crate) use self::convert::{CONNECTION, to_document};
pub use self::direct::Direct;
pub(crate) use self::direct::FOLDER as AUTO_DEFINITIONS;
pub use self::identity::Identity;
use self::identity::id_key;
pub(crate) use self::identity::{LOCATION, Models};
pub use self::stack::convert;
use crate::inputs::{Input, Schema};

/// The only method whose arguments matter to a plan.
const ENROLL: &str = "enroll";

const TYPE_PREFIX: &str = "@swamp/gcp/gkeonprem/";
const TYPES: [(&str, &str); 7] = [
    ("vmwareadminclusters", "VmwareAdminCluster"),
    ("vmwareclusters", "VmwareCluster"),
    ("vmwareclusters-vmwarenodepools", "VmwareNodePool"),
    ("baremetaladminclusters", "BareMetalAdminCluster"),
    ("baremetalclusters", "BareMetalCluster"),
    ("baremetalclusters-baremetalnodepools", "BareMetalNodePool"),
    ("locations", LOCATION),
];
const KEYS: [&str; 9] =
    ["type", "typeVersion", "id", "name", "version", "tags", "globalArguments", "methods", "inputs"];

/// How long a chain of `self.globalArguments` may be.
const SELF_REFERENCE_DEPTH: usize = 8;

/// One of the six kinds, or `Location`, as the API spells it.
pub(crate) fn known_kind(typed: &str) -> Option<&'static str> {
    TYPES.into_iter().map(|(_, kind)| kind).find(|kind| kind.eq_ignore_ascii_case(typed))
}

/// The kind that a model's type stands for.
pub(crate) fn kind_of(written_type: &str) -> Result<&'static str, Problem> {
    let Some(model) = written_type.to_lowercase().strip_prefix(TYPE_PREFIX).map(str::to_owned) else {
        return Err(Problem::error(format!("there is no model type {written_type}")).hint(identity::ONLY_OURS));
    };
    TYPES.iter().find(|(known, _)| *known == model).map(|(_, kind)| *kind).ok_or_else(|| {
        let models = TYPES.map(|(known, _)| known);
        let hint = nearest(&model, models)
            .map_or(format!("use one of {}", models.join(", ")), |near| format!("did you mean `{near}`?"));
        Problem::error(format!("there is no model `{model}` in {TYPE_PREFIX}")).hint(hint)
    })
}

/// A resource as `data.latest` gives it.
pub(crate) fn as_data(resource: Marked) -> Marked {
    crate::inputs::map([("attributes".into(), resource)])
}

/// One definition file, and its expressions.
#[derive(Clone)]
pub struct Definition {
    /// As it is written.
    pub document: Parsed,
    /// The model's name.
    pub name: String,
    /// None for a type of another extension.
    pub kind: Option<&'static str>,
    scope: Scope,
    /// Whether a workflow's step made it, in place of a person.
    is_automatic: bool,
    /// Reported only if the definition is used, since `run` acts on one of many.
    input_problems: Vec<Problem>,
}

impl Definition {
    /// `given` holds inputs from the command line.
    pub(crate) fn new(
        document: Parsed,
        scope: &Scope,
        given: &[(String, Input)],
        problems: &mut Vec<Problem>,
    ) -> Option<Self> {
        let file = as_field(&document);
        let known = problems.len();
        let [written_type, name] = ["type", "name"].map(|key| {
            if file.get(key).is_absent() {
                problems.push(file.error(format!("this swamp definition has no `{key}`"), "add one"));
            }
            file.get(key).text(problems)
        });
        let (written_type, name) = (written_type?.to_lowercase(), name?);
        let (scope, input_problems) = (scope.clone(), Vec::new());
        let mut definition = Self { document, name, kind: None, scope, is_automatic: false, input_problems };
        if !written_type.starts_with(TYPE_PREFIX) {
            return Some(definition);
        }
        let refuse = |problem: Problem| problems.push(problem.at(file.get("type").place.value()));
        definition.kind = kind_of(&written_type).map_err(refuse).ok();
        // swamp has other keys, so only one that looks like a slip is refused.
        for entry in file.entries("", problems).iter().filter(|entry| !KEYS.contains(&entry.name.as_str())) {
            if let Some(near) = nearest(&entry.name, ["globalArguments", "methods", "inputs"]) {
                let message = format!("unknown key `{}` in a swamp definition", entry.name);
                problems.push(Problem::error(message).hint(format!("did you mean `{near}`?")).at(entry.place.key()));
            }
        }
        file.get("globalArguments").entries("location: us-west1", problems);
        for method in file.get("methods").entries("create: {arguments: {}}", problems) {
            method.entries("arguments: {}", problems);
            method.get("arguments").entries("waitForReady: true", problems);
        }
        (problems.len() == known).then(|| definition.with_inputs(given))
    }

    /// The same definition with these inputs from the command line, in place of any earlier ones.
    pub(crate) fn with_inputs(&self, given: &[(String, Input)]) -> Self {
        let schema = Schema(as_field(&self.document).get("inputs"));
        let mut values = schema.gather(given, &self.scope);
        let input_problems = schema.complete(&mut values);
        Self { scope: self.scope.with("inputs", values), input_problems, ..self.clone() }
    }

    /// Marks one that was read from where workflows keep theirs.
    pub(crate) fn automatic(self) -> Self {
        Self { is_automatic: true, ..self }
    }

    /// Such as `@swamp/gcp/gkeonprem/vmwareclusters`.
    pub fn written_type(&self) -> &str {
        self.document.value["type"].as_str().unwrap_or_default()
    }

    /// Its UUID, or its name if the file has none.
    pub fn id(&self) -> &str {
        self.document.value["id"].as_str().unwrap_or(&self.name)
    }

    /// The name that swamp gives its data: its `name` with `_` for each slash, or else `current`.
    pub fn data_name(&self) -> String {
        let name = self.document.value["globalArguments"]["name"].as_str().filter(|name| !name.contains("${{"));
        name.map_or("current".into(), |name| name.replace('/', "_"))
    }

    /// As it is written, with its credentials and all that was encrypted masked.
    pub fn masked(&self) -> serde_json::Value {
        let Parsed { value, secret, .. } = self.document.clone();
        let credentials = ["accessToken", "credentialsJson"].map(|key| FieldPath::keys(["globalArguments", key]));
        let is_literal =
            |path: &FieldPath| path.get(&value).is_some_and(|it| !windlass_stack::expr::has_expression(it));
        let secret = secret.into_iter().chain(credentials.into_iter().filter(is_literal)).collect();
        Marked { value, secret, unknown: Vec::new() }.masked()
    }

    /// The kind of its resource, or why windlass cannot run it.
    pub fn require_kind(&self) -> Result<&'static str, Problem> {
        let message = || format!("`{}` is a model of type {}", self.name, self.written_type());
        self.kind.ok_or_else(|| Problem::error(message()).hint(identity::ONLY_OURS))
    }

    /// The inputs that it declares or uses.
    pub fn inputs(&self) -> Vec<String> {
        let declared = Schema(as_field(&self.document).get("inputs")).names();
        declared
            .into_iter()
            .chain(crate::inputs::used(&self.document.value))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// `globalArguments` and one of `methods`, at the paths that they have in the file.
    pub(crate) fn expand(&self, method: &str, answers: &mut Answers) -> Expansion {
        let written = &self.document.value;
        let mut used = json!({"globalArguments": written["globalArguments"], "methods": {}});
        if let Some(entry) = written["methods"].get(method) {
            used["methods"][method] = entry.clone();
        }
        // An argument may use another through `self`, so each pass sees what the one before worked out.
        let path = FieldPath::keys(["globalArguments"]);
        let mut arguments = Marked::wholly_unknown();
        let mut expansion = Expansion::default();
        for _ in 0..SELF_REFERENCE_DEPTH {
            let mut own = Marked::from(written.clone());
            own.value["globalArguments"] = graft(&mut own, &path, arguments.clone());
            expansion = expand(&used, &self.scope.with("self", own), answers);
            expansion.body.secret.extend(self.document.secret.iter().cloned());
            let next = part(&expansion.body, &path);
            if expansion.body.unknown.is_empty() || std::mem::replace(&mut arguments, next) == arguments {
                break;
            }
        }
        expansion
    }

    /// What is wrong with an expansion of this definition.
    pub(crate) fn problems(&self, expansion: &Expansion) -> Vec<Problem> {
        let mut problems = [self.input_problems.clone(), expansion.problems(&self.document.place)].concat();
        let has_all_inputs = self.scope.get("inputs").is_none_or(|(_, inputs)| inputs.unknown.is_empty());
        if let Some(path) = expansion.body.unknown.first()
            && problems.is_empty()
            && expansion.queries.is_empty()
            && has_all_inputs
        {
            let hint = "break the circle of `self.globalArguments`";
            problems.push(
                Problem::error("this value depends on itself")
                    .hint(hint)
                    .at(self.document.place.locate(path, Part::Value)),
            );
        }
        problems
    }

    /// Locates the fields of the converted document in this file.
    pub(crate) fn origin(&self) -> Origin {
        let arguments = &self.document.value["globalArguments"];
        let first_of =
            |keys: &[&str]| keys.iter().find(|key| arguments.get(key).is_some()).unwrap_or(&"name").to_string();
        Origin::new(Arc::new(Converted {
            place: self.document.place.clone(),
            name_key: first_of(&[&id_key(self.kind.unwrap_or_default())]),
            parent_key: first_of(&["parent"]),
        }))
    }
}

fn as_field(document: &Parsed) -> Field {
    Field { value: document.value.clone(), place: document.place.clone(), name: "a swamp definition".into() }
}

struct Converted {
    place: Place,
    name_key: String,
    parent_key: String,
}

impl Locate for Converted {
    fn locate(&self, path: &FieldPath, part: Part) -> Location {
        let key = |position: usize| match path.0.get(position) {
            Some(Step::Key(key)) => key.as_str(),
            _ => "",
        };
        let (start, rest): (&[&str], _) = match (key(0), key(1)) {
            ("spec" | "options", _) => (&["globalArguments"], &path.0[1..]),
            (ENROLL, _) => (&["methods", ENROLL, "arguments"], &path.0[1..]),
            ("metadata", "name") => (&["globalArguments", &self.name_key], &[][..]),
            ("metadata", "parent") => (&["globalArguments", &self.parent_key], &[][..]),
            ("metadata", _) => (&["globalArguments"], &path.0[1..]),
            _ => (&["type"], &[][..]),
        };
        self.place
            .locate(&FieldPath(start.iter().map(|key| Step::from(*key)).chain(rest.iter().cloned()).collect()), part)
    }
}
