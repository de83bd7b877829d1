//! HTTP with timeouts, retries, request budgets and guarded credentials.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
