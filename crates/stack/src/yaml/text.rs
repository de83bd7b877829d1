//! Bytes from a file or a pipe, as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;
use windlass_engine::{Location, Problem};

use crate::limits::{FILE_BYTES, MIB};

/// A whole file, with `\n` for every line end.
pub(crate) struct Text {
    /// The file as the user would name it.
    pub name: String,
    pub content: String,
}

impl Text {
    pub fn open(path: &Path, name: &str) -> Result<Self, Problem> {
        Self::from_reader(name, open(path, name)?)
    }

    pub fn from_stdin() -> Result<Self, Problem> {
        Self::from_reader("<stdin>", io::stdin().lock())
    }

    pub fn from_reader(name: &str, reader: impl Read) -> Result<Self, Problem> {
        Self::decode(name, &read_bounded(name, reader)?)
    }

    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() > FILE_BYTES {
            return Err(too_large(name));
        }
        let (content, encoding, malformed) = UTF_8.decode(bytes);
        let content =
            if content.contains('\r') { content.replace("\r\n", "\n").replace('\r', "\n") } else { content.into() };
        let text = Self { name: name.to_owned(), content };
        match text.content.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
            None => Ok(text),
            Some(offset) => Err(Problem::error(format!("{name} is not {} text", encoding.name()))
                .hint("save it as UTF-8, or as UTF-16 with a byte-order mark")
                .at(text.position(offset))),
        }
    }

    /// The line and column of a byte, with no excerpt.
    pub fn position(&self, offset: usize) -> Location {
        let (line, column) = advance((1, 1), &self.content[..self.content.floor_char_boundary(offset)]);
        Location { file: self.name.clone(), line, column, width: 1, excerpt: None }
    }
}

/// A file's text with its own line ends, for use as a value.
pub(crate) fn verbatim(path: &Path, name: &str) -> Result<String, Problem> {
    match UTF_8.decode(&read_bounded(name, open(path, name)?)?) {
        (text, _, false) => Ok(text.into()),
        (_, encoding, true) => {
            Err(Problem::error(format!("{name} is not {} text", encoding.name()))
                .hint("save it as UTF-8, or in base64"))
        }
    }
}

fn open(path: &Path, name: &str) -> Result<File, Problem> {
    File::open(path).map_err(|error| unreadable(name, &error))
}

fn read_bounded(name: &str, reader: impl Read) -> Result<Vec<u8>, Problem> {
    windlass_input::read_up_to(reader, FILE_BYTES).map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => too_large(name),
        _ => unreadable(name, &error),
    })
}

fn too_large(name: &str) -> Problem {
    Problem::error(format!("{name} is larger than the limit of {} MiB", FILE_BYTES / MIB))
        .hint("split it into several files")
}

/// The line and column that follow some text which starts at the given ones.
pub(super) fn advance((line, column): (usize, usize), text: &str) -> (usize, usize) {
    match text.rsplit_once('\n') {
        Some((before, last)) => {
            (line + 1 + before.bytes().filter(|&byte| byte == b'\n').count(), 1 + last.chars().count())
        }
        None => (line, column + text.chars().count()),
    }
}

fn unreadable(name: &str, error: &io::Error) -> Problem {
    Problem::error(format!("cannot read {name}: {error}")).hint("check the path and its permissions")
}
