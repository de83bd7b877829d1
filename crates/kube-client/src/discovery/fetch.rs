//! The discovery documents, aggregated or one per API version.

use futures::future::{join_all, try_join};
use serde::Deserialize;
use windlass_transport::{Request, header};

use super::{Discovery, GroupFailure};
use crate::resource::group_version_path;
use crate::{ApiResource, Client, Error};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
/// Fewer than usual, because an APIService that is down would hold up every run.
const ATTEMPTS_PER_GROUP: u32 = 7;

/// What `/api` and `/apis` answer.
#[derive(Deserialize)]
#[serde(tag = "kind")]
enum Root {
    #[serde(rename = "APIGroupDiscoveryList")]
    Aggregated { items: Option<Vec<Group>> },
    #[serde(rename = "APIVersions")]
    CoreVersions { versions: Vec<String> },
    #[serde(rename = "APIGroupList")]
    Groups { groups: Vec<LegacyGroup> },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: String,
    response_kind: Option<Kind>,
    scope: String,
    verbs: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kind {
    kind: String,
}

#[derive(Deserialize)]
struct LegacyGroup {
    name: String,
    /// In order of preference.
    versions: Option<Vec<Version>>,
}

#[derive(Deserialize)]
struct LegacyResources {
    #[serde(rename = "groupVersion")]
    _group_version: String,
    resources: Option<Vec<LegacyResource>>,
}

#[derive(Deserialize)]
struct LegacyResource {
    name: String,
    kind: String,
    namespaced: bool,
    verbs: Option<Vec<String>>,
}

pub(super) async fn everything(client: &Client) -> Result<Discovery, Error> {
    let root = |path| client.fetch::<Root>(Request::get(path).header(header::ACCEPT, AGGREGATED));
    let roots = try_join(root("/api"), root("/apis")).await?;
    let mut discovery = Discovery::default();
    let mut unread = Vec::new();
    for root in <[Root; 2]>::from(roots) {
        match root {
            Root::Aggregated { items } => items.into_iter().flatten().for_each(|group| discovery.add(group)),
            Root::CoreVersions { versions } => unread.extend(versions.into_iter().map(|v| (String::new(), v))),
            Root::Groups { groups } => {
                for LegacyGroup { name, versions } in groups {
                    unread.extend(versions.into_iter().flatten().map(|it| (name.clone(), it.version)));
                }
            }
        }
    }
    let replies = join_all(unread.iter().map(|(group, version)| group_version(client, group, version))).await;
    for ((group, version), reply) in unread.into_iter().zip(replies) {
        match reply {
            Ok(resources) => discovery.resources.extend(resources),
            Err(error) => discovery.failures.push(GroupFailure { group, version, reason: error.to_string() }),
        }
    }
    Ok(discovery)
}

pub(super) async fn group_version(client: &Client, group: &str, version: &str) -> Result<Vec<ApiResource>, Error> {
    let request = Request::get(group_version_path(group, version)?).max_attempts(ATTEMPTS_PER_GROUP);
    let listed = client.fetch::<LegacyResources>(request).await?.resources.unwrap_or_default();
    let resources = listed.into_iter().filter(|it| !it.name.contains('/')).map(|it| ApiResource {
        group: group.to_owned(),
        version: version.to_owned(),
        kind: it.kind,
        plural: it.name,
        namespaced: it.namespaced,
        verbs: it.verbs.unwrap_or_default(),
    });
    Ok(resources.collect())
}

impl Discovery {
    fn add(&mut self, Group { metadata: Named { name: group }, versions }: Group) {
        for Version { version, freshness, resources } in versions {
            if freshness == "Stale" {
                let reason = "the server cannot reach its APIService".to_owned();
                self.failures.push(GroupFailure { group: group.clone(), version, reason });
                continue;
            }
            // An entry with no kind only holds subresources.
            self.resources.extend(resources.into_iter().filter_map(|it| {
                Some(ApiResource {
                    group: group.clone(),
                    version: version.clone(),
                    kind: it.response_kind.map(|it| it.kind).filter(|kind| !kind.is_empty())?,
                    plural: it.resource,
                    namespaced: it.scope == "Namespaced",
                    verbs: it.verbs.unwrap_or_default(),
                })
            }));
        }
    }
}
