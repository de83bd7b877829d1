//! A module's folder, which may hold other people's files.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::ModuleError;
use crate::tasks::{ENGINE, PREFIX, Task};

/// This marks a module as one that windlass has written to, so it never changes.
const ENGINE_DESCRIPTION: &str = "The windlass executable, which the other tasks run";

pub struct Folder {
    root: PathBuf,
    tasks: PathBuf,
    /// The files of each task that is there already.
    existing: BTreeMap<String, Vec<PathBuf>>,
}

impl Folder {
    pub fn read(root: &Path) -> Result<Self, ModuleError> {
        let tasks = root.join("tasks");
        let mut existing = BTreeMap::<_, Vec<_>>::new();
        if tasks.exists() {
            for entry in fs::read_dir(&tasks).map_err(at(&tasks))? {
                let path = entry.map_err(at(&tasks))?.path();
                existing
                    .entry(path.file_stem().unwrap_or_default().to_string_lossy().into_owned())
                    .or_default()
                    .push(path);
            }
        }
        Ok(Self { root: root.to_owned(), tasks, existing })
    }

    /// The files that must go once `tasks` are written. When those are only a selection, the original tasks that they
    /// do not replace stay.
    pub fn superseded_by(&self, tasks: &[Task], is_complete: bool) -> Result<Vec<PathBuf>, ModuleError> {
        let wanted: HashSet<&str> = tasks.iter().map(|task| task.name.as_str()).chain([ENGINE]).collect();
        let has_our_engine = read_json(&self.metadata(ENGINE))["description"] == ENGINE_DESCRIPTION;
        let mut superseded = Vec::new();
        for (name, files) in &self.existing {
            let metadata = self.metadata(name);
            let is_wanted = wanted.contains(name.as_str());
            let is_ours = has_our_engine
                && (name == ENGINE || read_json(&metadata)["implementations"] == Task::implementations());
            let is_replaced = name.starts_with(PREFIX) && (is_wanted || is_complete);
            for file in files {
                let is_our_file = is_ours && (*file == metadata || name == ENGINE);
                if is_wanted && !is_our_file && !is_replaced {
                    return Err(ModuleError::InTheWay(file.clone()));
                }
                let is_rewritten = is_wanted && (*file == metadata || name == ENGINE);
                if (is_our_file || is_replaced) && !is_rewritten && !file.is_dir() {
                    superseded.push(file.clone());
                }
            }
        }
        Ok(superseded)
    }

    pub fn write_engine(&self, executable: impl Read) -> Result<(), ModuleError> {
        fs::create_dir_all(&self.tasks).map_err(at(&self.tasks))?;
        // The mark goes first, so that a run which is cut short can be repeated.
        let metadata = json!({"description": ENGINE_DESCRIPTION, "private": true});
        self.replace(&self.metadata(ENGINE), 0o644, format!("{metadata}\n").as_bytes())?;
        self.replace(&self.tasks.join(ENGINE), 0o755, executable)
    }

    pub fn write_task(&self, task: &Task) -> Result<(), ModuleError> {
        self.replace(&self.metadata(&task.name), 0o644, format!("{}\n", task.metadata()).as_bytes())
    }

    /// Leaves another author's metadata as it is, and adds none to a module that has done without.
    pub fn write_module_metadata(&self, metadata: &Value) -> Result<(), ModuleError> {
        let path = self.root.join("metadata.json");
        let is_new = self.existing.is_empty() && !path.exists();
        if is_new || read_json(&path)["source"] == metadata["source"] {
            self.replace(&path, 0o644, format!("{metadata:#}\n").as_bytes())?;
        }
        Ok(())
    }

    fn metadata(&self, task: &str) -> PathBuf {
        self.tasks.join(format!("{task}.json"))
    }

    /// Renames a new file into place, which leaves no half of a file, and works while the old executable is running.
    fn replace(&self, path: &Path, mode: u32, mut content: impl Read) -> Result<(), ModuleError> {
        let mut write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.tasks)?;
            io::copy(&mut content, file.as_file_mut())?;
            file.as_file().set_permissions(Permissions::from_mode(mode))?;
            Ok(file.into_temp_path().persist(path)?)
        };
        write().map_err(at(path))
    }
}

/// A file that is missing or is no JSON reads as null, and so as someone else's.
fn read_json(path: &Path) -> Value {
    fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

fn at(path: &Path) -> impl Fn(io::Error) -> ModuleError {
    move |error| ModuleError::Io(path.to_owned(), error)
}
