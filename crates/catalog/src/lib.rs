//! API descriptions: operations, schemas, checks and requests.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
