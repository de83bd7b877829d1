//! Holds a stack that `serve` follows to its [`Confinement`].
//!
//! No link may lead out of the folder, which is checked once. After that it is enough to check each path that the files name.

use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;
use windlass_model::Problem;
use windlass_stack::Confinement;

use crate::Context;

impl Context {
    /// Refuses a path outside the stack's bounds, in the same words whether or not there is anything at it.
    pub fn admit(&self, path: &Path) -> Result<(), Problem> {
        let Some(Confinement { folder, .. }) = &self.confinement else { return Ok(()) };
        let is_inside = |path: &Path| path.starts_with(folder) || self.root.repository_of(path).is_some();
        // `..` after a link goes up from where the link leads, but kustomize takes it out first.
        let real = path.ancestors().find_map(|above| above.canonicalize().ok());
        if is_inside(&clean(path)) && real.is_some_and(|real| is_inside(&real)) {
            return Ok(());
        }
        Err(outside(format!("`{}` is", self.root.name(path))))
    }

    /// The same for a git address, which may be a folder of this machine.
    pub fn admit_repository(&self, url: &str) -> Result<(), Problem> {
        let has_host =
            url.split_once(':').is_some_and(|(start, _)| !start.contains('/') && !start.eq_ignore_ascii_case("file"));
        // A repository inside the folder could name another's objects as its own.
        if has_host || self.confinement.is_none() { Ok(()) } else { Err(outside(format!("the repository `{url}` is"))) }
    }

    /// Refuses to run what the files choose.
    pub fn admit_command(&self, what: &str) -> Result<(), Problem> {
        match &self.confinement {
            Some(bounds) if !bounds.allow_commands => {
                Err(Problem::error(format!("{what} is not run, as `serve` has no --allow-commands"))
                    .hint("pass that flag only if all who can change these files may run programs on this machine"))
            }
            _ => Ok(()),
        }
    }

    /// Checks the stack's own place, and every link in its bounds.
    pub fn check_bounds(&self) -> Result<(), Problem> {
        let Some(Confinement { folder, .. }) = &self.confinement else { return Ok(()) };
        self.admit(self.root.config.as_ref().unwrap_or(&self.root.folder))?;
        for entry in WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry.map_err(Problem::error)?;
            if entry.path_is_symlink() && entry.path().canonicalize().is_ok_and(|real| !real.starts_with(folder)) {
                return Err(outside(format!("the link `{}` leads", self.root.name(entry.path()))));
            }
        }
        Ok(())
    }
}

fn outside(subject: String) -> Problem {
    Problem::error(format!("{subject} outside the files that `serve` follows"))
        .hint("keep it in the same repository or folder")
}

/// Without `.` and `..`.
pub(crate) fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = cleaned.pop() } else { cleaned.push(part) }
    }
    cleaned
}
