//! Connects to a Kubernetes API server the way kubectl does.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
