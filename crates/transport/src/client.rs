//! Sending a request until it has an answer.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::Full;
use tokio::time::Instant;
use url::Url;

use crate::body::{self, Reply, silent};
use crate::connector::{Connections, Connector};
use crate::contact::Contact;
use crate::credentials::Proof;
use crate::endpoint::{Endpoint, is_loopback};
use crate::retry::Retries;
use crate::{Budget, Credentials, Error, Lines, Request, Response, Tls};

/// Everything about a connection but its address.
#[derive(Debug, Clone, Default)]
pub struct ConnectionSettings {
    /// Whom to trust, and the client certificate.
    pub tls: Tls,
    /// An `http`, `https` or `socks5` proxy. Without one, the environment's is used, except for loopback.
    pub proxy: Option<Url>,
    /// Who is asking.
    pub credentials: Credentials,
    /// Sent with every request.
    pub headers: HeaderMap,
    /// How much may be asked at once.
    pub budget: Budget,
    /// How long to wait.
    pub timeouts: Timeouts,
    /// Connections to share. Without them the client has its own.
    pub connections: Option<Connections>,
}

/// How long to wait for each stage of a request.
#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    /// For a connection, with its handshake.
    pub connect: Duration,
    /// For a reply to start, and then for the rest of it. A large one gets more as it arrives.
    pub reply: Duration,
    /// For a server that has answered before to come back.
    pub outage: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        // An API server gives up on a request after 60 s, and its account of why is better than ours.
        Self { connect: Duration::from_secs(5), reply: Duration::from_secs(65), outage: Duration::from_secs(30) }
    }
}

/// The answer to a request for a stream.
#[derive(Debug)]
pub enum Opened {
    /// The server is sending it.
    Stream(Lines),
    /// The server answered with an error.
    Refused(Response),
}

/// A connection to one base URL. Clones share their connections, credentials and budget.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    endpoint: Endpoint,
    settings: ConnectionSettings,
    connector: Arc<Connector>,
    contact: Contact,
}

impl Client {
    /// Checks the settings. Nothing is sent until the first request.
    pub fn new(base_url: &str, settings: ConnectionSettings) -> Result<Self, Error> {
        let endpoint = Endpoint::parse(base_url)?;
        let client = Self(Arc::new(Shared {
            connector: settings.connections.clone().unwrap_or_default().to(&endpoint, &settings)?,
            contact: Contact::new(settings.timeouts.outage),
            endpoint,
            settings,
        }));
        if !client.is_private() && !client.credentials().is_anonymous() {
            return Err(Error::PlainHttp { server: client.server().to_owned() });
        }
        Ok(client)
    }

    /// The URL that paths are appended to.
    pub fn base_url(&self) -> &Url {
        &self.0.endpoint.url
    }

    /// Whether what is sent is encrypted or stays on this machine. Check it before putting a secret in a body.
    pub fn is_private(&self) -> bool {
        self.base_url().scheme() == "https"
            || (is_loopback(self.base_url()) && self.0.settings.proxy.as_ref().is_none_or(is_loopback))
    }

    /// The budget that requests are counted against.
    pub fn budget(&self) -> &Budget {
        &self.0.settings.budget
    }

    /// Where `request` would go.
    pub fn url(&self, request: &Request) -> Result<Url, Error> {
        self.0.endpoint.join(&request.path, &request.query)
    }

    /// Sends a request, retrying as far as is safe, and returns the last reply whatever its status.
    pub async fn send(&self, request: Request) -> Result<Response, Error> {
        match self.exchange(&request, false).await? {
            Answer::Whole(response) => Ok(response),
            Answer::Started(reply) => body::read(reply, self.server(), self.0.settings.timeouts.reply).await,
        }
    }

    /// Opens a stream. Only the opening is retried: what to do when it breaks is the caller's to say.
    pub async fn open(&self, request: Request) -> Result<Opened, Error> {
        let stream = self.budget().stream().await;
        Ok(match self.exchange(&request, true).await? {
            Answer::Whole(response) => Opened::Refused(response),
            Answer::Started(reply) => Opened::Stream(Lines::new(reply, self.server().into(), request.timeout, stream)),
        })
    }

