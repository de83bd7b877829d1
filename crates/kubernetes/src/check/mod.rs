//! Checks of Kubernetes objects that need no connection.
//!
//! An error is something that a server refuses when the object is created by server-side apply. Whatever some server
//! might accept is a warning at most.

mod amounts;
mod fields;
mod metadata;
mod pod;
mod problems;
mod schema;
mod selector;
mod service;
mod syntax;
mod version;

use std::collections::BTreeMap;

use rayon::prelude::*;
use windlass_catalog::{Api, Catalog, KubeVersion};
use windlass_model::{FieldPath, Problem, Resource};

use self::problems::Problems;

/// Checks the objects of a stack for a cluster of this version, by default the newest that is built in.
///
/// Custom objects are checked against the CustomResourceDefinitions that go to the same cluster.
pub fn stack(resources: &[&Resource], catalog: &Catalog, version: Option<KubeVersion>) -> Vec<Problem> {
    let catalog = catalog.clone().for_version(version.unwrap_or_default());
    let mut clusters: BTreeMap<_, Vec<&Resource>> = BTreeMap::new();
    for resource in resources {
        clusters.entry(&resource.address.cluster).or_default().push(resource);
    }
    let check_cluster = |resources: Vec<&Resource>| -> Vec<Problem> {
        let catalog = with_definitions(catalog.clone(), resources.iter().copied());
        let check = |resource: &&Resource| {
            let mut report = Problems::new(resource);
            let converted = version::check(&mut report, &catalog);
            content(&mut report, &catalog, converted.as_ref());
            report.finish()
        };
        resources.par_iter().flat_map_iter(check).collect()
    };
    clusters.into_values().flat_map(check_cluster).collect()
}

/// Checks one object's fields, but not whether its version is served. A kind with no schema is a warning.
pub fn object(resource: &Resource, catalog: &Catalog) -> Vec<Problem> {
    let mut report = Problems::new(resource);
    content(&mut report, catalog, None);
    report.finish()
}

/// Lays the CustomResourceDefinitions among `resources` over the catalogue.
pub fn with_definitions<'r>(mut catalog: Catalog, resources: impl IntoIterator<Item = &'r Resource>) -> Catalog {
    let is_usable = |resource: &&Resource| {
        resource.address.is("apiextensions.k8s.io", "CustomResourceDefinition")
            && !resource.body.has_unknown_at(&FieldPath::keys(["spec"]))
    };
    // A definition that cannot be imported is reported when it is checked itself.
    for api in resources.into_iter().filter(is_usable).filter_map(|resource| Api::import(&resource.body.value).ok()) {
        catalog.add(api);
    }
    catalog
}

fn content(report: &mut Problems<'_>, catalog: &Catalog, converted: Option<&serde_json::Value>) {
    let kind = catalog.kind(report.api_version(), report.kind());
    match kind {
        Some(kind) => {
            schema::check(report, catalog, kind, converted);
            fields::check(report, catalog.version(), kind.schema());
        }
        None => schema::check_without_kind(report, catalog, converted),
    }
    metadata::check(report, catalog.version(), kind);
    selector::check(report);
    pod::check(report);
    service::check(report);
}
