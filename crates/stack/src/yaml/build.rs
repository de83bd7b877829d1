//! Builds one document's value from the parser's events.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Tag};
use serde_json::{Map, Value};
use windlass_model::Problem;

use super::copies::{Copies, Size};
use super::page::{Page, Syntax};
use super::scalar::{Scalar, is_merge, is_plain};
use super::syntax::{self, Events, Remark};
use crate::budget::{Budget, Cost};
use crate::limits::{DOCUMENT_VALUES, NESTING, PROBLEMS_PER_FILE};

/// Maps and lists whose entries are text wherever they occur, so that `no` or `0755` there is a mistake.
const HOLD_TEXT: [&str; 10] = [
    "annotations",
    "args",
    "command",
    "data",
    "labels",
    "matchLabels",
    "nodeSelector",
    "selector",
    "stringData",
    "vars",
];
/// Fields that are nearly always text.
const ARE_TEXT: [&str; 5] = ["name", "namespace", "tag", "value", "version"];

/// Even the smallest document takes as much memory as this many values.
const VALUES_PER_DOCUMENT: usize = 16;

/// The value of a document, with warnings about it.
pub(super) fn document(page: &Page, copies: &Copies, budget: &Budget) -> Result<(Value, Vec<Remark>), Remark> {
    let charge =
        |cost, amount| budget.charge(cost, amount).map_err(|problem| Remark { problem, bytes: 0..0, is_syntax: false });
    charge(Cost::ReadValues, VALUES_PER_DOCUMENT)?;
    if page.syntax == Syntax::Yaml {
        syntax::check_characters(page.text())?;
    }
    let mut builder = Builder {
        page,
        events: Events::new(page.text()),
        copies,
        anchors: HashMap::new(),
        size: Size::default(),
        warnings: Vec::new(),
        discreet: None,
    };
    let Some((event, at)) = builder.events.root()? else { return Ok((Value::Null, Vec::new())) };
    let value = builder.node(event, at, 0, Expect::Anything);
    charge(Cost::ReadValues, builder.size.values)?;
    charge(Cost::Text, builder.size.bytes)?;
    let value = value?;
    builder.events.finish()?;
    Ok((value, builder.warnings))
}

/// What a field's name suggests about its value.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Anything,
    Text,
    EntriesOfText,
}

impl Expect {
    fn inside(self, key: &str) -> Self {
        if self == Self::EntriesOfText || ARE_TEXT.contains(&key) {
            Self::Text
        } else if HOLD_TEXT.contains(&key) {
            Self::EntriesOfText
        } else {
            Self::Anything
        }
    }
}

struct Builder<'a> {
    page: &'a Page,
    events: Events<'a>,
    copies: &'a Copies,
    anchors: HashMap<usize, (Value, Size)>,
    size: Size,
    warnings: Vec<Remark>,
    /// Whether warnings must not quote values, once that has been worked out.
    discreet: Option<bool>,
}

impl<'a> Builder<'a> {
    fn node(&mut self, event: Event<'a>, at: Range<usize>, depth: usize, expect: Expect) -> Result<Value, Remark> {
        let (anchor, before) = (event.anchor_id(), self.size);
        let value = match event {
            Event::Scalar { value: text, style, tag, .. } => {
                let value = self.scalar(&text, style, tag.as_deref(), &at)?.into_value().ok_or_else(|| {
                    Remark::error(&at, "infinity and NaN cannot be sent to an API", "put it in quotes if it is text")
                })?;
                if at.is_empty() && (anchor.is_some() || tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema())) {
                    let warning = Problem::warning("this value is empty: `!` starts a tag, and `&` an anchor");
                    self.warn(warning.hint("put it in quotes to keep it as text"), &at);
                }
                if expect == Expect::Text && tag.is_none() && (value.is_boolean() || value.is_number()) {
                    self.warn_if_respelt("value", &text, &value.to_string(), &at);
                }
                value
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, &at, depth)?,
            _ if depth >= NESTING => return Err(syntax::too_deep(&at)),
            Event::SequenceStart { .. } => self.list(&at, depth + 1, expect)?,
            _ => self.map(&at, depth + 1, expect)?,
        };
        if let Some(anchor) = anchor {
            let size = Size { values: self.size.values - before.values, bytes: self.size.bytes - before.bytes };
            self.copies.charge(size, &at)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(value)
    }

