//! What a source reads, and what comes of it.

mod gap;

use std::path::PathBuf;
use std::time::Duration;

pub use self::gap::Gap;
use crate::root::Root;
use crate::yaml::Reading;

/// How long a command may run, unless its source has a `timeout`.
pub const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

/// Where a source's text comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Input {
    /// A file or a folder.
    Path(PathBuf),
    /// A program with its arguments, and how long it may run.
    Command(Vec<String>, Duration),
    /// Standard input.
    Stdin,
}

/// The resources of one file or one command, with Lists already opened.
#[derive(Clone, Default)]
pub struct Batch {
    /// The resources, and what is wrong.
    pub reading: Reading,
    /// Whether it lies in the path that the user gave.
    pub selected: bool,
    /// The file, or the folder of a kustomization.
    pub path: Option<PathBuf>,
    /// For a file that gave no resource, what it has instead.
    pub gap: Option<Gap>,
}

impl Input {
    /// What the stack calls it, the same on any machine. A command's later arguments may hold passwords.
    pub fn name(&self, root: &Root) -> String {
        match self {
            Self::Path(path) => root.within(path),
            Self::Command(arguments, _) => arguments.first().cloned().unwrap_or_default(),
            Self::Stdin => "-".into(),
        }
    }
}
