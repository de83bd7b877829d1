//! Addresses, marked values, the dependency graph, the planner and the executor.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
