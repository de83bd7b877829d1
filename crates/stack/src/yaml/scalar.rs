//! What a scalar means to kubectl: YAML 1.1 as go-yaml v2 resolves it, and then a trip through JSON.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use granit_parser::{ScalarStyle, Tag};
use serde_json::Value;

/// A resolved scalar, before JSON narrows it.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// Reads a scalar as written. The error says what its tag asked for.
    pub fn read(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Self, &'static str> {
        let as_text = || Self::Text(text.to_owned());
        let Some(tag) = tag else {
            return Ok(if is_plain(style) { unquoted(text).unwrap_or_else(as_text) } else { as_text() });
        };
        match (core_name(tag).as_deref(), unquoted(text)) {
            (Some("null"), Some(scalar @ Self::Null))
            | (Some("bool"), Some(scalar @ Self::Bool(_)))
            | (Some("int"), Some(scalar @ Self::Int(_)))
            | (Some("float"), Some(scalar @ Self::Float(_))) => Ok(scalar),
            (Some("float"), Some(Self::Int(number))) => Ok(Self::Float(number as f64)),
            (Some("null"), _) => Err("null"),
            (Some("bool"), _) => Err("a boolean"),
            (Some("int"), _) => Err("an integer"),
            (Some("float"), _) => Err("a number"),
            (Some("binary"), _) => match STANDARD.decode(text.replace('\n', "")) {
                Ok(bytes) => Ok(Self::Text(String::from_utf8_lossy(&bytes).into_owned())),
                Err(_) => Err("base64"),
            },
            _ => Ok(as_text()),
        }
    }

    /// As a value. JSON has no infinity and no NaN.
    pub fn into_value(self) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => flag.into(),
            Self::Int(number) => number.into(),
            // Go prints a whole float with no point, so the server reads an integer.
            Self::Float(number) => match number.to_string().parse::<i64>() {
                Ok(whole) => whole.into(),
                Err(_) => Value::Number(serde_json::Number::from_f64(number)?),
            },
            Self::Text(text) => text.into(),
        })
    }

    /// As a map key, which JSON needs to be text. Null cannot be one.
    pub fn into_key(self) -> Option<String> {
        Some(match self {
            Self::Null => return None,
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => float_key(number as f32),
            Self::Text(text) => text,
        })
    }
}

/// Whether a key is the `<<` that merges other maps into this one.
pub(super) fn is_merge(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> bool {
    text == "<<" && tag.map_or(is_plain(style), |tag| core_name(tag).as_deref() == Some("merge"))
}

pub(super) fn is_plain(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Plain { .. })
}

fn core_name(tag: &Tag) -> Option<std::borrow::Cow<'_, str>> {
    tag.suffix_in_namespace("tag:yaml.org,2002:")
}

/// What text with no quotes means, unless it means itself.
pub(super) fn unquoted(text: &str) -> Option<Scalar> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Scalar::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Scalar::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ if text.starts_with('.') && underscores_join_digits(text) => float(&text.replace('_', ""))?,
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))?
        }
        _ => return None,
    })
}

fn underscores_join_digits(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}

fn integer(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    let number = if text.starts_with('-') { -i128::from(size) } else { i128::from(size) };
    match i64::try_from(number) {
        Ok(number) => Some(Scalar::Int(number)),
        Err(_) => (text == unsigned).then_some(Scalar::Float(size as f64)),
    }
}

fn float(text: &str) -> Option<Scalar> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float)
}

/// Go's `%g` at single precision, which is how kubectl spells a float that is a key.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>().unwrap_or(0))) {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if number.is_nan() => ".nan".into(),
        None => if number < 0.0 { "-.inf" } else { ".inf" }.into(),
    }
}
