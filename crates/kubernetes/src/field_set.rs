//! The fields that one manager owns, as the server records them in `fieldsV1`. None of this needs a schema.

use std::collections::{BTreeMap, HashSet};

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use windlass_model::{FieldPath, Step};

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
    /// All that anyone owns of an object.
    pub fn of_everyone(object: &Value) -> Self {
        let mut all = Self::default();
        for entry in items(&object["metadata"]["managedFields"]) {
            all.merge(&Self::deserialize(&entry["fieldsV1"]).unwrap_or_default());
        }
        all
    }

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

    /// Whether the set has a stake in a place of `object`: at it, below it, or in a whole that it is part of.
    pub fn touches(&self, path: &FieldPath, object: &Value) -> bool {
        self.reach(path, object).is_some()
    }

    /// Whether the set has a stake in that place itself, and not only in a whole that it is part of.
    pub fn lists(&self, path: &FieldPath, object: &Value) -> bool {
        self.reach(path, object) == Some(path.0.len())
    }

    /// How many steps of a path the set follows, if it has a stake there.
    fn reach(&self, path: &FieldPath, object: &Value) -> Option<usize> {
        let (mut node, mut value) = (self, object);
        for (depth, step) in path.0.iter().enumerate() {
            (node, value) = match step {
                Step::Key(key) => (node.field(key)?, &value[key]),
                Step::Index(index) => ((*node.match_items(items(value)).get(*index)?)?, &value[index]),
            };
            if node.is_empty() {
                return Some(depth + 1);
            }
        }
        (!node.is_empty()).then_some(path.0.len())
    }

    /// The places of an object that the set owns and that lie in no other of them: values, and whole items of lists.
    pub fn places(&self, object: &Value) -> Vec<FieldPath> {
        let mut places = Vec::new();
        for (element, child) in &self.children {
            let Some(place) = locate(object, element).map(|step| FieldPath(vec![step])) else { continue };
            if child.is_empty() || (child.itself && object.is_array()) {
                places.push(place);
            } else if let Some(part) = place.get(object) {
                places.extend(child.places(part).into_iter().map(|below| FieldPath([&place.0[..], &below.0].concat())));
            }
        }
        places
    }

    /// The part of an object that is in this set.
    ///
    /// A map with nothing listed below it is either owned whole, or was sent empty and has been filled by others. So
    /// where `file` still has that map, the file's stands for it.
    pub fn extract(&self, object: &Value, file: &Value) -> Value {
        match object {
            Value::Object(_) if self.is_empty() && file.is_object() => file.clone(),
            Value::Object(map) if !self.is_empty() => {
                let part = |(key, part): (&String, _)| Some((key.clone(), self.field(key)?.extract(part, &file[key])));
                Value::Object(map.iter().filter_map(part).collect())
            }
            Value::Array(list) if !self.is_empty() => {
                let list_type = ListType::of(Some(self), list);
                let item = |(node, item): (Option<&Self>, &Value)| {
                    let declared = items(file).iter().find(|other| list_type.is_same(other, item));
                    let mut part = node?.extract(item, declared.unwrap_or(&Value::Null));
                    list_type.keys().iter().for_each(|key| json::set(&mut part, &[key], item[key].clone()));
                    Some(part)
                };
                self.match_items(list).into_iter().zip(list).filter_map(item).collect()
            }
            _ => object.clone(),
        }
    }
}

/// How the server merges a list.
pub(crate) enum ListType {
    Atomic,
    Set,
    /// Item by item, which these fields tell apart.
    Map(Vec<String>),
}

impl ListType {
    /// From the way in which the list is owned. If nobody owns it, named items are the likeliest to be merged.
    pub fn of(owned: Option<&FieldSet>, list: &[Value]) -> Self {
        let Some(owned) = owned else {
            let names: HashSet<_> = list.iter().filter_map(|item| item["name"].as_str()).collect();
            let is_named = !list.is_empty() && names.len() == list.len();
            return if is_named { Self::Map(vec!["name".into()]) } else { Self::Atomic };
        };
        match owned.children.keys().find_map(|element| Pick::parse(element)) {
            Some(Pick::Keys(keys)) => Self::Map(keys.into_iter().map(|(key, _)| key).collect()),
            Some(Pick::Value(_)) => Self::Set,
            Some(Pick::Position(_)) | None => Self::Atomic,
        }
    }

    fn keys(&self) -> &[String] {
        if let Self::Map(keys) = self { keys } else { &[] }
    }

    /// A key that one item leaves out matches whatever the server defaulted in the other.
    pub fn is_same(&self, one: &Value, other: &Value) -> bool {
        let Self::Map(keys) = self else { return one == other };
        let mut pairs = keys.iter().filter_map(|key| one.get(key).zip(other.get(key))).peekable();
        pairs.peek().is_some() && pairs.all(|(one, other)| one == other)
    }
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
        let ports = ports();
        let matched = ports.field("ports").unwrap().match_items(&[json!({"port": 53}), json!({"port": 53})]);
        assert!(matched[0].is_some() && matched[1].is_none());
    }

    #[test]
    fn a_leaf_is_touched_by_anything_inside_it() {
        let object = json!({"args": ["a"], "ports": [{"port": 80}, {"port": 53}]});
        let port = |index: usize| FieldPath::keys(["ports"]).join(index).join("port");
        assert!(ports().touches(&FieldPath::keys(["args"]).join(0), &object) && ports().touches(&port(1), &object));
        assert!(!ports().touches(&port(0), &object) && !FieldSet::default().touches(&port(1), &object));
    }

    #[test]
    fn what_is_extracted_keeps_the_keys_of_its_items() {
        let dns = json!({"port": 53, "protocol": "TCP", "name": "dns"});
        let object = json!({"args": ["a"], "ports": [{"port": 80}, dns], "other": 1});
        assert_eq!(
            ports().extract(&object, &json!({})),
            json!({"args": ["a"], "ports": [{"port": 53, "protocol": "TCP"}]})
        );
    }

    #[test]
    fn a_set_is_written_as_it_was_read() {
        assert_eq!(set(serde_json::to_value(ports()).unwrap()), ports());
    }
}
