//! Where each key and value of a document lies. Built only when a problem has to be shown.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::Event;
use windlass_model::{FieldPath, Part, Step};

use super::scalar::{Scalar, is_merge};
use super::syntax::Events;

/// A map with more entries gets an index, or placing a problem in each of them would take quadratic time.
const SMALL_MAP: usize = 64;

/// A document's nodes. An alias is the index of its anchor, so nothing is copied.
#[derive(Default)]
pub(super) struct Outline {
    pub nodes: Vec<Node>,
    root: usize,
    /// For each large map with no `<<`, its keys and values by name.
    indexes: HashMap<usize, HashMap<String, (usize, usize)>>,
}

pub(super) struct Node {
    pub bytes: Range<usize>,
    pub shape: Shape,
}

pub(super) enum Shape {
    /// With its text as a key would have it, if it is not null.
    Scalar(Option<String>),
    /// The key `<<`.
    Merge,
    List(Vec<usize>),
    Map(Vec<(usize, usize)>),
}

impl Outline {
    /// The outline of a document that has already been read without error, and so is within the limits.
    pub fn of(text: &str) -> Self {
        let (mut outline, mut events) = (Self::default(), Events::new(text));
        if let Ok(Some((event, at))) = events.root() {
            outline.root = outline.add(event, at, &mut events, &mut HashMap::new());
        }
        outline
    }

    fn add(
        &mut self,
        event: Event,
        bytes: Range<usize>,
        events: &mut Events,
        anchors: &mut HashMap<usize, usize>,
    ) -> usize {
        let shape = match &event {
            Event::Alias { anchor_id, .. } => match anchors.get(anchor_id) {
                Some(&node) => return node,
                None => Shape::Scalar(None),
            },
            Event::Scalar { value, style, tag, .. } if is_merge(value, *style, tag.as_deref()) => Shape::Merge,
            Event::Scalar { value, style, tag, .. } => {
                Shape::Scalar(Scalar::read(value, *style, tag.as_deref()).ok().and_then(Scalar::into_key))
            }
            _ => {
                let mut children = Vec::new();
                while let Ok(Some((child, at))) = events.child() {
                    children.push(self.add(child, at, events, anchors));
                }
                match event {
                    Event::SequenceStart { .. } => Shape::List(children),
                    _ => Shape::Map(children.as_chunks().0.iter().map(|&[key, value]| (key, value)).collect()),
                }
            }
        };
        if let Shape::Map(entries) = &shape
            && entries.len() > SMALL_MAP
        {
            let named = |&(key, value): &(usize, usize)| Some((self.text(key)?.to_owned(), (key, value)));
            let index = entries.iter().map(named).collect::<Option<HashMap<_, _>>>();
            self.indexes.extend(index.map(|index| (self.nodes.len(), index)));
        }
        anchors.extend(event.anchor_id().map(|anchor| (anchor, self.nodes.len())));
        self.nodes.push(Node { bytes, shape });
        self.nodes.len() - 1
    }

    /// A scalar's text.
    pub fn text(&self, node: usize) -> Option<&str> {
        match &self.nodes[node].shape {
            Shape::Scalar(text) => text.as_deref(),
            _ => None,
        }
    }

    /// The key and value that a map ends up with for a name, after duplicates and merges.
    pub fn entry(&self, map: usize, name: &str) -> Option<(usize, usize)> {
        if let Some(index) = self.indexes.get(&map) {
            return index.get(name).copied();
        }
        let mut pending = vec![(None, map)];
        while let Some((key, node)) = pending.pop() {
            match (key, &self.nodes[node].shape) {
                (Some(key), _) => return Some((key, node)),
                (None, Shape::Map(entries)) => {
                    pending.extend(entries.iter().filter_map(|&(key, value)| match self.nodes[key].shape {
                        Shape::Merge => Some((None, value)),
                        _ => (self.text(key) == Some(name)).then_some((Some(key), value)),
                    }));
                }
                (None, Shape::List(merged)) if node != map => {
                    pending.extend(merged.iter().rev().map(|&item| (None, item)))
                }
                (None, _) => {}
            }
        }
        None
    }

    /// The bytes of a field, or of its nearest ancestor that was written.
    pub fn find<'p>(&self, path: impl Iterator<Item = &'p Step>, mut part: Part) -> Range<usize> {
        if self.nodes.is_empty() {
            return 0..0;
        }
        let (mut key, mut node) = (None, self.root);
        for step in path {
            let found = match (step, &self.nodes[node].shape) {
                (Step::Key(name), _) => self.entry(node, name).map(|(key, value)| (Some(key), value)),
                (Step::Index(index), Shape::List(items)) => items.get(*index).map(|&item| (None, item)),
                (Step::Index(_), _) => None,
            };
            match found {
                Some(found) => (key, node) = found,
                None if self.text(node).is_some() => {
                    // The rest of the path lies in what an expression made.
                    part = Part::Value;
                    break;
                }
                None => break,
            }
        }
        // A block starts on a later line than its key, and an empty value has nothing to underline.
        let target = match (&self.nodes[node].shape, key) {
            (Shape::Scalar(_), _) if part == Part::Value && !self.nodes[node].bytes.is_empty() => node,
            (_, Some(key)) => key,
            (Shape::Map(entries), None) => entries.first().map_or(node, |&(key, _)| key),
            (_, None) => node,
        };
        self.nodes[target].bytes.clone()
    }

    /// The path and the bytes of each scalar.
    pub fn scalars(&self) -> Vec<(FieldPath, Range<usize>)> {
        let (mut found, mut pending) = (Vec::new(), vec![(FieldPath::default(), self.root, false)]);
        while let Some((path, node, is_merged)) = pending.pop() {
            let Some(Node { bytes, shape }) = self.nodes.get(node) else { break };
            match shape {
                Shape::Scalar(_) | Shape::Merge => found.push((path, bytes.clone())),
                Shape::List(maps) if is_merged => pending.extend(maps.iter().map(|&map| (path.clone(), map, false))),
                Shape::List(items) => {
                    pending.extend(items.iter().enumerate().map(|(at, &item)| (path.join(at), item, false)))
                }
                Shape::Map(entries) => pending.extend(entries.iter().map(|&(key, value)| match self.text(key) {
                    Some(key) => (path.join(key), value, false),
                    None => (path.clone(), value, true),
                })),
            }
        }
        found
    }
}
