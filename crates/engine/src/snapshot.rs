//! A stack's resources as they are kept for a rollback or in a saved plan.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Address, Dependency, FieldPath};

/// The resources of one run, with no secret in them. Whatever stores this versions it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The resources, in the order that `dependencies` counts them.
    pub resources: Vec<Recorded>,
    /// What waits for what.
    pub dependencies: Vec<Dependency>,
}

/// One resource of a snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    /// Its identity.
    pub address: Address,
    /// The entry of `clusters` that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The document, masked.
    pub body: Value,
    /// The parts that were secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<FieldPath>,
    /// The parts that were not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<FieldPath>,
    /// Whether a narrowed run left it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
}
