//! Building a request from an operation and its arguments.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::api::OperationRef;
use crate::arguments::{ArgumentError, Arguments};
use crate::body;
use crate::model::{Location, Method, Parameter};
use crate::names::nearest;
use crate::node::Node;
use crate::route::{Part, parts};
use crate::schema::Shape;

/// All but RFC 3986's unreserved characters. `:` is encoded too, since it starts a Google custom method.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A request, ready for any connection to send.
#[derive(Clone, PartialEq)]
pub struct Request {
    /// The HTTP method.
    pub method: Method,
    /// From `/`, percent-encoded.
    pub path: String,
    /// Names and values, not yet encoded.
    pub query: Vec<(String, String)>,
    /// The body, to be sent as JSON.
    pub body: Option<Value>,
    /// The body's content type.
    pub content_type: Option<String>,
}

impl Request {
    /// The path and the encoded query.
    pub fn path_and_query(&self) -> String {
        let pairs: Vec<_> =
            self.query.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value))).collect();
        if pairs.is_empty() { self.path.clone() } else { format!("{}?{}", self.path, pairs.join("&")) }
    }
}

/// Leaves out the body, which may hold secrets.
impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path_and_query())
    }
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

impl<'a> OperationRef<'a> {
    /// Types and checks the arguments, and builds the request. No value can change the route or add a parameter.
    ///
    /// The body is refused for unknown fields and wrong types. What it lacks is for the server to say.
    pub fn request(&self, arguments: &Arguments) -> Result<Request, ArgumentError> {
        let given = self.parameter_values(arguments)?;
        let body = body::assemble(*self, arguments)?;
        let value_of = |name: &str| given.iter().find(|(parameter, _)| parameter.name == name).map(|(_, text)| text);

        let lacking =
            self.parameters.iter().filter(|parameter| parameter.required && value_of(&parameter.name).is_none());
        let mut missing: Vec<_> = lacking.map(|parameter| parameter.name.clone()).collect();
        missing.extend((self.body_required && body.is_none()).then(|| "body".to_owned()));
        if !missing.is_empty() {
            return Err(ArgumentError::Missing(missing));
        }

        let required = |name: &str| value_of(name).ok_or_else(|| ArgumentError::Missing(vec![name.to_owned()]));
        let mut path = String::new();
        for part in parts(&self.path) {
            path += &match part {
                Part::Literal(literal) => literal.to_owned(),
                Part::Segment(name) => segment(name, required(name)?)?,
                Part::Segments(name) => {
                    let segments = required(name)?.split('/').map(|text| segment(name, text));
                    segments.collect::<Result<Vec<_>, _>>()?.join("/")
                }
            };
        }
        let in_query = given.into_iter().filter(|(parameter, _)| parameter.location == Location::Query);
        let query = in_query.map(|(parameter, text)| (parameter.name.clone(), text)).collect();
        let (body, content_type) = body.unzip();
        Ok(Request { method: self.method, path, query, body, content_type })
    }

    fn parameter_values(&self, arguments: &Arguments) -> Result<Vec<(&'a Parameter, String)>, ArgumentError> {
        let mut given: Vec<(&Parameter, String)> = Vec::new();
        for (name, value) in &arguments.parameters {
            let parameter = self.operation.parameter(name).ok_or_else(|| self.unknown_parameter(name))?;
            if !parameter.repeated && value.as_array().is_some_and(Vec::is_empty) {
                return Err(ArgumentError::invalid(name, "must be a single value"));
            }
            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for value in values.iter().filter(|value| !value.is_null()) {
                if !parameter.repeated && given.iter().any(|(earlier, _)| earlier.name == parameter.name) {
                    return Err(ArgumentError::invalid(name, "may be given only once"));
                }
                given.push((parameter, parameter_text(Node::new(self.api, &parameter.schema), name, value)?));
            }
        }
        Ok(given)
    }

    fn unknown_parameter(&self, name: &str) -> ArgumentError {
        let first_step = name.split(['.', '[']).next().unwrap_or(name);
        let suggestion = if self.body_schema().is_some_and(|body| body.fields().any(|(field, _)| field == first_step)) {
            Some(format!("body.{name}"))
        } else {
            let names = self.parameters.iter().map(|parameter| parameter.name.as_str());
            nearest(name, names.chain(self.body.as_ref().map(|_| "body"))).map(str::to_owned)
        };
        ArgumentError::Unknown { name: name.to_owned(), suggestion }
    }
}

fn parameter_text(node: Node<'_>, name: &str, value: &Value) -> Result<String, ArgumentError> {
    let text = match value {
        Value::String(text) if *node.shape() == Shape::Boolean => text.to_ascii_lowercase(),
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => return Err(ArgumentError::invalid(name, "must be a single value")),
    };
    // The word `null` would otherwise pass as a value left out.
    let typed =
        Some(node.value_from_text(&text)).filter(|typed| !typed.is_null()).unwrap_or_else(|| text.as_str().into());
    match node.check(&typed).first() {
        Some(finding) => Err(ArgumentError::invalid(name, finding.to_string().trim_start_matches("the value "))),
        None => Ok(text),
    }
}

/// Servers and proxies decode and tidy a path before routing it, so encoding alone would not keep these as data.
fn segment(name: &str, text: &str) -> Result<String, ArgumentError> {
    if matches!(text, "" | "." | "..") {
        Err(ArgumentError::invalid(name, "must not be empty, `.` or `..`, nor have such a part"))
    } else if text.contains('/') {
        Err(ArgumentError::invalid(name, "must not contain `/`"))
    } else {
        Ok(encode(text))
    }
}
