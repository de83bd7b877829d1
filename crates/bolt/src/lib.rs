//! Puppet Bolt's task protocol and the module generator.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
