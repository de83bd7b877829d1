//! Writes YAML that means the same to windlass, to kubectl and to YAML 1.2 readers.

use serde_json::Value;

use super::scalar::unquoted;

/// A longer key needs the explicit `? key` form, as parsers look only 1,024 characters ahead for the colon.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One YAML document in block style, ending in a newline, with no `---`.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    match value {
        Value::String(text) => out.extend([inline(text), "\n".into()]),
        _ => write(&mut out, value, 0),
    }
    out
}

/// Writes a value whose first line is already indented.
fn write(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (position, (key, value)) in map.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                write_entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                out.push_str("- ");
                write(out, item, indent + 2);
            }
        }
        Value::String(text) if suits_block(text) => write_block(out, text, indent),
        Value::String(text) => out.extend([inline(text), "\n".into()]),
        other => out.extend([other.to_string(), "\n".into()]),
    }
}

fn write_entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let key = inline(key);
    if key.len() > LONGEST_SIMPLE_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(out, indent);
    } else {
        out.push_str(&key);
    }
    let (separator, padding, inner) = match value {
        Value::Object(map) if !map.is_empty() => (":\n", indent + 2, indent + 2),
        Value::Array(items) if !items.is_empty() => (":\n", indent, indent),
        _ => (": ", 0, indent + 2),
    };
    out.push_str(separator);
    pad(out, padding);
    write(out, value, inner);
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.lines().all(|line| !line.ends_with([' ', '\t']))
        && text.chars().all(|c| matches!(c, '\n' | '\t') || !needs_escape(c))
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.extend([line, "\n"]);
    }
}

/// Characters that YAML forbids, or that some readers take for a line end.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn inline(text: &str) -> String {
    if suits_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            _ if needs_escape(c) => quoted.push_str(&format!("\\u{:04X}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn suits_plain(text: &str) -> bool {
    let is_flag = text.trim_start_matches('-').starts_with(char::is_alphabetic) && !text.starts_with("---");
    // Other readers take these for dates, times, or numbers too large for kubectl to see as such.
    let looks_numeric = text.starts_with(|c: char| c.is_ascii_digit())
        && text.matches('.').count() < 2
        && (text.starts_with("0x")
            || text.starts_with("0b")
            || text.chars().all(|c| c.is_ascii_digit() || "+-_:. eETZ".contains(c)));
    (is_flag || text.starts_with(|c: char| c.is_alphanumeric() || "/_($".contains(c)))
        && !looks_numeric
        && unquoted(text).is_none()
        && !text.ends_with(|c: char| c == ':' || c.is_whitespace())
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
}
