//! Text from a file or a pipe, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path};

use encoding_rs::UTF_8;
use serde_json::Value;
use windlass_input::FILE_BYTES;
use windlass_model::Problem;
use windlass_stack::{Budget, SCALE_VARIABLE, Text};

pub(crate) const STDIN: &str = "<stdin>";

/// Every document of a YAML or JSON file, or of standard input for `-`, leaving out empty ones.
pub fn read_file(path: &Path, warnings: &mut Vec<Problem>) -> Result<Vec<Value>, Problem> {
    let text = if path == Path::new("-") { stdin() } else { open(path, &path.to_string_lossy()) };
    windlass_stack::parse(text?, &budget()).into_values(warnings)
}

/// What one run may spend on reading.
pub(crate) fn budget() -> Budget {
    Budget::scaled(std::env::var(SCALE_VARIABLE).ok().and_then(|text| text.trim().parse().ok()).unwrap_or(1))
}

/// A file, which messages call `name`.
pub(crate) fn open(path: &Path, name: &str) -> Result<Text, Problem> {
    Text::decode(name, &bytes(name, File::open(path))?)
}

pub(crate) fn stdin() -> Result<Text, Problem> {
    Text::decode(STDIN, &bytes(STDIN, Ok(io::stdin().lock()))?)
}

/// A file inside `folder` with its own line ends, for use as a value.
pub(crate) fn verbatim(folder: &Path, name: &str) -> Result<String, Problem> {
    let hint = "give the path of a file inside the stack's folder, relative to that folder";
    let outside = || Problem::error(format!("`{name}` is outside the stack's folder")).hint(hint);
    let unreadable = |error| Problem::error(format!("cannot read `{name}`: {error}")).hint(hint);
    // Checked before the file system is asked, so that the error does not tell what exists out there.
    let depth = Path::new(name).components().try_fold(0_usize, |depth, component| match component {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    });
    depth.ok_or_else(outside)?;
    let folder = folder.canonicalize().map_err(unreadable)?;
    let path = folder.join(name).canonicalize().map_err(unreadable)?;
    if !path.starts_with(&folder) {
        return Err(outside());
    }
    if !path.is_file() {
        return Err(Problem::error(format!("`{name}` is not a file")).hint(hint));
    }
    match UTF_8.decode(&bytes(name, File::open(path))?) {
        (text, _, false) => Ok(text.into()),
        (_, encoding, true) => {
            Err(Problem::error(format!("{name} is not {} text", encoding.name()))
                .hint("save it as UTF-8, or in base64"))
        }
    }
}

fn bytes(name: &str, reader: io::Result<impl Read>) -> Result<Vec<u8>, Problem> {
    reader.and_then(|reader| windlass_input::read_up_to(reader, FILE_BYTES)).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => Text::too_large(name),
        _ => Problem::error(format!("cannot read {name}: {error}")).hint("check the path and its permissions"),
    })
}
