//! Converts Kubernetes objects from removed API versions to their successors.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
