//! Puppet Bolt's task protocol and the module generator.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod error;
mod installed;
mod module;
mod old_syntax;
mod run;
mod tasks;
mod values;

pub use module::{Engine, ModuleError, ModuleOptions, WrittenModule, write_module};
pub use old_syntax::{SyntaxError, parse as parse_old_syntax};
pub use run::{Outcome, is_task, run_task};
