//! The GKE On-Prem provider: credentials, operations, update masks and the service's rules.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod access;
mod address;
mod check;
mod client;
mod conformance;
mod credentials;
mod delta;
mod document;
pub mod effects;
mod error;
mod export;
mod gateway;
mod job;
mod kind;
mod live;
mod machines;
mod marks;
mod merge;
mod methods;
mod name;
mod operation;
mod provider;
mod requests;
mod spec;
mod support;
mod update;
mod upgrade;
mod version;

pub use access::Obstacle;
pub use address::{cluster_of, version_field};
pub use check::{check, check_planned};
pub use client::{Client, ClientSettings};
pub use credentials::Credentials;
pub use document::{bare_document, identify, implied_dependencies};
pub use error::ApiError;
pub use export::Exported;
pub use gateway::Gateway;
pub use kind::{GROUP, is_kind};
pub use live::secret_parts;
pub use methods::{Invocation, LOCATION, Method, Reply, full_name};
pub use name::Defaults;
pub use operation::{OnProgress, OperationProgress};
pub use provider::{OnPrem, OnPremSettings};
