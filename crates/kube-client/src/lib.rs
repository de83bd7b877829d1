//! Connects to a Kubernetes API server the way kubectl does.
//!
//! [`Target::load`] reads kubeconfigs and flags, and [`Target::connect`] makes a [`Client`]. [`Client::new`] makes one
//! from an address and settings alone. Nothing here sends a request unless it is asked to.
//!
//! An [`ApiError`] carries the server's own words, which can quote the object that was sent. A caller that sent a
//! secret must mask it before showing them.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod client;
mod config;
mod discovery;
mod error;
mod list;
mod objects;
mod openapi;
mod resource;
mod status;
mod version;
mod watch;

pub use client::Client;
pub use config::{ConfigError, ConnectOptions, Environment, Target};
pub use discovery::{Discovery, GroupFailure};
pub use error::Error;
pub use list::{List, ListOptions, Page, Pages};
pub use objects::{DeleteOptions, Deletion, FIELD_MANAGER, PatchType, Propagation, WriteOptions, Written};
pub use resource::{ApiResource, ObjectRef};
pub use status::{ApiError, Cause};
pub use version::ServerVersion;
pub use watch::{Watch, WatchEvent};
