//! Flags that several commands share.

mod files;
mod globals;
mod lookup;
mod review;
mod run;

pub use files::{FileFlags, VariableFlags, assignment};
pub use globals::Globals;
pub use lookup::LookupFlags;
pub use review::ReviewFlags;
pub use run::*;
