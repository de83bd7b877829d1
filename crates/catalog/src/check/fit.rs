//! Whether one value, apart from what is in it, has its schema's type, format and bounds.

use serde_json::Value;

use crate::api::Family;
use crate::formats;
use crate::node::Node;
use crate::schema::{Bounds, Format, Shape};

fn is_whole(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

/// The type that the value should have had.
pub(super) fn unmet_type(shape: &Shape, value: &Value) -> Option<&'static str> {
    let is_digits = || value.as_str().is_some_and(|text| text.parse::<i128>().is_ok());
    let (fits, expected) = match shape {
        Shape::Any | Shape::Ref(_) => return None,
        Shape::Boolean => (value.is_boolean(), "true or false"),
        Shape::Integer => (is_whole(value), "an integer"),
        Shape::Number => (value.is_number(), "a number"),
        Shape::String => (value.is_string(), "a string"),
        Shape::Int64String => (is_whole(value) || is_digits(), "an integer"),
        Shape::IntOrString => (is_whole(value) || value.is_string(), "an integer or a string"),
        Shape::Quantity => (value.is_number() || value.is_string(), "a quantity"),
        Shape::List(_) => (value.is_array(), "a list"),
        Shape::Object(_) => (value.is_object(), "a mapping"),
    };
    (!fits).then_some(expected)
}

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) if is_whole(value) => "a number",
        Value::Number(_) => "a number with a fraction",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}

pub(super) fn type_suggestion(node: Node<'_>, value: &Value) -> Option<String> {
    let fits_unquoted = |text: &str| unmet_type(node.shape(), &node.value_from_text(text)).is_none();
    let suggestion = match (node.shape(), value) {
        (Shape::String, Value::Bool(_) | Value::Number(_)) => "put it in quotes",
        (Shape::Boolean | Shape::Integer | Shape::Number, Value::String(text)) if fits_unquoted(text) => {
            "remove the quotes"
        }
        (Shape::List(_), _) => "write a list, with `- ` before each item",
        (Shape::Object(_), Value::Array(_)) => "write `key: value` lines, with no `- ` before them",
        _ => return None,
    };
    Some(suggestion.to_owned())
}

/// The format that the value should have had, and a hint.
pub(super) fn unmet_format(node: Node<'_>, value: &Value) -> Option<(&'static str, &'static str)> {
    let text = |test: fn(&str) -> bool| value.as_str().is_none_or(test);
    let fits_bits =
        |bits: i32| value.as_f64().is_none_or(|number| (-(2f64.powi(bits))..2f64.powi(bits)).contains(&number));
    let is_base64 = if node.family() == Family::Google { formats::is_google_base64 } else { formats::is_base64 };
    let (fits, expected, hint) = match (node.shape(), node.schema().format) {
        (Shape::Quantity, _) => {
            (text(formats::is_quantity), "a quantity", "write it like `500m`, `2`, `128Mi` or `1G`")
        }
        (_, Some(Format::Int32)) => (fits_bits(31), "a 32-bit integer", "the largest is 2147483647"),
        (_, Some(Format::Int64)) => (value.is_i64() || fits_bits(63), "a 64-bit integer", "use a smaller number"),
        (_, Some(Format::Byte)) => (text(is_base64), "base64", "encode it with `base64`"),
        (_, Some(Format::DateTime)) => (text(formats::is_date_time), "a time", "write it like `2030-01-31T12:00:00Z`"),
        (_, Some(Format::Ipv4)) => (text(formats::is_ipv4), "an IPv4 address", "write it like `10.0.0.1`"),
        (_, Some(Format::Ipv6)) => (text(formats::is_ipv6), "an IPv6 address", "write it like `fd00::1`"),
        (_, Some(Format::Cidr)) => (text(formats::is_cidr), "an address range", "write it like `10.0.0.0/16`"),
        (_, Some(Format::FieldMask) | None) => return None,
    };
    (!fits).then_some((expected, hint))
}

pub(super) fn unmet_bound(bounds: &Bounds, value: &Value) -> Option<String> {
    let (size, unit) = match value {
        Value::Number(number) => return unmet_range(bounds, number.as_f64()?),
        Value::String(text) => (text.chars().count(), "character"),
        Value::Array(items) => (items.len(), "item"),
        Value::Object(entries) => (entries.len(), "key"),
        Value::Null | Value::Bool(_) => return None,
    };
    let must_have =
        |side: &str, limit: u64| format!("must have {side} {limit} {unit}{}", if limit == 1 { "" } else { "s" });
    let size = size as u64;
    let too_few = bounds.min_size.filter(|least| size < *least).map(|least| must_have("at least", least));
    too_few.or_else(|| bounds.max_size.filter(|most| size > *most).map(|most| must_have("at most", most))).or_else(
        || {
            let (pattern, text) = bounds.pattern.as_ref().zip(value.as_str())?;
            (!pattern.allows(text)).then(|| format!("must match `{}`", pattern.as_str()))
        },
    )
}

fn unmet_range(bounds: &Bounds, number: f64) -> Option<String> {
    match (bounds.minimum, bounds.maximum) {
        (Some(least), _) if bounds.exclusive_minimum && number <= least => Some(format!("must be more than {least}")),
        (Some(least), _) if number < least => Some(format!("must be at least {least}")),
        (_, Some(most)) if bounds.exclusive_maximum && number >= most => Some(format!("must be less than {most}")),
        (_, Some(most)) if number > most => Some(format!("must be at most {most}")),
        _ => None,
    }
}
