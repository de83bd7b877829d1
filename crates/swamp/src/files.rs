//! Where a repository is, and how its files are read, written and named.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};
use windlass_model::{Code, Problem, Severity};
use windlass_stack::{Budget, CONFIG_FILE, Parsed, Text};

/// The file that makes a folder a swamp repository.
pub const MARKER_FILE: &str = ".swamp.yaml";

/// The mode bits of a folder like /tmp, where anyone could leave a marker and a vault of their own.
const SHARED_BY_ALL: u32 = 0o1002;

/// The repository or stack that an absolute folder lies in, or else that folder.
pub fn repository_folder(folder: &Path) -> PathBuf {
    let is_root = |above: &&Path| {
        [MARKER_FILE, CONFIG_FILE].iter().any(|name| above.join(name).exists())
            && above.metadata().is_ok_and(|it| it.permissions().mode() & SHARED_BY_ALL != SHARED_BY_ALL)
    };
    folder.ancestors().find(is_root).unwrap_or(folder).to_owned()
}

/// The files and folders in a folder, by name. One that does not exist is empty.
pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let paths = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = match paths {
        Err(error) if [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory].contains(&error.kind()) => Vec::new(),
        paths => paths.map_err(|error| unreadable(folder, &error))?,
    };
    paths.sort();
    Ok(paths)
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::error(format!("cannot read {}: {error}", shown(path))).code(Code::UnreadableSource)
}

/// A path as the user would name it.
pub(crate) fn shown(path: &Path) -> String {
    path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path).display().to_string()
}

/// The value in a file of inputs, in which `no` and `on` are text, as they are in a workflow.
pub fn read_value(path: &Path) -> Result<serde_json::Value, Problem> {
    Ok(read_document(path)?.value)
}

/// The one YAML document of a file.
pub(crate) fn read_document(path: &Path) -> Result<Parsed, Problem> {
    parse_document(path, &windlass_input::read(path).map_err(|error| unreadable(path, &error))?)
}

pub(crate) fn parse_document(path: &Path, bytes: &[u8]) -> Result<Parsed, Problem> {
    let text = Text { has_strict_booleans: true, ..Text::decode(&shown(path), bytes)? };
    let reading = windlass_stack::parse(text, &Budget::default());
    // What only warns in a manifest, such as a key that is there twice, would here drop a step.
    if let Some(problem) = reading.problems.into_iter().min_by_key(|problem| problem.severity) {
        return Err(Problem { severity: Severity::Error, ..problem }.code(Code::UnreadableSource));
    }
    let several = |_| Problem::error(format!("{} must hold exactly one document", shown(path)));
    <[Parsed; 1]>::try_from(reading.documents).map(|[document]| document).map_err(several)
}

/// Makes a folder and those above it, for their owner alone.
pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Writes a file for its owner alone. A kill leaves the old one or the new one, and never a part.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> Result<(), Problem> {
    write(path, bytes, true).map_err(|error| unwritable(path, &error))
}

/// The same, unless the file is there, as it is if another process has just made it.
pub(crate) fn write_private_once(path: &Path, bytes: &[u8]) -> Result<(), Problem> {
    match write(path, bytes, false) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(unwritable(path, &error)),
        _ => Ok(()),
    }
}

fn write(path: &Path, bytes: &[u8], replaces: bool) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    if replaces { file.persist(path) } else { file.persist_noclobber(path) }?;
    File::open(folder)?.sync_all()
}

pub(crate) fn unwritable(path: &Path, error: &io::Error) -> Problem {
    Problem::error(format!("cannot write {}: {error}", shown(path))).hint("check the folder's permissions")
}

/// Whether a name can be that of a file without leading out of its folder.
pub(crate) fn is_file_name(name: &str) -> bool {
    !["", "."].contains(&name) && !name.contains("..") && !name.contains(['/', '\\', '\0'])
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Problem> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Problem::error("the system gives no random numbers"))?;
    Ok(bytes)
}

/// A random UUID.
pub fn new_uuid() -> Result<String, Problem> {
    Ok(as_uuid(&random::<16>()?))
}

/// A UUID that is always the same for one name.
pub fn uuid_of(name: &str) -> String {
    as_uuid(digest(&SHA256, name.as_bytes()).as_ref())
}

fn as_uuid(bytes: &[u8]) -> String {
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..32])
}
