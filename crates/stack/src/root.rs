//! The place of a stack, and all that its expressions may know of the machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use windlass_engine::Problem;

use crate::{Budget, Extent, Input};

/// Gives the text of a file by its path from the stack's folder, for `file()`.
pub type ReadFile = Arc<dyn Fn(&str) -> Result<String, Problem> + Send + Sync>;

/// A stack's folder, and the part of it that the user asked for.
#[derive(Clone)]
pub struct Root {
    /// The folder of `windlass.yaml`, or else the one that is read.
    pub folder: PathBuf,
    /// Its `windlass.yaml`.
    pub config: Option<PathBuf>,
    /// The absolute path that was asked for, or nothing for standard input.
    pub asked: Option<PathBuf>,
    /// How much of the stack that is.
    pub extent: Extent,
    /// What is read if the stack lists no `sources`.
    pub default_input: Input,
    /// Shared by everything that is read for this stack.
    pub budget: Arc<Budget>,
    /// The folder from which messages name files.
    pub current: PathBuf,
    /// What `env` holds.
    pub environment: Arc<BTreeMap<String, String>>,
    /// What `file()` calls.
    pub read_file: ReadFile,
}

impl Root {
    /// A path as the user would name it.
    pub fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.current).unwrap_or(path).to_string_lossy() {
            name if name.is_empty() => ".".into(),
            name => name.into(),
        }
    }

    /// A path from the stack's folder, which is the same wherever the command is run.
    pub fn within(&self, path: &Path) -> String {
        match path.strip_prefix(&self.folder).unwrap_or(path).to_string_lossy() {
            name if name.is_empty() => ".".into(),
            name => name.into(),
        }
    }
}
