//! swamp's definitions, vaults and workflows.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
