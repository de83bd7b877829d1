//! Turns files into desired resources that remember where they were written.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
