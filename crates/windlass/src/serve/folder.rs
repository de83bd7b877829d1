//! Tells when the files of a folder have changed, and when they have come to rest.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::{DirEntry, WalkDir};
use windlass_driver::Home;
use windlass_model::{Code, Problem};

/// A folder that is half copied would read as a stack that has lost resources, so it must be still for this long.
const REST: Duration = Duration::from_millis(500);
const MOST_RESTS: usize = 10;
/// What logs, editors and SQLite write beside a stack.
const NOISE: [&str; 9] = [".log", "nohup.out", ".swp", "~", ".db", ".sqlite", "-journal", "-wal", "-shm"];

/// The real path of a folder, and each file's inode, size and time of change.
#[derive(PartialEq)]
pub struct Listing {
    pub folder: PathBuf,
    files: BTreeMap<PathBuf, (u64, u64, i64, i64)>,
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self, Problem> {
        // git-sync and the like swap a link to the folder.
        let real = folder.canonicalize().map_err(|error| {
            Problem::error(format!("cannot read {}: {error}", folder.display())).code(Code::UnreadableSource)
        })?;
        let home = Home::find().into_iter().flat_map(|home| [home.data().canonicalize(), home.cache().canonicalize()]);
        let home: Vec<_> = home.flatten().collect();
        let is_followed = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_noise = !entry.file_type().is_dir() && NOISE.iter().any(|end| name.ends_with(end));
            entry.depth() == 0 || !(name == ".git" || is_noise || home.iter().any(|own| own == entry.path()))
        };
        let output = own_output();
        let stamp = |entry: DirEntry| {
            let file = entry.metadata().ok().filter(|it| !it.is_dir() && !output.contains(&(it.dev(), it.ino())))?;
            Some((entry.into_path(), (file.ino(), file.len(), file.ctime(), file.ctime_nsec())))
        };
        let files = WalkDir::new(&real).into_iter().filter_entry(is_followed).flatten().filter_map(stamp).collect();
        Ok(Self { folder: real, files })
    }

    /// Waits until the folder has stopped changing.
    pub async fn at_rest(mut self, folder: &Path) -> Result<Self, Problem> {
        let mut restless = PathBuf::new();
        for _ in 0..MOST_RESTS {
            tokio::time::sleep(REST).await;
            let next = Self::of(folder)?;
            if next == self {
                return Ok(next);
            }
            let differs = |path: &&PathBuf| self.files.get(*path) != next.files.get(*path);
            restless = next.files.keys().chain(self.files.keys()).find(differs).cloned().unwrap_or_default();
            self = next;
        }
        Err(Problem::error(format!("{} keeps changing", restless.display()))
            .hint("the folder is read once it is at rest; keep files that change all the time outside it")
            .code(Code::UnreadableSource))
    }
}

/// The devices and inodes of our standard output and error, which may be files in the folder.
fn own_output() -> Vec<(u64, u64)> {
    let streams = [std::io::stdout().as_fd().try_clone_to_owned(), std::io::stderr().as_fd().try_clone_to_owned()];
    streams.into_iter().flatten().flat_map(|it| File::from(it).metadata()).map(|it| (it.dev(), it.ino())).collect()
}
