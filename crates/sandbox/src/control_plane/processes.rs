//! A group of processes that cannot outlive the process that started them.
//!
//! The group's leader is a shell that waits on a pipe from its owner. However the owner ends, the pipe closes and the
//! shell kills its own group. Every member also inherits a lock on a file that holds the group's id. While that lock
//! is held a member lives, so the id has not been reused, and a later process can end the group without risk to any
//! other.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStdin, Command};

use crate::{Error, private_files};

const LOCK: &str = "processes.lock";
const SHELL: &str = "/bin/sh";

pub(super) struct Group {
    folder: PathBuf,
    id: i32,
    lock: File,
    members: Vec<(&'static str, Child)>,
    _tether: Option<ChildStdin>,
}

impl Group {
    /// Starts an empty group that works in `folder`, after ending what is left of an earlier one.
    pub async fn new(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(LOCK);
        let mut lock = end_leftovers(folder).await?;
        let mut leader = Command::new(SHELL)
            .args(["-c", "read -r line; kill -KILL 0"])
            .current_dir(folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(lock.try_clone().map_err(Error::file("open", &path))?)
            .stderr(Stdio::null())
            .spawn()
            .map_err(Error::file("run", Path::new(SHELL)))?;
        let id = leader.id().unwrap_or_default().cast_signed();
        lock.write_all(id.to_string().as_bytes()).map_err(Error::file("write", &path))?;
        Ok(Self { folder: folder.to_owned(), id, lock, _tether: leader.stdin.take(), members: vec![("sh", leader)] })
    }

    /// Starts the program `name` from the folder `programs`, with its output in `NAME.log`.
    pub fn spawn(&mut self, programs: &Path, name: &'static str, flags: &[String]) -> Result<(), Error> {
        let log = private_files::new_log(&self.log(name))?;
        let program = programs.join(name);
        let spawn = || {
            Command::new(&program)
                .args(flags)
                .current_dir(&self.folder)
                // The user's proxies and ETCD_* settings are not meant for these.
                .env_clear()
                // Collecting garbage less often trades some memory for a quicker start.
                .env("GOGC", "200")
                .process_group(self.id)
                .stdin(self.lock.try_clone()?)
                .stdout(log.try_clone()?)
                .stderr(log)
                .spawn()
        };
        let child = spawn().map_err(Error::file("run", &program))?;
        self.members.push((name, child));
        Ok(())
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.log"))
    }

    /// Waits until any member ends.
    pub async fn first_exit(&mut self) -> (&'static str, Option<ExitStatus>) {
        let exits = self.members.iter_mut().map(|(name, child)| Box::pin(async { (*name, child.wait().await.ok()) }));
        futures::future::select_all(exits).await.0
    }

    /// Kills every member, and waits until they are gone.
    pub async fn kill(&mut self) {
        for (_, child) in self.members.iter_mut().rev() {
            // This fails only for a member that has ended already.
            let _ = child.kill().await;
        }
    }
}

/// Ends the processes that an owner which was killed left in `folder`, and returns the group's emptied lock.
pub(crate) async fn end_leftovers(folder: &Path) -> Result<File, Error> {
    let path = folder.join(LOCK);
    let mut patience = Duration::from_secs(1);
    for _ in 0..2 {
        if let Ok(lock) = tokio::time::timeout(patience, private_files::lock(&path)).await {
            let lock = lock?;
            lock.set_len(0).map_err(Error::file("write", &path))?;
            return Ok(lock);
        }
        // The leader would have ended the group by now, so it was killed too.
        let id = std::fs::read_to_string(&path).ok().and_then(|text| text.parse().ok()).filter(|id| *id > 1);
        if let Some(group) = id.and_then(Pid::from_raw) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        patience = Duration::from_secs(20);
    }
    Err(Error::file("end the processes that hold", &path)(std::io::ErrorKind::TimedOut.into()))
}