    fn grow(&mut self, size: Size, at: &Range<usize>) -> Result<(), Remark> {
        self.size.values += size.values;
        self.size.bytes += size.bytes;
        if self.size.values > DOCUMENT_VALUES {
            let message = format!("this document has more than the limit of {DOCUMENT_VALUES} keys and values");
            return Err(Remark::error(at, message, "split it into several documents"));
        }
        Ok(())
    }

    fn scalar(
        &mut self,
        text: &str,
        style: ScalarStyle,
        tag: Option<&Tag>,
        at: &Range<usize>,
    ) -> Result<Scalar, Remark> {
        self.grow(Size { values: 1, bytes: text.len() }, at)?;
        if matches!(style, ScalarStyle::DoubleQuoted { .. }) && self.page.syntax == Syntax::Yaml {
            syntax::check_escapes(self.page.text(), at)?;
        }
        // The parser spells a value that was left out as `~`, which a tag would turn into text.
        let text = if at.is_empty() && is_plain(style) { "" } else { text };
        if self.page.file.has_strict_booleans && ["y", "n", "yes", "no", "on", "off"].contains(&&*text.to_lowercase()) {
            return Ok(Scalar::Text(text.to_owned()));
        }
        Scalar::read(text, style, tag).map_err(|wanted| {
            Remark::error(at, format!("this value is not {wanted}, as its tag says"), "correct it, or remove the tag")
        })
    }

    fn alias(&mut self, anchor: usize, at: &Range<usize>, depth: usize) -> Result<Value, Remark> {
        let Some((value, size)) = self.anchors.get(&anchor) else {
            return Err(Remark::error(at, "this alias is inside its own anchor", "a value cannot contain itself"));
        };
        self.copies.charge(*size, at)?;
        if depth + nesting(value) > NESTING {
            return Err(syntax::too_deep(at));
        }
        let (value, size) = (value.clone(), *size);
        self.grow(size, at)?;
        Ok(value)
    }

