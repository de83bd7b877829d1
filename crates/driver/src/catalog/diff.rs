//! What was added, removed and changed between two descriptions.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use windlass_catalog::{Api, Family, Node, OperationRef, Shape};
use windlass_model::Problem;

use super::explain::notes;
use super::side::Side;
use crate::Home;

/// The answer to `api diff`.
#[derive(Debug, Default, Serialize)]
pub struct Differences {
    /// Kinds, each in one API version.
    pub kinds: Vec<Difference>,
    /// Fields of the kinds and other types that both sides have.
    pub fields: Vec<Difference>,
    /// Operations, and the parameters of those that both sides have.
    pub operations: Vec<Difference>,
    /// Where the comparison is not exact.
    pub notes: Vec<String>,
}

/// One difference.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// Which way it goes.
    pub change: Direction,
    /// The kind, field, operation or parameter.
    pub name: String,
    /// Its type or route, or what changed about it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

/// Which way a difference goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// Only the second side has it.
    Added,
    /// Only the first side has it.
    Removed,
    /// Both have it, differently.
    Changed,
}

/// Compares two of: a Kubernetes version, a file, an added description, and `gkeonprem`.
pub fn diff(home: &Home, old: &str, new: &str) -> Result<Differences, Problem> {
    let (old, new) = (Side::open(home, old)?, Side::open(home, new)?);
    let is_exact = matches!((&old, &new), (Side::Document(_), Side::Document(_)));
    let mut comparison = Comparison { is_exact, found: Vec::new(), enclosing: Vec::new(), seen: BTreeSet::new() };

    let mut kinds = Vec::new();
    for (gvk, pair) in pairs(old.kinds(), new.kinds()) {
        match pair {
            Pair::Only(change, _) => kinds.push(Difference { change, name: gvk.to_string(), detail: String::new() }),
            Pair::Both(Some(old), Some(new)) => comparison.place(&gvk.to_string(), (old, false), (new, false)),
            Pair::Both(..) => {}
        }
    }
    if let (Side::Document(old), Side::Document(new)) = (&old, &new) {
        comparison.other_types(old, new);
    }
    let fields = std::mem::take(&mut comparison.found);
    for (id, pair) in pairs(old.operations(), new.operations()) {
        comparison.operation(id, pair);
    }
    let notes = BTreeSet::from_iter([old.caveat(), new.caveat()].into_iter().flatten()).into_iter().collect();
    Ok(Differences { kinds, fields, operations: comparison.found, notes })
}

enum Pair<T> {
    Only(Direction, T),
    Both(T, T),
}

fn pairs<K: Ord, T>(old: BTreeMap<K, T>, mut new: BTreeMap<K, T>) -> BTreeMap<K, Pair<T>> {
    let mut pairs = BTreeMap::new();
    for (key, old) in old {
        let pair = match new.remove(&key) {
            Some(new) => Pair::Both(old, new),
            None => Pair::Only(Direction::Removed, old),
        };
        pairs.insert(key, pair);
    }
    pairs.extend(new.into_iter().map(|(key, new)| (key, Pair::Only(Direction::Added, new))));
    pairs
}

/// A place in a schema, and whether it is required.
type Place<'a> = (Node<'a>, bool);

struct Comparison<'a> {
    /// Older Kubernetes descriptions lack enums, defaults and list types, so those are compared only between documents.
    is_exact: bool,
    found: Vec<Difference>,
    /// The types that we are inside, since a type may contain itself.
    enclosing: Vec<&'a str>,
    seen: BTreeSet<&'a str>,
}

impl<'a> Comparison<'a> {
    fn add(&mut self, change: Direction, name: &str, detail: String) {
        self.found.push(Difference { change, name: name.to_owned(), detail });
    }

