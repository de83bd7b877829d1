//! The fields that one manager owns, as the server records them in `fieldsV1`. None of this needs a schema.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use windlass_engine::{FieldPath, Step};

use crate::json::{self, items};

/// The key that says that a node with children is itself owned.
const ITSELF: &str = ".";

/// A tree of owned fields. Its keys are `f:` and a field's name, or `k:`, `v:` or `i:` and what picks a list's item.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FieldSet {
    itself: bool,
    children: BTreeMap<String, FieldSet>,
}

impl<'de> Deserialize<'de> for FieldSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut children = BTreeMap::<String, FieldSet>::deserialize(deserializer)?;
        Ok(Self { itself: children.remove(ITSELF).is_some() || children.is_empty(), children })
    }
}

impl Serialize for FieldSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if self.itself && !self.is_empty() {
            map.serialize_entry(ITSELF, &Self::default())?;
        }
        self.children.iter().try_for_each(|(key, child)| map.serialize_entry(key, child))?;
        map.end()
    }
}

/// What picks one item of a list.
enum Pick {
    Keys(serde_json::Map<String, Value>),
    Value(Value),
    Position(usize),
}

impl Pick {
    fn parse(element: &str) -> Option<Self> {
        match element.split_once(':')? {
            ("k", keys) => serde_json::from_str(keys).ok().map(Self::Keys),
            ("v", value) => serde_json::from_str(value).ok().map(Self::Value),
            ("i", position) => position.parse().ok().map(Self::Position),
            _ => None,
        }
    }

    /// A key field that the item leaves out, such as a port's `protocol`, matches whatever the server defaulted.
    fn picks(&self, position: usize, item: &Value) -> bool {
        match self {
            Self::Keys(keys) => keys.iter().all(|(key, value)| item.get(key).is_none_or(|own| own == value)),
            Self::Value(value) => value == item,
            Self::Position(own) => *own == position,
        }
    }
}

fn field_element(name: &str) -> String {
    format!("f:{name}")
}

impl FieldSet {
    /// Whether nothing is listed below this node. Such a node stands for its whole subtree.
    pub fn is_empty(&self) -> bool {
        self.children.is_empty()
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.children.get(&field_element(name))
    }

    /// The node below a run of map keys.
    pub fn at(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.field(key))
    }

    pub fn insert(&mut self, keys: &[&str]) {
        keys.iter().fold(self, |node, key| node.children.entry(field_element(key)).or_default()).itself = true;
    }

    /// Removes a field and all below it.
    pub fn remove(&mut self, keys: &[&str]) {
        let Some((first, rest)) = keys.split_first() else { return };
        let element = field_element(first);
        let Some(child) = self.children.get_mut(&element) else { return };
        child.remove(rest);
        if rest.is_empty() || (child.is_empty() && !child.itself) {
            self.children.remove(&element);
        }
    }

    /// Adds under one top-level field all that the set has under another.
    pub fn alias(&mut self, from: &str, to: &str) {
        if let Some(fields) = self.field(from).cloned() {
            self.children.entry(field_element(to)).or_default().merge(&fields);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.itself |= other.itself;
        for (element, child) in &other.children {
            self.children.entry(element.clone()).or_default().merge(child);
        }
    }

    /// The part of this set in which the other has no stake.
    pub fn without(&self, other: &Self) -> Self {
        let rest = |(element, child): (&String, &Self)| match other.children.get(element) {
            None => Some((element.clone(), child.clone())),
            Some(theirs) => Some((element.clone(), child.without(theirs))).filter(|(_, rest)| !rest.is_empty()),
        };
        Self { itself: false, children: self.children.iter().filter_map(rest).collect() }
    }

    /// The part of this set that a document spells out.
    pub fn within(&self, document: &Value) -> Self {
        let spelt = |(element, child): (&String, &Self)| {
            let part = child.within(select(document, element)?);
            (part.itself || !part.is_empty()).then(|| (element.clone(), part))
        };
        Self { itself: self.itself, children: self.children.iter().filter_map(spelt).collect() }
    }

    /// For each item of a list, its own node. No node serves two items.
    pub fn match_items<'s>(&'s self, list: &[Value]) -> Vec<Option<&'s Self>> {
        let mut picks: Vec<_> =
            self.children.iter().filter_map(|(key, node)| Some((Pick::parse(key)?, node))).collect();
        let take = |(position, item): (usize, &Value)| {
            let found = picks.iter().position(|(pick, _)| pick.picks(position, item))?;
            Some(picks.swap_remove(found).1)
        };
        list.iter().enumerate().map(take).collect()
    }

    /// Whether every field of `value` is in this set. The server records some empty values and not others, so one of
    /// those counts as held while `rivals` have no stake in it.
    pub fn holds_all(&self, value: &Value, rivals: &dyn Fn(&FieldPath) -> bool) -> bool {
        self.holds_below(value, &mut Vec::new(), rivals)
    }

    fn holds_below<'v>(
        &self,
        value: &'v Value,
        trail: &mut Vec<Crumb<'v>>,
        rivals: &dyn Fn(&FieldPath) -> bool,
    ) -> bool {
        if self.is_empty() {
            return true;
        }
        let mut holds = |crumb: Crumb<'v>, node: Option<&Self>, part: &'v Value| {
            trail.push(crumb);
            let held = match node {
                Some(node) => node.holds_below(part, trail, rivals),
                None => is_hollow(part) && !rivals(&FieldPath(trail.iter().map(Crumb::step).collect())),
            };
            trail.pop();
            held
        };
        match value {
            Value::Object(map) => map.iter().all(|(key, part)| holds(Crumb::Key(key), self.field(key), part)),
            Value::Array(list) => {
                let mut pairs = self.match_items(list).into_iter().zip(list).enumerate();
                pairs.all(|(position, (node, item))| holds(Crumb::Position(position), node, item))
            }
            _ => false,
        }
    }

    /// Whether the set has a stake in a place of `object`: at it, below it, or in a whole that it is part of.
    pub fn touches(&self, path: &FieldPath, object: &Value) -> bool {
        let (mut node, mut value) = (self, object);
        for step in &path.0 {
            let below = match step {
                Step::Key(key) => node.field(key).map(|child| (child, &value[key])),
                Step::Index(index) => {
                    let child = node.match_items(items(value)).get(*index).copied().flatten();
                    child.map(|child| (child, &value[index]))
                }
            };
            match below {
                Some((child, _)) if child.is_empty() => return true,
                Some(below) => (node, value) = below,
                None => return false,
            }
        }
        !node.is_empty()
    }

    /// Removes these fields from an object as the server would: whole, wherever `kept` has no stake.
    pub fn remove_from(&self, object: &mut Value, kept: &Self) {
        for (element, child) in &self.children {
            let Some(step) = locate(object, element) else { continue };
            match (kept.children.get(element), step, &mut *object) {
                (Some(kept), Step::Key(key), object) => child.remove_from(&mut object[key], kept),
                (Some(kept), Step::Index(index), object) => child.remove_from(&mut object[index], kept),
                (None, Step::Key(key), Value::Object(map)) => drop(map.shift_remove(&key)),
                (None, Step::Index(index), Value::Array(list)) => drop(list.remove(index)),
                (None, ..) => {}
            }
        }
    }
}

