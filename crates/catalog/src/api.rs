//! One imported description.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::model::{Gvk, Kind, Method, Operation};
use crate::names::is_same_operation;
use crate::node::Node;
use crate::packed::Packed;
use crate::schema::Schema;

/// Whose conventions an API follows, and so which connection serves it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    /// From OpenAPI or a CustomResourceDefinition.
    Kubernetes,
    /// From a Discovery document.
    Google,
}

/// The operations, kinds and schemas of one description.
#[derive(Clone, Serialize, Deserialize)]
pub struct Api {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) family: Family,
    pub(crate) root_url: Option<String>,
    pub(crate) operations: Vec<Entry>,
    pub(crate) kinds: Vec<Kind>,
    pub(crate) schemas: BTreeMap<String, Packed<Schema>>,
}

/// What a search reads of an operation, beside the encoded rest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) method: Method,
    pub(crate) path: String,
    pub(crate) operation: Packed<Operation>,
}

impl Api {
    pub(crate) fn new(name: &str, version: &str, family: Family) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            family,
            root_url: None,
            operations: Vec::new(),
            kinds: Vec::new(),
            schemas: BTreeMap::new(),
        }
    }

    pub(crate) fn add_operation(&mut self, mut operation: Operation) {
        operation.parameters.sort_by_key(|parameter| (parameter.location as u8, parameter.name.clone()));
        let (id, method, path) = (operation.id.clone(), operation.method, operation.path.clone());
        self.operations.push(Entry { id, method, path, operation: Packed::new(operation) });
    }

    pub(crate) fn add_schema(&mut self, name: &str, schema: Schema) {
        self.schemas.insert(name.to_owned(), Packed::new(schema));
    }

    /// Puts everything in the order that look-ups rely on. Of two entries with one name, the first stays.
    pub(crate) fn sorted(mut self) -> Self {
        self.operations.sort_by(|a, b| a.id.cmp(&b.id));
        self.operations.dedup_by(|a, b| a.id == b.id);
        self.kinds.sort_by(|a, b| a.gvk.cmp(&b.gvk));
        self.kinds.dedup_by(|a, b| a.gvk == b.gvk);
        self
    }

    /// Joins two parts of one description, such as two groups' OpenAPI v3 documents. `self` wins a clash.
    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.operations.extend(other.operations);
        self.kinds.extend(other.kinds);
        for (name, schema) in other.schemas {
            self.schemas.entry(name).or_insert(schema);
        }
        self.sorted()
    }

    /// Such as `Kubernetes`, `gkeonprem` or a CustomResourceDefinition's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Such as `v1.34.3` or `v1`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whose conventions it follows.
    pub fn family(&self) -> Family {
        self.family
    }

    /// A Google API's root, such as `https://gkeonprem.googleapis.com/`.
    pub fn root_url(&self) -> Option<&str> {
        self.root_url.as_deref()
    }

    /// Every operation, by id.
    pub fn operations(&self) -> impl Iterator<Item = OperationRef<'_>> {
        self.operations.iter().map(|entry| self.open(entry))
    }

    /// The operation with this operationId, snake-case name, Bolt task name or Discovery id.
    pub fn operation(&self, name: &str) -> Option<OperationRef<'_>> {
        let entry = match self.operations.binary_search_by(|entry| entry.id.as_str().cmp(name)) {
            Ok(index) => self.operations.get(index),
            Err(_) => self.operations.iter().find(|entry| is_same_operation(&entry.id, name)),
        };
        entry.map(|entry| self.open(entry))
    }

    /// The operation with exactly this method and path template.
    pub fn operation_at(&self, method: Method, template: &str) -> Option<OperationRef<'_>> {
        let entry = self.operations.iter().find(|entry| entry.method == method && entry.path == template);
        entry.map(|entry| self.open(entry))
    }

    pub(crate) fn open<'a>(&'a self, entry: &'a Entry) -> OperationRef<'a> {
        OperationRef { api: self, operation: entry.operation.get() }
    }

    /// Every kind, by group, version and name.
    pub fn kinds(&self) -> impl Iterator<Item = KindRef<'_>> {
        self.kinds.iter().map(|kind| KindRef { api: self, kind })
    }

    /// The kind that a document with this `apiVersion` and `kind` has.
    pub fn kind(&self, api_version: &str, kind: &str) -> Option<KindRef<'_>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let order = |Gvk { group: g, version: v, kind: k }: &Gvk| (&**g, &**v, &**k).cmp(&(group, version, kind));
        let index = self.kinds.binary_search_by(|kind| order(&kind.gvk)).ok()?;
        self.kinds.get(index).map(|kind| KindRef { api: self, kind })
    }

    /// The names of its schemas.
    pub fn schema_names(&self) -> impl Iterator<Item = &str> {
        self.schemas.keys().map(String::as_str)
    }

    /// The schema of this name, such as `VmwareCluster` or `io.k8s.api.core.v1.Pod`.
    pub fn schema(&self, name: &str) -> Option<Node<'_>> {
        self.schemas.contains_key(name).then(|| Node::named(self, name))
    }

    /// The compact form that is built in: facts only, with the publisher's prose left out.
    ///
    /// The encoding follows the model's types and is not for storage.
    pub fn pack(&self) -> io::Result<Vec<u8>> {
        let mut facts = Self { operations: Vec::new(), ..self.clone() };
        for entry in &self.operations {
            let mut operation = entry.operation.get().clone();
            operation.description = None;
            let parameters = operation.parameters.iter_mut().map(|parameter| &mut parameter.schema);
            parameters.chain(&mut operation.body).chain(&mut operation.response).for_each(Schema::forget_descriptions);
            facts.add_operation(operation);
        }
        for (name, schema) in &self.schemas {
            let mut schema = schema.get().clone();
            schema.forget_descriptions();
            facts.add_schema(name, schema);
        }
        zstd::bulk::compress(&postcard::to_stdvec(&facts).map_err(io::Error::other)?, 19)
    }

    pub(crate) fn unpack(packed: &[u8]) -> io::Result<Self> {
        let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or_default();
        let bytes = zstd::bulk::decompress(packed, usize::try_from(size).map_err(io::Error::other)?)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Api({self})")
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.name, self.version).trim_end())
    }
}

