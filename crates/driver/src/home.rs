//! Where windlass keeps its own files.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use windlass_model::Problem;

/// The folders for state, caches and the sandbox. None is created until something is put in it.
#[derive(Clone, Debug)]
pub struct Home {
    data: PathBuf,
    cache: PathBuf,
}

impl Home {
    /// The folder in `WINDLASS_HOME`, or else the platform's directories.
    pub fn find() -> Result<Self, Problem> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Problem::error(format!("cannot find a folder for windlass's state: {cause}"))
                .hint("set WINDLASS_HOME to one")
        };
        if let Some(home) = std::env::var_os("WINDLASS_HOME").filter(|home| !home.is_empty()) {
            let data = std::path::absolute(home).map_err(|error| unusable(&error))?;
            return Ok(Self { cache: data.join("cache"), data });
        }
        let platform = etcetera::choose_base_strategy().map_err(|error| unusable(&error))?;
        Ok(Self { data: platform.data_dir().join("windlass"), cache: platform.cache_dir().join("windlass") })
    }

    /// For what must be kept: the store and added API descriptions.
    pub fn data(&self) -> &Path {
        &self.data
    }

    /// For what can be fetched again.
    pub fn cache(&self) -> &Path {
        &self.cache
    }

    /// For the sandbox's own state.
    pub fn sandbox(&self) -> PathBuf {
        self.data.join("sandbox")
    }

    /// The default store. The sandbox has one of its own, so that rehearsals stay out of real history.
    pub(crate) fn store_file(&self, sandbox: bool) -> PathBuf {
        if sandbox { self.sandbox().join("history.db") } else { self.data.join("state.db") }
    }
}
