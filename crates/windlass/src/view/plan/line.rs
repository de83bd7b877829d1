//! The lines below a change, in a form that text, Markdown and HTML can all draw.

use crate::view::text::one_line;

/// What a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// A field with its value, or the heading of the lines below.
    Field,
    /// Something that windlass says, such as what it left out.
    Remark,
    Context,
    Removed,
    Added,
    Changed,
}

impl Role {
    /// The sign of a line of a diff.
    pub fn sign(self) -> Option<char> {
        match self {
            Self::Field | Self::Remark => None,
            Self::Context => Some(' '),
            Self::Removed => Some('-'),
            Self::Added => Some('+'),
            Self::Changed => Some('~'),
        }
    }
}

/// What a piece of a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ink {
    Plain,
    Key,
    Old,
    New,
    Faint,
    /// The part in which a removed and an added line differ.
    Marked,
}

/// One line. It holds no line end and no control character, whatever it was made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub role: Role,
    pub spans: Vec<(Ink, String)>,
}

impl Line {
    pub fn new(role: Role, text: &str) -> Self {
        Self { role, spans: Vec::new() }.and(Ink::Plain, text)
    }

    /// A line that starts with `key:`.
    pub fn field(key: &str) -> Self {
        Self::new(Role::Field, "").and(Ink::Key, &format!("{key}:"))
    }

    /// Adds a piece.
    pub fn and(mut self, ink: Ink, text: &str) -> Self {
        self.spans.extend((!text.is_empty()).then(|| (ink, one_line(text))));
        self
    }

    /// Adds a piece after a space.
    pub fn word(self, ink: Ink, text: &str) -> Self {
        self.and(Ink::Plain, " ").and(ink, text)
    }

    pub fn text(&self) -> String {
        self.spans.iter().map(|(_, text)| text.as_str()).collect()
    }
}

/// Lines that belong together, such as one field's diff.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub lines: Vec<Line>,
    /// How many of them a terminal or a comment shows without `--full`.
    pub brief: usize,
}

impl Block {
    /// The first lines, and a remark in place of the others.
    pub fn first(&self, most: usize) -> impl Iterator<Item = Line> {
        // A remark in place of one line would save nothing.
        let more = Some(self.lines.len().saturating_sub(most)).filter(|more| *more > 1);
        let remark = more.map(|more| Line::new(Role::Remark, &format!("… and {more} more lines; --full shows them")));
        self.lines[..self.lines.len() - more.unwrap_or(0)].iter().cloned().chain(remark)
    }
}

impl From<Line> for Block {
    fn from(line: Line) -> Self {
        Self { lines: vec![line], brief: 1 }
    }
}
