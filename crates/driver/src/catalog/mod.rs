//! The catalogue for people: adding descriptions, and listing, explaining and comparing what they hold.

mod added;
mod diff;
mod editor;
mod explain;
mod json_schema;
mod kinds;
mod list;
mod live;
mod side;

pub use added::{Added, add, load, remove};
pub use diff::{Difference, Differences, Direction, diff};
pub use editor::{modeline, schema, write_editor_files};
pub use explain::{Explanation, Field, KindExplanation, OperationExplanation, explain};
pub use kinds::{KindSummary, kinds};
pub use list::{OperationSummary, list};
pub use live::{Lookup, search};
