//! Bytes from a file or a pipe, as text.

use encoding_rs::UTF_8;
use windlass_model::{Location, Problem};

use crate::limits::{FILE_BYTES, MIB};

/// A whole file, with `\n` for every line end.
#[derive(Default)]
pub struct Text {
    /// The file as the user would name it.
    pub name: String,
    /// What it says.
    pub content: String,
    /// Whether secrets may stand anywhere in it, so that no line of it is ever quoted.
    pub is_confidential: bool,
    /// Whether it is written for a reader of YAML 1.2, to which `no`, `on` and `y` are text.
    pub has_strict_booleans: bool,
}

impl Text {
    /// UTF-8, or whatever a byte-order mark says.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self, Problem> {
        if bytes.len() > FILE_BYTES {
            return Err(Self::too_large(name));
        }
        let (content, encoding, malformed) = UTF_8.decode(bytes);
        let content =
            if content.contains('\r') { content.replace("\r\n", "\n").replace('\r', "\n") } else { content.into() };
        let text = Self { name: name.to_owned(), content, ..Self::default() };
        match text.content.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
            None => Ok(text),
            Some(offset) => Err(Problem::error(format!("{name} is not {} text", encoding.name()))
                .hint("save it as UTF-8, or as UTF-16 with a byte-order mark")
                .at(text.position(offset))),
        }
    }

    /// The problem of a file that is over the limit.
    pub fn too_large(name: &str) -> Problem {
        Problem::error(format!("{name} is larger than the limit of {} MiB", FILE_BYTES / MIB))
            .hint("split it into several files")
    }

    /// The line and column of a byte, with no excerpt.
    pub fn position(&self, offset: usize) -> Location {
        let (line, column) = advance((1, 1), &self.content[..self.content.floor_char_boundary(offset)]);
        Location { file: self.name.clone(), line, column, width: 1, excerpt: None }
    }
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
