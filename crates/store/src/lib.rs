//! Runs, the journal, recorded states and locks, in SQLite or PostgreSQL.
//!
//! The store keeps what it is given, so callers mask secrets first.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod clusters;
mod connection;
mod encoding;
mod error;
mod history;
mod journal;
mod location;
mod lock;
mod migrate;
mod postgres;
mod run;
mod states;

pub use connection::Store;
pub use error::Error;
pub use history::{Run, RunStatus};
pub use location::Location;
pub use lock::{Attempt, Lock};
pub use run::{Ending, NewRun, OpenRun};
pub use states::State;
