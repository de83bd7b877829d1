//! `status --versions`: what each site runs of each source.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use windlass_engine::{Condition, Graph};
use windlass_kubernetes::revision::History;

use crate::SiteName;
use crate::status::ResourceStatus;

/// What one site runs.
#[derive(Debug, Serialize)]
pub struct SiteVersions {
    /// Its entry of `clusters`.
    pub name: Option<String>,
    /// The run that left its latest revision.
    pub run: Option<u64>,
    /// The commit that it runs.
    pub commit: Option<String>,
    /// The worst of its resources.
    pub health: Condition,
    /// Its sources, in the order of the files.
    pub sources: Vec<SourceVersion>,
}

/// What a site runs of one source.
#[derive(Debug, Serialize)]
pub struct SourceVersion {
    /// The source's name, or else its path.
    pub name: String,
    /// The version of its chart that was last applied here.
    pub version: Option<String>,
    /// The worst of its resources here.
    pub health: Condition,
}

/// The versions come from the revisions, so they say what runs and not what the files ask for.
pub(crate) fn of_sites(
    graph: &Graph,
    histories: &BTreeMap<SiteName, History>,
    resources: &[ResourceStatus],
) -> Vec<SiteVersions> {
    let health: HashMap<_, _> = resources.iter().map(|it| (it.address.as_str(), it.health)).collect();
    let mut sources: BTreeMap<&SiteName, Vec<(&String, Condition)>> = BTreeMap::new();
    for node in &graph.nodes {
        let Some(&health) = health.get(node.resource.address.to_string().as_str()) else { continue };
        let known = sources.entry(&node.site).or_default();
        for source in &node.sources {
            match known.iter_mut().find(|(name, _)| *name == source) {
                Some((_, worst)) => *worst = health.max(*worst),
                None => known.push((source, health)),
            }
        }
    }
    let site = |name: &SiteName| {
        let (sources, revisions) = (sources.get(name)?, histories.get(name).map_or(&[][..], |it| &it.revisions));
        // A run that is under way, or was killed, has not said its versions.
        let versions = revisions.iter().rfind(|it| !it.content.digest.is_empty()).map(|it| &it.versions);
        let source = |&(name, health): &(&String, Condition)| SourceVersion {
            name: name.clone(),
            version: versions.and_then(|versions| versions.get(name).cloned()),
            health,
        };
        Some(SiteVersions {
            name: name.clone(),
            run: revisions.last().map(|it| it.run),
            commit: revisions.last().and_then(|it| it.files.label()),
            health: sources.iter().map(|(_, health)| *health).max()?,
            sources: sources.iter().map(source).collect(),
        })
    };
    graph.targets.clusters.iter().filter_map(|target| site(&target.site)).collect()
}
