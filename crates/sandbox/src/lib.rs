//! The GKE On-Prem emulator, local control planes and simulated nodes.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

pub mod gke;
