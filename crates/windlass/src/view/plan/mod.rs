//! A plan for people to read. [`Outline`] decides what is said; `terminal`, `markdown` and `html::plan` draw it.

mod crd;
pub(super) mod effects;
pub(super) mod entry;
mod essentials;
pub(super) mod field;
mod labels;
pub(super) mod line;
mod markdown;
pub(super) mod outline;
pub(super) mod places;
#[cfg(test)]
pub(super) mod samples;
mod terminal;
#[cfg(test)]
mod tests;

pub use markdown::markdown;
pub(super) use outline::{DONE_WORDS, Outline, TO_DO_WORDS, counts};
pub use terminal::plan;
pub(super) use terminal::{changes, heading};
