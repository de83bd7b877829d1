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

/// Whose an object is, and what is secret in it. Later formats may add keys but not change these, so any format can be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    #[serde(rename = "v")]
    format: u32,
    pub stack: String,
    /// The fields that were secret, apart from a Secret's values, which always are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<SecretPath>,
}

impl Mark {
    pub fn new(stack: &str, secret: Vec<SecretPath>) -> Self {
        Self { format: FORMAT, stack: stack.into(), secret }
    }

    pub fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }

    /// Puts the label and this mark on an object that is about to be sent.
    pub fn stamp(&self, object: &mut Value, id: &str) {
        let text = serde_json::to_string(self).unwrap_or_default();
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
    fn keys_that_are_no_longer_written_or_not_yet_known_do_not_hide_the_rest() {
        let secret = r#""secret":[["env",{"name":"KEY"},"value"]]"#;
        for more in [r#""v":1,"hash":"abc","generation":3"#, r#""v":2,"more":true"#] {
            let mark = Mark::parse(&format!(r#"{{{more},"stack":"shop",{secret}}}"#)).unwrap();
            let mut object = Value::Null;
            Mark::new(&mark.stack, mark.secret).stamp(&mut object, "id");
            assert_eq!(object["metadata"]["annotations"][APPLIED], format!(r#"{{"v":1,"stack":"shop",{secret}}}"#));
        }
    }
}
