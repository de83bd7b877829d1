//! Finds the expressions in a text and parses them, within the limits.

use cel::IdedExpr;

use super::Fault;
use super::standard::ENVIRONMENT;
use crate::limits::{EXPRESSION_BYTES, EXPRESSION_DEPTH, MIB};
use crate::yaml::literal_secret;

pub(super) const OPEN: &str = "${{";
const CLOSE: &str = "}}";

/// The parser recurses with large frames, and a thread of a pool has too little stack for the depth that is allowed.
const PARSER_STACK: usize = 128 * MIB;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Text(&'a str),
    /// With its `${{` and `}}`.
    Expression(&'a str),
}

/// Cuts a text at its expressions. `$${{` stands for a literal `${{`.
pub(super) fn pieces(mut text: &str) -> Result<Vec<Piece<'_>>, Fault> {
    let mut pieces = Vec::new();
    while let Some(start) = text.find(OPEN) {
        let (before, rest) = text.split_at(start);
        let length = match before.strip_suffix('$') {
            Some(before) => {
                pieces.extend([Piece::Text(before), Piece::Text(OPEN)]);
                OPEN.len()
            }
            None => {
                let length = expression_length(rest.as_bytes())?;
                pieces.extend([Piece::Text(before), Piece::Expression(&rest[..length])]);
                length
            }
        };
        text = &rest[length..];
    }
    pieces.push(Piece::Text(text));
    pieces.retain(|piece| *piece != Piece::Text(""));
    Ok(pieces)
}

/// Finds the `}}` that is in no string and closes no map.
fn expression_length(text: &[u8]) -> Result<usize, Fault> {
    let (mut at, mut depth, mut quote) = (OPEN.len(), 0_usize, None);
    while let Some(&byte) = text.get(at) {
        if at - OPEN.len() > EXPRESSION_BYTES {
            let message = format!("this expression is longer than the limit of {EXPRESSION_BYTES} bytes");
            return Err(Fault::new(message, "move data into `vars`, or into a file for `file()`"));
        }
        match (quote, byte) {
            (Some(_), b'\\') => at += 1,
            (Some(open), _) if byte == open => quote = None,
            (Some(_), _) => {}
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'}') if depth == 0 && text[at..].starts_with(CLOSE.as_bytes()) => return Ok(at + CLOSE.len()),
            (None, b'(' | b'[' | b'{') if depth == EXPRESSION_DEPTH => return Err(too_deep()),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            (None, _) => {}
        }
        at += 1;
    }
    Err(Fault::new(
        "this expression is never closed",
        "close its quotes and brackets and end it with `}}`, or write `$${{` for a literal `${{`",
    ))
}

pub(super) fn too_deep() -> Fault {
    Fault::new(
        format!("this expression is nested past the limit of {EXPRESSION_DEPTH} levels"),
        "split it into several",
    )
}

/// Parses an expression as [`pieces`] found it.
pub(super) fn parse(written: &str) -> Result<IdedExpr, Fault> {
    let source = written[OPEN.len()..written.len() - CLOSE.len()].trim();
    let hint = "expressions are CEL, as in `${{ vars.name }}`; write `$${{` for a literal `${{`";
    if source.is_empty() {
        return Err(Fault::new("this expression is empty", hint));
    }
    let source = &*super::swamp::as_cel(source);
    let parse = || {
        let parser = ENVIRONMENT.parser().enable_optional_syntax(false).max_recursion_depth(EXPRESSION_DEPTH as u16);
        parser.parse(source).map_err(|errors| errors.errors.into_iter().next().map(|error| error.msg))
    };
    let parsed = std::thread::scope(|threads| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(threads, parse);
        thread.map_err(|error| Some(error.to_string()))?.join().unwrap_or(Err(None))
    });
    parsed.map_err(|cause| match cause {
        Some(cause) if cause.to_lowercase().contains("recursion") => too_deep(),
        Some(cause) if cause.ends_with("reserved identifier: var") => {
            Fault::new("unknown name `var`", "did you mean `vars`?")
        }
        Some(cause) if cause.contains("reserved identifier") && literal_secret(source).is_none() => Fault::new(
            format!("invalid expression: {cause}"),
            "select a field of that name with brackets, as in `vars['if']`",
        ),
        // The parser quotes the text that it stumbled on.
        Some(cause) if literal_secret(source).is_none() => {
            let cause = cause.trim_start_matches("Syntax error: ").split(" expecting ").next().unwrap_or_default();
            Fault::new(format!("invalid expression: {cause}"), hint)
        }
        _ => Fault::new("invalid expression", hint),
    })
}
