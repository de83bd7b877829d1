//! A server on loopback, and passing requests on to it.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, header};
use axum::response::Response;

use crate::Error;

/// An HTTP or HTTPS server on this machine. No proxy is used to reach it, and no redirect is followed.
#[derive(Clone, Debug)]
pub struct Upstream {
    client: reqwest::Client,
    url: String,
}

impl Upstream {
    /// The server at `url`, whose certificate, if it has one, must be signed by `authority` (PEM).
    pub fn new(url: &str, authority: Option<&str>) -> Result<Self, Error> {
        let roots = authority.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes())).transpose()?;
        let client = client_builder()
            .no_proxy()
            .no_gzip()
            .http1_only()
            .redirect(reqwest::redirect::Policy::none())
            .tls_certs_only(roots)
            .build()?;
        Ok(Self { client, url: url.trim_end_matches('/').to_owned() })
    }

    /// The server's URL, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Begins a request for `target`, a path with an optional query.
    pub fn request(&self, method: Method, target: &str) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}{target}", self.url))
    }

    /// Passes a request on, and streams the reply.
    pub async fn forward(
        &self,
        method: Method,
        target: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Error> {
        let mut reply = self.request(method, target).headers(end_to_end(headers)).body(body).send().await?;
        let (status, headers) = (reply.status(), end_to_end(std::mem::take(reply.headers_mut())));
        let mut response = Response::new(Body::from_stream(reply.bytes_stream()));
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(response)
    }
}

/// Drops the headers that describe one connection, not the message.
fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in [header::CONNECTION, header::EXPECT, header::TE, header::TRANSFER_ENCODING, header::UPGRADE] {
        headers.remove(name);
    }
    headers
}

#[expect(deprecated, reason = "ring is the one provider that this workspace builds")]
pub(crate) fn client_builder() -> reqwest::ClientBuilder {
    // This fails only when a provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent("windlass-sandbox").connect_timeout(Duration::from_secs(20))
}
