//! The three-way merge of a live body, the file, and the marks of what we set last time.
//!
//! What the file says wins, what left the file is cleared, and everything else is the server's or someone else's and
//! stays as it is, also inside list items.

use serde_json::{Map, Value, json};
use windlass_catalog::Node;
use windlass_model::{FieldPath, FieldPattern};

use crate::kind::{ITEM_KEYS, Kind};
use crate::marks::is_intact;
use crate::name::Membership;
use crate::spec::{is_default, is_map};

/// The outcome of a merge.
pub(crate) struct Merged {
    /// The live body as it should be.
    pub body: Value,
    /// Fields that this changes although someone else changed them since we set them.
    pub conflicts: Vec<FieldPath>,
}

impl Merged {
    /// Undoes the merge for some fields. A file has them below `spec`, and a plan prints them without it.
    pub fn leave_to_others(&mut self, fields: &[FieldPattern], live: &Value) {
        for field in fields {
            let mut document = json!({"spec": self.body.take()});
            field.restore(&json!({"spec": live}), &mut document);
            self.body = document["spec"].take();
            field.restore(live, &mut self.body);
            self.conflicts.retain(|path| path.get(live) != path.get(&self.body));
        }
    }
}

/// One field on each of the three sides. Null stands for absent.
#[derive(Clone, Copy)]
struct Sides<'a> {
    node: Option<Node<'a>>,
    live: &'a Value,
    wanted: &'a Value,
    marks: &'a Value,
    is_map_entry: bool,
}

/// Merges two settable bodies.
pub(crate) fn merge(schema: Node, live: &Value, wanted: &Value, marks: &Value) -> Merged {
    let mut conflicts = Vec::new();
    let sides = Sides { node: Some(schema), live, wanted, marks, is_map_entry: false };
    let body = sides.merge(&FieldPath::default(), &mut conflicts);
    Merged { body: if body.is_null() { Map::new().into() } else { body }, conflicts }
}

impl<'a> Sides<'a> {
    fn merge(self, path: &FieldPath, conflicts: &mut Vec<FieldPath>) -> Value {
        let merged = match self.wanted {
            Value::Null if self.marks.is_null() => return self.live.clone(),
            Value::Null if self.marks.is_object() => return self.merge_fields(path, conflicts),
            Value::Object(_) => return self.merge_fields(path, conflicts),
            Value::Array(items) if items.iter().any(Value::is_object) => self.merge_items(items),
            _ if self.is_settled() => self.live.clone(),
            other => other.clone(),
        };
        if merged != *self.live && !is_intact(self.live, self.marks) {
            conflicts.push(path.clone());
        }
        merged
    }

    fn is_settled(self) -> bool {
        Membership::same(self.live, self.wanted)
            || (!self.is_map_entry && is_default(self.live) && is_default(self.wanted))
    }

    fn merge_fields(self, path: &FieldPath, conflicts: &mut Vec<FieldPath>) -> Value {
        let keys = |side: &'a Value| side.as_object().into_iter().flat_map(Map::keys);
        let mut fields = self.live.as_object().cloned().unwrap_or_default();
        for key in keys(self.wanted).chain(keys(self.marks).filter(|key| self.wanted.get(key).is_none())) {
            let field = Sides {
                node: self.node.and_then(|node| node.field(key)),
                live: &self.live[key],
                wanted: &self.wanted[key],
                marks: &self.marks[key],
                is_map_entry: is_map(self.node),
            };
            match field.merge(&path.join(key.as_str()), conflicts) {
                Value::Null => fields.shift_remove(key),
                value => fields.insert(key.clone(), value),
            };
        }
        let was_empty = self.live.as_object().is_some_and(Map::is_empty);
        if fields.is_empty() && !was_empty { Value::Null } else { fields.into() }
    }

    /// The list is ours whole, but each item keeps what the server added to its live counterpart.
    fn merge_items(self, wanted: &'a [Value]) -> Value {
        let mut live: Vec<_> = self.live.as_array().into_iter().flatten().map(Some).collect();
        let merge_item = |wanted: &'a Value| {
            let key = |item: &Value| ITEM_KEYS.into_iter().find(|key| !is_default(&item[key]));
            let own_key = key(wanted);
            let counterpart =
                claim(&mut live, |item| own_key.map_or(key(item).is_none(), |key| item[key] == wanted[key]));
            let item = Sides {
                node: self.node.and_then(Node::items),
                live: counterpart.map_or(&Value::Null, |index| &self.live[index]),
                wanted,
                marks: counterpart.map_or(&Value::Null, |index| self.marks_of_item(index)),
                is_map_entry: false,
            };
            let merged = item.merge(&FieldPath::default(), &mut Vec::new());
            if merged.is_null() { Map::new().into() } else { merged }
        };
        wanted.iter().map(merge_item).collect()
    }

    /// What we set in a live item. It is at the item's own position unless the list was edited or reordered since.
    fn marks_of_item(self, index: usize) -> &'a Value {
        let mut candidates = self.marks.get(index).into_iter().chain(self.marks.as_array().into_iter().flatten());
        candidates.find(|marks| is_intact(&self.live[index], marks)).unwrap_or(&self.marks[index])
    }
}

/// The position of the first item that fits and that no earlier call took.
fn claim(items: &mut [Option<&Value>], fits: impl Fn(&Value) -> bool) -> Option<usize> {
    let index = items.iter().position(|item| item.is_some_and(&fits))?;
    items[index] = None;
    Some(index)
}

/// The update mask that turns one body into the other. Lists and maps can only be named whole.
pub(crate) fn mask(kind: &Kind, before: &Value, after: &Value) -> Vec<String> {
    mask_below(kind, "", kind.schema(), before, after)
}

fn mask_below(kind: &Kind, prefix: &str, schema: Node, before: &Value, after: &Value) -> Vec<String> {
    let (Some(old), Some(new)) = (before.as_object(), after.as_object()) else { return Vec::new() };
    let changed = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
    let paths = |key: &String| {
        let path = format!("{prefix}{key}");
        let can_descend = before[key].is_object() && after[key].is_object() && !kind.is_masked_whole(&path);
        match schema.field(key).filter(|field| can_descend && !is_map(Some(*field))) {
            Some(field) => mask_below(kind, &format!("{path}."), field, &before[key], &after[key]),
            None => vec![path],
        }
    };
    changed.filter(|key| before[key] != after[key]).flat_map(paths).collect()
}
