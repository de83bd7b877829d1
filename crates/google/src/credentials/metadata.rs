//! The metadata server of a Google Cloud machine, which is only ever asked when the user says so.

use async_trait::async_trait;
use windlass_transport::{Credentials, HeaderName, Method, Token, TokenError, TokenSource};

use super::exchange::{Endpoint, access_token};

pub(super) struct Server {
    host: String,
}

impl Server {
    pub fn at(host: Option<String>) -> Self {
        Self { host: host.unwrap_or_else(|| "metadata.google.internal".into()) }
    }
}

#[async_trait]
impl TokenSource for Server {
    async fn fetch(&self) -> Result<Token, TokenError> {
        let url = format!("http://{}/computeMetadata/v1/instance/service-accounts/default/token", self.host);
        let endpoint = Endpoint::new(&url, Credentials::default())?;
        let request = endpoint.request(Method::GET).header(HeaderName::from_static("metadata-flavor"), "Google");
        let reply = endpoint.send(request, &[]).await;
        access_token(
            &reply.map_err(|error| error.with_hint("only a Google Cloud machine with a service account has one"))?,
        )
    }
}
