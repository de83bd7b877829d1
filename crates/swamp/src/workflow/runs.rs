//! Keeps the records of a workflow's runs in the repository's `.swamp` folder.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use windlass_model::{Code, Problem};

use super::{Run, Workflow};
use crate::files::{self, shown};

const FORMAT: u64 = 1;
/// swamp keeps its own runs in the same folder, as `workflow-run-ID.yaml`, and neither reads the other's.
const PREFIX: &str = "windlass-run-";

/// The runs of one workflow.
pub struct Runs(PathBuf);

/// A run that no other process can change. The lock ends with the process.
pub struct OpenRun {
    /// The record, as it will next be saved.
    pub run: Run,
    /// Its file.
    pub path: PathBuf,
    _lock: File,
}

impl Runs {
    /// Reads nothing yet.
    pub fn of(repository: &Path, workflow: &Workflow) -> Self {
        Self(repository.join(".swamp/workflow-runs").join(&workflow.id))
    }

    /// All of them, newest first.
    pub fn list(&self) -> Result<Vec<Run>, Problem> {
        let is_record = |path: &PathBuf| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(".json"))
        };
        let mut runs =
            files::list(&self.0)?.into_iter().filter(is_record).map(|it| read(&it)).collect::<Result<Vec<_>, _>>()?;
        runs.sort_by_key(|run| std::cmp::Reverse(run.started_at));
        Ok(runs)
    }

    /// Locks a new run and saves it.
    pub fn create(&self, run: Run) -> Result<OpenRun, Problem> {
        let (path, _lock) = self.lock(&run.id)?;
        let open = OpenRun { run, path, _lock };
        open.save().map(|()| open)
    }

    /// Locks a run and reads it as it is now.
    pub fn open(&self, id: &str) -> Result<OpenRun, Problem> {
        let (path, _lock) = self.lock(id)?;
        Ok(OpenRun { run: read(&path)?, path, _lock })
    }

    fn lock(&self, id: &str) -> Result<(PathBuf, File), Problem> {
        if !files::is_file_name(id) {
            return Err(Problem::error(format!("`{id}` is not the id of a run")));
        }
        let [path, lock] = ["json", "lock"].map(|extension| self.0.join(format!("{PREFIX}{id}.{extension}")));
        let file = files::create_private(&self.0).and_then(|()| File::create(&lock));
        let file = file.map_err(|error| files::unwritable(&lock, &error))?;
        match file.try_lock() {
            Ok(()) => Ok((path, file)),
            Err(TryLockError::Error(error)) => Err(files::unwritable(&lock, &error)),
            Err(TryLockError::WouldBlock) => Err(Problem::error(format!("another process is at work on the run {id}"))
                .code(Code::Locked)
                .hint("wait for it to end")),
        }
    }
}

impl OpenRun {
    /// Makes the record durable.
    pub fn save(&self) -> Result<(), Problem> {
        files::write_private(&self.path, json!({"windlassRun": FORMAT, "run": self.run}).to_string().as_bytes())
    }
}

fn read(path: &Path) -> Result<Run, Problem> {
    let damaged =
        |error| Problem::error(format!("{} is damaged: {error}", shown(path))).hint("remove it, and start another run");
    let bytes = windlass_input::read(path).map_err(|error| files::unreadable(path, &error))?;
    let mut file: Value = serde_json::from_slice(&bytes).map_err(damaged)?;
    if file["windlassRun"].as_u64().is_some_and(|format| format > FORMAT) {
        return Err(Problem::error(format!("a newer windlass wrote {}", shown(path))).hint("upgrade windlass"));
    }
    serde_json::from_value(file.get_mut("run").map(Value::take).unwrap_or_default()).map_err(damaged)
}
