//! The place of a stack, and all that its expressions may know of the machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use windlass_model::Problem;

use crate::{Budget, Extent, Input};

/// Gives the text of a file by its path from the stack's folder, for `file()`.
pub type ReadFile = Arc<dyn Fn(&str) -> Result<String, Problem> + Send + Sync>;

/// Gives a secret by its vault and its key, for `vault.get()`. It may add warnings.
pub type ReadSecret = Arc<dyn Fn(&str, &str, &mut Vec<Problem>) -> Result<String, Problem> + Send + Sync>;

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
    /// What `vault.get()` calls.
    pub read_secret: ReadSecret,
    /// The address of each repository that was fetched, by the folder of its files.
    pub repositories: Arc<RwLock<BTreeMap<PathBuf, String>>>,
}

impl Root {
    /// A path as the user would name it.
    pub fn name(&self, path: &Path) -> String {
        self.name_from(&self.current, path)
    }

    /// A path from the stack's folder, which is the same wherever the command is run.
    pub fn within(&self, path: &Path) -> String {
        self.name_from(&self.folder, path)
    }

    /// A fetched file goes by its repository, since its place in the cache changes with every commit.
    fn name_from(&self, folder: &Path, path: &Path) -> String {
        let repositories = self.repositories.read();
        let fetched = repositories.iter().find_map(|(files, address)| Some((address, path.strip_prefix(files).ok()?)));
        match (fetched, path.strip_prefix(folder).unwrap_or(path).to_string_lossy()) {
            (Some((address, inner)), _) if inner.as_os_str().is_empty() => address.clone(),
            (Some((address, inner)), _) => format!("{address}//{}", inner.display()),
            (None, name) if name.is_empty() => ".".into(),
            (None, name) => name.into(),
        }
    }

    /// Notes where a repository's files are.
    pub fn add_repository(&self, files: &Path, address: String) {
        self.repositories.write().insert(files.to_owned(), address);
    }

    /// The folder of the fetched repository that a path lies in.
    pub fn repository_of(&self, path: &Path) -> Option<PathBuf> {
        self.repositories.read().keys().find(|files| path.starts_with(files)).cloned()
    }
}
