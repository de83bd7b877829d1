//! Everything that reaches the terminal.

mod diagnosis;
mod grouping;
pub mod history;
pub mod html;
mod log;
mod outcome;
mod plan;
mod problem;
mod progress;
mod stacks;
mod status;
pub mod swamp;
mod terminal;
mod text;
mod versions;

pub use diagnosis::diagnosis;
use grouping::{grouped, unique};
pub use html::{plan_page, status_page};
pub use outcome::*;
pub use plan::{markdown, plan};
pub use problem::report_panic;
pub use stacks::stacks;
pub use status::status;
pub use terminal::{Format, Terminal};
pub use text::{Text, Tone, count, style};
pub use versions::versions;
pub use windlass_model::quoted_for_shell;
