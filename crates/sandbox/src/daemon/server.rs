//! The background process's routes, all behind its one token.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use ring::digest::{SHA256, digest};

use super::{Daemon, gateway};
use crate::gke::{self, Code, Emulator};
use crate::protocol::{self, ErrorReply, Open};
use crate::{Cluster, Status};

pub(super) fn router(daemon: Arc<Daemon>, emulator: &Emulator) -> Router {
    let not_found = async || gke::Status::new(Code::NotFound, "the sandbox does not serve this API");
    gateway::router(emulator)
        .route(protocol::STATUS, get(status))
        .route(protocol::OPEN, post(open))
        .route(protocol::STOP, post(async |State(daemon): State<Arc<Daemon>>| daemon.stop.notify_one()))
        .fallback_service(emulator.router().fallback(not_found))
        .layer(middleware::from_fn_with_state(daemon.clone(), authenticate))
        .with_state(daemon)
}

async fn authenticate(
    State(daemon): State<Arc<Daemon>>,
    request: Request,
    next: Next,
) -> Result<Response, gke::Status> {
    let given = request.headers().get(AUTHORIZATION).and_then(|header| header.as_bytes().strip_prefix(b"Bearer "));
    // Digests are compared, so that timing reveals nothing of the token.
    if digest(&SHA256, given.unwrap_or_default()).as_ref() != digest(&SHA256, daemon.token.as_bytes()).as_ref() {
        let message = "the sandbox accepts only its own access token, which `windlass sandbox env` exports";
        return Err(gke::Status::new(Code::Unauthenticated, message));
    }
    Ok(next.run(request).await)
}

async fn status(State(daemon): State<Arc<Daemon>>) -> Json<Status> {
    let (gateway_requests, gateway_refusals) = daemon.meter.counts();
    Json(Status {
        pid: std::process::id(),
        endpoint: daemon.url.clone(),
        settings: daemon.settings,
        gateway_requests,
        gateway_refusals,
        clusters: daemon.fleet.describe().await,
    })
}

async fn open(State(daemon): State<Arc<Daemon>>, Json(which): Json<Open>) -> Result<Json<Cluster>, ErrorReply> {
    let supervisor = daemon.fleet.find(which).await?;
    supervisor.link().await?;
    Ok(Json(supervisor.describe()))
}
