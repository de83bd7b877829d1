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

/// The text that each variable stands for, if the path fits. Variables take as much as they can.
fn capture<'t, 'p>(parts: &[Part<'t>], path: &'p str) -> Option<Vec<(&'t str, &'p str)>> {
    let Some((part, later)) = parts.split_first() else { return path.is_empty().then(Vec::new) };
    let (name, longest) = match *part {
        Part::Literal(literal) => return capture(later, path.strip_prefix(literal)?),
        Part::Segment(name) => (name, path.find('/').unwrap_or(path.len())),
        Part::Segments(name) => (name, path.len()),
    };
    (1..=longest).rev().find_map(|end| {
        let (value, rest) = path.split_at_checked(end)?;
        let mut captured = capture(later, rest)?;
        captured.push((name, value));
        Some(captured)
    })
}
