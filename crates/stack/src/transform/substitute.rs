//! `substitute: true`: Flux's `${VAR}` in a source's documents.
//!
//! Flux replaces text in the YAML and reads that again. Here each value is replaced by itself, so that a variable
//! cannot change a document's structure, and what is made of a secret can be marked.

use std::sync::Arc;

use serde_json::Value;
use windlass_catalog::{Node, Shape, nearest};
use windlass_model::{FieldPath, Marked, Problem, Step};

use super::envsubst::{Error, envsubst};
use super::sealed::Sealed;
use super::{Seals, schema_of};
use crate::expr::{Scope, expand_now};
use crate::limits::PROBLEMS_PER_FILE;
use crate::yaml::{self, Place};

/// The label or annotation by which an object opts out.
const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// Gives a variable's value as text, if it is set.
pub(super) type Lookup<'a> = dyn Fn(&str) -> Result<Option<Marked>, Problem> + 'a;

/// The variables of one copy of a source.
#[derive(Clone)]
pub(crate) struct Substitution {
    scope: Scope,
    /// The names in the source's own `vars`, which win over the cluster's.
    own: Arc<[String]>,
}

impl Substitution {
    pub fn new(scope: Scope, own: Vec<String>) -> Self {
        Self { scope, own: own.into() }
    }

    pub(super) fn apply(&self, object: &mut Value, seals: &mut Seals, place: &Place) -> Result<(), Vec<Problem>> {
        let mut problems = Vec::new();
        for (path, name, mut problem) in substitute(object, seals, &|name| self.lookup(name)) {
            let vars = self.scope.get("vars").map(|(_, vars)| vars).unwrap_or_default();
            let known = vars.value.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
            if let Some(near) = nearest(&name, known).filter(|near| !name.is_empty() && *near != name) {
                problem = problem.hint(format!("did you mean `{near}`?"));
            }
            problems.push(problem.at(place.piece(&path, &format!("${{{name}"))));
        }
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }

    fn lookup(&self, name: &str) -> Result<Option<Marked>, Problem> {
        let is_at =
            |root, pointer: String| self.scope.get(root).is_some_and(|it| it.1.value.pointer(&pointer).is_some());
        let map = if !self.own.iter().any(|own| own == name) && is_at("cluster", format!("/vars/{name}")) {
            "cluster.vars"
        } else if is_at("vars", format!("/{name}")) {
            "vars"
        } else {
            return Ok(None);
        };
        // Beside other text, an expression has all the rules on what may become text. The dot is that other text.
        let mut expansion = expand_now(&format!("${{{{ {map}['{name}'] }}}}.").into(), &self.scope);
        if let Some(fault) = expansion.problems(&Place::nowhere()).into_iter().next() {
            let problem = Problem::error(format!("the variable `{name}` cannot be substituted: {}", fault.message));
            return Err(problem.hint("give it one value, in quotes"));
        }
        if let Value::String(text) = &mut expansion.body.value {
            text.pop();
        }
        Ok(Some(expansion.body))
    }
}

/// Replaces the variables in an object. Returns each failure with its field, and its variable if that may be shown.
pub(super) fn substitute(object: &mut Value, seals: &mut Seals, lookup: &Lookup) -> Vec<(FieldPath, String, Problem)> {
    if opts_out(object, seals) {
        return Vec::new();
    }
    let mut walk = Walk { seals, lookup, path: FieldPath::default(), failures: Vec::new() };
    let schema = schema_of(object, walk.seals);
    walk.value(object, schema);
    walk.failures
}

pub(super) fn opts_out(object: &Value, seals: &Seals) -> bool {
    ["labels", "annotations"].iter().any(|map| seals.text(&object["metadata"][map][OPT_OUT]) == "disabled")
}

struct Walk<'a> {
    seals: &'a mut Seals,
    lookup: &'a Lookup<'a>,
    path: FieldPath,
    failures: Vec<(FieldPath, String, Problem)>,
}

