//! What all the sources of one run share.

use std::path::{Path, PathBuf};

use windlass_engine::Problem;
use windlass_stack::{LoadOptions, Reading, Root, Strictness, Text};

use crate::decrypt::decrypt;
use crate::text;

pub(crate) struct Context {
    pub root: Root,
    /// The real paths of files that are known not to be resources.
    pub excluded: Vec<PathBuf>,
    /// The folder for what can be fetched or made again, if the user has one.
    cache: Option<PathBuf>,
}

impl Context {
    pub fn new(root: Root, options: &LoadOptions) -> Self {
        let excluded = options.var_files.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self { root, excluded, cache: options.cache.clone() }
    }

    pub fn cache(&self) -> Result<&Path, Problem> {
        let missing = || Problem::error("there is no folder for windlass's cache").hint("set WINDLASS_HOME to one");
        self.cache.as_deref().ok_or_else(missing)
    }

    /// A text's documents, at the cost of the run's budget.
    pub fn parse(&self, text: Result<Text, Problem>) -> Reading {
        text.map_or_else(Into::into, |text| windlass_stack::parse(text, &self.root.budget))
    }

    /// The documents of a file of variables or values, decrypted.
    pub async fn read_values(&self, path: &Path, name: &str) -> Reading {
        decrypt(self.parse(text::open(path, name)), self).await
    }

    /// The resources among a text's documents, decrypted and with Lists opened.
    pub async fn resources(&self, name: &str, parsed: Reading, strictness: Strictness) -> Reading {
        windlass_stack::resources(name, decrypt(parsed, self).await, strictness)
    }
}
