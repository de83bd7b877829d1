//! Turns files into desired resources that remember where they were written. It calls no API.
//!
//! [`load`] finds the stack's root, reads `windlass.yaml` (`config`), gets each source's documents (`source`, `yaml`,
//! `manifest`), and expands their expressions (`template`, `expr`, `swamp`).
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod budget;
mod config;
mod discretion;
mod expr;
mod limits;
mod load;
mod manifest;
mod model;
mod root;
mod runnable;
mod source;
mod swamp;
mod template;
mod yaml;

pub use load::load;
pub use model::{ClusterEntry, Document, Extent, LoadOptions, Loaded, Stack};
pub use runnable::{Evaluated, Need, Runnable, Settings, State, find_runnable};
pub use swamp::Identity;
pub use yaml::{read_file, read_text, read_text_warning, to_yaml};

/// The file that makes a folder a stack.
pub const CONFIG_FILE: &str = "windlass.yaml";
