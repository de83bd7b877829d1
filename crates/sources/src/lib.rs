//! Everything that gets a stack's text: files, commands and the programs behind them. What the text means is for the
//! `stack` crate to say.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

pub mod blocking;
mod cache;
mod chart;
mod command;
mod confinement;
mod context;
mod decrypt;
mod fetched;
mod files;
mod import;
mod kustomize;
mod load;
mod lock;
mod pin;
mod process;
mod programs;
mod remote;
mod root;
mod sops;
mod stray;
mod text;
mod walk;

pub use chart::Cluster;
use context::Context;
pub use import::{Imported, import};
pub use load::{Unrendered, find_runnable, load, read};
pub use lock::{Pin, Request};
pub use pin::lock;
pub use remote::{Branch, Checkout, Locked, Update};
pub use text::read_file;
