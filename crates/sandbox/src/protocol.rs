//! What commands and the background process say to each other.

use std::path::PathBuf;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};

use crate::{Error, SandboxSettings};

pub(crate) const STATUS: &str = "/sandbox/v1/status";
pub(crate) const OPEN: &str = "/sandbox/v1/open";
pub(crate) const STOP: &str = "/sandbox/v1/stop";

/// The standalone cluster that plain manifests go to.
pub const DEFAULT_CLUSTER: &str = "default";

/// Which cluster to wait for.
#[derive(Serialize, Deserialize)]
pub(crate) enum Open {
    /// The standalone cluster of this name, which is created if need be.
    Standalone(String),
    /// The cluster with this name or full name.
    Existing(String),
    /// `default` if it exists, or else the first cluster, or else a new `default`.
    Any,
}

/// A running sandbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// The id of the background process.
    pub pid: u32,
    /// The root URL of its Google APIs.
    pub endpoint: String,
    /// How it behaves.
    pub settings: SandboxSettings,
    /// Requests to Connect Gateway since the process started.
    pub gateway_requests: u64,
    /// How many of those were over the quota.
    pub gateway_refusals: u64,
    /// Its clusters, in order of name.
    pub clusters: Vec<Cluster>,
}

/// One of the sandbox's control planes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cluster {
    /// A user cluster's id, or a standalone cluster's name. It is also the context in `kubeconfig`.
    pub name: String,
    /// A user cluster's resource name, or `contexts/NAME`.
    pub full_name: String,
    /// Whether it works.
    pub state: ClusterState,
    /// The API server's URL, while it answers.
    pub server: Option<String>,
    /// A kubeconfig file that leads straight to the API server, with every right.
    pub kubeconfig: PathBuf,
    /// The number of simulated Nodes.
    pub nodes: usize,
}

/// Whether a cluster works.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClusterState {
    /// Its programs are starting, or its Nodes are changing.
    Starting,
    /// It works.
    Running,
    /// It does not, for this reason. The sandbox keeps trying.
    Failed(String),
}

/// An error on its way from the background process to a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ErrorReply {
    pub message: String,
    pub hint: Option<String>,
}

impl From<Error> for ErrorReply {
    fn from(error: Error) -> Self {
        Self { message: error.to_string(), hint: error.hint() }
    }
}

impl From<ErrorReply> for Error {
    fn from(ErrorReply { message, hint }: ErrorReply) -> Self {
        Self::Failed { message, hint }
    }
}

impl std::fmt::Display for ErrorReply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(formatter, "; {hint}"))
    }
}

impl IntoResponse for ErrorReply {
    fn into_response(self) -> Response {
        (StatusCode::CONFLICT, Json(self)).into_response()
    }
}