    /// Requests and replies that no kind contains. In Kubernetes those are only lists and options.
    fn other_types(&mut self, old: &'a Api, new: &'a Api) {
        let types = |api: &'a Api| api.schema_names().filter_map(|name| Some((name, api.schema(name)?))).collect();
        if old.family() == Family::Google || old.kinds().next().is_none() {
            for (name, pair) in pairs(types(old), types(new)) {
                match pair {
                    Pair::Only(change, _) => self.add(change, name, "type".to_owned()),
                    Pair::Both(old, new) if !self.seen.contains(name) => self.place(name, (old, false), (new, false)),
                    Pair::Both(..) => {}
                }
            }
        }
    }

    fn operation(&mut self, id: &str, pair: Pair<OperationRef<'a>>) {
        let route = |operation: OperationRef| format!("{} {}", operation.method, operation.path);
        let parameters = |found: OperationRef<'a>| {
            let all = found.operation.parameters.iter();
            all.map(|it| (it.name.as_str(), (Node::new(found.api, &it.schema), it.required))).collect()
        };
        match pair {
            Pair::Only(change, operation) => self.add(change, id, route(operation)),
            Pair::Both(old, new) => {
                if route(old) != route(new) {
                    self.add(Direction::Changed, id, format!("{} → {}", route(old), route(new)));
                }
                self.members(id, parameters(old), parameters(new));
            }
        }
    }

    fn members(&mut self, owner: &str, old: BTreeMap<&str, Place<'a>>, new: BTreeMap<&str, Place<'a>>) {
        for (member, pair) in pairs(old, new) {
            let name = format!("{owner}.{member}");
            match pair {
                Pair::Only(change, (node, false)) => self.add(change, &name, node.type_name()),
                Pair::Only(change, (node, true)) => self.add(change, &name, format!("{}, required", node.type_name())),
                Pair::Both(old, new) => self.place(&name, old, new),
            }
        }
    }

    fn place(&mut self, name: &str, (old, was_required): Place<'a>, (new, is_required): Place<'a>) {
        if std::mem::discriminant(old.shape()) != std::mem::discriminant(new.shape()) {
            return self.add(Direction::Changed, name, format!("{} → {}", old.type_name(), new.type_name()));
        }
        let changes = self.changed_facts((old, was_required), (new, is_required));
        if !changes.is_empty() {
            self.add(Direction::Changed, name, changes.join("; "));
        }
        if old.name().is_some_and(|type_name| self.enclosing.contains(&type_name)) {
            return;
        }
        let depth = self.enclosing.len();
        self.enclosing.extend(old.name());
        self.seen.extend(old.name());
        let inner = |node: Node<'a>| if matches!(node.shape(), Shape::List(_)) { node.items() } else { node.values() };
        if let Some((old, new)) = inner(old).zip(inner(new)) {
            self.place(&format!("{name}[]"), (old, false), (new, false));
        }
        let fields = |node: Node<'a>| node.fields().map(|(key, field)| (key, (field, node.requires(key)))).collect();
        self.members(name, fields(old), fields(new));
        self.enclosing.truncate(depth);
    }

    fn changed_facts(&self, old: Place<'a>, new: Place<'a>) -> Vec<String> {
        let choices = |(node, _): Place<'a>| &node.schema().choices;
        let compares_choices = self.is_exact || !(choices(old).is_empty() || choices(new).is_empty());
        let facts = |place @ (node, required): Place<'a>| {
            let mut facts = if self.is_exact {
                notes(node)
            } else {
                Vec::from_iter(node.deprecated().then(|| "deprecated".to_owned()))
            };
            facts.extend(required.then(|| "required".to_owned()));
            facts.extend(choices(place).iter().filter(|_| compares_choices).map(|choice| format!("allows `{choice}`")));
            BTreeSet::from_iter(facts)
        };
        let (before, after) = (facts(old), facts(new));
        let lost = before.difference(&after).map(|fact| format!("no longer {fact}"));
        lost.chain(after.difference(&before).map(|fact| format!("now {fact}"))).collect()
    }
}
