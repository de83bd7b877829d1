//! The API server that Helm is pointed at, on loopback and for one render.
//!
//! It gives Helm the version and the APIs that the chart is to see, and passes reads on to the cluster. So Helm needs no
//! credentials and can write nothing, a cluster need not exist yet, and we learn what the chart looked up.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use ring::rand::{SystemRandom, generate};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::cluster::Cluster;
use super::object::sha256;
use super::secrecy::disguise_secrets;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// A path that Helm asked for, and what the cluster has there.
pub(super) type Read = (String, Option<Value>);

/// The server, which stops when this is dropped.
pub(super) struct StandIn {
    /// Private, for the kubeconfig and for what Helm would cache under the user's home.
    pub folder: TempDir,
    shared: Arc<Shared>,
    _server: JoinSet<std::io::Result<()>>,
}

struct Shared {
    cluster: Cluster,
    /// The start of every path. Other users of the machine cannot guess it, and Helm sends no token over plain HTTP.
    prefix: String,
    disguises_secrets: bool,
    reads: Mutex<Vec<Read>>,
}

impl StandIn {
    pub async fn start(cluster: &Cluster, disguises_secrets: bool) -> std::io::Result<Self> {
        let random: [u8; 32] =
            generate(&SystemRandom::new()).map_err(|_| std::io::Error::other("no random numbers"))?.expose();
        let prefix = format!("/{}", sha256([&random[..]]));
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", 0)).await?;
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "site",
            "clusters": [{"name": "site", "cluster": {"server": format!("http://{}{prefix}", listener.local_addr()?)}}],
            "contexts": [{"name": "site", "context": {"cluster": "site"}}],
        });
        let shared = Arc::new(Shared { cluster: cluster.clone(), prefix, disguises_secrets, reads: Mutex::default() });
        let router = axum::Router::new().fallback_service(axum::routing::get(answer).with_state(shared.clone()));
        let server = JoinSet::from_iter([axum::serve(listener, router).into_future()]);
        let this = Self { folder: super::private_folder()?, shared, _server: server };
        std::fs::write(this.kubeconfig(), kubeconfig.to_string())?;
        Ok(this)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// The objects and lists that were asked for.
    pub fn into_reads(self) -> Vec<Read> {
        std::mem::take(&mut self.shared.reads.lock())
    }
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap) -> Response {
    let Some(path) = uri.path().strip_prefix(&shared.prefix) else { return failure(404, "not found") };
    let capabilities = &shared.cluster.capabilities;
    let accept = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["version"] => Json(capabilities.version_info()).into_response(),
        [root @ ("api" | "apis")] if accept.contains(AGGREGATED) => {
            ([(header::CONTENT_TYPE, AGGREGATED)], capabilities.groups(root == "api").to_string()).into_response()
        }
        ["api", "v1"] => Json(capabilities.resources("v1")).into_response(),
        ["apis", group, version] => Json(capabilities.resources(&format!("{group}/{version}"))).into_response(),
        ["api", "v1", _, ..] | ["apis", _, _, _, ..] => match shared.cluster.get(path).await {
            Ok(found) => {
                shared.reads.lock().push((path.to_owned(), found.clone()));
                let found = found.map(|found| if shared.disguises_secrets { disguise_secrets(found) } else { found });
                found.map_or_else(|| failure(404, "not found"), |found| Json(found).into_response())
            }
            // Never "not found", on which a chart would make up a new password.
            Err(error) => failure(403, &error.to_string()),
        },
        _ => failure(404, "not found"),
    }
}

fn failure(code: u16, message: &str) -> Response {
    let reason = if code == 404 { "NotFound" } else { "Forbidden" };
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message});
    (StatusCode::from_u16(code).unwrap_or(StatusCode::FORBIDDEN), Json(status)).into_response()
}
