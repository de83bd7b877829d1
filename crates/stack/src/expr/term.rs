//! An intermediate result: a place in a marked value, so that selecting a field copies nothing.

use std::sync::Arc;

use serde_json::Value;
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Marked, Step};

use super::respelt::Digits;
use super::{Fault, Scope, part, type_name};
use crate::limits::SUGGESTED_KEYS;

#[derive(Clone)]
pub(super) struct Term {
    whole: Arc<Marked>,
    path: FieldPath,
    /// The name in scope that `whole` has, if any.
    name: Option<&'static str>,
}

impl From<Marked> for Term {
    fn from(marked: Marked) -> Self {
        Self::shared(None, Arc::new(marked))
    }
}

impl Term {
    pub fn shared(name: Option<&'static str>, whole: Arc<Marked>) -> Self {
        Self { whole, path: FieldPath::default(), name }
    }

    pub fn plain(value: impl Into<Value>) -> Self {
        Marked::from(value.into()).into()
    }

    pub fn unknown() -> Self {
        Marked::wholly_unknown().into()
    }

    pub fn value(&self) -> &Value {
        self.path.get(&self.whole.value).unwrap_or(&Value::Null)
    }

    /// Whether not even its shape is known.
    pub fn is_unknown(&self) -> bool {
        self.whole.unknown.iter().any(|mark| mark.covers(&self.path))
    }

    pub fn has_unknown(&self) -> bool {
        self.whole.has_unknown_at(&self.path)
    }

    /// Whether even its keys and its length are secret.
    pub fn is_secret(&self) -> bool {
        self.whole.secret.iter().any(|mark| mark.covers(&self.path))
    }

    pub fn has_secret(&self) -> bool {
        self.whole.has_secret_at(&self.path)
    }

    /// Whether this is `vars` itself.
    pub fn is_variables(&self) -> bool {
        self.name == Some("vars") && self.path.0.is_empty()
    }

    /// How it is written, if it is a variable that prints otherwise.
    pub fn respelt<'s>(&self, scope: &'s Scope) -> Option<&'s Digits> {
        scope.respelt(self.name?, &self.path).filter(|digits| digits.read == *self.value())
    }

    /// Marks all of it secret, if a secret went into making or choosing it.
    pub fn secret_if(self, is_secret: bool) -> Self {
        if !is_secret || self.is_secret() {
            return self;
        }
        Marked { secret: vec![FieldPath::default()], ..self.into_marked() }.into()
    }

    pub fn into_marked(self) -> Marked {
        if self.path.0.is_empty() { Arc::unwrap_or_clone(self.whole) } else { part(&self.whole, &self.path) }
    }

    /// One step further, whether or not anything is there.
    pub fn at(&self, step: impl Into<Step>) -> Self {
        Self { whole: self.whole.clone(), path: self.path.join(step), name: self.name }
    }

    /// A field or an item that has to exist, unless it is not known yet.
    pub fn select(&self, step: Step) -> Result<Self, Fault> {
        let selected = self.at(step.clone());
        if selected.is_unknown() || selected.path.get(&self.whole.value).is_some() {
            return Ok(selected);
        }
        Err(match (self.value(), step) {
            (Value::Object(_), Step::Key(key)) => self.missing(&key),
            (Value::Array(_), Step::Index(index)) => Fault::new(
                format!("the list has no item {index}"),
                "items count from 0; `size()` says how many there are",
            ),
            (other, Step::Key(key)) => {
                Fault::new(format!("cannot take the field `{key}` of {}", type_name(other)), "only a map has fields")
            }
            (other, Step::Index(_)) => {
                Fault::new(format!("cannot take an item of {}", type_name(other)), "only a list has numbered items")
            }
        })
    }

    fn missing(&self, key: &str) -> Fault {
        let keys = self.value().as_object().filter(|_| !self.is_secret()).into_iter().flat_map(|map| map.keys());
        let near =
            nearest(key, keys.map(String::as_str).take(SUGGESTED_KEYS)).map(|near| format!("did you mean `{near}`?"));
        let (message, hint) = match (self.name, &self.path.0[..]) {
            (Some("vars"), []) => {
                (format!("the variable `{key}` is not set"), format!("set it under `vars`, or pass --var {key}=VALUE"))
            }
            (Some("env"), []) => (
                format!("the environment variable `{key}` is not set"),
                "export it, and for `serve` name it with --allow-env".into(),
            ),
            (Some("inputs"), []) => (
                format!("the input `{key}` has no value"),
                format!(
                    "give it a default, or pass --input {key}=VALUE to `run` and `workflow`, and --var {key}=VALUE to other commands"
                ),
            ),
            (Some("cluster"), [Step::Key(vars)]) if vars == "vars" => (
                format!(
                    "the cluster {} has no variable `{key}`",
                    self.whole.value["name"].as_str().unwrap_or_default()
                ),
                "set it under the `vars` of that entry of `clusters`".into(),
            ),
            // A step of the path may have been a secret index.
            _ if self.is_secret() => (format!("this secret has no field `{key}`"), "check its value".into()),
            _ => (
                format!("there is no field `{}`", self.path.join(key)),
                "test for an optional field with `has()`".into(),
            ),
        };
        let fault = Fault::new(message, near.map(|near| format!("{near} If not, {hint}")).unwrap_or(hint));
        Fault { is_local: self.name == Some("env"), ..fault }
    }
}
