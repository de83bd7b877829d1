//! The emulator over HTTP.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::Method;
use axum::http::header::AUTHORIZATION;
use axum::{Json, Router};
use ring::digest::{SHA256, digest};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::call::Call;
use super::service::Service;
use super::status::{Code, Status};
use super::{Alternative, Error, name};

const LARGEST_BODY: usize = 1 << 20;

/// The emulator on a loopback port. It stops listening when dropped.
pub struct Server {
    address: SocketAddr,
    task: JoinSet<std::io::Result<()>>,
}

impl Server {
    pub(super) async fn bind(address: SocketAddr, router: Router) -> Result<Self, Error> {
        if !address.ip().is_loopback() {
            return Err(Error::NotLoopback(address));
        }
        let cannot_listen = |cause| Error::Listen { address, cause };
        let listener = TcpListener::bind(address).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let router = router.fallback(|| async { Status::new(Code::NotFound, "the API is served under /v1/") });
        let mut task = JoinSet::new();
        task.spawn(async { axum::serve(listener, router).await });
        Ok(Self { address, task })
    }

    /// The root URL, with no trailing slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until the returned future is dropped.
    pub async fn wait(mut self) {
        self.task.join_next().await;
    }
}

pub(super) fn router(service: Arc<Service>) -> Router {
    Router::new().route("/v1/{*path}", axum::routing::any(respond)).with_state(service)
}

async fn respond(State(service): State<Arc<Service>>, request: Request) -> Result<Json<Value>, Status> {
    let (head, body) = request.into_parts();
    if let Some(expected) = &service.settings.token {
        let given = head.headers.get(AUTHORIZATION).and_then(|header| header.as_bytes().strip_prefix(b"Bearer "));
        // Comparing digests keeps the time taken from telling anything about the token.
        if given.is_none_or(|given| digest(&SHA256, given).as_ref() != digest(&SHA256, expected.as_bytes()).as_ref()) {
            return Err(Status::new(Code::Unauthenticated, "the request has no valid access token"));
        }
    }
    let body = axum::body::to_bytes(body, LARGEST_BODY).await;
    let body = body.map_err(|error| Status::invalid("body", format!("{error}; the limit is {LARGEST_BODY} bytes")))?;
    if head.method == Method::POST && is_project_permission_test(head.uri.path()) {
        // The caller has every permission, so the answer is the question.
        return serde_json::from_slice(&body).map(Json).map_err(|error| Status::invalid("body", error.to_string()));
    }
    if matches!(head.uri.path().split('/').collect::<Vec<_>>()[..], ["", "v1", "projects", _, "services", _]) {
        // Service Usage's method, by which a client learns whether an API is enabled.
        return Ok(Json(serde_json::json!({"state": "ENABLED"})));
    }
    let call = Call::parse(&head.method, &head.uri, &body, service.settings.operation_time)?;
    let project_numbers = service.settings.project_numbers;
    let is_terse = service.settings.alternatives.contains(&Alternative::TerseErrors);
    let answered = tokio::task::spawn_blocking(move || service.answer(call)).await;
    let answer = answered.map_err(|error| Status::new(Code::Internal, error.to_string()))?;
    let mut reply = answer.map_err(|status| if is_terse { status.terse() } else { status })?;
    if project_numbers {
        name::use_project_numbers(&mut reply);
    }
    Ok(Json(reply))
}

/// Resource Manager's method, by which a client learns its rights in a project.
fn is_project_permission_test(path: &str) -> bool {
    path.strip_prefix("/v1/projects/").is_some_and(|rest| rest.ends_with(":testIamPermissions") && !rest.contains('/'))
}
