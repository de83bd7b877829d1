//! One request, described so that it can be sent more than once.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use crate::{Error, Permit, Response};

/// A request to a path below the client's base URL.
#[derive(Clone)]
pub struct Request {
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) query: Vec<(String, String)>,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Bytes>,
    pub(crate) repeatable: bool,
    pub(crate) patience: fn(&Response) -> Option<Duration>,
    pub(crate) max_attempts: u32,
    pub(crate) timeout: Option<Duration>,
    pub(crate) urgent: bool,
    pub(crate) permit: Option<Arc<dyn Permit>>,
    /// A mistake made while building, reported on sending so that the builder can be chained.
    pub(crate) fault: Option<Error>,
}

impl Request {
    /// A request for `path`, which is already percent-encoded and has no query. Reads start out
    /// [`repeatable`](Self::repeatable), and writes do not.
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            repeatable: method.is_safe(),
            method,
            path: path.into(),
            query: Vec::new(),
            headers: HeaderMap::new(),
            body: None,
            patience: |_| None,
            max_attempts: u32::MAX,
            timeout: None,
            urgent: false,
            permit: None,
            fault: None,
        }
    }

    /// A GET request.
    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    /// Adds a query parameter. Both parts are data, and are escaped.
    pub fn query(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    /// Adds query parameters.
    pub fn queries<N: Into<String>, V: Into<String>>(self, pairs: impl IntoIterator<Item = (N, V)>) -> Self {
        pairs.into_iter().fold(self, |request, (name, value)| request.query(name, value))
    }

    /// Sets a header.
    pub fn header(mut self, name: HeaderName, value: &str) -> Self {
        match HeaderValue::from_str(value) {
            Ok(value) => drop(self.headers.insert(name, value)),
            Err(_) => self.fault = Some(Error::Request(format!("the {name} header holds a control character"))),
        }
        self
    }

    /// Sets the body.
    pub fn body(mut self, content_type: &str, body: impl Into<Bytes>) -> Self {
        self.body = Some(body.into());
        self.header(CONTENT_TYPE, content_type)
    }

    /// Sets a JSON body.
    pub fn json(self, body: &impl serde::Serialize) -> Self {
        self.json_as("application/json", body)
    }

    /// Sets a JSON body with a media type of its own, such as a patch's.
    pub fn json_as(mut self, content_type: &str, body: &impl serde::Serialize) -> Self {
        match serde_json::to_vec(body) {
            Ok(bytes) => self.body(content_type, bytes),
            Err(error) => {
                self.fault = Some(Error::Request(format!("its body is not JSON: {error}")));
                self
            }
        }
    }

    /// Says whether doing this twice is harmless. If not, it is sent again only when it was certainly not done:
    /// no connection was made, or the reply was 401 or 429.
    pub fn repeatable(self, repeatable: bool) -> Self {
        Self { repeatable, ..self }
    }

    /// Lets the caller say how long a 429 or 5xx reply that it recognises is worth retrying: zero if it will not change.
    pub fn retry_for(self, patience: fn(&Response) -> Option<Duration>) -> Self {
        Self { patience, ..self }
    }

    /// Gives up sooner than the usual policy would.
    pub fn max_attempts(self, max_attempts: u32) -> Self {
        Self { max_attempts, ..self }
    }

    /// How long each attempt waits for the reply to start. For a stream, also the longest silence.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sends a write only while `permit` allows. A read needs none.
    pub fn under(self, permit: Arc<dyn Permit>) -> Self {
        Self { permit: (!self.method.is_safe()).then_some(permit), ..self }
    }

    /// Goes ahead of the [`Budget`](crate::Budget)'s queue, as the renewal of a lock must.
    pub fn urgent(self) -> Self {
        Self { urgent: true, ..self }
    }
}

impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Request({} {})", self.method, self.path)
    }
}
