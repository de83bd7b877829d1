//! Random edits to an input: to its bytes, or, where it is YAML or JSON, to its values.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};

const LARGEST: usize = 64 * 1024;

/// Text that means something to one of the parsers, or that tends to break one.
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\n", "\r\n", "\r", "\t", " ", "  ", "\0", "\u{1b}", "\u{85}", "\u{feff}", "\u{2028}", "é", "İ", "😀", "\u{301}",
    "[", "]", "{", "}", "(", ")", "'", "\"", "\\", ",", ";", ":", ": ", "- ", "? ", "#", ".", "..", "/", "=", "=>", "%", "@",
    "---\n", "...\n", "|", ">-", "|+9", "&a ", "*a", "<<: ", "!!binary ", "!!int ", "! ", "\\u", "\\ud800", "\\x", "%2F", "%ff",
    "${{", "}}", "$${{", "secret(", "ref(", "null", "true", "~", "*", "-", "+", "!", "?", "&&", "&",
    "0", "-1", "0x", "0o7", "1e999", ".nan", "1_0", "1u", "255.255.255.255", "/0", "/33", "::", "2147483648", "4294967296",
    "9223372036854775807", "-9223372036854775808", "18446744073709551615", "99999999999999999999",
];

/// `parent` with a few edits, some of which take their material from `donor`.
pub fn mutate(parent: &[u8], donor: &[u8], random: &mut Rng) -> Vec<u8> {
    let edited = random.bool().then(|| edit_values(parent, donor, random)).flatten();
    let mut input = edited.unwrap_or_else(|| {
        let mut bytes = parent.to_vec();
        (0..1 << random.u8(..3)).for_each(|_| edit_bytes(&mut bytes, donor, random));
        bytes
    });
    input.truncate(LARGEST);
    input
}

fn edit_bytes(bytes: &mut Vec<u8>, donor: &[u8], random: &mut Rng) {
    let part = span(bytes, random);
    let (before, token) = (part.start..part.start, token(random).as_bytes());
    let (replaced, with) = match random.u8(..64) {
        0..8 => (part, Vec::new()),
        8..12 => (part, vec![random.u8(..)]),
        12..26 => (before, token.to_vec()),
        26..36 => (part, token.to_vec()),
        36..46 => (part, donor[span(donor, random)].to_vec()),
        46..54 => (before, donor[span(donor, random)].to_vec()),
        54..58 => {
            let length = LARGEST.min(part.len() << random.u8(..10));
            (before, bytes[part].iter().copied().cycle().take(length).collect())
        }
        58..61 => (before, token.repeat(1 << random.u8(..13))),
        61..63 => (part.start..bytes.len(), Vec::new()),
        _ => (0..bytes.len(), utf_16(bytes)),
    };
    bytes.splice(replaced, with);
}

/// A few bytes, a word or a line.
fn span(bytes: &[u8], random: &mut Rng) -> Range<usize> {
    let at = random.usize(..=bytes.len());
    let is_edge: fn(&u8) -> bool = match random.u8(..3) {
        0 => return at..bytes.len().min(at + (1 << random.u8(..6))),
        1 => |byte| !byte.is_ascii_alphanumeric(),
        _ => |byte| *byte == b'\n',
    };
    let start = bytes[..at].iter().rposition(is_edge).map_or(0, |edge| edge + 1);
    start..bytes[at..].iter().position(is_edge).map_or(bytes.len(), |edge| at + edge)
}

fn token(random: &mut Rng) -> &'static str {
    TOKENS[random.usize(..TOKENS.len())]
}

fn utf_16(bytes: &[u8]) -> Vec<u8> {
    format!("\u{feff}{}", String::from_utf8_lossy(bytes)).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Keeps the syntax whole, so that the edit gets as far as the code that reads the values.
fn edit_values(parent: &[u8], donor: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let read = |bytes| windlass_stack::read_text("seed", std::str::from_utf8(bytes).ok()?).ok();
    let mut documents = read(parent).filter(|documents| documents.first().is_some_and(Value::is_object))?;
    let mut donor = Value::from(read(donor).unwrap_or_default());
    let chosen = random.usize(..documents.len());
    let target = descend(&mut documents[chosen], random);
    match (random.u8(..4), target) {
        (0 | 1, Value::String(text)) => {
            let mut bytes = text.clone().into_bytes();
            edit_bytes(&mut bytes, text.as_bytes(), random);
            *text = String::from_utf8_lossy(&bytes).into_owned();
        }
        (0 | 1, Value::Array(items)) => items.extend_from_within(..),
        (0 | 1, Value::Object(fields)) => fields.retain(|_, _| random.u8(..4) > 0),
        (2, target) => *target = descend(&mut donor, random).clone(),
        (_, target) => {
            let mut odd =
                json!([null, true, 0, -1, 0.5, 1e300, i64::MIN, i64::MAX, u64::MAX, [], {}, [null], "", token(random)]);
            *target = descend(&mut odd, random).take();
        }
    }
    Some(documents.iter().map(|document| format!("{document:#}\n")).collect::<Vec<_>>().join("---\n").into_bytes())
}

/// A random part of a value, more likely deep than shallow.
fn descend<'v>(value: &'v mut Value, random: &mut Rng) -> &'v mut Value {
    let children = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len())).unwrap_or(0);
    if children == 0 || random.u8(..10) == 0 {
        return value;
    }
    let position = random.usize(..children);
    match value.as_object().and_then(|fields| fields.keys().nth(position)).cloned() {
        Some(key) => descend(&mut value[key], random),
        None => descend(&mut value[position], random),
    }
}
