//! One side of a comparison: a Kubernetes minor, or a document.

use std::collections::BTreeMap;
use std::path::Path;

use windlass_catalog::{Api, Availability, Catalog, Gvk, KubeVersion, Node, OperationRef, builtin};
use windlass_model::Problem;

use super::added;
use crate::Home;

pub(super) enum Side {
    Minor(Catalog),
    Document(Api),
}

impl Side {
    /// Opens a Kubernetes version, a file, an added description or `gkeonprem`.
    pub fn open(home: &Home, name: &str) -> Result<Self, Problem> {
        if name == "-" || Path::new(name).is_file() {
            let merged = added::import(Path::new(name))?.into_iter().map(|(api, _)| api).reduce(Api::merge);
            return merged.map(Self::Document).ok_or_else(|| Problem::error(format!("{name} describes nothing")));
        }
        if let Some(api) = added::find(home, name)? {
            return Ok(Self::Document(api));
        }
        match name.parse() {
            Ok(version) => Ok(Self::Minor(Catalog::builtin().for_version(version))),
            Err(_) if name == builtin::gke_on_prem().name() => Ok(Self::Document(builtin::gke_on_prem().clone())),
            Err(_) => Err(Problem::error(format!(
                "`{name}` is no file, added description or Kubernetes version from 1.17 on"
            ))
            .hint("for example, `windlass api diff 1.21 1.34` or `windlass api diff gkeonprem new.json`")),
        }
    }

    /// Says so if this side's fields and operations are those of another minor.
    pub fn caveat(&self) -> Option<String> {
        let Self::Minor(catalog) = self else { return None };
        let (version, schema) = (catalog.version(), catalog.version().schema_version());
        (version != schema)
            .then(|| format!("the kinds of {version} are its own, but their fields are those of {schema}"))
    }

    /// Each kind, with its schema if we have one.
    pub fn kinds(&self) -> BTreeMap<Gvk, Option<Node<'_>>> {
        match self {
            Self::Document(api) => api.kinds().map(|kind| (kind.gvk.clone(), Some(kind.schema()))).collect(),
            Self::Minor(catalog) => {
                let schema = |gvk: &Gvk| catalog.kind(&gvk.api_version(), &gvk.kind).map(|kind| kind.schema());
                let served =
                    catalog.version().kinds().filter(|(_, availability)| *availability == Availability::Served);
                served.map(|(gvk, _)| (gvk.clone(), schema(&gvk))).collect()
            }
        }
    }

    pub fn operations(&self) -> BTreeMap<&str, OperationRef<'_>> {
        let operations: Vec<_> = match self {
            Self::Document(api) => api.operations().collect(),
            Self::Minor(catalog) => catalog.operations().filter(|found| serves(catalog.version(), *found)).collect(),
        };
        operations.into_iter().map(|found| (found.operation.id.as_str(), found)).collect()
    }
}

/// Whether a minor serves a built-in operation by default, judged by the kind or the group in its path.
pub(super) fn serves(version: KubeVersion, operation: OperationRef<'_>) -> bool {
    let nearest = builtin::kubernetes(version);
    let is_described = nearest.operation_at(operation.method, &operation.path).is_some();
    let (api_version, below) = match *operation.path.split('/').filter(|word| !word.is_empty()).collect::<Vec<_>>() {
        ["api", version, ref below @ ..] => (version.to_owned(), below.to_vec()),
        ["apis", group, version, ref below @ ..] => (format!("{group}/{version}"), below.to_vec()),
        _ => return is_described,
    };
    let is_served = |kind: &str| version.serves(&api_version, kind);
    let mut siblings = operation.api.kinds().filter(|kind| kind.gvk.api_version() == api_version);
    let plural = match *below.strip_prefix(&["watch"]).unwrap_or(&below) {
        ["namespaces", "{namespace}", plural, ..] | [plural, ..] => plural,
        [] => return siblings.any(|kind| is_served(&kind.gvk.kind)),
    };
    // Where the nearest description has the kind, it also knows the kind's subresources.
    let kind = siblings.find(|kind| kind.plural == plural).filter(|kind| is_served(&kind.gvk.kind));
    kind.is_some_and(|kind| is_described || nearest.kind(&api_version, &kind.gvk.kind).is_none())
}