    async fn exchange(&self, request: &Request, streaming: bool) -> Result<Answer, Error> {
        if let Some(fault) = &request.fault {
            return Err(fault.clone());
        }
        let url = self.url(request)?;
        let mut retries = Retries::new(request);
        let (mut renewed, mut repeated) = (false, false);
        loop {
            let queued = Instant::now();
            // The slot comes first, or a token could expire while its request stands in the queue.
            let slot = if request.urgent { None } else { Some(self.budget().slot().await) };
            retries.stood_in_queue(queued.elapsed());
            if request.urgent {
                self.budget().charge();
            }
            self.0.contact.check().map_err(|error| error.after_doubt(repeated))?;
            let proof = self.credentials().proof().await?;
            if let Some(permit) = &request.permit {
                permit.check().await.map_err(|reason| Error::Withheld { reason, in_doubt: repeated })?;
            }
            let started = Instant::now();
            let answer = self.attempt(request, &url, &proof, streaming).await;
            self.record(request, &url, &answer, started.elapsed());
            drop(slot);
            let delay = match answer {
                Ok(Answer::Started(reply)) => return Ok(Answer::Started(reply)),
                Ok(Answer::Whole(response)) => {
                    let refused = response.status == StatusCode::UNAUTHORIZED;
                    if refused && !renewed && self.credentials().invalidate(&proof).await {
                        renewed = true;
                        continue;
                    }
                    let Some(delay) = retries.after_reply(&response) else {
                        return Ok(Answer::Whole(Response { repeated, ..response }));
                    };
                    repeated |= response.may_have_been_done();
                    delay
                }
                Err(error) => {
                    let patience = self.0.contact.failed(&error);
                    repeated |= error.may_have_been_done();
                    let slow_stranger = patience.is_none() && started.elapsed() >= self.0.settings.timeouts.connect;
                    let delay = retries.after_error(&error, patience).filter(|_| !slow_stranger);
                    delay.ok_or_else(|| error.after_doubt(repeated))?
                }
            };
            match &request.permit {
                Some(permit) => drop(tokio::time::timeout(delay, permit.revoked()).await),
                None => tokio::time::sleep(delay).await,
            }
        }
    }

    async fn attempt(&self, request: &Request, url: &Url, proof: &Proof, streaming: bool) -> Result<Answer, Error> {
        let identity = proof.token.as_ref().and_then(|token| token.identity.as_ref());
        let mut wire = http::Request::new(Full::new(request.body.clone().unwrap_or_default()));
        *wire.method_mut() = request.method.clone();
        *wire.uri_mut() =
            url.as_str().parse().map_err(|error| Error::Request(format!("its URL is unusable: {error}")))?;
        let headers = wire.headers_mut();
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("windlass/", env!("CARGO_PKG_VERSION"))));
        headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
        // Compressing costs a server on this machine more time than sending the bytes would.
        if !streaming && !is_loopback(url) {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        headers.extend(self.0.settings.headers.clone());
        headers.extend(request.headers.clone());
        headers.extend(proof.authorization.clone().map(|value| (AUTHORIZATION, value)));

        let patience = request.timeout.unwrap_or(self.0.settings.timeouts.reply);
        let reply = (tokio::time::timeout(patience, self.0.connector.send(wire, identity)?).await)
            .map_err(|_| silent(self.server(), patience))?
            .map_err(|error| Error::from_hyper(self.server(), &error))?;
        self.0.contact.answered();
        if streaming && reply.status().is_success() {
            return Ok(Answer::Started(reply));
        }
        body::read(reply, self.server(), patience).await.map(Answer::Whole)
    }

    /// Logs an attempt, and tells the budget how the server is coping.
    fn record(&self, request: &Request, url: &Url, answer: &Result<Answer, Error>, took: Duration) {
        let (method, took) = (&request.method, took.as_millis());
        let status = match answer {
            Ok(Answer::Whole(response)) => response.status,
            Ok(Answer::Started(reply)) => reply.status(),
            Err(error) => return tracing::debug!(target: "windlass::http", "{method} {url} failed {took}ms: {error}"),
        };
        tracing::debug!(target: "windlass::http", "{method} {url} {} {took}ms", status.as_u16());
        if status == StatusCode::TOO_MANY_REQUESTS {
            self.budget().back_off();
        } else if !status.is_server_error() {
            self.budget().recover();
        }
    }

    fn credentials(&self) -> &Credentials {
        &self.0.settings.credentials
    }

    fn server(&self) -> &str {
        &self.0.endpoint.server
    }
}

enum Answer {
    Whole(Response),
    Started(Reply),
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Client({})", self.base_url())
    }
}
