//! A proxy on loopback that counts requests, delays them and makes them fail. Its port takes both HTTP and HTTPS.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use windlass_sandbox::Upstream;
use windlass_sandbox::control_plane::kubeconfig;

use crate::Cluster;
use crate::runtime::{RUNTIME, wait};

/// The first byte of a TLS handshake.
const CLIENT_HELLO: u8 = 0x16;

#[expect(deprecated, reason = "ring is the one provider that is built")]
static TLS: LazyLock<TlsAcceptor> = LazyLock::new(|| {
    let pair = rcgen::generate_simple_self_signed([]).expect("a certificate");
    let key = PrivatePkcs8KeyDer::from(pair.signing_key.serialize_der()).into();
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![pair.cert.der().clone()], key);
    Arc::new(config.expect("the key fits")).into()
});

/// A way for a request to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// 429 with `Retry-After: 0`. The server sees nothing.
    TooManyRequests,
    /// 503. The server sees nothing.
    Unavailable,
    /// Any other status, such as 403 or 410. The server sees nothing.
    Status(u16),
    /// The connection is reset. The server sees nothing.
    ResetBefore,
    /// The server handles the request, and the connection is reset in place of its reply.
    ResetAfter,
    /// The server handles the request, and no reply ever comes.
    HangAfter,
}

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct ProxiedRequest {
    /// The HTTP method.
    pub method: String,
    /// The path and query.
    pub target: String,
    /// The body.
    pub body: String,
    /// What was done to it. A rule always sees `None`.
    pub fault: Option<Fault>,
}

type Rule = Box<dyn FnMut(&ProxiedRequest) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    delay: Duration,
    requests: Vec<ProxiedRequest>,
}

struct Shared {
    upstream: Upstream,
    state: Mutex<State>,
}

/// A proxy that passes everything on, watches included, until told otherwise. It stops when dropped.
pub struct FaultProxy {
    url: String,
    shared: Arc<Shared>,
    server: JoinHandle<()>,
    folder: tempfile::TempDir,
}

impl FaultProxy {
    /// A proxy in front of `upstream`. An HTTPS server needs its certificate authority, in PEM.
    pub fn start(upstream: &str, ca_pem: Option<&str>) -> Self {
        let upstream = Upstream::new(upstream, ca_pem).expect("the upstream is valid");
        let shared = Arc::new(Shared { upstream, state: Mutex::default() });
        let listener = wait(TcpListener::bind("127.0.0.1:0")).expect("a port is free");
        let url = format!("http://{}", listener.local_addr().expect("the listener is bound"));
        let server = RUNTIME.spawn(accept(listener, shared.clone()));
        Self { url, shared, server, folder: tempfile::tempdir().expect("a temporary folder") }
    }

    /// A proxy in front of a cluster's API server.
    pub fn for_cluster(cluster: &Cluster) -> Self {
        Self::start(cluster.url(), Some(cluster.ca_pem()))
    }

    /// The proxy's URL, `http://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Writes a kubeconfig file that leads through the proxy, over HTTPS since a token needs that.
    pub fn kubeconfig(&self, token: &str) -> PathBuf {
        let mut config = kubeconfig("test", &self.url, "", token);
        config["clusters"][0]["cluster"] =
            json!({"server": self.url.replace("http:", "https:"), "insecure-skip-tls-verify": true});
        let path = self.folder.path().join("kubeconfig");
        std::fs::write(&path, config.to_string()).expect("the kubeconfig is written");
        path
    }

    /// Lets `rule` decide what happens to each request from now on.
    pub fn set_rule(&self, rule: impl FnMut(&ProxiedRequest) -> Option<Fault> + Send + 'static) {
        self.shared.state().rule = Some(Box::new(rule));
    }

    /// Fails a share of requests, from 0 to 1, with a 429, a 503, or a reset before or after the server sees them.
    pub fn fail_at_rate(&self, rate: f64, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        let faults = [Fault::TooManyRequests, Fault::Unavailable, Fault::ResetBefore, Fault::ResetAfter];
        self.set_rule(move |_| if random.f64() < rate { random.choice(faults) } else { None });
    }

    /// Fails only the next request that `matches`.
    pub fn fail_once(&self, fault: Fault, matches: impl Fn(&ProxiedRequest) -> bool + Send + 'static) {
        let mut pending = Some(fault);
        self.set_rule(move |request| pending.take_if(|_| matches(request)));
    }

    /// Stops failing requests.
    pub fn heal(&self) {
        self.shared.state().rule = None;
    }

    /// Holds each request back for `delay`.
    pub fn set_delay(&self, delay: Duration) {
        self.shared.state().delay = delay;
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<ProxiedRequest> {
        self.shared.state().requests.clone()
    }

    /// Like [`FaultProxy::requests`], and forgets them.
    pub fn take_requests(&self) -> Vec<ProxiedRequest> {
        std::mem::take(&mut self.shared.state().requests)
    }
}

impl Drop for FaultProxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        connections.spawn(serve(stream, shared.clone()));
    }
}

async fn serve(mut stream: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let service = hyper::service::service_fn(|request| shared.answer(request));
    let (server, mut first) = (hyper::server::conn::http1::Builder::new(), [0]);
    stream.peek(&mut first).await?;
    let served = match first {
        [CLIENT_HELLO] => server.serve_connection(TokioIo::new(TLS.accept(&mut stream).await?), service).await,
        _ => server.serve_connection(TokioIo::new(&mut stream), service).await,
    };
    // Closing with no linger sends a reset.
    served.or_else(|_| stream.set_zero_linger())
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn judge(&self, mut request: ProxiedRequest) -> (Option<Fault>, Duration) {
        let mut state = self.state();
        let fault = state.rule.as_mut().and_then(|rule| rule(&request));
        request.fault = fault;
        state.requests.push(request);
        (fault, state.delay)
    }

    /// An error resets the connection.
    async fn answer(&self, request: Request<Incoming>) -> io::Result<Response> {
        let (head, body) = request.into_parts();
        let body = to_bytes(Body::new(body), usize::MAX).await.map_err(io::Error::other)?;
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let (fault, delay) = self.judge(ProxiedRequest {
            method: head.method.to_string(),
            target: target.to_owned(),
            body: String::from_utf8_lossy(&body).into_owned(),
            fault: None,
        });
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let forward = self.upstream.forward(head.method, target, head.headers, body);
        match fault {
            None => forward.await.map_err(io::Error::other),
            Some(Fault::TooManyRequests) => Ok(([(header::RETRY_AFTER, "0")], refusal(429)).into_response()),
            Some(Fault::Unavailable) => Ok(refusal(503)),
            Some(Fault::Status(status)) => Ok(refusal(status)),
            Some(Fault::ResetBefore) => Err(io::ErrorKind::ConnectionReset.into()),
            Some(Fault::ResetAfter) => {
                drop(forward.await);
                Err(io::ErrorKind::ConnectionReset.into())
            }
            Some(Fault::HangAfter) => {
                drop(forward.await);
                std::future::pending().await
            }
        }
    }
}

/// A reply that reads as a Kubernetes `Status` and as a Google error.
fn refusal(code: u16) -> Response {
    let message = "injected by the fault proxy";
    let body = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message,
        "error": {"code": code, "message": message},
    });
    (StatusCode::from_u16(code).expect("an HTTP status"), axum::Json(body)).into_response()
}
