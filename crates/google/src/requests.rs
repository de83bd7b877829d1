//! The requests that change a cluster or a pool.

use serde_json::{Map, Value};
use windlass_transport::{Method, Request};

use crate::delta::Patch;
use crate::kind::Kind;
use crate::live::Live;
use crate::name::{Name, url_path};

/// The request parameters that a file's `options` may set. Each goes with the methods that take it.
pub(crate) const OPTIONS: [&str; 3] = ["allowPreflightFailure", "skipValidations", "ignoreErrors"];
const VALIDATE_ONLY: &str = "validateOnly";

/// A request whose reply is an operation.
#[derive(Clone)]
pub(crate) struct Write {
    kind: &'static Kind,
    /// The API's name for it.
    pub method: &'static str,
    request: Request,
    body: Option<Value>,
}

/// How a resource leaves the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Removal {
    Delete,
    Unenroll,
}

impl Write {
    pub fn create(name: &Name, body: Value) -> Self {
        let request = Request::new(Method::POST, url_path("v1", &name.collection()));
        let request = request.query(name.kind.id_parameter(), &name.id);
        Self { kind: name.kind, method: "create", request, body: Some(body) }
    }

    pub fn enroll(name: &Name, mut body: Map<String, Value>) -> Self {
        body.insert(name.kind.id_parameter(), name.id.as_str().into());
        let request = Request::new(Method::POST, url_path("v1", &name.collection()) + ":enroll");
        Self { kind: name.kind, method: "enroll", request, body: Some(body.into()) }
    }

    pub fn patch(name: &Name, Patch { mask, mut body }: Patch, live: Live) -> Self {
        if let Some(etag) = live.etag() {
            body["etag"] = etag.into();
        }
        let request = Request::new(Method::PATCH, url_path("v1", name)).query("updateMask", mask.join(","));
        Self { kind: name.kind, method: "patch", request, body: Some(body) }
    }

    /// `with_pools` lets a cluster's pools go with it.
    pub fn remove(name: &Name, removal: Removal, live: Live, with_pools: bool) -> Self {
        let (method, verb) = if removal == Removal::Delete { ("delete", "") } else { ("unenroll", ":unenroll") };
        let request = Request::new(Method::DELETE, url_path("v1", name) + verb)
            .queries(live.etag().map(|etag| ("etag", etag)))
            .queries(with_pools.then_some(("force", "true")));
        Self { kind: name.kind, method, request, body: None }
    }

    /// Adds those of the options that this method takes.
    pub fn with_options(mut self, options: &Value) -> Self {
        let method = self.kind.method(self.method);
        for option in OPTIONS.into_iter().filter(|option| method.is_some_and(|it| it.parameter(option).is_some())) {
            let values = options[option].as_array().map_or(std::slice::from_ref(&options[option]), Vec::as_slice);
            let texts = values.iter().filter(|value| !value.is_null() && *value != "");
            let texts = texts.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            self.request = self.request.queries(texts.map(|text| (option, text)));
        }
        self
    }

    /// The same request as a check that changes nothing, if the method can do that.
    pub fn validation(mut self) -> Option<Request> {
        let method = self.kind.method(self.method)?;
        if method.parameter(VALIDATE_ONLY).is_some() {
            self.request = self.request.query(VALIDATE_ONLY, "true");
        } else {
            method.body_schema()?.field(VALIDATE_ONLY)?;
            self.body.as_mut()?[VALIDATE_ONLY] = true.into();
        }
        Some(self.into_request().repeatable(true))
    }

    pub fn into_request(self) -> Request {
        match &self.body {
            Some(body) => self.request.json(body),
            None => self.request,
        }
    }
}
