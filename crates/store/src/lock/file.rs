//! The operating system's lock on a file beside a SQLite store.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::connection::open_private;

const CHECK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct FileLock {
    file: File,
    path: PathBuf,
    remove_on_drop: bool,
}

impl FileLock {
    pub fn acquire(database: &Path, name: &str, holder: &str) -> io::Result<Option<Self>> {
        let path = lock_path(database, name)?;
        let mut file = open_private(&path)?;
        if is_taken(file.try_lock())? {
            return Ok(None);
        }
        file.set_len(0)?;
        file.write_all(holder.as_bytes())?;
        Ok(Some(Self { file, path, remove_on_drop: false }))
    }

    /// Only safe for a name that nobody else will try for: they could lock the removed file.
    pub fn remove_on_drop(&mut self) {
        self.remove_on_drop = true;
    }

    /// Once its file is removed, someone else can lock a new one of the same name.
    pub async fn lost(&self) -> String {
        let inode = |metadata: io::Result<fs::Metadata>| metadata.map(|metadata| metadata.ino()).ok();
        while inode(fs::metadata(&self.path)) == inode(self.file.metadata()) {
            tokio::time::sleep(CHECK_EVERY).await;
        }
        format!("{} was removed", self.path.display())
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing would not free the lock while a child that was just forked shares the descriptor.
        let _ = self.file.unlock();
        if self.remove_on_drop {
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub fn holder(database: &Path, name: &str) -> io::Result<Option<String>> {
    let file = match File::open(lock_path(database, name)?) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    is_taken(file.try_lock_shared())?.then(|| io::read_to_string(&file)).transpose()
}

fn is_taken(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Every path to one database leads to the same lock, and no name can lead out of the folder.
fn lock_path(database: &Path, name: &str) -> io::Result<PathBuf> {
    Ok(database.canonicalize()?.with_added_extension("locks").join(windlass_model::digest(&name.into())))
}
