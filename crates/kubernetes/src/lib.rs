//! The Kubernetes provider: observe, dry-run, apply, wait and prune.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

pub mod check;
pub mod readiness;