impl Walk<'_> {
    fn value(&mut self, value: &mut Value, schema: Option<Node>) {
        match value {
            Value::Object(map) => {
                for (key, mut part) in std::mem::take(map) {
                    self.path.0.push(key.as_str().into());
                    self.value(&mut part, schema.and_then(|schema| schema.field(&key)));
                    map.insert(self.key(key), part);
                    self.path.0.pop();
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.path.0.push(index.into());
                    self.value(item, schema.and_then(Node::items));
                    self.path.0.pop();
                }
            }
            _ => self.scalar(value, schema),
        }
    }

    fn key(&mut self, key: String) -> String {
        match self.text(&key, false) {
            Some((made, false)) => return made,
            Some((_, true)) => {
                let problem = Problem::error("a key cannot hold a secret variable").hint("keys are shown in plans");
                self.failures.push((self.path.clone(), String::new(), problem));
            }
            None => {}
        }
        key
    }

    fn scalar(&mut self, value: &mut Value, schema: Option<Node>) {
        let (was_secret, is_unknown) = self.seals.get(value).map_or((false, false), |it| (it.is_secret, it.is_unknown));
        let written = self.seals.text(value);
        if is_unknown || !written.contains('$') {
            return;
        }
        let written = written.to_owned();
        let Some((made, is_secret)) = self.text(&written, was_secret) else { return };
        let is_metadata = matches!(&self.path.0[..], [Step::Key(first), ..] if first == "metadata");
        let shape = if is_metadata { Some(&Shape::String) } else { schema.map(Node::shape) };
        *value = self.seals.token(Sealed { value: typed(&written, made, shape), is_secret, is_unknown });
    }

    /// The new text, and whether it is secret. There is none if nothing was to be replaced, or if that failed.
    fn text(&mut self, written: &str, was_secret: bool) -> Option<(String, bool)> {
        if !(written.contains("${") || written.contains("$$")) || self.failures.len() >= PROBLEMS_PER_FILE {
            return None;
        }
        let (mut is_secret, mut fault) = (was_secret, None);
        let result = envsubst(written, &mut |name| {
            let value = (self.lookup)(name).map_err(|problem| fault = Some(problem)).ok()??;
            is_secret |= !value.secret.is_empty();
            value.value.as_str().map(str::to_owned)
        });
        let escape = "write `$${` where the text `${` is meant";
        let (name, problem) = match (fault, result) {
            (None, Ok(made)) => return Some((made, is_secret)),
            (Some(fault), _) => (String::new(), fault),
            // In a Secret, what looks like a variable may be a part of a password.
            (None, Err(Error::Unset(name))) if was_secret && !name.contains('_') && name != name.to_uppercase() => {
                (String::new(), Problem::error("this secret value has a variable that is not set").hint(escape))
            }
            (None, Err(Error::Unset(name))) => {
                let hint = format!("add it to `vars`, give it a default with `${{{name}:=VALUE}}`, or {escape}");
                (name.clone(), Problem::error(format!("the variable `{name}` is not set")).hint(hint))
            }
            (None, Err(Error::Syntax)) => (
                String::new(),
                Problem::error("this `${` does not start a variable that can be substituted").hint(escape),
            ),
            (None, Err(Error::TooLarge)) => (String::new(), Problem::error("the substituted text is too large")),
        };
        self.failures.push((self.path.clone(), name, problem));
        None
    }
}

/// What the new text stands for. Flux reads it as YAML, so `replicas: ${N}` is a number whether or not it was quoted.
fn typed(written: &str, made: String, shape: Option<&Shape>) -> Value {
    // Flux's manual has users write `${quote}${ID}${quote}` to get text.
    let pieces: Vec<_> = written.split_inclusive('}').collect();
    if let [first, _, .., last] = pieces[..]
        && first == last
        && let Some(inner) = ['"', '\''].iter().find_map(|&quote| made.strip_prefix(quote)?.strip_suffix(quote))
    {
        return inner.into();
    }
    if made.contains('\n') || !written.starts_with("${") && written.starts_with(|c: char| !c.is_alphanumeric()) {
        return made.into();
    }
    let read = || yaml::read_text("", &made).ok().map(|values| values.into_iter().next().unwrap_or_default());
    let value = match shape {
        Some(Shape::String | Shape::Quantity) => None,
        // With nothing to say what is expected, `1.10`, `007` and `no` keep their spelling.
        None | Some(Shape::Any | Shape::IntOrString) => read().filter(|value| match value {
            Value::Array(_) | Value::Object(_) => made.starts_with(['[', '{']),
            _ => made.is_empty() || serde_json::to_string(value).is_ok_and(|json| json == made),
        }),
        Some(_) => read(),
    };
    value.unwrap_or_else(|| made.into())
}
