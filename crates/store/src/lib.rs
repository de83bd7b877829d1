//! Runs, the journal, recorded states and locks, in SQLite or PostgreSQL.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
