//! What the inventory remembers of each source that has hooks. It is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_model::{Address, FieldPath, Marked, Origin, Resource, digest};

use super::annotations::Operation;

/// The releases of one cluster. A release's key is its source's name at the install, and stays when that changes.
pub(crate) type Releases = BTreeMap<String, Release>;

/// A source as it was last applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Release {
    pub(super) source: String,
    /// The [`member_id`] of each of its objects, by which it is known again when its source is renamed.
    pub(super) members: BTreeSet<String>,
    /// The ids of its hooks.
    pub(super) hooks: BTreeSet<String>,
    /// The hooks to run once the source has left the files.
    pub(super) delete_hooks: Vec<SavedHook>,
    /// The operation that a run began and did not finish.
    pub(super) unfinished: Option<Operation>,
    /// The ids of the hooks that have succeeded in it.
    pub(super) done: BTreeSet<String>,
}

/// A hook's document, apart from its file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct SavedHook {
    pub address: Address,
    pub body: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<FieldPath>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<FieldPath>,
}

impl SavedHook {
    /// With its secret values, so only for a memo or a Secret.
    pub fn whole(Resource { address, body, .. }: &Resource) -> Self {
        let (secret, unknown) = (body.hidden(), body.unknown.clone());
        Self { address: address.clone().on(None), body: body.value.clone(), secret, unknown }
    }

    pub fn masked(hook: &Resource) -> Self {
        Self { body: hook.body.masked(), ..Self::whole(hook) }
    }

    /// The hook on an entry of `clusters`.
    pub fn resource(&self, entry: Option<&str>) -> Resource {
        let body = Marked { value: self.body.clone(), secret: self.secret.clone(), unknown: self.unknown.clone() };
        Resource { address: self.address.clone().on(entry), body: body.into(), origin: Origin::default() }
    }
}

/// Sixty bits of a digest, in characters that any name may have.
pub(super) fn short_digest(value: &Value) -> String {
    digest(value).bytes().take(15).filter_map(|byte| char::from_digit(u32::from(byte % 16), 16)).collect()
}

pub(super) fn member_id(Address { group, kind, scope, name, .. }: &Address) -> String {
    short_digest(&json!([group, kind, scope, name]))
}

pub(super) fn task_id(address: &Address) -> &str {
    address.task.as_ref().map_or("", |task| &task.id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read() {
        let task = json!({"phase": "before-removal", "id": "b-0"});
        let hook = json!({"address": {"group": "batch", "kind": "Job", "name": "drain", "task": task}, "body": {}});
        let stored = json!({
            "source": "apps", "members": ["a"], "hooks": ["b-0"], "deleteHooks": [hook], "unfinished": "install", "done": [],
        });
        assert_eq!(json!(serde_json::from_value::<Release>(stored.clone()).unwrap()), stored);
    }
}
