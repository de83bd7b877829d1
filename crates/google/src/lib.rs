//! The GKE On-Prem provider: credentials, operations, update masks and the service's rules.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
