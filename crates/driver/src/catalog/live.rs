//! Asking the cluster for its own description, which has its custom resources and the publisher's prose.

use std::time::Duration;

use windlass_catalog::{Api, Catalog, KubeVersion};
use windlass_model::Problem;

use super::added::load;
use crate::{Home, Session};

/// A misspelt name should not wait long for a cluster that nobody asked for.
const UNASKED_PATIENCE: Duration = Duration::from_secs(2);

/// Which descriptions to look in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lookup {
    /// `--kube-version`.
    pub version: Option<KubeVersion>,
    /// `--live`: lay the current cluster's description over the others.
    pub live: bool,
}

/// Runs `find` on the catalogue. If it fails there, the current cluster gets a chance to know better.
pub async fn search<T>(
    session: &Session,
    lookup: Lookup,
    find: impl Fn(&Catalog) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let catalog = load(&Home::find()?)?.for_version(lookup.version.unwrap_or_default());
    if lookup.live {
        return find(&with_cluster(session, catalog).await?);
    }
    match find(&catalog) {
        Err(problem) if lookup.version.is_none() && session.settings.sandbox.is_none() => {
            match tokio::time::timeout(UNASKED_PATIENCE, with_cluster(session, catalog)).await {
                Ok(Ok(catalog)) => find(&catalog),
                _ => Err(problem),
            }
        }
        found => found,
    }
}

async fn with_cluster(session: &Session, mut catalog: Catalog) -> Result<Catalog, Problem> {
    let connection = session.kubernetes(None).await?;
    let unreadable = |cause: &dyn std::fmt::Display| {
        Problem::error(format!("cannot read the API description of {}: {cause}", connection.label))
            .hint("check the connection, or leave out --live to use the built-in descriptions")
    };
    let bytes = connection.client.openapi_v2().await.map_err(|error| unreadable(&error))?;
    let document = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
    let api = Api::import(&document).map_err(|error| unreadable(&error))?;
    let version = api.version().parse().unwrap_or(catalog.version());
    catalog.add(api);
    Ok(catalog.for_version(version))
}
