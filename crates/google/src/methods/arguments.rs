//! A method's arguments. Each is taken by whoever understands it, and one that is left over is a mistake.

use serde_json::{Map, Value};
use windlass_catalog::{self as catalog, OperationRef, nearest, snake_case};
use windlass_model::Problem;
use windlass_transport::{Method, Request};

pub(super) struct Arguments {
    left: Map<String, Value>,
    /// The names that were asked for, to suggest the nearest.
    known: Vec<String>,
    /// The names that may be left over.
    optional: Vec<String>,
}

impl Arguments {
    pub fn new(given: Map<String, Value>, optional: &[String]) -> Self {
        Self { left: given, known: Vec::new(), optional: optional.to_vec() }
    }

    pub fn is_empty(&self) -> bool {
        self.left.keys().all(|name| self.optional.contains(name))
    }

    /// Takes an argument that was given in camel or snake case. If it was given in both, the later one counts.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        if !self.known.iter().any(|known| known == name) {
            self.known.push(name.to_owned());
        }
        let given: Vec<_> = self.left.keys().filter(|key| snake_case(key) == snake_case(name)).cloned().collect();
        given.iter().fold(None, |_, key| self.left.shift_remove(key)).filter(|value| !value.is_null())
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>, Problem> {
        let as_text = |value| match value {
            Value::String(text) => Ok(text),
            _ => Err(Problem::error(format!("`{name}` must be a string")).hint("put it in quotes")),
        };
        self.take(name).map(as_text).transpose()
    }

    pub fn flag(&mut self, name: &str) -> Result<Option<bool>, Problem> {
        let as_flag = |value: Value| {
            let flag = value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok());
            flag.ok_or_else(|| {
                Problem::error(format!("`{name}` must be true or false")).hint(format!("write {name}=true"))
            })
        };
        self.take(name).map(as_flag).transpose()
    }

    /// Refuses whatever was not taken.
    pub fn finish(self) -> Result<(), Problem> {
        let Some(unknown) = self.left.keys().find(|name| !self.optional.contains(name)) else { return Ok(()) };
        let hint = match nearest(unknown, self.known.iter().map(String::as_str)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("this method takes {}", self.known.join(", ")),
        };
        Err(Problem::error(format!("unknown argument `{unknown}`")).hint(hint))
    }

    /// The request of an operation about `resource`, with what is left as its parameters and its body's fields.
    pub fn into_request(self, operation: OperationRef, resource: &str) -> Result<Request, Problem> {
        let explain = |error: catalog::ArgumentError| {
            Problem::error(&error).hint(error.hint().replace("OPERATION", &operation.id))
        };
        let mut arguments = catalog::Arguments::default();
        let in_path = operation.parameters.iter().filter(|parameter| parameter.location == catalog::Location::Path);
        in_path.for_each(|parameter| arguments.set(&parameter.name, resource));
        let is_taken = |name: &str| {
            operation.parameter(name).is_some()
                || operation.body_schema().is_some_and(|body| body.field(name).is_some())
        };
        for (name, value) in self.left.into_iter().filter(|(name, _)| is_taken(name) || !self.optional.contains(name)) {
            match value {
                value if operation.body.is_some() => {
                    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                    arguments.set_text(&format!("body.{name}"), &text).map_err(explain)?;
                }
                Value::Object(fields) => {
                    fields.into_iter().for_each(|(key, it)| arguments.set(&format!("{name}.{key}"), it))
                }
                value => arguments.set(&name, value),
            }
        }
        let built = operation.request(&arguments).map_err(explain)?;
        let request = match built.method {
            catalog::Method::Get => Request::get(built.path),
            _ => Request::new(Method::POST, built.path).json(&built.body.unwrap_or_else(|| Map::new().into())),
        };
        // Setting a whole policy twice is the same as setting it once.
        Ok(request.queries(built.query).repeatable(true))
    }
}
