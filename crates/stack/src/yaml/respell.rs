//! Rewrites the few spellings that kubectl accepts and a YAML 1.2 parser refuses, keeping every line where it is.

use granit_parser::{ErrorKind, Parser};

use super::page::Syntax;
use crate::limits::MIB;

/// Each repair needs another pass over the document. This bounds the bytes of all the passes together.
const MOST_BYTES_SCANNED: usize = 8 * MIB;

/// A text that means the same and that the parser gets further with, if there is one.
pub(super) fn respell(text: &str, syntax: Syntax) -> Option<String> {
    if syntax == Syntax::Json {
        // JSON allows these in a string as they are.
        let is_raw = |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
        let escape = |c: char| if is_raw(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
        return text.contains(is_raw).then(|| text.chars().map(escape).collect());
    }
    let mut respelt = text.to_owned();
    let repairs = (0..MOST_BYTES_SCANNED / text.len().max(1)).map_while(|_| repair_first(&mut respelt)).count();
    (repairs > 0).then_some(respelt)
}

fn repair_first(text: &mut String) -> Option<()> {
    let error = Parser::new_from_str(text).find_map(Result::err)?;
    let at = error.marker().byte_offset()?;
    let rest = text.get(at..)?;
    match error.kind() {
        // `"value"# comment`
        ErrorKind::CommentNotSeparated => text.insert(at + rest.find('#')?, ' '),
        // `[kubectl, apply, -f, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            text.replace_range(at..=at, "'-'")
        }
        // `"it\'s"`
        ErrorKind::UnknownQuotedScalarEscape => _ = text.remove(at + escaped_apostrophe(rest)?),
        _ => return None,
    }
    Some(())
}

/// The backslash of the first `\'` in the double-quoted scalar that a text starts with.
fn escaped_apostrophe(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (_, b'"') => return None,
            (at, b'\\') if bytes.next()?.1 == b'\'' => return Some(at),
            _ => {}
        }
    }
}
