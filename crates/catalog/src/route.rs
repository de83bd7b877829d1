//! Path templates, and finding the operation that a request is for.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::api::{Api, OperationRef};
use crate::model::Method;

/// A piece of a path template.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Part<'t> {
    Literal(&'t str),
    /// `{name}`
    Segment(&'t str),
    /// `{+name}`
    Segments(&'t str),
}

pub(crate) fn parts(template: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut rest = template;
    while let Some((literal, (name, after))) =
        rest.split_once('{').and_then(|(literal, tail)| Some((literal, tail.split_once('}')?)))
    {
        parts.push(Part::Literal(literal));
        parts.push(name.strip_prefix('+').map_or(Part::Segment(name), Part::Segments));
        rest = after;
    }
    parts.push(Part::Literal(rest));
    parts
}

/// The operation that a request is for.
#[derive(Debug, Clone)]
pub struct Route<'a> {
    /// The operation.
    pub operation: OperationRef<'a>,
    /// Its path parameters, percent-decoded.
    pub parameters: BTreeMap<String, String>,
}

impl Api {
    /// Finds the operation for a method and a URL's path, still percent-encoded and with no query.
    ///
    /// Of several that fit, the one with the most literal text wins, so `…/x:getIamPolicy` is not a `get`.
    pub fn route(&self, method: Method, path: &str) -> Option<Route<'_>> {
        let routes = self.operations.iter().filter(|entry| entry.method == method).filter_map(|entry| {
            let captured = capture(&parts(&entry.path), path)?;
            let variable_length: usize = captured.iter().map(|(_, raw)| raw.len()).sum();
            let operation = self.open(entry);
            let decode = |(name, raw): (&str, &str)| {
                let value = percent_decode_str(raw).decode_utf8().ok()?;
                let pattern = operation.parameter(name).and_then(|parameter| parameter.schema.pattern());
                pattern.is_none_or(|pattern| pattern.allows(&value)).then(|| (name.to_owned(), value.into_owned()))
            };
            let parameters = captured.into_iter().map(decode).collect::<Option<_>>()?;
            Some((variable_length, Route { operation, parameters }))
        });
        routes.min_by_key(|(variable_length, _)| *variable_length).map(|(_, route)| route)
    }
}

/// The text that each variable stands for, if the path fits.
///
/// A variable ends where the literal after it first appears, and the last one takes all that it can. No other split is
/// tried, since the number of splits grows exponentially with the number of variables.
fn capture<'t, 'p>(mut parts: &[Part<'t>], mut path: &'p str) -> Option<Vec<(&'t str, &'p str)>> {
    let mut captured = Vec::new();
    while let Some((part, later)) = parts.split_first() {
        parts = later;
        let (name, spans_segments) = match *part {
            Part::Literal(literal) => {
                path = path.strip_prefix(literal)?;
                continue;
            }
            Part::Segment(name) => (name, false),
            Part::Segments(name) => (name, true),
        };
        let value = match later {
            [Part::Literal(last)] => path.strip_suffix(last)?,
            [Part::Literal(next), ..] => path.split_once(next)?.0,
            _ => path,
        };
        if value.is_empty() || (!spans_segments && value.contains('/')) {
            return None;
        }
        captured.push((name, value));
        path = &path[value.len()..];
    }
    path.is_empty().then_some(captured)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plus_variable_spans_segments() {
        let template = parts("v1/{shop}/tills/{+name}:fix");
        assert_eq!(capture(&template, "v1/a/tills/b/tills/c:fix"), Some(vec![("shop", "a"), ("name", "b/tills/c")]));
        for path in ["v1/a/b/tills/c:fix", "v1//tills/c:fix", "v1/a/tills/:fix", "v1/a/tills/c:fixed"] {
            assert_eq!(capture(&template, path), None, "{path}");
        }
    }

    #[test]
    fn a_template_may_have_any_number_of_variables() {
        let (template, path) = ("/{+name}:fix".repeat(10_000), "/a:fix".repeat(10_000));
        assert_eq!(capture(&parts(&template), &path), Some(vec![("name", "a"); 10_000]));
        assert_eq!(capture(&parts(&template), &format!("{path}!")), None);
    }
}
