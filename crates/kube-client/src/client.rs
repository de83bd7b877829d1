//! The client, and requests of any shape.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, OnceCell};
use windlass_transport::{Budget, ConnectionSettings, HeaderValue, Lines, Opened, Permit, Request, Response, header};

use crate::{ApiError, Discovery, Error, ServerVersion};

/// A connection to one API server. Clones share connections, credentials, budget and what was discovered.
#[derive(Clone)]
pub struct Client {
    http: windlass_transport::Client,
    urgent: bool,
    permit: Option<Arc<dyn Permit>>,
    pub(crate) known: Arc<Known>,
}

/// What the server has said about itself.
#[derive(Debug, Default)]
pub(crate) struct Known {
    pub(crate) version: OnceCell<ServerVersion>,
    pub(crate) discovery: Mutex<Option<Arc<Discovery>>>,
}

impl Client {
    /// A client for `endpoint`, which may have a path prefix. It reads no kubeconfig and sends nothing yet.
    pub fn new(endpoint: &str, mut settings: ConnectionSettings) -> Result<Self, windlass_transport::Error> {
        settings.headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("application/json, */*"));
        Ok(Self {
            http: windlass_transport::Client::new(endpoint, settings)?,
            urgent: false,
            permit: None,
            known: Arc::default(),
        })
    }

    /// The server's address.
    pub fn server(&self) -> &str {
        self.http.base_url().as_str().trim_end_matches('/')
    }

    /// The budget that requests are counted against.
    pub fn budget(&self) -> &Budget {
        self.http.budget()
    }

    /// A clone whose requests go ahead of the budget's queue, as the renewal of a Lease must.
    pub fn urgent(&self) -> Self {
        Self { urgent: true, ..self.clone() }
    }

    /// A clone that has discovered nothing, for a run that must see the server as it is now.
    pub fn afresh(&self) -> Self {
        Self { known: Arc::default(), ..self.clone() }
    }

    /// A clone that writes only while `permit` allows.
    pub fn under(&self, permit: Arc<dyn Permit>) -> Self {
        Self { permit: Some(permit), ..self.clone() }
    }

    /// Sends any request. A reply that is not a success is an [`Error::Api`].
    pub async fn send(&self, request: Request) -> Result<Response, Error> {
        let response = self.http.send(self.prepare(request)).await?;
        if response.status.is_success() { Ok(response) } else { Err(ApiError::from_response(&response).into()) }
    }

    /// Sends any request and parses the reply.
    pub async fn fetch<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        self.parse(&self.send(request).await?.body)
    }

    /// Opens a stream, such as a log.
    pub async fn open(&self, request: Request) -> Result<Lines, Error> {
        match self.http.open(self.prepare(request)).await? {
            Opened::Stream(lines) => Ok(lines),
            Opened::Refused(response) => Err(ApiError::from_response(&response).into()),
        }
    }

    /// The parser's own message is dropped, because it can quote a Secret's value.
    pub(crate) fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(json).map_err(|_| self.unexpected("the JSON that was asked for"))
    }

    pub(crate) fn unexpected(&self, expected: &'static str) -> Error {
        Error::Unexpected { server: self.server().to_owned(), expected }
    }

    fn prepare(&self, request: Request) -> Request {
        let request = request.retry_for(|response| ApiError::from_response(response).patience());
        let request = self.permit.iter().cloned().fold(request, Request::under);
        if self.urgent { request.urgent() } else { request }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.http.fmt(f)
    }
}
