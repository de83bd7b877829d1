//! An emulator of the GKE On-Prem REST API.
//!
//! Routes and schemas come from the catalogue, and what the description leaves out is the table in `kinds`. A request
//! goes from `server` through `call` to one of `methods`, which works on the plain data in `state`. A method that
//! starts an operation decides its outcome at once; `service` ends it when its time is up.

mod addresses;
mod alternative;
mod call;
mod completion;
mod defaults;
mod fields;
mod filter;
mod kinds;
mod mask;
mod message;
mod methods;
mod name;
mod operation;
mod paging;
mod preflight;
mod rehearsal;
mod resource;
mod server;
mod service;
mod snapshot;
mod state;
mod status;
mod validation;
mod versions;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use tokio::sync::watch;

pub use alternative::Alternative;
pub use name::project_number;
pub use resource::ClusterState;
pub use server::Server;
use service::Service;
pub use snapshot::{AddressPool, Machine, NodePool, Taint, UserCluster};
pub use status::{Code, Status};

/// How an [`Emulator`] behaves.
#[derive(Clone, Default)]
pub struct EmulatorSettings {
    /// How long an operation takes.
    pub operation_time: Duration,
    /// The only bearer token that is accepted. With `None`, every request is.
    pub token: Option<String>,
    /// Where the state is read from, and saved on each change.
    pub state_file: Option<PathBuf>,
    /// Whether replies name a project by its number, as the real service may.
    pub project_numbers: bool,
    /// The guesses that go the other way, for tests of a client.
    pub alternatives: Vec<Alternative>,
    /// What stands behind the user clusters, if anything does.
    pub provisioner: Option<Arc<dyn Provisioner>>,
}

/// Runs what a user cluster stands for. An operation on a user cluster or a pool does not end before its call has.
///
/// A call is repeated when the emulator restarts in the middle of an operation. An error fails the operation.
pub trait Provisioner: Send + Sync {
    /// Brings the control plane and the Nodes in line with `cluster`.
    fn provision(&self, cluster: UserCluster) -> BoxFuture<'_, Result<(), String>>;

    /// Removes all that belongs to the cluster with this `uid`.
    fn retire(&self, uid: String) -> BoxFuture<'_, Result<(), String>>;
}

/// A request that changed something. One that was refused, or that only validated, is not one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AcceptedWrite {
    /// The Discovery id, such as `gkeonprem.projects.locations.vmwareClusters.create`.
    pub method: String,
    /// The full name of what was written.
    pub target: String,
    /// The name of the operation that it started.
    pub operation: Option<String>,
}

/// Why the emulator cannot run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The state file cannot be read.
    #[error("cannot read the emulator's state in {path}: {reason}; remove the file to start with no clusters")]
    UnreadableState {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The state file has a format that this release does not know.
    #[error("the emulator's state in {path} is from a newer windlass (format {format}); upgrade, or remove the file")]
    NewerState {
        /// The file.
        path: PathBuf,
        /// Its format version.
        format: u32,
    },
    /// The address could be reached from another machine.
    #[error("the emulator listens on loopback only, and {0} is not loopback; use an address such as 127.0.0.1:0")]
    NotLoopback(SocketAddr),
    /// The address cannot be listened on.
    #[error("cannot listen on {address}: {cause}; choose another port, or port 0 for any free one")]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// The system's answer.
        cause: io::Error,
    },
}

/// A running emulator. Its clones share one state, and operations stop advancing when the last is dropped.
#[derive(Clone)]
pub struct Emulator(Arc<Service>);

impl Emulator {
    /// Loads the saved state, if there is any, and resumes its operations. Must be called within a Tokio runtime.
    pub fn start(settings: EmulatorSettings) -> Result<Self, Error> {
        Service::start(settings).map(Self)
    }

    /// The whole API, as the one route `/v1/{*path}`.
    pub fn router(&self) -> axum::Router {
        server::router(self.0.clone())
    }

    /// Serves the API alone on a loopback address.
    pub async fn serve(&self, address: SocketAddr) -> Result<Server, Error> {
        Server::bind(address, self.router()).await
    }

    /// The user clusters that have machines, in order of name.
    pub fn user_clusters(&self) -> Vec<UserCluster> {
        snapshot::user_clusters(&self.0.state())
    }

    /// Fires after each change of state.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes()
    }

    /// The writes accepted since [`Emulator::start`], oldest first.
    pub fn writes(&self) -> Vec<AcceptedWrite> {
        self.0.writes()
    }
}
