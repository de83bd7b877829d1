//! Bounds on one file or document, each far above real use. `docs/limits.md` and `docs/expressions.md` state them.
//! Those on a whole run are in [`crate::budget`].

pub(crate) use windlass_input::{FILE_BYTES, MIB};

/// Documents in one file.
pub(crate) const DOCUMENTS: usize = 100_000;
/// Maps and lists inside each other. Below the 128 that JSON readers allow, so that a stored body can be read again.
pub(crate) const NESTING: usize = 100;
/// Keys and values in one document.
pub(crate) const DOCUMENT_VALUES: usize = 500_000;
/// Keys and values that anchors and aliases copy in one file.
pub(crate) const COPIED_VALUES: usize = 250_000;
/// Bytes of text that anchors and aliases copy in one file.
pub(crate) const COPIED_BYTES: usize = 32 * MIB;
/// Problems reported for one file.
pub(crate) const PROBLEMS_PER_FILE: usize = 100;

/// Bytes between `${{` and `}}`.
pub(crate) const EXPRESSION_BYTES: usize = 4096;
/// Operations inside each other in one expression.
pub(crate) const EXPRESSION_DEPTH: usize = 48;
/// The work of one document's expressions: a unit for each byte of text made, and [`STEP_COST`] for each step or value.
pub(crate) const EXPRESSION_COST: usize = 16 * MIB;
pub(crate) const STEP_COST: usize = 64;
/// For what takes far longer than a step: parsing an expression, compiling a pattern, or reading a resource.
pub(crate) const SLOW_STEP_COST: usize = 4096;
/// Keys of a map that a misspelt one is compared with.
pub(crate) const SUGGESTED_KEYS: usize = 1000;