/// A borrowed [`Step`], so that walking a large object allocates no paths.
enum Crumb<'v> {
    Key(&'v str),
    Position(usize),
}

impl Crumb<'_> {
    fn step(&self) -> Step {
        match *self {
            Self::Key(key) => key.into(),
            Self::Position(position) => position.into(),
        }
    }
}

/// Whether a value is empty, or a map of nothing but such values.
fn is_hollow(value: &Value) -> bool {
    value.as_object().map_or(json::is_empty(value), |map| map.values().all(is_hollow))
}

fn locate(value: &Value, element: &str) -> Option<Step> {
    if let Some(name) = element.strip_prefix("f:") {
        return value.get(name).map(|_| name.into());
    }
    let pick = Pick::parse(element)?;
    items(value).iter().enumerate().position(|(position, item)| pick.picks(position, item)).map(Step::Index)
}

fn select<'v>(value: &'v Value, element: &str) -> Option<&'v Value> {
    FieldPath(vec![locate(value, element)?]).get(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(value: Value) -> FieldSet {
        FieldSet::deserialize(&value).unwrap()
    }

    fn ports() -> FieldSet {
        set(json!({"f:args": {}, "f:ports": {r#"k:{"port":53,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}}))
    }

    #[test]
    fn items_are_matched_one_to_one_and_omitted_keys_match_anything() {
        let nobody = |_: &FieldPath| false;
        assert!(ports().holds_all(&json!({"args": ["a", "b"], "ports": [{"port": 53}]}), &nobody));
        assert!(!ports().holds_all(&json!({"ports": [{"port": 53}, {"port": 53}]}), &nobody));
        assert!(!ports().holds_all(&json!({"ports": [{"port": 53, "name": "dns"}]}), &nobody));
    }

    #[test]
    fn an_unrecorded_empty_value_is_held_until_a_rival_fills_it() {
        let document = json!({"rules": []});
        assert!(ports().holds_all(&document, &|_| false));
        assert!(!ports().holds_all(&document, &|path| *path == FieldPath::keys(["rules"])));
    }

    #[test]
    fn a_leaf_is_touched_by_anything_inside_it() {
        let object = json!({"args": ["a"], "ports": [{"port": 80}, {"port": 53}]});
        let port = |index: usize| FieldPath::keys(["ports"]).join(index).join("port");
        assert!(ports().touches(&FieldPath::keys(["args"]).join(0), &object) && ports().touches(&port(1), &object));
        assert!(!ports().touches(&port(0), &object) && !FieldSet::default().touches(&port(1), &object));
    }

    #[test]
    fn removal_spares_what_is_kept() {
        let mut object = json!({"args": ["a"], "ports": [{"port": 80}, {"port": 53}], "other": 1});
        ports().remove_from(&mut object, &set(json!({"f:ports": {r#"k:{"port":80}"#: {}}})));
        assert_eq!(object, json!({"ports": [{"port": 80}], "other": 1}));
    }

    #[test]
    fn a_set_is_written_as_it_was_read() {
        assert_eq!(set(serde_json::to_value(ports()).unwrap()), ports());
    }
}
