//! The server's description of its own API.

use std::collections::BTreeMap;

use serde::Deserialize;
use windlass_transport::Request;

use crate::resource::{group_version_path, join_api_version, split_api_version};
use crate::{Client, Error};

#[derive(Deserialize)]
struct Index {
    paths: BTreeMap<String, serde::de::IgnoredAny>,
}

impl Client {
    /// The API versions, such as `apps/v1`, that have a v3 document. `None` from a server that has only v2.
    pub async fn openapi_index(&self) -> Result<Option<Vec<String>>, Error> {
        let Some(document) = self.document("/openapi/v3".into()).await? else { return Ok(None) };
        let paths = self.parse::<Index>(&document)?.paths;
        let versions = paths.keys().filter_map(|path| match *path.split('/').collect::<Vec<_>>() {
            ["api", version] => Some(join_api_version("", version)),
            ["apis", group, version] => Some(join_api_version(group, version)),
            _ => None,
        });
        Ok(Some(versions.collect()))
    }

    /// The OpenAPI v3 document of one API version, as JSON. `None` if the server has none for it.
    pub async fn openapi_v3(&self, api_version: &str) -> Result<Option<Vec<u8>>, Error> {
        let (group, version) = split_api_version(api_version);
        self.document(format!("/openapi/v3{}", group_version_path(group, version)?)).await
    }

    /// The OpenAPI v2 document of the whole server, as JSON. It is several megabytes.
    pub async fn openapi_v2(&self) -> Result<Vec<u8>, Error> {
        Ok(self.send(Request::get("/openapi/v2")).await?.body.into())
    }

    async fn document(&self, path: String) -> Result<Option<Vec<u8>>, Error> {
        match self.send(Request::get(path)).await {
            Ok(response) => Ok(Some(response.body.into())),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
