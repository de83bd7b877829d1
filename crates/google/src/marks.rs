//! The annotations by which a live resource says whose it is, and which of its fields we set.
//!
//! `windlass/fields` holds a tree in the shape of the `spec`, with a short hash in place of each value. Live
//! resources keep it for years, so every later release must read it.

use serde_json::{Value, json};
pub(crate) use windlass_model::KEEP;
use windlass_model::{FieldPath, Marked, digest};

use crate::name::Membership;
use crate::spec::is_default;

pub(crate) const STACK: &str = "windlass/stack";
pub(crate) const FIELDS: &str = "windlass/fields";
pub(crate) const ENROLLED: &str = "windlass/enrolled";
/// The annotations that only windlass writes.
pub(crate) const BOOKKEEPING: [&str; 3] = [STACK, FIELDS, ENROLLED];

const FORMAT: u64 = 1;
/// Stands for a secret value, whose hash could be guessed from.
pub(crate) const SECRET: &str = "*";
/// Stands for a list too long to describe.
const UNHASHED: &str = "-";
const HASH_LENGTH: usize = 8;
/// Half of the 256 KiB that Google allows for all of a resource's annotations.
const LARGEST_TREE: usize = 128 * 1024;
/// Far deeper than any field of the API. Anyone may edit an annotation, and a longer path would overflow the stack.
const LONGEST_PATH: usize = 64;

/// The marks were written in a format that this release does not know.
#[derive(Debug)]
pub(crate) struct NewerFormat;

/// The tree for a settable body, with `body`'s marks found below `spec`.
pub(crate) fn tree(spec: &Value, body: &Marked) -> Value {
    let root = FieldPath::keys(["spec"]);
    let whole = Grower { body, hashes_lists: true }.grow(spec, &root);
    if whole.to_string().len() <= LARGEST_TREE { whole } else { Grower { body, hashes_lists: false }.grow(spec, &root) }
}

struct Grower<'a> {
    body: &'a Marked,
    hashes_lists: bool,
}

impl Grower<'_> {
    fn grow(&self, value: &Value, path: &FieldPath) -> Value {
        match value {
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| (key.clone(), self.grow(value, &path.join(key.as_str())))).collect()
            }
            Value::Array(items) if self.hashes_lists && items.iter().any(Value::is_object) => {
                items.iter().enumerate().map(|(index, item)| self.grow(item, &path.join(index))).collect()
            }
            _ if self.body.has_secret_at(path) => SECRET.into(),
            Value::Array(items) if items.iter().any(Value::is_object) => UNHASHED.into(),
            _ => hash(value).into(),
        }
    }
}

/// Equal for the spellings that the server may choose between.
fn hash(value: &Value) -> String {
    let mut hash = match Membership::of(value) {
        Some(membership) => digest(&json!([membership.location, membership.id])),
        None if is_default(value) => digest(&Value::Null),
        None => digest(value),
    };
    hash.truncate(HASH_LENGTH);
    hash
}

/// Whether the live value is still what the tree says that we set. Fields that the tree lacks are not ours.
pub(crate) fn is_intact(live: &Value, tree: &Value) -> bool {
    match tree {
        Value::Object(fields) => fields.iter().all(|(key, tree)| is_intact(&live[key], tree)),
        Value::Array(trees) => live.as_array().is_some_and(|items| {
            items.len() == trees.len() && trees.iter().all(|tree| items.iter().any(|item| is_intact(item, tree)))
        }),
        Value::String(mark) => mark == SECRET || mark == UNHASHED || *mark == hash(live),
        _ => true,
    }
}

/// The paths below `root` that hold secrets. A list counts whole, since its items may have moved.
pub(crate) fn secret_paths(tree: &Value, root: &FieldPath) -> Vec<FieldPath> {
    match tree {
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, it)| secret_paths(it, &root.join(key.as_str()))).collect()
        }
        Value::Array(items) if items.iter().any(|item| !secret_paths(item, root).is_empty()) => vec![root.clone()],
        Value::String(mark) if mark == SECRET => vec![root.clone()],
        _ => Vec::new(),
    }
}

/// What `windlass/fields` says.
#[derive(Debug, Default)]
pub(crate) struct Marks {
    /// The tree of the fields that we set, or null.
    pub spec: Value,
    /// Fields that an earlier owner set from secrets. They are not ours to clear, and are still to be hidden.
    pub inherited: Vec<Vec<String>>,
}

impl Marks {
    /// Reads an annotation. A missing or damaged one is empty, and is written afresh by the next apply.
    pub fn decode(annotation: Option<&str>) -> Result<Self, NewerFormat> {
        let mut marks: Value = annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        match marks["format"].as_u64() {
            Some(FORMAT) => {
                let mut inherited: Vec<Vec<_>> = serde_json::from_value(marks["secret"].take()).unwrap_or_default();
                inherited.retain(|keys| keys.len() <= LONGEST_PATH);
                Ok(Self { spec: marks["spec"].take(), inherited })
            }
            Some(newer) if newer > FORMAT => Err(NewerFormat),
            _ => Ok(Self::default()),
        }
    }

    pub fn encode(&self) -> String {
        let mut marks = json!({"format": FORMAT, "spec": self.spec});
        if !self.inherited.is_empty() {
            marks["secret"] = json!(self.inherited);
        }
        marks.to_string()
    }

    /// A tree that shows every secret, ours or not.
    pub fn secrets(&self) -> Value {
        let mut tree = self.spec.clone();
        for keys in &self.inherited {
            let place =
                keys.iter().try_fold(&mut tree, |at, key| (at.is_null() || at.is_object()).then(|| &mut at[key]));
            place.into_iter().for_each(|place| *place = SECRET.into());
        }
        tree
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_in_the_first_format_still_read() {
        let stored = r#"{"format":1,"spec":{"config":{"replicas":"TgdAhWK-","taints":[{"key":"*"}]}}}"#;
        let tree = Marks::decode(Some(stored)).unwrap().spec;
        let live = |replicas: u8| json!({"config": {"replicas": replicas, "cpus": 4, "taints": [{"key": "a"}]}});
        assert!(is_intact(&live(3), &tree) && !is_intact(&live(4), &tree));
        assert_eq!(secret_paths(&tree, &FieldPath::default()), [FieldPath::keys(["config", "taints"])]);
        assert!(Marks::decode(Some(r#"{"format":2}"#)).is_err());
    }

    #[test]
    fn a_path_that_fills_the_annotation_is_dropped_and_hides_no_other() {
        let stored = json!({"format": 1, "secret": [vec![""; 80_000], ["proxy", "uri"]]}).to_string();
        let secrets = Marks::decode(Some(&stored)).unwrap().secrets();
        assert_eq!(secret_paths(&secrets, &FieldPath::default()), [FieldPath::keys(["proxy", "uri"])]);
    }

    #[test]
    fn a_secret_leaves_no_hash() {
        let body = Marked { secret: vec![FieldPath::keys(["spec", "proxy"])], ..Marked::default() };
        assert_eq!(
            tree(&json!({"proxy": {"uri": "x", "noProxy": ["y"]}}), &body),
            json!({"proxy": {"uri": "*", "noProxy": "*"}})
        );
    }

    #[test]
    fn very_long_lists_still_fit_in_an_annotation() {
        let ips: Value = (0..10_000).map(|host| json!({"ip": host, "hostname": host})).collect();
        assert_eq!(tree(&json!({"ips": ips}), &Marked::default()), json!({"ips": "-"}));
    }
}
