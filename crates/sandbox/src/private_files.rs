//! Files and folders that only their owner can open, and locks on them.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// How often a wait looks again.
pub(crate) const POLL: Duration = Duration::from_millis(25);

pub(crate) fn create_dir(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::file("create", path))
}

/// Removes a folder and its contents, if it exists.
pub(crate) fn remove_dir(path: &Path) -> Result<(), Error> {
    removed(path, std::fs::remove_dir_all(path))
}

/// Removes a file, if it exists.
pub(crate) fn remove_file(path: &Path) -> Result<(), Error> {
    removed(path, std::fs::remove_file(path))
}

fn removed(path: &Path, outcome: io::Result<()>) -> Result<(), Error> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::file("remove", path)(error)),
        _ => Ok(()),
    }
}

/// Replaces a file in one step, so that a crash leaves the old contents or the new. Its mode is 0600.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    let replace = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(contents.as_ref())?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    replace().map_err(Error::file("write", path))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    write(path, serde_json::to_vec_pretty(value).map_err(|error| Error::file("write", path)(error.into()))?)
}

/// Reads a JSON file, if it exists.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(Error::file("read", path)),
    }
}

/// Opens a file for appending, and creates it if need be.
pub(crate) fn append(path: &Path) -> Result<File, Error> {
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path).map_err(Error::file("open", path))
}

/// Opens an empty log.
pub(crate) fn new_log(path: &Path) -> Result<File, Error> {
    let log = append(path)?;
    log.set_len(0).map_err(Error::file("write", path))?;
    Ok(log)
}

/// The last thing that a program said, which is usually why it ended.
pub(crate) fn last_line(log: &Path) -> Option<String> {
    let bytes = std::fs::read(log).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.lines().rfind(|line| !line.trim().is_empty())?.chars().take(300).collect())
}

/// Takes a lock unless someone has it. It lasts while any process has the returned file open.
fn try_lock(path: &Path) -> Result<Option<File>, Error> {
    let file = append(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(Error::file("lock", path)(error)),
    }
}

/// Waits for a lock. It polls, so that the wait can be cancelled.
pub(crate) async fn lock(path: &Path) -> Result<File, Error> {
    loop {
        if let Some(file) = try_lock(path)? {
            return Ok(file);
        }
        tokio::time::sleep(POLL).await;
    }
}
