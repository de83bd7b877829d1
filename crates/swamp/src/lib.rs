//! swamp's definitions, vaults and workflows. It makes no request: `driver` runs the methods.
//!
//! A `definition` becomes a resource of a stack, or a `runnable` for one method. A `vault` gives secrets to any
//! expression. A `workflow` chains methods.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod definition;
mod files;
mod inputs;
mod repository;
mod runnable;
mod vault;
pub mod workflow;

pub use definition::{Definition, Direct, Identity, convert};
pub use files::{MARKER_FILE, new_uuid, read_value, repository_folder, uuid_of};
pub use inputs::{Input, Schema, map};
pub use repository::Repository;
pub use runnable::{DefinitionSettings, Evaluated, Need, Rehearsal, Runnable, State};
pub use vault::{LOCAL_ENCRYPTION, Vault, Vaults};
