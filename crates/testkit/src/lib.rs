//! Real control planes and fault injection for the tests.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
