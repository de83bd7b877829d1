//! Everything that reaches the terminal.

mod diagnosis;
mod field;
pub mod history;
pub mod html;
mod log;
mod markdown;
mod outcome;
mod plan;
mod problem;
mod progress;
pub mod stacks;
mod status;
pub mod swamp;
mod terminal;
mod text;
pub mod versions;

pub use diagnosis::diagnosis;
pub use markdown::markdown;
pub use outcome::*;
pub use plan::plan;
pub use problem::report_panic;
pub use status::status;
pub use terminal::{Format, Terminal};
pub use text::{Text, count, style};
pub use windlass_model::quoted_for_shell;
