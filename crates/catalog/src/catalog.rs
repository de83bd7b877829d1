//! Descriptions in layers, over the built-in ones.

use std::collections::HashSet;
use std::iter;
use std::sync::Arc;

use crate::api::{Api, KindRef, OperationRef};
use crate::builtin;
use crate::names::nearest_operations;
use crate::served::KubeVersion;

/// Every description that a command knows. A later layer wins over an earlier one, and any layer over what is
/// built in. Cloning is cheap, and nothing is decoded until it is asked for.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    layers: Vec<Arc<Api>>,
    version: KubeVersion,
}

/// No description has an operation of this name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown operation `{name}`")]
pub struct UnknownOperation {
    /// The name that was asked for.
    pub name: String,
    /// The ids nearest to it, best first.
    pub suggestions: Vec<String>,
}

impl UnknownOperation {
    /// What to do next.
    pub fn hint(&self) -> String {
        if self.suggestions.is_empty() {
            "`windlass api list WORD` searches the operations".to_owned()
        } else {
            format!("did you mean `{}`?", self.suggestions.join("` or `"))
        }
    }
}

impl Catalog {
    /// The built-in descriptions alone, with the newest Kubernetes first.
    pub fn builtin() -> Self {
        Self::default()
    }

    /// Prefers the built-in description that stands for this minor.
    #[must_use]
    pub fn for_version(self, version: KubeVersion) -> Self {
        Self { version, ..self }
    }

    /// Lays a description over all the others.
    pub fn add(&mut self, api: impl Into<Arc<Api>>) {
        self.layers.push(api.into());
    }

    /// The Kubernetes minor that this catalogue is for.
    pub fn version(&self) -> KubeVersion {
        self.version
    }

    /// The descriptions that were added, the winning one first.
    pub fn layers(&self) -> impl Iterator<Item = &Api> {
        self.layers.iter().rev().map(|api| &**api)
    }

    /// Whether this description is one of the layers, rather than built in.
    pub fn is_added(&self, api: &Api) -> bool {
        self.layers().any(|layer| std::ptr::eq(layer, api))
    }

    /// Every description, in the order in which they are searched. Each is unpacked only when it is reached.
    pub fn apis(&self) -> impl Iterator<Item = &Api> {
        let preferred = self.version.schema_version();
        let others = KubeVersion::BUILT_IN.into_iter().rev().filter(move |version| *version != preferred);
        let kubernetes = iter::once(preferred).chain(others).map(|version| -> &Api { builtin::kubernetes(version) });
        self.layers().chain(iter::once_with(|| -> &Api { builtin::gke_on_prem() })).chain(kubernetes)
    }

    /// The operation with this operationId, snake-case name, Bolt task name or Discovery id.
    pub fn operation(&self, name: &str) -> Result<OperationRef<'_>, UnknownOperation> {
        self.apis().find_map(|api| api.operation(name)).ok_or_else(|| {
            let ids = self.apis().flat_map(|api| &api.operations).map(|entry| entry.id.as_str());
            UnknownOperation { name: name.to_owned(), suggestions: nearest_operations(name, ids) }
        })
    }

    /// Every operation once, from the description that wins it.
    pub fn operations(&self) -> impl Iterator<Item = OperationRef<'_>> {
        let mut seen = HashSet::new();
        self.apis().flat_map(Api::operations).filter(move |found| seen.insert(&found.operation.id))
    }

    /// The kind that a document with this `apiVersion` and `kind` has, whether or not this minor serves it.
    pub fn kind(&self, api_version: &str, kind: &str) -> Option<KindRef<'_>> {
        self.apis().find_map(|api| api.kind(api_version, kind))
    }

    /// Every kind once in each of its versions, from the description that wins it.
    pub fn kinds(&self) -> impl Iterator<Item = KindRef<'_>> {
        let mut seen = HashSet::new();
        self.apis().flat_map(Api::kinds).filter(move |found| seen.insert(&found.kind.gvk))
    }
}
