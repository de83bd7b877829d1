//! The server's version.

use serde::Deserialize;
use windlass_transport::Request;

use crate::{Client, Error};

/// Which Kubernetes a server runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerVersion {
    /// The 34 of 1.34.3.
    pub minor: u32,
    /// Such as `v1.34.3-gke.100`.
    pub git_version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Info {
    #[serde(default)]
    minor: String,
    git_version: String,
}

impl Client {
    /// The server's version, asked for once.
    pub async fn version(&self) -> Result<ServerVersion, Error> {
        let ask = || async {
            let Info { minor, git_version } = self.fetch(Request::get("/version")).await?;
            // Vendors write `34+`, and some builds leave the field empty.
            let minor = (minor.trim_end_matches('+').parse().ok())
                .or_else(|| git_version.split('.').nth(1)?.parse().ok())
                .ok_or_else(|| self.unexpected("a Kubernetes version"))?;
            Ok(ServerVersion { minor, git_version })
        };
        self.known.version.get_or_try_init(ask).await.cloned()
    }
}
