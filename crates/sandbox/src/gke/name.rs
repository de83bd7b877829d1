//! Resource names, such as `projects/P/locations/L/vmwareClusters/C`.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

const LOCATION_SEGMENTS: usize = 4;
const CLUSTER_SEGMENTS: usize = 6;

/// Fields of a reply whose value is a resource name.
const NAME_FIELDS: [&str; 7] = [
    "name",
    "target",
    "membership",
    "resourceName",
    "adminClusterName",
    "adminClusterMembership",
    "bootstrapClusterMembership",
];

/// The number that the emulator gives a project: twelve digits that depend on the id alone. A number is its own.
pub fn project_number(project: &str) -> String {
    if project.bytes().all(|byte| byte.is_ascii_digit()) {
        return project.to_owned();
    }
    let digest = ring::digest::digest(&ring::digest::SHA256, project.as_bytes());
    let number = digest.as_ref().iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte));
    (100_000_000_000 + number % 900_000_000_000).to_string()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Name(Arc<str>);

impl Name {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn project(&self) -> &str {
        self.0.split('/').nth(1).unwrap_or_default()
    }

    pub fn location_id(&self) -> &str {
        self.0.split('/').nth(3).unwrap_or_default()
    }

    pub fn collection(&self) -> &str {
        self.0.rsplit('/').nth(1).unwrap_or_default()
    }

    pub fn id(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn child(&self, collection: &str, id: &str) -> Self {
        Self::new(format!("{self}/{collection}/{id}"))
    }

    pub fn parent(&self) -> Self {
        self.prefix(self.0.split('/').count().saturating_sub(2))
    }

    pub fn location(&self) -> Self {
        self.prefix(LOCATION_SEGMENTS)
    }

    /// The cluster that this is, or that it is a pool of.
    pub fn cluster(&self) -> Self {
        self.prefix(CLUSTER_SEGMENTS)
    }

    fn prefix(&self, segments: usize) -> Self {
        Self::new(self.0.split('/').take(segments).collect::<Vec<_>>().join("/"))
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.split('/').any(|segment| segment == "-")
    }

    /// Whether this is `pattern`, in which `-` stands for any one segment.
    pub fn matches(&self, pattern: &Self) -> bool {
        let (ours, theirs) = (self.0.split('/'), pattern.0.split('/'));
        ours.clone().count() == theirs.clone().count() && ours.zip(theirs).all(|(a, b)| a == b || b == "-")
    }

    pub fn in_project(&self, project: &str) -> Self {
        match self.0.strip_prefix("projects/").and_then(|rest| rest.split_once('/')) {
            Some((_, rest)) => Self::new(format!("projects/{project}/{rest}")),
            None if self.0.starts_with("projects/") => Self::new(format!("projects/{project}")),
            None => self.clone(),
        }
    }

    fn by_number(&self) -> Self {
        self.in_project(&project_number(self.project()))
    }

    /// Whether `other` names the same thing, by its project's id or by its number.
    pub fn is(&self, other: &str) -> bool {
        let has_our_id = other.rsplit('/').next() == Some(self.id()) || !self.0.contains("/locations/");
        *self.0 == *other || (has_our_id && self.by_number() == Self::new(other).by_number())
    }

    /// Whether `other` names this membership, or its namesake in `global`, where memberships once were.
    pub fn answers_to(&self, other: &str) -> bool {
        self.is(other)
            || Self::new(format!("projects/{}/locations/global/memberships/{}", self.project(), self.id())).is(other)
    }

    pub fn is_membership(&self) -> bool {
        self.matches(&Self::new("projects/-/locations/-/memberships/-")) && !self.0.split('/').any(str::is_empty)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Rewrites every resource name in a reply to use its project's number.
pub(super) fn use_project_numbers(reply: &mut Value) {
    match reply {
        Value::Array(items) => items.iter_mut().for_each(use_project_numbers),
        Value::Object(fields) => {
            for (field, value) in fields {
                match value {
                    Value::String(name) if NAME_FIELDS.contains(&field.as_str()) => {
                        *name = Name::new(name.as_str()).by_number().to_string();
                    }
                    _ if field == "annotations" || field == "labels" => {}
                    _ => use_project_numbers(value),
                }
            }
        }
        _ => {}
    }
}
