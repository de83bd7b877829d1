//! The label and the annotation that windlass puts on each object. Both are stored formats.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;
use crate::secrecy::SecretPath;

/// The field manager of every write.
pub(crate) const MANAGER: &str = "windlass";
/// The ApplySet label, whose value is the stack's id.
pub(crate) const PART_OF: &str = "applyset.kubernetes.io/part-of";
/// The annotation that holds a [`Mark`].
pub(crate) const APPLIED: &str = "windlass/applied";
/// Client-side kubectl's copy of the manifest, secrets and all.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

const FORMAT: u32 = 1;

const SERVER_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "selfLink",
    "managedFields",
];

const BOOKKEEPING_ANNOTATIONS: [&str; 4] =
    [APPLIED, LAST_APPLIED, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

/// What the last apply left behind. Later formats may add keys but not change these, so any format can be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    #[serde(rename = "v")]
    format: u32,
    pub stack: String,
    /// The digest of what was sent, without our marks. An object that holds a secret has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
    /// The generation that the apply produced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// The fields that were secret, apart from a Secret's values, which always are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<SecretPath>,
}

impl Mark {
    pub fn new(stack: &str, hash: Option<String>, secret: Vec<SecretPath>) -> Self {
        Self { format: FORMAT, stack: stack.into(), hash, generation: None, secret }
    }

    pub fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }

    /// Whether a live object's mark says the same as this one, and no change has followed it.
    pub fn is_current_in(&self, live: &Mark, generation: Option<i64>) -> bool {
        (self.format, &self.stack, &self.hash, &self.secret) == (live.format, &live.stack, &live.hash, &live.secret)
            && (generation.is_none() || generation == live.generation)
    }

    /// Puts the label and this mark on an object that is about to be sent.
    pub fn stamp(&self, object: &mut Value, id: &str, generation: Option<i64>) {
        let text = serde_json::to_string(&Self { generation, ..self.clone() }).unwrap_or_default();
        json::set(object, &["metadata", "labels", PART_OF], id);
        json::set(object, &["metadata", "annotations", APPLIED], text);
    }
}

/// Removes what the server, its controllers, kubectl and windlass keep on an object for their own use.
pub(crate) fn strip_bookkeeping(object: &mut Value) {
    json::remove(object, &["status"]);
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
    metadata.retain(|key, value| {
        let ours: &[&str] = match key.as_str() {
            "labels" => &[PART_OF],
            "annotations" => &BOOKKEEPING_ANNOTATIONS,
            key => return !SERVER_METADATA.contains(&key),
        };
        if let Some(entries) = value.as_object_mut() {
            entries.retain(|key, _| !ours.contains(&key.as_str()));
        }
        !json::is_empty(value)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_is_read_and_written_unchanged() {
        let text = r#"{"v":1,"stack":"shop","hash":"abc","generation":3,"secret":[["env",{"name":"KEY"},"value"]]}"#;
        let mut object = Value::Null;
        Mark::parse(text).unwrap().stamp(&mut object, "id", Some(3));
        assert_eq!(object["metadata"]["annotations"][APPLIED], text);
    }

    #[test]
    fn a_later_format_still_hides_its_secrets_but_is_never_current() {
        let later = Mark::parse(r#"{"v":2,"stack":"shop","secret":[["data"]],"more":true}"#).unwrap();
        assert_eq!(later.secret.len(), 1);
        assert!(!Mark::new("shop", None, later.secret.clone()).is_current_in(&later, None));
    }
}
