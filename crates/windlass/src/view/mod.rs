//! Everything that reaches the terminal.

mod diagnosis;
mod field;
pub mod history;
mod log;
mod markdown;
mod outcome;
mod plan;
mod problem;
mod progress;
mod status;
mod terminal;
mod text;

pub use diagnosis::diagnosis;
pub use markdown::markdown;
pub use outcome::{next_steps, outcome};
pub use plan::plan;
pub use problem::report_panic;
pub use status::status;
pub use terminal::{Format, Terminal};
pub use text::{Text, count, style};
pub use windlass_engine::quoted_for_shell;
