//! Operations and kinds, whichever sort of document described them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::names::{TASK_PREFIX, snake_case};
use crate::schema::Schema;

/// An HTTP method.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Method {
    /// `GET`
    Get,
    /// `POST`
    Post,
    /// `PUT`
    Put,
    /// `PATCH`
    Patch,
    /// `DELETE`
    Delete,
    /// `HEAD`
    Head,
    /// `OPTIONS`
    Options,
}

impl Method {
    /// Reads a method's name, in either case.
    pub fn parse(name: &str) -> Option<Self> {
        [Self::Get, Self::Post, Self::Put, Self::Patch, Self::Delete, Self::Head, Self::Options]
            .into_iter()
            .find(|method| method.as_str().eq_ignore_ascii_case(name))
    }

    /// The name as sent.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
            Self::Head => "HEAD",
            Self::Options => "OPTIONS",
        }
    }

    /// Whether a request with this method may change something.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Get | Self::Head | Self::Options)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A group, version and kind. The core group is the empty string.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gvk {
    /// Such as `apps`.
    pub group: String,
    /// Such as `v1`.
    pub version: String,
    /// Such as `Deployment`.
    pub kind: String,
}

impl Gvk {
    /// From a document's `apiVersion` and `kind`.
    pub fn new(api_version: &str, kind: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self { group: group.to_owned(), version: version.to_owned(), kind: kind.to_owned() }
    }

    /// `apps/v1`, or `v1` for the core group.
    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }
}

impl fmt::Display for Gvk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.api_version(), self.kind)
    }
}

/// A kind of resource that can be written in a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    /// Its identity. A Google API's group is its host, such as `gkeonprem.googleapis.com`.
    pub gvk: Gvk,
    /// The collection's name in a URL, such as `deployments` or `vmwareClusters`.
    pub plural: String,
    /// Whether it lives in a Kubernetes namespace.
    pub namespaced: bool,
    /// The name of its schema: the whole object for Kubernetes, the REST body (a document's `spec`) for Google.
    pub schema_name: String,
}

/// Where a parameter goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    /// In the path template.
    Path,
    /// In the query string.
    Query,
}

/// A path or query parameter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// As sent, such as `dryRun` or `upgradeConfig.clusterName`.
    pub name: String,
    /// Where it goes.
    pub location: Location,
    /// Whether a request must have it.
    pub required: bool,
    /// Whether it may be given several times.
    pub repeated: bool,
    /// The type of one value, with its description, its enum and a Discovery path pattern.
    pub schema: Schema,
}

/// One method on one path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    /// The operationId (`createCoreV1Node`) or Discovery id (`gkeonprem.projects.locations.get`).
    pub id: String,
    /// The HTTP method.
    pub method: Method,
    /// The path template, from `/`. `{name}` is one segment and `{+name}` is several.
    pub path: String,
    /// Path parameters, then query parameters, each by name.
    pub parameters: Vec<Parameter>,
    /// The request's body, if it takes one.
    pub body: Option<Schema>,
    /// Whether the body must be given.
    pub body_required: bool,
    /// The body of a successful reply.
    pub response: Option<Schema>,
    /// Content types that the body may have.
    pub consumes: Vec<String>,
    /// Content types that the reply may have.
    pub produces: Vec<String>,
    /// Kubernetes' action: `get`, `list`, `post`, `put`, `patch`, `delete`, `deletecollection`, `watch`,
    /// `watchlist` or `connect`.
    pub action: Option<String>,
    /// The Kubernetes kind that is sent or returned; for `scale`, that is Scale.
    pub gvk: Option<Gvk>,
    /// Whether the publisher advises against it.
    pub deprecated: bool,
    /// The publisher's prose. Built-in descriptions have none.
    pub description: Option<String>,
}

impl Operation {
    /// The parameter with this name, in camel or snake case.
    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        let exact = self.parameters.iter().find(|parameter| parameter.name == name);
        exact.or_else(|| {
            let wanted = snake_case(name);
            self.parameters.iter().find(|parameter| snake_case(&parameter.name) == wanted)
        })
    }

    /// The name of its Bolt task: `swagger_k8s_create_core_v1_node`, or `gkeonprem_projects_locations_get`.
    pub fn task_name(&self) -> String {
        let prefix = if self.id.contains('.') { "" } else { TASK_PREFIX };
        format!("{prefix}{}", snake_case(&self.id))
    }
}