/// An [`Operation`] with the description that its schemas are in.
#[derive(Debug, Clone, Copy)]
pub struct OperationRef<'a> {
    /// The description that it came from.
    pub api: &'a Api,
    /// The operation itself.
    pub operation: &'a Operation,
}

impl<'a> OperationRef<'a> {
    /// The schema of the request's body. A Kubernetes patch is described by the kind that it patches.
    pub fn body_schema(&self) -> Option<Node<'a>> {
        let patches = self.api.family == Family::Kubernetes && self.method == Method::Patch;
        let body = self.operation.body.as_ref()?;
        Some(Node::new(self.api, self.operation.response.as_ref().filter(|_| patches).unwrap_or(body)))
    }

    /// The schema of a successful reply.
    pub fn response_schema(&self) -> Option<Node<'a>> {
        self.operation.response.as_ref().map(|schema| Node::new(self.api, schema))
    }
}

impl Deref for OperationRef<'_> {
    type Target = Operation;

    fn deref(&self) -> &Operation {
        self.operation
    }
}

/// A [`Kind`] with the description that its schema is in.
#[derive(Debug, Clone, Copy)]
pub struct KindRef<'a> {
    /// The description that it came from.
    pub api: &'a Api,
    /// The kind itself.
    pub kind: &'a Kind,
}

impl<'a> KindRef<'a> {
    /// The schema of the whole object for Kubernetes, or of the REST body for Google.
    pub fn schema(&self) -> Node<'a> {
        Node::named(self.api, &self.kind.schema_name)
    }
}

impl Deref for KindRef<'_> {
    type Target = Kind;

    fn deref(&self) -> &Kind {
        self.kind
    }
}
