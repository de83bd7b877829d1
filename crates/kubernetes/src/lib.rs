//! The Kubernetes provider: observe, dry-run, apply, wait and prune.
//!
//! A run has three stages. [`Cluster::survey`] lists what the stack owns, and gives a value that can `observe`, which
//! compares the files with that. Locking it gives the one that can `write`. The functions beside them need no connection.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod annotations;
mod basis;
pub mod check;
mod cluster;
mod desired;
pub mod effects;
pub mod export;
mod field_set;
mod fuzzing;
mod helm_record;
mod hooks;
mod identify;
mod ignore;
mod inspect;
mod inventory;
mod json;
mod kinds;
mod lock;
mod marks;
mod metadata;
mod normalise;
mod observe;
mod order;
mod prune;
mod readiness;
mod record;
mod rejection;
pub mod revision;
mod secrecy;
pub mod stacks;
mod survey;
mod surveyed;
mod write;

pub use annotations::{RESTART_DIGEST, check_annotations};
pub use cluster::{Cluster, ClusterSettings};
pub use fuzzing::read_marks;
pub use hooks::{first_install, is_hook, release_order, skipped_hook, tasks_of};
pub use identify::identify;
pub use order::{implied_dependencies, step};
pub use readiness::{HealthCondition, HealthRule};
