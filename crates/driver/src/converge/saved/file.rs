//! A saved plan's file. It is whole or absent, and never takes the place of anything but a plan.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use windlass_input::MIB;
use windlass_model::Problem;

use super::SavedPlan;

const LARGEST: usize = 256 * MIB;
/// How every plan starts, apart from white space. One that was cut short, or that a later release wrote, is a plan too.
const OPENING: &[u8] = br#"{"windlassPlan":"#;

pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    windlass_input::read_up_to(File::open(path)?, LARGEST)
}

/// Removes an earlier plan, so that a pipeline cannot take it for the result of a `plan` that failed.
pub(in crate::converge) fn discard(path: &Path) -> Result<(), Problem> {
    match destination(path)? {
        Some(file) if file.metadata().is_ok_and(|metadata| metadata.len() > 0) => {
            fs::remove_file(file).map_err(|error| unwritable(path, error))
        }
        _ => Ok(()),
    }
}

pub(super) fn write(path: &Path, plan: &[u8]) -> Result<(), Problem> {
    if plan.len() > LARGEST {
        return Err(unwritable(path, format_args!("the plan is larger than the limit of {} MiB", LARGEST / MIB))
            .hint("save one plan for each group of sites, with --cluster"));
    }
    let written = match destination(path)? {
        Some(file) => replace(&file, plan),
        None => File::options().append(true).open(path).and_then(|mut stream| stream.write_all(plan)),
    };
    written.map_err(|error| unwritable(path, error))
}

/// The file that `path` leads to, if a plan may go there. A pipe or a device, such as `/dev/stdout`, has none.
fn destination(path: &Path) -> Result<Option<PathBuf>, Problem> {
    let Ok(metadata) = path.metadata() else {
        // A link outlives the plan that was discarded behind it.
        return Ok(Some(path.read_link().map_or(path.to_owned(), |target| path.with_file_name(target))));
    };
    if path == Path::new("/dev/stdout") || path.starts_with("/dev/fd") || !(metadata.is_file() || metadata.is_dir()) {
        return Ok(None);
    }
    // `mktemp` leaves an empty file.
    if metadata.is_dir() || (metadata.len() > 0 && !is_plan(path)) {
        return Err(Problem::error(format!("{} exists and is not a plan, so it is left as it is", path.display()))
            .hint("give --out another name, or remove that file"));
    }
    path.canonicalize().map(Some).map_err(|error| unwritable(path, error))
}

fn is_plan(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)).is_ok();
    start.retain(|byte| !byte.is_ascii_whitespace());
    is_read && (start.starts_with(OPENING) || SavedPlan::read(path).is_ok())
}

fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let permissions = file.metadata().map_or(Permissions::from_mode(0o666), |metadata| metadata.permissions());
    let folder = file.with_file_name(".").canonicalize()?;
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    draft.as_file_mut().write_all(content)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Problem {
    Problem::error(format!("cannot write {}: {cause}", path.display()))
}