    fn list(&mut self, at: &Range<usize>, depth: usize, expect: Expect) -> Result<Value, Remark> {
        self.grow(Size { values: 1, bytes: 0 }, at)?;
        let mut items = Vec::new();
        while let Some((event, at)) = self.events.child()? {
            let written = self.page.text().get(at.start..).unwrap_or_default();
            let item = self.node(event, at, depth, expect.inside(""))?;
            items.push(text_ending_in_colon(&item, written).map_or(item, Value::from));
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn map(&mut self, at: &Range<usize>, depth: usize, expect: Expect) -> Result<Value, Remark> {
        self.grow(Size { values: 1, bytes: 0 }, at)?;
        let mut map = Map::new();
        // Overriding a merged key is what merging is for, so it is no duplicate.
        let mut merged = HashSet::new();
        while let Some((event, key_at)) = self.events.child()? {
            let key = self.key(event, &key_at, depth)?;
            let Some((event, at)) = self.events.child()? else { break };
            let Some(key) = key else {
                let others = self.node(event, at, depth, Expect::Anything)?;
                for (key, value) in merge_entries(others, &key_at)? {
                    if map.insert(key.clone(), value).is_some() && merged.insert(key.clone()) {
                        let message = format!("this merge overrides `{key}`, which is set above it");
                        self.warn(
                            Problem::warning(message).hint("put `<<` first to keep the map's own value"),
                            &key_at,
                        );
                    }
                    merged.insert(key);
                }
                continue;
            };
            let value = self.node(event, at, depth, expect.inside(&key))?;
            match map.entry(key) {
                serde_json::map::Entry::Vacant(entry) => _ = entry.insert(value),
                serde_json::map::Entry::Occupied(mut entry) => {
                    entry.insert(value);
                    if !merged.remove(entry.key()) {
                        self.warn(duplicate(entry.key()), &key_at);
                    }
                }
            }
        }
        Ok(map.into())
    }

    /// A key as text, or nothing for `<<`.
    fn key(&mut self, event: Event<'a>, at: &Range<usize>, depth: usize) -> Result<Option<String>, Remark> {
        let key = match event {
            Event::Scalar { value: text, style, tag, anchor_id: 0, .. } => {
                if is_merge(&text, style, tag.as_deref()) {
                    return Ok(None);
                }
                // In YAML 1.1 a colon ends a key only before a space, so `{a:}` has the key `a:`.
                let after = self.page.text().as_bytes().get(at.end..at.end + 2);
                if is_plain(style) && matches!(after, Some(b":," | b":}" | b":]")) {
                    return Ok(Some(format!("{text}:")));
                }
                let key = self.scalar(&text, style, tag.as_deref(), at)?.into_key();
                if let (Some(key), None) = (&key, tag) {
                    self.warn_if_respelt("key", &text, key, at);
                }
                key
            }
            event => match self.node(event, at.clone(), depth, Expect::Anything)? {
                Value::String(text) => Some(text),
                Value::Null => None,
                Value::Array(_) | Value::Object(_) => return Err(syntax::collection_as_key(self.page.text(), at)),
                other => Some(other.to_string()),
            },
        };
        key.map(Some)
            .ok_or_else(|| Remark::error(at, "a key cannot be null or empty", "put it in quotes if it is text"))
    }

    fn warn_if_respelt(&mut self, what: &str, written: &str, read: &str, at: &Range<usize>) {
        if written != read && self.page.syntax == Syntax::Yaml {
            let message = match *self.discreet.get_or_insert_with(|| !self.page.may_be_quoted()) {
                true => format!("this {what} is read as a number or a boolean, not as it is written"),
                false => format!("the {what} `{written}` is read as {read}"),
            };
            self.warn(Problem::warning(message).hint("put it in quotes to keep it as text"), at);
        }
    }

    fn warn(&mut self, problem: Problem, at: &Range<usize>) {
        if self.warnings.len() < PROBLEMS_PER_FILE {
            self.warnings.push(Remark { problem, bytes: at.clone(), is_syntax: false });
        }
    }
}

/// The parser takes the item of `[a:]` for a map with no value, and kubectl for text.
fn text_ending_in_colon(item: &Value, written: &str) -> Option<String> {
    let (key, _) = item.as_object()?.iter().next().filter(|(key, value)| key.ends_with(':') && value.is_null())?;
    written.strip_prefix(key)?.starts_with([',', ']']).then(|| key.clone())
}

fn duplicate(key: &str) -> Problem {
    let hint = match key {
        "apiVersion" | "kind" => "if a new resource starts here, put a line of `---` before it",
        _ => "remove one of them",
    };
    Problem::warning(format!("duplicate key `{key}`: only the last value counts")).hint(hint)
}

/// The entries that `<<` brings in. Among several maps, the first to have a key wins.
fn merge_entries(others: Value, at: &Range<usize>) -> Result<Map<String, Value>, Remark> {
    let mut entries = Map::new();
    for other in if let Value::Array(items) = others { items } else { vec![others] } {
        let Value::Object(other) = other else {
            return Err(Remark::error(
                at,
                "`<<` can only merge maps",
                "give it a map, an alias of one, or a list of those",
            ));
        };
        for (key, value) in other {
            entries.entry(key).or_insert(value);
        }
    }
    Ok(entries)
}

/// How many maps and lists lie inside each other.
pub(crate) fn nesting(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(nesting).max().unwrap_or(0),
        _ => 0,
    }
}
