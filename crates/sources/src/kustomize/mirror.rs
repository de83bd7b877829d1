//! A private folder that has each input of a build at its own full path.
//!
//! An encrypted input is a named pipe there. Its plaintext goes from our memory to kustomize's, and is on no disk even
//! if we are killed.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use tempfile::TempDir;

use super::inputs::{Input, Inputs};

/// How often the pipes are asked whether kustomize has opened one.
const POLL: Duration = Duration::from_millis(1);

pub(super) struct Mirror {
    /// Dropping it ends the thread that feeds the pipes.
    _feeding: Sender<()>,
    root: PathBuf,
    _folder: TempDir,
}

impl Mirror {
    pub fn of(inputs: &Inputs, plaintexts: Vec<(PathBuf, Vec<u8>)>) -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("windlass-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let (feeding, stop) = mpsc::channel();
        let mirror = Self { _feeding: feeding, root: folder.path().canonicalize()?, _folder: folder };
        // Links come last, since what lies below one is made at its real path.
        let (links, files): (Vec<_>, Vec<_>) = inputs.entries.iter().partition(|(_, it)| matches!(it, Input::Link(_)));
        for (path, input) in files.into_iter().chain(links) {
            let path = mirror.path(path);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            match input {
                // kustomize follows a link before it asks whether the file is in its folder.
                Input::File(file) if inputs.is_confined => _ = fs::copy(file, &path)?,
                Input::File(file) => symlink(file, &path)?,
                Input::Text(text) => fs::write(&path, text)?,
                Input::Encrypted(_) => make_pipe(&path)?,
                Input::Link(_) if path.exists() => {}
                Input::Link(target) => symlink(mirror.path(target), &path)?,
            }
        }
        let pipes: Vec<_> = plaintexts.into_iter().map(|(path, content)| (mirror.path(&path), content)).collect();
        let spare = mirror.root.join("spare-pipe");
        std::thread::Builder::new().spawn(move || {
            while stop.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                pipes.iter().for_each(|(pipe, content)| _ = feed(pipe, content, &spare));
            }
        })?;
        Ok(mirror)
    }

    /// Where an absolute path is in the mirror.
    pub fn path(&self, real: &Path) -> PathBuf {
        self.root.join(real.strip_prefix("/").unwrap_or(real))
    }

    /// kustomize's words, with the paths that the user knows.
    pub fn with_real_paths(&self, text: &str) -> String {
        text.replace(&*self.root.to_string_lossy(), "")
    }
}

/// Writes to a pipe if it has a reader.
fn feed(pipe: &Path, content: &[u8], spare: &Path) -> io::Result<()> {
    let open = rustix::fs::open(pipe, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    // A file may be read twice. Each reading gets a pipe of its own, or one reader could get the content twice.
    let renewed = make_pipe(spare).and_then(|()| fs::rename(spare, pipe));
    rustix::fs::fcntl_setfl(&open, OFlags::empty())?;
    File::from(open).write_all(content).and(renewed)
}

#[cfg(not(target_vendor = "apple"))]
fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, Mode::RUSR | Mode::WUSR)?)
}

/// rustix has no call for this there.
#[cfg(target_vendor = "apple")]
fn make_pipe(path: &Path) -> io::Result<()> {
    let status = std::process::Command::new("/usr/bin/mkfifo").arg(path).status()?;
    status.success().then_some(()).ok_or_else(|| io::Error::other("mkfifo failed"))
}
