//! What a caller gives to an operation, and what can be wrong with it.

use serde_json::Value;

use crate::check::Finding;

/// The arguments of one call. Names may be in camel or snake case.
#[derive(Clone, Default)]
pub struct Arguments {
    pub(crate) parameters: Vec<(String, Value)>,
    pub(crate) body: Option<Value>,
    /// Paths below the body, each with the text typed for it.
    pub(crate) fields: Vec<(String, String)>,
    pub(crate) content_type: Option<String>,
    pub(crate) unchecked_body: bool,
}

impl Arguments {
    /// Reads `name=value`, `body=JSON` and `body.spec.replicas=3`. The caller reads a `body=@FILE` itself.
    pub fn parse<S: AsRef<str>>(arguments: impl IntoIterator<Item = S>) -> Result<Self, ArgumentError> {
        let mut parsed = Self::default();
        for (index, argument) in arguments.into_iter().enumerate() {
            let (name, text) = argument.as_ref().split_once('=').ok_or(ArgumentError::NotAPair(index + 1))?;
            parsed.set_text(name, text)?;
        }
        Ok(parsed)
    }

    /// Adds one argument as typed. The schema decides later what type the text has.
    pub fn set_text(&mut self, name: &str, text: &str) -> Result<(), ArgumentError> {
        match name.strip_prefix("body") {
            Some("") => self.set_body(serde_json::from_str(text).map_err(ArgumentError::BodyNotJson)?),
            Some(path) if path.starts_with(['.', '[']) => self.fields.push((path.to_owned(), text.to_owned())),
            _ => self.set(name, text),
        }
        Ok(())
    }

    /// Adds a path or query parameter. A list repeats it, and null leaves it out.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.parameters.push((name.to_owned(), value.into()));
    }

    /// The parameter of this name, in either case.
    pub fn get(&self, name: &str) -> Option<&Value> {
        let wanted = crate::snake_case(name);
        let is_it = |(given, value): &&(String, Value)| !value.is_null() && crate::snake_case(given) == wanted;
        self.parameters.iter().find(is_it).map(|(_, value)| value)
    }

    /// Whether a parameter of this name was given.
    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Sets the body. Single fields are laid over it, whichever was given first.
    pub fn set_body(&mut self, body: Value) {
        self.body = Some(body);
    }

    /// Chooses among the operation's content types. Without this, a Kubernetes patch is a JSON patch if the body is
    /// a list, else a strategic merge patch where the kind has one, else a merge patch.
    pub fn set_content_type(&mut self, content_type: &str) {
        self.content_type = Some(content_type.to_owned());
    }

    /// Leaves the body for the server to judge, as when the server is newer than the description.
    pub fn skip_body_check(&mut self) {
        self.unchecked_body = true;
    }
}

/// Why arguments make no request. No message quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum ArgumentError {
    /// The argument at this position, from 1, has no `=`.
    #[error("argument {0} is not of the form name=value")]
    NotAPair(usize),
    /// `body=` was followed by something other than JSON.
    #[error("`body` is not JSON: {0}")]
    BodyNotJson(serde_json::Error),
    /// The operation has no such parameter.
    #[error("unknown parameter `{name}`")]
    Unknown {
        /// As given.
        name: String,
        /// The nearest right name.
        suggestion: Option<String>,
    },
    /// These required parameters, or `body`, were not given.
    #[error("missing `{}`", .0.join("`, `"))]
    Missing(Vec<String>),
    /// A parameter's value, or a field's path, cannot be used.
    #[error("`{name}` {reason}")]
    Invalid {
        /// The parameter or field.
        name: String,
        /// What it must be.
        reason: String,
    },
    /// The body does not fit its schema.
    #[error("the body is not valid: {}", .0.iter().map(Finding::to_string).collect::<Vec<_>>().join("; "))]
    Body(Vec<Finding>),
}

impl ArgumentError {
    /// What to do next.
    pub fn hint(&self) -> String {
        match self {
            Self::Unknown { suggestion: Some(name), .. } => format!("did you mean `{name}`?"),
            Self::Missing(names) => format!("add `{}=…`", names.join("=… ")),
            Self::BodyNotJson(_) => "give JSON, a file as `body=@FILE`, or fields as `body.spec.replicas=3`".to_owned(),
            _ => "`windlass explain OPERATION` lists the parameters and the body's fields".to_owned(),
        }
    }

    pub(crate) fn invalid(name: &str, reason: impl Into<String>) -> Self {
        Self::Invalid { name: name.to_owned(), reason: reason.into() }
    }
}
