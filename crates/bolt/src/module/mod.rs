//! Writes the Bolt module: one executable, and a file of metadata for each task.

mod folder;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};
use serde_json::json;
use windlass_model::Problem;

use self::folder::Folder;
use crate::installed;
use crate::tasks::{self, Task};

/// What to write.
#[derive(Clone, Debug)]
pub struct ModuleOptions {
    /// The module's name.
    pub name: String,
    /// Whether to add a task for each current operation that the original module lacks.
    pub all: bool,
    /// Globs, of which an operation's task must match one. With none, every task is written.
    pub only: Vec<String>,
    /// What the tasks run.
    pub engine: Engine,
}

/// The windlass that a module's tasks run.
#[derive(Clone, Debug)]
pub enum Engine {
    /// A copy of this executable, which Bolt uploads for each task.
    Embedded(PathBuf),
    /// The target's own, at an absolute path or by its name on `PATH`.
    Installed(String),
}

/// What was done.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct WrittenModule {
    /// How many tasks were written.
    pub tasks: usize,
    /// How many files of earlier tasks were removed.
    pub removed: usize,
}

/// Why the module was not written.
#[derive(Debug, thiserror::Error)]
pub enum ModuleError {
    /// Puppet would not load a module of this name.
    #[error("`{0}` cannot be a module's name")]
    Name(String),
    /// A pattern is no glob.
    #[error("--only: {0}")]
    Pattern(#[from] globset::Error),
    /// A pattern selects nothing.
    #[error("no task matches `{0}`")]
    NoMatch(String),
    /// What this names on a target would depend on where Bolt starts the task.
    #[error("--installed: `{0}` is neither an absolute path nor a program's name")]
    Installed(String),
    /// Someone else's task has the name of one of ours.
    #[error("{} is in the way, and windlass did not write it", .0.display())]
    InTheWay(PathBuf),
    /// A file could not be read or written.
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

impl From<ModuleError> for Problem {
    fn from(error: ModuleError) -> Self {
        Problem::error(&error).hint(match error {
            ModuleError::Name(_) => "use lower-case letters, digits and underscores, starting with a letter",
            ModuleError::Pattern(_) | ModuleError::NoMatch(_) => {
                "give a glob such as '*_config_map'; operations that the original module lacks also need --all"
            }
            ModuleError::Installed(_) => "give the path on the targets, such as --installed=/usr/local/bin/windlass",
            ModuleError::InTheWay(_) => "rename that task, or write the module into another folder",
            ModuleError::Io(..) => "check the path and its permissions, then run the command again",
        })
    }
}

/// Writes the module into `root`, replacing any `swagger_k8s_*` tasks and what an earlier run wrote. Nothing else there
/// is touched, and nothing is written if something is in the way.
pub fn write_module(root: &Path, options: &ModuleOptions) -> Result<WrittenModule, ModuleError> {
    let name = &options.name;
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(is_allowed) {
        return Err(ModuleError::Name(name.clone()));
    }
    let mut tasks = select(tasks::for_operations(options.all), &options.only)?;
    tasks.extend(tasks::general());

    let folder = Folder::read(root)?;
    let superseded = folder.superseded_by(&tasks, options.only.is_empty())?;
    match &options.engine {
        Engine::Embedded(binary) => folder.write_engine(open_executable(binary)?)?,
        Engine::Installed(program) => {
            let launcher = installed::launcher(program).ok_or_else(|| ModuleError::Installed(program.clone()))?;
            folder.write_engine(launcher.as_bytes())?;
        }
    }
    for task in &tasks {
        folder.write_task(task)?;
    }
    for file in &superseded {
        std::fs::remove_file(file).map_err(|error| ModuleError::Io(file.clone(), error))?;
    }
    folder.write_module_metadata(&json!({
        "name": format!("windlass-{name}"),
        "version": env!("CARGO_PKG_VERSION"),
        "author": "windlass",
        "summary": "Kubernetes and GKE On-Prem API operations as Bolt tasks",
        "license": env!("CARGO_PKG_LICENSE"),
        "source": "windlass bolt-module",
        "dependencies": [],
    }))?;
    Ok(WrittenModule { tasks: tasks.len(), removed: superseded.len() })
}

fn open_executable(path: &Path) -> Result<File, ModuleError> {
    let open = || {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() > 0 {
            Ok(file)
        } else {
            Err(io::Error::other("not an executable file"))
        }
    };
    open().map_err(|error| ModuleError::Io(path.to_owned(), error))
}

fn select(mut tasks: Vec<Task>, patterns: &[String]) -> Result<Vec<Task>, ModuleError> {
    let matches = |globs: &GlobSet, task: &Task| {
        globs.is_match(&task.name) || task.name.strip_prefix(tasks::PREFIX).is_some_and(|short| globs.is_match(short))
    };
    let mut globs = Vec::new();
    for pattern in patterns {
        let glob = Glob::new(pattern.rsplit("::").next().unwrap_or(pattern))?;
        let alone = GlobSet::new([&glob])?;
        if !tasks.iter().chain(&tasks::general()).any(|task| matches(&alone, task)) {
            return Err(ModuleError::NoMatch(pattern.clone()));
        }
        globs.push(glob);
    }
    let globs = GlobSet::new(globs)?;
    tasks.retain(|task| globs.is_empty() || matches(&globs, task));
    Ok(tasks)
}
