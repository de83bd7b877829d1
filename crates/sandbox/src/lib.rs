//! The GKE On-Prem emulator, local control planes and simulated nodes.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

pub mod control_plane;
mod error;
pub mod gke;
pub mod install;
mod private_files;
pub mod simulator;
mod upstream;

pub use error::Error;
pub use upstream::Upstream;
