//! The proof that an object was once checked against its file. It is a stored format.
//!
//! "Unchanged" needs a receipt or a dry-run. So a lost or outdated one costs a request, and cannot give a false answer.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_model::{Provenance, digest};

use crate::desired::Desired;
use crate::kinds;
use crate::metadata::Metadata;

/// Raise it when a change to the guarantee or to the built-in rows of `ignore` could judge an object otherwise.
const RULES: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Receipt {
    pub uid: String,
    pub resource_version: String,
    /// The digest of the file, masked.
    pub file: String,
    /// The digest of the live object without its status. One that holds a secret has none, as that could be guessed.
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<String>,
    /// The version of the rules, and the fields that were ignored.
    rules: String,
    /// Whether the check left the count of replicas to an autoscaler.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub autoscaled: bool,
    /// Where it was declared, for when it no longer is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
}

/// What a receipt says of an object now.
#[derive(Debug, PartialEq)]
pub(crate) enum Validity {
    Valid,
    /// Only the whole object can tell.
    NeedsContent,
    Void,
}

impl Receipt {
    /// For an object in which the guarantee has just been seen to hold.
    pub fn new(desired: &Desired, object: &Value, autoscaled: bool) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
        Self {
            uid: text("uid"),
            resource_version: text("resourceVersion"),
            file: desired.digest.clone(),
            content: content(desired, object),
            rules: rules(desired),
            autoscaled,
            provenance: desired.resource.origin.provenance().cloned(),
        }
    }

    pub fn validity(&self, desired: &Desired, metadata: &Metadata, object: Option<&Value>) -> Validity {
        let is_about_it = self.uid == metadata.uid && self.file == desired.digest && self.rules == rules(desired);
        // A custom object is read through its CRD, whose change can take a field away and leave the version as it is.
        let is_untouched = self.resource_version == metadata.resource_version && kinds::is_built_in(&desired.key);
        let holds = match (&self.content, object) {
            _ if !is_about_it || !desired.body.unknown.is_empty() || metadata.is_terminating() => false,
            (None, _) if !is_untouched => false,
            // Its receipt has to be made again, which takes the content.
            (_, None) if self.has_moved(desired) => return Validity::NeedsContent,
            (Some(_), _) if is_untouched => true,
            (_, None) => return Validity::NeedsContent,
            (Some(_), Some(object)) => self.content == content(desired, object),
            (None, Some(object)) => has_same_secrets(desired, object),
        };
        if holds { Validity::Valid } else { Validity::Void }
    }

    /// Whether the object has come to be declared elsewhere. A snapshot of the first release does not say where.
    pub fn has_moved(&self, desired: &Desired) -> bool {
        desired.resource.origin.provenance().is_some_and(|now| self.provenance.as_ref() != Some(now))
    }

    /// Whether a later plan could do with this receipt what it could with the other.
    pub fn is_as_good_as(&self, other: &Self) -> bool {
        let version = if self.content.is_some() { &other.resource_version } else { &self.resource_version };
        *other == Self { resource_version: version.clone(), ..self.clone() }
    }
}

fn rules(desired: &Desired) -> String {
    if desired.ignored.is_empty() { RULES.to_string() } else { digest(&json!([RULES, desired.ignored])) }
}

fn content(desired: &Desired, object: &Value) -> Option<String> {
    let shown = desired.shown(object.clone());
    let is_plain = desired.hidden.is_empty() && shown.hidden().is_empty() && !kinds::is_secret(&desired.key);
    is_plain.then(|| digest(&shown.value))
}

fn has_same_secrets(Desired { body, hidden, .. }: &Desired, object: &Value) -> bool {
    hidden
        .iter()
        .all(|path| path.carried(&body.value, object).is_some_and(|it| it.get(object) == path.get(&body.value)))
}
