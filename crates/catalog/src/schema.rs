//! What a value may look like.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// A schema as written. Use a [`Node`](crate::Node) to read one with its references followed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The type.
    pub shape: Shape,
    /// What a string or number must further look like.
    pub format: Option<Format>,
    /// The only values allowed, if not empty. Values other than strings are in their JSON spelling.
    pub choices: Vec<String>,
    /// Limits on size, range and spelling.
    pub bounds: Option<Box<Bounds>>,
    /// Set by the server only.
    pub read_only: bool,
    /// Accepted by the server, but never returned.
    pub input_only: bool,
    /// Declared as fixed after creation. Most such fields are not declared.
    pub immutable: bool,
    /// The publisher advises against it.
    pub deprecated: bool,
    /// An explicit null is a value, rather than a field left out.
    pub nullable: bool,
    /// What the server fills in, as JSON.
    pub default: Option<String>,
    /// The publisher's prose. Built-in descriptions have none.
    pub description: Option<String>,
}

impl From<Shape> for Schema {
    fn from(shape: Shape) -> Self {
        Self { shape, ..Self::default() }
    }
}

/// The type of a value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// Anything.
    #[default]
    Any,
    /// `true` or `false`.
    Boolean,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// Text.
    String,
    /// A 64-bit integer, which Google sends as a string and accepts as either.
    Int64String,
    /// A whole number or text, such as a port or its name.
    IntOrString,
    /// A Kubernetes amount, such as `0.5` or `128Mi`.
    Quantity,
    /// A list.
    List(Box<List>),
    /// Named fields, a map, or both.
    Object(Box<Object>),
    /// The schema of this name in the same [`Api`](crate::Api).
    Ref(String),
}

/// A refinement of a string or a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// Fits 32 bits, signed.
    Int32,
    /// Fits 64 bits, signed.
    Int64,
    /// Base64.
    Byte,
    /// An RFC 3339 time.
    DateTime,
    /// Field paths, separated by commas.
    FieldMask,
    /// An IPv4 address.
    Ipv4,
    /// An IPv6 address.
    Ipv6,
    /// An address range.
    Cidr,
}

/// A list's items and how two lists merge.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct List {
    /// Each item.
    pub items: Schema,
    /// How server-side apply treats it.
    pub list_type: ListType,
    /// The fields that identify an item: the list-map keys, else the patch merge key.
    pub keys: Vec<String>,
}

/// How server-side apply treats a list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ListType {
    /// Replaced whole.
    #[default]
    Atomic,
    /// Distinct scalars.
    Set,
    /// Items identified by [`List::keys`].
    Map,
}

/// An object's fields.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// The named fields.
    pub fields: BTreeMap<String, Schema>,
    /// The fields that must be given.
    pub required: Vec<String>,
    /// The schema of every other key's value, which makes this a map.
    pub values: Option<Schema>,
    /// Whether other keys are kept unchecked.
    pub preserve_unknown: bool,
    /// Whether this is a whole Kubernetes object inside another.
    pub embedded_resource: bool,
}

/// Limits on a value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// The least number.
    pub minimum: Option<f64>,
    /// Whether the minimum itself is refused.
    pub exclusive_minimum: bool,
    /// The greatest number.
    pub maximum: Option<f64>,
    /// Whether the maximum itself is refused.
    pub exclusive_maximum: bool,
    /// The fewest characters, items or keys.
    pub min_size: Option<u64>,
    /// The most characters, items or keys.
    pub max_size: Option<u64>,
    /// What a string must match.
    pub pattern: Option<Pattern>,
}

/// A regular expression, compiled on first use.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Self {
        Self { source: source.to_owned(), compiled: OnceLock::new() }
    }

    /// As the publisher wrote it.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether the text matches. A pattern in a dialect that does not compile is left for the server to judge.
    pub fn allows(&self, text: &str) -> bool {
        self.compiled
            .get_or_init(|| Regex::new(&from_go(&self.source)).ok())
            .as_ref()
            .is_none_or(|regex| regex.is_match(text))
    }
}

/// Servers match with Go, whose classes are ASCII and may have a plain `-` after them, as in `[\w-.]`.
fn from_go(source: &str) -> String {
    let (mut pattern, mut rest) = (String::new(), source);
    while let Some((before, escaped)) = rest.split_once('\\') {
        let (letter, after) = escaped.split_at(escaped.ceil_char_boundary(1));
        let class = [("w", "[0-9A-Za-z_]"), ("d", "[0-9]")].into_iter().find(|(name, _)| *name == letter);
        pattern += before;
        pattern += &class.map_or_else(|| format!("\\{letter}"), |(_, class)| class.to_owned());
        rest = after;
        if let Some(after) = after.strip_prefix('-').filter(|_| class.is_some()) {
            pattern += "\\-";
            rest = after;
        }
    }
    pattern + rest
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Schema {
    /// What a string must match, if anything.
    pub fn pattern(&self) -> Option<&Pattern> {
        self.bounds.as_ref()?.pattern.as_ref()
    }

    pub(crate) fn reference(name: &str) -> Self {
        Shape::Ref(name.to_owned()).into()
    }

    pub(crate) fn forget_descriptions(&mut self) {
        self.description = None;
        match &mut self.shape {
            Shape::List(list) => list.items.forget_descriptions(),
            Shape::Object(object) => {
                object.fields.values_mut().chain(&mut object.values).for_each(Self::forget_descriptions);
            }
            _ => {}
        }
    }
}
