//! Which kinds a server serves.

mod fetch;

use std::collections::HashSet;
use std::sync::Arc;

use crate::resource::{join_api_version, split_api_version};
use crate::{ApiResource, Client, Error};

/// The kinds that a server serves, and the API versions that it could not describe.
#[derive(Debug, Clone, Default)]
pub struct Discovery {
    /// Within a group, the preferred version comes first.
    resources: Vec<ApiResource>,
    failures: Vec<GroupFailure>,
}

/// An API version that exists but could not be read, as when its APIService is down. Its kinds are unknown,
/// which is not the same as absent.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the API {} is unavailable: {reason}", join_api_version(group, version))]
pub struct GroupFailure {
    /// Its group.
    pub group: String,
    /// Its version.
    pub version: String,
    /// Why it could not be read.
    pub reason: String,
}

impl Discovery {
    /// A kind in one API version. `Ok(None)` means that the server certainly does not serve it.
    pub fn find(&self, api_version: &str, kind: &str) -> Result<Option<&ApiResource>, &GroupFailure> {
        let (group, version) = split_api_version(api_version);
        self.first(group, Some(version), kind)
    }

    /// A kind in the most preferred version of `group` that has it.
    pub fn preferred(&self, group: &str, kind: &str) -> Result<Option<&ApiResource>, &GroupFailure> {
        self.first(group, None, kind)
    }

    /// Every kind in every version, without subresources.
    pub fn resources(&self) -> &[ApiResource] {
        &self.resources
    }

    /// Every kind of every group once, in its most preferred version.
    pub fn preferred_resources(&self) -> impl Iterator<Item = &ApiResource> {
        let mut seen = HashSet::new();
        self.resources.iter().filter(move |resource| seen.insert((&resource.group, &resource.kind)))
    }

    /// The API versions that could not be read.
    pub fn failures(&self) -> &[GroupFailure] {
        &self.failures
    }

    fn first(&self, group: &str, version: Option<&str>, kind: &str) -> Result<Option<&ApiResource>, &GroupFailure> {
        let wanted =
            |its_group: &str, its_version: &str| its_group == group && version.is_none_or(|v| v == its_version);
        match self.resources.iter().find(|it| it.kind == kind && wanted(&it.group, &it.version)) {
            Some(resource) => Ok(Some(resource)),
            None => self.failures.iter().find(|it| wanted(&it.group, &it.version)).map_or(Ok(None), Err),
        }
    }
}

impl Client {
    /// What the server serves, asked for once: two concurrent requests, and before 1.27 one more per API version.
    pub async fn discovery(&self) -> Result<Arc<Discovery>, Error> {
        let mut known = self.known.discovery.lock().await;
        match &*known {
            Some(discovery) => Ok(discovery.clone()),
            None => Ok(known.insert(Arc::new(fetch::everything(self).await?)).clone()),
        }
    }

    /// Asks again, as after a CRD was created.
    pub async fn refresh_discovery(&self) -> Result<Arc<Discovery>, Error> {
        let mut known = self.known.discovery.lock().await;
        Ok(known.insert(Arc::new(fetch::everything(self).await?)).clone())
    }

    /// The kinds of one API version, in one request and never from memory. `None` if it is not served.
    pub async fn resources_of(&self, api_version: &str) -> Result<Option<Vec<ApiResource>>, Error> {
        let (group, version) = split_api_version(api_version);
        match fetch::group_version(self, group, version).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }
}
