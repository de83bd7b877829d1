//! Serves the page, `/healthz` and `/metrics`. Every route is a GET that reads the board.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::serve::IncomingStream;
use jiff::Timestamp;
use tokio::net::TcpListener;
use windlass_model::Problem;

use super::board::Board;
use super::{metrics, page};

const USUAL_ADDRESS: &str = "127.0.0.1:8477";
const ANY_PORT: &str = "127.0.0.1:0";

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    hosts: Vec<String>,
}

struct Shared {
    board: Arc<Board>,
    hosts: Vec<String>,
    /// It keeps a browser from taking another process's page for the one that it has.
    started: Timestamp,
}

impl Server {
    /// `hosts` are the names that it answers to on loopback, beside `localhost`.
    pub async fn bind(address: Option<&str>, hosts: Vec<String>) -> Result<Self, Problem> {
        let unusable = |error| {
            Problem::error(format!("cannot listen on {}: {error}", address.unwrap_or(USUAL_ADDRESS)))
                .hint("give --listen a free address, such as 127.0.0.1:8477, or 0.0.0.0:8477 for every interface")
        };
        let listener = match TcpListener::bind(address.unwrap_or(USUAL_ADDRESS)).await {
            Err(_) if address.is_none() => TcpListener::bind(ANY_PORT).await,
            bound => bound,
        };
        let listener = listener.map_err(unusable)?;
        Ok(Self { address: listener.local_addr().map_err(unusable)?, listener, hosts })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until the process ends.
    pub(super) fn start(self, board: Arc<Board>) {
        let shared = Arc::new(Shared { board, hosts: self.hosts, started: Timestamp::now() });
        let routes = Router::new()
            .route("/", get(show_page))
            .route("/healthz", get(async || "ok\n"))
            .route("/metrics", get(show_metrics))
            .layer(middleware::from_fn_with_state(shared.clone(), guard))
            .with_state(shared);
        tokio::spawn(axum::serve(self.listener, routes.into_make_service_with_connect_info::<Arrival>()).into_future());
    }
}

/// Where a connection came in. One that `kubectl port-forward` brings is on loopback, whatever we listen on.
#[derive(Clone)]
struct Arrival {
    on_loopback: bool,
}

impl Connected<IncomingStream<'_, TcpListener>> for Arrival {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self { on_loopback: stream.io().local_addr().map_or(true, |own| own.ip().to_canonical().is_loopback()) }
    }
}

/// A web site can point its own name at 127.0.0.1, and so have a visitor's browser read the page for it.
async fn guard(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(arrival): ConnectInfo<Arrival>,
    request: Request,
    next: Next,
) -> Response {
    let named = || Authority::try_from(request.headers().get(header::HOST)?.as_bytes()).ok();
    let host = request.uri().authority().cloned().or_else(named);
    let mut response = match arrival.on_loopback && !host.is_some_and(|it| is_ours(it.host(), &shared.hosts)) {
        true => (StatusCode::FORBIDDEN, "This host name is not the agent's. --allow-host adds one.\n").into_response(),
        false => next.run(request).await,
    };
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn is_ours(host: &str, allowed: &[String]) -> bool {
    let mut names = allowed.iter().map(String::as_str).chain(["localhost"]);
    let is_own_address = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
    host.trim_matches(['[', ']']).parse().is_ok_and(is_own_address) || names.any(|it| it.eq_ignore_ascii_case(host))
}

async fn show_page(State(shared): State<Arc<Shared>>, asked: HeaderMap) -> Response {
    shared.board.viewed.notify_one();
    let state = shared.board.read();
    let tag = format!("\"{}-{}\"", shared.started.as_millisecond(), state.edition);
    let is_known = asked.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag);
    let policy = format!("{}; frame-ancestors 'none'", page::EXTRAS.policy());
    let headers = [
        (header::ETAG, tag),
        (header::CACHE_CONTROL, "no-store".to_owned()),
        (header::CONTENT_SECURITY_POLICY, policy),
    ];
    match is_known {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, Html(page::render(&state))).into_response(),
    }
}

async fn show_metrics(State(shared): State<Arc<Shared>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics::render(&shared.board.read()))
}
