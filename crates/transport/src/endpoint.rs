//! The one base URL that a client may talk to.

use url::{Host, Url};

use crate::Error;

/// A checked base URL: HTTP or HTTPS, with an optional path prefix and nothing else.
#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    pub(crate) url: Url,
    /// Scheme, host and port, for messages.
    pub(crate) server: String,
}

impl Endpoint {
    pub(crate) fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        // An address with a password in it must not be echoed.
        let shown = text.rsplit('@').next().unwrap_or_default();
        let invalid = |why: &str| Error::Settings(format!("`{shown}` is not a usable server address: {why}"));
        let url = Url::parse(text).map_err(|error| invalid(&error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid("it must start with https:// or http://"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("it must not hold a user name or password"));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(invalid("it must not have a query or a fragment"));
        }
        Ok(Self { server: url.origin().ascii_serialization(), url })
    }

    /// The URL of `path` below the prefix. Whatever a URL parser would rewrite, such as `..`, is refused.
    pub(crate) fn join(&self, path: &str, query: &[(String, String)]) -> Result<Url, Error> {
        let whole = format!("{}/{}", self.url.path().trim_end_matches('/'), path.strip_prefix('/').unwrap_or(path));
        let mut url = self.url.clone();
        url.set_path(&whole);
        if url.path() != whole || path.contains("//") {
            return Err(Error::Request(format!("the path {path:?} has an empty, dot or unescaped segment")));
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }
}

/// Whether a URL leads to this machine.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        // A scheme such as socks5 leaves even an IPv4 address as a name.
        Some(Host::Domain(name)) => {
            name == "localhost" || name.parse::<std::net::Ipv4Addr>().is_ok_and(|address| address.is_loopback())
        }
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_prefix_and_escapes_the_query() {
        let endpoint = Endpoint::parse("https://gateway.example/v1/site/").unwrap();
        let url = endpoint.join("/api/v1/pods", &[("labelSelector".into(), "a=b&watch=1".into())]).unwrap();
        assert_eq!(url.as_str(), "https://gateway.example/v1/site/api/v1/pods?labelSelector=a%3Db%26watch%3D1");
    }

    #[test]
    fn no_path_escapes_the_prefix_or_adds_a_parameter() {
        let endpoint = Endpoint::parse("https://gateway.example/v1/site").unwrap();
        for path in ["/../other", "/a/%2e%2E/b", "/a/./b", "/a?watch=1", "/a#b", "/a\\b", "//host/a", "/a//b", "/a\nb"]
        {
            assert!(endpoint.join(path, &[]).is_err(), "{path}");
        }
    }

    #[test]
    fn a_password_in_the_address_is_refused_and_not_echoed() {
        let message = Endpoint::parse("https://admin:hunter2@cluster.example").unwrap_err().to_string();
        assert!(message.contains("password") && !message.contains("hunter2"), "{message}");
    }
}
