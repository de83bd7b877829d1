//! Which parts of a live object are secret.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_model::secrecy::{is_secret_object, mark_secret_values};
use windlass_model::{FieldPath, Marked, Step};

use crate::json::{self, items};
use crate::marks::{APPLIED, LAST_APPLIED, Mark, strip_bookkeeping};

/// A path to a secret field that holds when lists are reordered or others add to them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SecretPath(Vec<Anchor>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
enum Anchor {
    Key(String),
    Item { name: String },
}

impl SecretPath {
    /// The paths of a document's secrets. A list whose items have no name to show is secret as a whole.
    pub fn all_in(document: &Marked) -> Vec<Self> {
        let anchored = |path: &FieldPath| {
            let anchor = |(depth, step): (usize, &Step)| match step {
                Step::Key(key) => Some(Anchor::Key(key.clone())),
                Step::Index(_) => {
                    let name = FieldPath(path.0[..=depth].to_vec()).join("name");
                    let is_plain = !document.has_secret_at(&name) && !document.has_unknown_at(&name);
                    Some(Anchor::Item { name: name.get(&document.value)?.as_str().filter(|_| is_plain)?.into() })
                }
            };
            Self(path.0.iter().enumerate().map_while(anchor).collect())
        };
        let is_secret_object = is_secret_object(&document.value);
        let goes_without_saying = |path: &&FieldPath| is_secret_object && path.0.first() == Some(&"data".into());
        let mut paths: Vec<_> =
            document.secret.iter().filter(|path| !goes_without_saying(path)).map(anchored).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// Where the server keeps a copy of the field.
    fn alias(&self) -> Option<Self> {
        let (last, above) = self.0.split_last()?;
        (*last == Anchor::Key("serviceAccountName".into()))
            .then(|| Self([above, &[Anchor::Key("serviceAccount".into())]].concat()))
    }

    fn find(&self, object: &Value) -> Vec<FieldPath> {
        let mut found = vec![(FieldPath::default(), object)];
        for anchor in &self.0 {
            let mut below = Vec::new();
            for (path, value) in found {
                match anchor {
                    Anchor::Key(key) => below.extend(value.get(key).map(|value| (path.join(key.as_str()), value))),
                    Anchor::Item { name } => {
                        let named = items(value).iter().enumerate().filter(|(_, item)| item["name"] == **name);
                        below.extend(named.map(|(index, item)| (path.join(index), item)));
                    }
                }
            }
            found = below;
        }
        found.into_iter().map(|(path, _)| path).collect()
    }
}

/// Marks what is secret in an object from the server: a Secret's values, what its own mark lists, and `also`.
pub(crate) fn guard(mut object: Value, also: &[SecretPath]) -> Marked {
    json::remove(&mut object, &["metadata", "annotations", LAST_APPLIED]);
    let mark = object["metadata"]["annotations"][APPLIED].as_str().and_then(Mark::parse);
    let recorded = mark.map(|mark| mark.secret).unwrap_or_default();
    let paths = recorded.iter().chain(also).flat_map(|path| [Some(path.clone()), path.alias()]).flatten();
    let secret = paths.flat_map(|path| path.find(&object)).collect();
    let mut marked = Marked { value: object, secret, unknown: Vec::new() };
    mark_secret_values(&mut marked);
    marked
}

/// What a plan compares and shows of an object from the server.
pub(crate) fn shown(object: Value, also: &[SecretPath]) -> Marked {
    let mut shown = guard(object, also);
    strip_bookkeeping(&mut shown.value);
    shown
}

/// What stays of our mark when an object is released: the list of its secret fields, so that they stay masked.
pub(crate) fn mark_after_release(mark: Mark) -> Option<String> {
    serde_json::to_string(&Mark::new("", Some(mark.secret).filter(|secret| !secret.is_empty())?)).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_stays_hidden_when_its_list_is_reordered() {
        let value = json!({"env": [{"name": "KEY", "value": "x"}], "args": ["--key", "x"]});
        let secret = vec![FieldPath::keys(["env"]).join(0).join("value"), FieldPath::keys(["args"]).join(1)];
        let paths = SecretPath::all_in(&Marked { value, secret, unknown: Vec::new() });
        let live = json!({"env": [{"name": "A", "value": "1"}, {"name": "KEY", "value": "old"}], "args": ["old"]});
        let shown =
            json!({"env": [{"name": "A", "value": "1"}, {"name": "KEY", "value": "(secret)"}], "args": "(secret)"});
        assert_eq!(guard(live, &paths).masked(), shown);
    }

    #[test]
    fn the_servers_copy_of_an_account_name_is_hidden_too() {
        let secret = vec![FieldPath::keys(["spec", "serviceAccountName"])];
        let paths = SecretPath::all_in(&Marked { secret, ..Marked::default() });
        let live = json!({"spec": {"serviceAccountName": "otter", "serviceAccount": "otter"}});
        assert!(!guard(live, &paths).masked().to_string().contains("otter"));
    }
}
