//! Converts Kubernetes objects and requests from removed API versions to their successors.
//!
//! Everything here is pure: callers say what their server serves.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod convert;
mod error;
mod route;
mod steps;
mod table;

pub use convert::{Converted, convert};
pub use error::Error;
pub use route::{Route, Successors, successors};
pub use table::{OldVersion, Successor, canonical_group, old_version, old_versions};
