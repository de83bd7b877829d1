//! The bounds on a stack whose files are not the user's own.

use std::path::PathBuf;

/// What a stack's files may make windlass read and run.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// No file outside this folder is read.
    pub folder: PathBuf,
    /// The environment variables that expressions see.
    pub variables: Vec<String>,
    /// Whether a source's `command` is run.
    pub allow_commands: bool,
}
