//! Everything that gets a stack's text: files, commands and the programs behind them. What the text means is for the
//! `stack` crate to say.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

pub mod blocking;
mod command;
mod context;
mod decrypt;
mod files;
mod import;
mod kustomize;
mod load;
#[allow(dead_code)]
mod process;
#[allow(dead_code)]
mod programs;
mod root;
mod stray;
mod text;
mod walk;

use context::Context;
pub use import::{Imported, import};
pub use load::{find_runnable, load};
pub use text::read_file;
