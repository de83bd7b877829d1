//! What was fetched, kept under its digest. An entry is a file or a folder, and never changes.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA256};
use tempfile::TempDir;
use walkdir::WalkDir;
use windlass_input::MIB;

/// The most bytes in one repository or archive, packed or unpacked.
pub const ENTRY_BYTES: usize = 512 * MIB;
/// The most files in one.
pub const ENTRY_FILES: usize = 200_000;

pub(crate) struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.folder.join(digest.replace(':', "-"))
    }

    /// An entry, if it is there and still has its digest.
    pub fn find(&self, digest: &str) -> Option<PathBuf> {
        Some(self.path(digest)).filter(|path| digest_of(path).is_ok_and(|found| found == digest))
    }

    /// A folder to fetch into, from which an entry is one rename away.
    pub fn scratch(&self) -> io::Result<TempDir> {
        // A private repository's files are for this user only.
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        tempfile::Builder::new().prefix("partial-").tempdir_in(&self.folder)
    }

    /// Moves something into the cache in one step, so that no run sees half of it.
    pub fn keep(&self, fetched: &Path, digest: &str) -> io::Result<PathBuf> {
        if let Some(path) = self.find(digest) {
            return Ok(path);
        }
        let (path, damaged) = (self.path(digest), self.scratch()?);
        _ = std::fs::rename(&path, damaged.path().join("entry"));
        // Another run may have been quicker.
        std::fs::rename(fetched, &path).map(|()| path).or_else(|error| self.find(digest).ok_or(error))
    }
}

/// `sha256:` and the SHA-256 of a file. For a folder it covers the path and the content of each file and link.
///
/// Digests are kept in `windlass.lock`, so this definition cannot change.
pub(crate) fn digest_of(path: &Path) -> io::Result<String> {
    let mut allowance = ENTRY_BYTES;
    if !path.symlink_metadata()?.is_dir() {
        return Ok(format!("sha256:{}", hash_file(path, &mut allowance)?));
    }
    let mut listing = Context::new(&SHA256);
    for entry in WalkDir::new(path).sort_by_file_name() {
        let entry = entry?;
        let content = match entry.file_type() {
            kind if kind.is_dir() => continue,
            kind if kind.is_symlink() => format!("link {}", entry.path().read_link()?.display()),
            _ => format!("file {}", hash_file(entry.path(), &mut allowance)?),
        };
        let name = entry.path().strip_prefix(path).unwrap_or(entry.path()).as_os_str().as_encoded_bytes();
        listing.update(&[name, b"\0", content.as_bytes(), b"\0"].concat());
    }
    Ok(format!("sha256:{}", hex(listing.finish().as_ref())))
}

fn hash_file(path: &Path, allowance: &mut usize) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Context::new(&SHA256), [0; 16 * 1024]);
    while let count @ 1.. = file.read(&mut buffer)? {
        *allowance = allowance.checked_sub(count).ok_or_else(|| too_large(ENTRY_BYTES))?;
        hash.update(&buffer[..count]);
    }
    Ok(hex(hash.finish().as_ref()))
}

/// Whether a text is what [`digest_of`] gives, and so is safe as the name of an entry.
pub(crate) fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub(crate) fn too_large(limit: usize) -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than the limit of {} MiB", limit / MIB))
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
