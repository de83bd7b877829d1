//! Connect Gateway, and the one Resource Manager call that its clients need.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Uri, header};
use axum::response::Response;
use axum::routing::{any, get};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Daemon;
use super::supervisor::Supervisor;
use crate::gke::{Code, Emulator, Status, project_number};

const MEMBERSHIP: &str = "/v1/projects/{project}/locations/{location}/memberships/{id}";
/// Above the API server's own limit, so that its refusal is the one that users see.
const LARGEST_BODY: usize = 16 << 20;

pub(super) fn router(emulator: &Emulator) -> Router<Arc<Daemon>> {
    Router::new()
        .route("/v1/projects/{project}", get(project).fallback_service(emulator.router()))
        .route(MEMBERSHIP, get(generate_credentials))
        .route(&format!("{MEMBERSHIP}/{{*rest}}"), any(forward))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
}

#[derive(Deserialize)]
struct Membership {
    project: String,
    location: String,
    id: String,
}

impl Membership {
    fn name(&self) -> String {
        format!("projects/{}/locations/{}/memberships/{}", project_number(&self.project), self.location, self.id)
    }

    async fn cluster(&self, daemon: &Daemon) -> Result<Arc<Supervisor>, Status> {
        let missing = || Status::new(Code::NotFound, format!("no user cluster has the membership {}", self.name()));
        daemon.fleet.member(&self.name()).await.ok_or_else(missing)
    }
}

async fn project(Path(id): Path<String>) -> Json<Value> {
    Json(json!({"projectId": id, "projectNumber": project_number(&id), "lifecycleState": "ACTIVE"}))
}

async fn generate_credentials(
    State(daemon): State<Arc<Daemon>>,
    Path(mut membership): Path<Membership>,
    headers: HeaderMap,
) -> Result<Json<Value>, Status> {
    let id = membership.id.strip_suffix(":generateCredentials");
    membership.id = id.ok_or_else(|| Status::new(Code::Unimplemented, "the sandbox does not serve fleets"))?.to_owned();
    membership.cluster(&daemon).await?;

    // The host that the caller used, so that a proxy in front of the sandbox stays in the path.
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let root = host.map_or_else(|| daemon.url.clone(), |host| format!("http://{host}"));
    let endpoint = format!("{root}/v1/{}", membership.name());
    let name = format!("connectgateway_{}_{}_{}", membership.project, membership.location, membership.id);
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "gke-gcloud-auth-plugin"});
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": endpoint}}],
        "users": [{"name": name, "user": {"exec": plugin}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    });
    Ok(Json(json!({"endpoint": endpoint, "kubeconfig": BASE64_STANDARD.encode(kubeconfig.to_string())})))
}

async fn forward(
    State(daemon): State<Arc<Daemon>>,
    Path(membership): Path<Membership>,
    Parts { method, uri, mut headers, .. }: Parts,
    body: Bytes,
) -> Result<Response, Status> {
    let cluster = membership.cluster(&daemon).await?;
    let stream = daemon.meter.admit(is_stream(&uri))?;
    let unavailable = |reason: String| Status::new(Code::Unavailable, format!("cannot reach the cluster: {reason}"));
    let link = cluster.link().await.map_err(|failure| unavailable(failure.to_string()))?;

    let token =
        HeaderValue::try_from(format!("Bearer {}", link.token)).map_err(|error| unavailable(error.to_string()))?;
    headers.insert(header::AUTHORIZATION, token);
    headers.remove(header::HOST);
    let reply = link.server.forward(method, &target(&uri), headers, body).await;
    let reply = reply.map_err(|error| unavailable(error.to_string()))?;
    let Some(stream) = stream else { return Ok(reply) };
    // The stream's place in the quota is held for as long as its body is.
    Ok(reply.map(|body| {
        Body::from_stream(body.into_data_stream().inspect(move |_| {
            let _held = &stream;
        }))
    }))
}

/// What follows the membership, exactly as it was sent: decoding it could change the route.
fn target(uri: &Uri) -> String {
    let sent = uri.path_and_query().map_or("", |target| target.as_str());
    let prefix_segments = MEMBERSHIP.split('/').count();
    format!("/{}", sent.splitn(prefix_segments + 1, '/').nth(prefix_segments).unwrap_or_default())
}

fn is_stream(uri: &Uri) -> bool {
    let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    query.any(|(key, value)| matches!(&*key, "watch" | "follow") && !matches!(&*value, "false" | "0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_keeps_its_encoding_and_its_query() {
        let uri =
            Uri::from_static("/v1/projects/1/locations/global/memberships/m/api/v1/a%2Fb?labelSelector=x/y&watch=1");
        assert_eq!(target(&uri), "/api/v1/a%2Fb?labelSelector=x/y&watch=1");
        assert!(is_stream(&uri));
        assert!(!is_stream(&Uri::from_static("/api?watch=false&labelSelector=watch")));
    }
}
