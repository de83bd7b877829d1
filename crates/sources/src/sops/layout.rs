//! Lays a decrypted file out as `sops decrypt` does, so that a Secret made of it keeps the name and the bytes that it
//! has under Flux. sops wrote the encrypted file in the same layout, so each ciphertext is replaced where it stands.

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};
use windlass_stack::read_text;

use super::value::{Ciphertext, PREFIX};

/// Gives the plaintext of a ciphertext.
type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

const INDENT: usize = 4;

/// What stands before a line's last ciphertext, that ciphertext's type, and its plaintext.
fn split<'a>(line: &'a str, lookup: Lookup) -> Option<(&'a str, &'a str, String)> {
    let (before, ciphertext) = line.split_at(line.rfind(PREFIX)?);
    Some((before, Ciphertext::parse(ciphertext)?.kind, lookup(ciphertext)?))
}

pub(super) fn dotenv(text: &str, lookup: Lookup) -> String {
    let line = |line: &str| match split(line, lookup) {
        Some((before, _, plain)) => format!("{before}{}\n", plain.replace('\n', "\\n")),
        None => format!("{line}\n"),
    };
    text.lines().filter(|line| !line.starts_with("sops_")).map(line).collect()
}

pub(super) fn ini(text: &str, lookup: Lookup) -> String {
    let line = |line: &str| match split(line, lookup) {
        Some((before, "comment", plain)) => format!("{before}{}\n", plain.replace('\n', "\n; ")),
        Some((before, _, plain)) if plain.contains(['\n', '`']) => format!("{before}\"\"\"{plain}\"\"\"\n"),
        Some((before, _, plain)) if plain.contains(['#', ';']) => format!("{before}`{plain}`\n"),
        Some((before, _, plain)) if plain.trim() != plain => format!("{before}\"{plain}\"\n"),
        Some((before, _, plain)) => format!("{before}{plain}\n"),
        None => format!("{line}\n"),
    };
    text.split("\n[sops]\n").next().unwrap_or_default().lines().map(line).collect()
}

pub(super) fn json(document: &Value) -> String {
    let mut bytes = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(b"\t"));
    document.serialize(&mut serializer).expect("a value always serialises into memory");
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(String::from_utf8_lossy(&bytes).into_owned(), escape)
        + "\n"
}

pub(super) fn yaml(text: &str, lookup: Lookup) -> String {
    let (mut out, mut is_metadata) = (String::new(), false);
    for mut line in text.lines() {
        is_metadata = line == "sops:" || (is_metadata && (line.is_empty() || line.starts_with(' ')));
        if is_metadata {
            continue;
        }
        // A comment takes a line of its own, also if it followed a value or became an item of a list.
        if let Some((before, "comment", comment)) = split(line, lookup) {
            let rest = before.trim_end_matches(['#', ' ']);
            let is_alone = rest.trim_start_matches([' ', '-']).is_empty();
            let margin = &before[..before.len() - before.trim_start().len()];
            out.push_str(&format!("{margin}#{comment}\n"));
            if is_alone {
                continue;
            }
            line = rest;
        }
        match split(line, lookup) {
            Some((before, "str" | "bytes", plain)) => out.extend([before, &scalar(&plain, before)]),
            Some((before, "bool", plain)) => out.extend([before, &plain.to_lowercase()]),
            Some((before, "float", plain)) => out.extend([before, &float(plain)]),
            Some((before, _, plain)) => out.extend([before, &plain]),
            None => out.push_str(line),
        }
        out.push('\n');
    }
    out
}

/// Go's shortest `%g`.
fn float(decimal: String) -> String {
    let scientific = format!("{:e}", decimal.parse::<f64>().unwrap_or_default());
    match scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>().unwrap_or_default())) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => decimal,
    }
}

/// A text in the style that go-yaml picks for it. `before` is the start of its line.
fn scalar(text: &str, before: &str) -> String {
    let is_special = |c: char| c != '\n' && c != '\t' && !is_printable(c);
    if text.contains('\n') && !text.contains(is_special) && !text.contains(" \n") && !text.ends_with(' ') {
        return block(text, before);
    }
    let starts_token = text.starts_with(|c: char| "#,[]{}&*!|>'\"%@` ".contains(c))
        || ["-", "?", ":"].iter().any(|mark| text == *mark || text.starts_with(&format!("{mark} ")))
        || ["---", "..."].iter().any(|mark| text.starts_with(mark));
    if text.contains(|c| !is_printable(c)) {
        double_quoted(text)
    } else if starts_token || text.ends_with([' ', ':']) || text.contains(": ") || text.contains(" #") {
        format!("'{}'", text.replace('\'', "''"))
    } else if is_time(text) || !read_text("", &format!("- {text}")).is_ok_and(|read| read[0][0] == text) {
        double_quoted(text)
    } else {
        text.to_owned()
    }
}

fn block(text: &str, before: &str) -> String {
    let column = before.len() - before.trim_start_matches([' ', '-']).len();
    let margin = " ".repeat(if column == before.len() { column } else { (column / INDENT + 1) * INDENT });
    let width = if text.starts_with([' ', '\n']) { INDENT.to_string() } else { String::new() };
    let ending = match text.strip_suffix('\n') {
        None => "-",
        Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
        Some(_) => "",
    };
    let lines = text.lines().map(|line| if line.is_empty() { "\n".to_owned() } else { format!("\n{margin}{line}") });
    format!("|{width}{ending}{}", lines.collect::<String>())
}

fn double_quoted(text: &str) -> String {
    let escape = |c: char| match (c, u32::from(c)) {
        ('"' | '\\', _) => format!("\\{c}"),
        ('\n', _) => "\\n".into(),
        ('\r', _) => "\\r".into(),
        ('\t', _) => "\\t".into(),
        _ if is_printable(c) => c.into(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

/// Whether go-yaml would take it for a date, or for a number in base 60 such as `12:30`.
fn is_time(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let date: Vec<_> = text.split(['T', 't', ' ']).next().unwrap_or_default().split('-').collect();
    let is_sixtieth = |part: &str| digits(part) && part.len() <= 2 && part.parse::<u8>().is_ok_and(|it| it < 60);
    (date.len() == 3 && date[0].len() == 4 && date.iter().all(|part| digits(part) && part.len() <= 4))
        || text.split_once(':').is_some_and(|(first, rest)| digits(first) && rest.split(':').all(is_sixtieth))
}
