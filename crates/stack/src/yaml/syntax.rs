//! The parser's events for one document, and its complaints in users' words.

use std::fmt::Display;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScanError, StrInput};
use windlass_model::Problem;

use crate::limits::NESTING;

/// A problem at some bytes of a document, which become a line and an excerpt only if it is reported.
pub(super) struct Remark {
    pub problem: Problem,
    pub bytes: Range<usize>,
    /// Whether it is the parser that objects.
    pub is_syntax: bool,
}

impl Remark {
    pub fn error(at: &Range<usize>, message: impl Display, hint: &str) -> Self {
        Self { problem: Problem::error(message).hint(hint), bytes: at.clone(), is_syntax: false }
    }
}

type Spanned<'a> = (Event<'a>, Range<usize>);

/// A document's nodes in order, each with its bytes.
pub(super) struct Events<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
}

impl<'a> Events<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, parser: Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) }
    }

    /// The outermost node, unless there are only comments.
    pub fn root(&mut self) -> Result<Option<Spanned<'a>>, Remark> {
        while let Some((event, at)) = self.advance()? {
            if event.is_node() {
                return Ok(Some((event, at)));
            }
        }
        Ok(None)
    }

    /// The next node of the open map or list, or nothing at its end.
    pub fn child(&mut self) -> Result<Option<Spanned<'a>>, Remark> {
        Ok(self.advance()?.filter(|(event, _)| event.is_node()))
    }

    /// Refuses anything after the outermost node, which kubectl would drop without a word.
    pub fn finish(&mut self) -> Result<(), Remark> {
        match self.root()? {
            Some((_, at)) => {
                Err(Remark::error(&at, "text follows the end of the document", "put a line of `---` before it"))
            }
            None => Ok(()),
        }
    }

    fn advance(&mut self) -> Result<Option<Spanned<'a>>, Remark> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok(Some((event, span.byte_range().unwrap_or_default()))),
            Some(Err(error)) => Err(Remark {
                is_syntax: *error.kind() != ErrorKind::RecursionLimitExceeded,
                ..explain(self.text, &error)
            }),
            None => Ok(None),
        }
    }
}

const TEMPLATE_HINT: &str =
    "`{{` starts a map in YAML: render templates first, with a `command` source, or put the text in quotes";

fn explain(text: &str, error: &ScanError) -> Remark {
    let offset = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    let at = offset..offset;
    let line = line_around(text, offset);
    // A line that is not what it seems often parses, and the next one then does not.
    let before = line_around(text, text[..offset].rfind('\n').unwrap_or(0));
    let nearby = |found: fn(&str) -> bool| found(line) || found(before);
    let hint = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(&at),
        _ if line.starts_with("```") => "remove the Markdown fence",
        _ if nearby(|line| line.trim_start().starts_with("//")) => "a YAML comment starts with `#`, and JSON has none",
        _ if line.contains("${{") => "put a value with an expression in quotes, of another kind than those inside it",
        _ if line.contains("{{") => TEMPLATE_HINT,
        _ if line.starts_with("<<<<<<<") || line.starts_with("=======") || line.starts_with(">>>>>>>") => {
            "finish resolving the merge conflict"
        }
        _ if nearby(|line| line.contains('\u{a0}')) => {
            "this line or the one before has a no-break space: replace it with an ordinary one"
        }
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInPlainScalar => "indent with spaces",
        ErrorKind::UnclosedQuotedScalar | ErrorKind::InvalidQuotedScalarIndent => "close the quote",
        ErrorKind::UnknownQuotedScalarEscape => ESCAPE_HINT,
        ErrorKind::UnknownAnchor => {
            "define the anchor earlier in this document, or put text that starts with `*` in quotes"
        }
        ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
            "check the indentation, and put text that contains `: ` in quotes"
        }
        ErrorKind::UnexpectedCharacter { .. } => "put the value in quotes",
        _ => "check the indentation, quotes and brackets on this line and the one before",
    };
    let cause = match error.kind() {
        // The parser's message quotes the character, which may be the start of a password.
        ErrorKind::UnexpectedCharacter { .. } => "a value cannot start with this character".into(),
        _ => error.info(),
    };
    Remark::error(&at, format!("invalid YAML: {cause}"), hint)
}

fn line_around(text: &str, offset: usize) -> &str {
    let start = text[..offset].rfind('\n').map_or(0, |end| end + 1);
    text[start..].lines().next().unwrap_or_default()
}

pub(super) fn too_deep(at: &Range<usize>) -> Remark {
    Remark::error(at, format!("maps and lists are nested past the limit of {NESTING} levels"), "flatten the document")
}

pub(super) fn collection_as_key(text: &str, at: &Range<usize>) -> Remark {
    let is_template = line_around(text, text.floor_char_boundary(at.start)).contains("{{");
    Remark::error(at, "a map or a list cannot be a key", if is_template { TEMPLATE_HINT } else { "put it in quotes" })
}

/// Refuses the characters that YAML allows only as escapes.
pub(super) fn check_characters(text: &str) -> Result<(), Remark> {
    if text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n')) {
        return Ok(());
    }
    let forbidden =
        |c: char| (c.is_control() && !matches!(c, '\t' | '\n' | '\u{85}')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let misplaced_mark = || text.find("\n\u{feff}").map(|at| (at + 1, '\u{feff}'));
    match text.char_indices().find(|&(_, c)| forbidden(c)).or_else(misplaced_mark) {
        Some((at, c)) => Err(Remark::error(
            &(at..at),
            format!("the control character U+{:04X} is not allowed in YAML", u32::from(c)),
            "remove it, or write it as an escape inside double quotes",
        )),
        None => Ok(()),
    }
}

const ESCAPE_HINT: &str =
    "inside double quotes a backslash starts an escape: remove it, double it, or use single quotes";

/// Refuses the escapes that YAML 1.2 took from JSON and that kubectl does not know: `\/` and surrogate pairs.
pub(super) fn check_escapes(text: &str, quoted: &Range<usize>) -> Result<(), Remark> {
    let mut rest = text.as_bytes().get(quoted.clone()).unwrap_or_default();
    while let Some(backslash) = rest.iter().position(|&byte| byte == b'\\') {
        if let [b'/', ..] | [b'u', b'd' | b'D', b'8'..=b'9' | b'a'..=b'f' | b'A'..=b'F', ..] = rest[backslash + 1..] {
            let at = quoted.end - rest.len() + backslash;
            return Err(Remark::error(&(at..at), "invalid YAML: kubectl does not know this escape", ESCAPE_HINT));
        }
        rest = rest.get(backslash + 2..).unwrap_or_default();
    }
    Ok(())
}
