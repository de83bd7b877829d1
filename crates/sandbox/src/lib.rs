//! The GKE On-Prem emulator, local control planes and simulated nodes.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

pub mod control_plane;
pub mod daemon;
mod error;
mod fingerprint;
pub mod gke;
mod handle;
mod home;
pub mod install;
mod private_files;
mod protocol;
pub mod simulator;
mod upstream;

pub use error::Error;
pub use handle::{Google, Sandbox, Setup};
pub use home::{Quota, SandboxSettings};
pub use protocol::{Cluster, ClusterState, DEFAULT_CLUSTER, Status};
pub use upstream::Upstream;
