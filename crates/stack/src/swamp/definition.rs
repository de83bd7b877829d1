//! One definition file, and its expressions.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Locate, Location, Marked, Origin, Part, Problem, Step};

use super::identity::{LOCATION, id_key};
use super::{ENROLL, inputs};
use crate::config::Field;
use crate::expr::{Answers, Expansion, Scope, expand, graft, part};
use crate::yaml::{Parsed, Place};

const TYPE_PREFIX: &str = "@swamp/gcp/gkeonprem/";
pub(super) const TYPES: [(&str, &str); 7] = [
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

#[derive(Clone)]
pub(crate) struct Definition {
    pub document: Parsed,
    pub name: String,
    /// None for a type of another extension.
    pub kind: Option<&'static str>,
    pub(super) scope: Scope,
    /// Reported only if the definition is used, since `run` acts on one of many.
    input_problems: Vec<Problem>,
}

impl Definition {
    /// `given` holds inputs from the command line.
    pub fn new(
        document: Parsed,
        scope: &Scope,
        given: &[(String, String)],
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
        let mut definition = Self { document, name, kind: None, scope: scope.clone(), input_problems: Vec::new() };
        let Some(model) = written_type.strip_prefix(TYPE_PREFIX) else { return Some(definition) };

        definition.kind = TYPES.iter().find(|(known, _)| *known == model).map(|(_, kind)| *kind);
        if definition.kind.is_none() {
            let models = TYPES.map(|(known, _)| known);
            let hint = nearest(model, models)
                .map_or(format!("use one of {}", models.join(", ")), |near| format!("did you mean `{near}`?"));
            problems.push(file.get("type").error(format!("there is no model `{model}` in {TYPE_PREFIX}"), hint));
        }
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
    pub fn with_inputs(&self, given: &[(String, String)]) -> Self {
        let mut input_problems = Vec::new();
        let values = inputs::values(&as_field(&self.document), &self.scope, given, &mut input_problems);
        Self { scope: self.scope.with("inputs", values), input_problems, ..self.clone() }
    }

    pub fn written_type(&self) -> &str {
        self.document.value["type"].as_str().unwrap_or_default()
    }

    /// The inputs that it declares or uses.
    pub fn inputs(&self) -> Vec<String> {
        let declared =
            inputs::declared(&self.document.value).into_iter().flat_map(|inputs| inputs.keys().map(String::as_str));
        let after_prefix = self.document.place.text().split("inputs.").skip(1);
        let used = after_prefix.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
        declared.chain(used).map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// `globalArguments` and one of `methods`, at the paths that they have in the file.
    pub fn expand(&self, method: &str, answers: &mut Answers) -> Expansion {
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
            let next = part(&expansion.body, &path);
            if expansion.body.unknown.is_empty() || std::mem::replace(&mut arguments, next) == arguments {
                break;
            }
        }
        expansion
    }

    /// What is wrong with an expansion of this definition.
    pub fn problems(&self, expansion: &Expansion) -> Vec<Problem> {
        let mut problems = [self.input_problems.clone(), expansion.problems(&self.document.place)].concat();
        if let (true, Some(path)) =
            (problems.is_empty() && expansion.queries.is_empty(), expansion.body.unknown.first())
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
    pub fn origin(&self) -> Origin {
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
