//! Joins files, providers and the store: one function per verb.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
