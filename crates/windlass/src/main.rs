//! Runs on-premises Kubernetes from the cluster to the objects inside it.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

fn main() {}
