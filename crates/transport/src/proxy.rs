//! Which proxy leads to a server, by the rules that kubectl follows.

use std::net::IpAddr;

use http::HeaderValue;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::Error;
use crate::credentials::{authorization, basic};
use crate::endpoint::is_loopback;

/// A checked proxy URL. It may hold a password, so it is shown only by its `name`.
#[derive(Clone)]
pub(crate) struct Proxy {
    pub(crate) url: Url,
    /// Scheme, host and port.
    pub(crate) name: String,
}

impl Proxy {
    /// The proxy that is `given`, or else the environment's unless `server` is exempt from it.
    pub(crate) fn choose(server: &Url, given: Option<&Url>) -> Result<Option<Self>, Error> {
        if let Some(url) = given {
            return Self::new(url.as_str(), "the proxy").map(Some);
        }
        let variable = |name: &str| {
            let value = |name: String| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
            value(name.to_owned()).or_else(|| value(name.to_lowercase()))
        };
        if is_loopback(server) || variable("NO_PROXY").is_some_and(|list| is_exempt(server, &list)) {
            return Ok(None);
        }
        let names = [if server.scheme() == "https" { "HTTPS_PROXY" } else { "HTTP_PROXY" }, "ALL_PROXY"];
        names.into_iter().find_map(|name| Some(Self::new(variable(name)?.trim(), name))).transpose()
    }

    fn new(text: &str, source: &str) -> Result<Self, Error> {
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") }).ok();
        let url = url.filter(|url| url.has_host() && matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h"));
        let url = url.ok_or_else(|| Error::Settings(format!("{source} must be an http, https or socks5 URL")))?;
        let port = url.port_or_known_default().unwrap_or(1080);
        Ok(Self { name: format!("{}://{}:{port}", url.scheme(), url.host_str().unwrap_or_default()), url })
    }

    pub(crate) fn is_socks(&self) -> bool {
        self.url.scheme().starts_with("socks")
    }

    /// The user and password in the URL.
    pub(crate) fn login(&self) -> Option<(String, String)> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (self.url.username(), self.url.password());
        (!user.is_empty() || password.is_some()).then(|| (decoded(user), decoded(password.unwrap_or_default())))
    }

    pub(crate) fn authorization(&self) -> Option<HeaderValue> {
        self.login().and_then(|(user, password)| authorization("Basic", &basic(&user, &password)).ok())
    }
}

/// Whether `NO_PROXY` covers a server.
fn is_exempt(server: &Url, list: &str) -> bool {
    let address = match server.host() {
        Some(Host::Ipv4(address)) => Some(IpAddr::from(address)),
        Some(Host::Ipv6(address)) => Some(address.to_canonical()),
        _ => None,
    };
    let name = server.domain().unwrap_or_default();
    let covers = |entry: &str| {
        if let Ok(network) = entry.parse().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
            return address.is_some_and(|address| network.contains(&address));
        }
        let (host, port) = match entry.rsplit_once(':') {
            Some((host, port)) if !entry.ends_with(']') => (host, Some(port)),
            _ => (entry, None),
        };
        let is_host = match (address, host.strip_prefix("*.").or(host.strip_prefix('.'))) {
            (Some(address), _) => host.trim_matches(['[', ']']).parse() == Ok(address),
            (None, Some(domain)) => name.ends_with(&format!(".{domain}")),
            (None, None) => name == host || name.ends_with(&format!(".{host}")),
        };
        entry == "*" || (is_host && port.is_none_or(|port| port.parse().ok() == server.port_or_known_default()))
    };
    list.to_lowercase().split(',').map(str::trim).filter(|entry| !entry.is_empty()).any(covers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_names_wildcards_ports_addresses_and_networks() {
        let cases: [(&str, &[&str], &[&str]); 3] = [
            (
                "https://api.corp.test:6443",
                &["*", "corp.test", ".corp.test", "*.corp.test", "x, API.corp.test:6443", "*.corp.test:6443"],
                &["", "orp.test", ".api.corp.test", "api.corp.test:443", "10.0.0.0/8"],
            ),
            ("https://10.1.2.3", &["*", "10.1.2.3", "10.1.2.3:443", "10.0.0.0/8"], &["10.1.2.3:6443", "2.3"]),
            ("https://[fd00::1]:6443", &["fd00::1", "[fd00::1]", "[fd00::1]:6443", "fd00::/8"], &["[fd00::1]:1"]),
        ];
        for (server, exempting, others) in cases {
            let server = server.parse().unwrap();
            exempting.iter().for_each(|list| assert!(is_exempt(&server, list), "{server} {list}"));
            others.iter().for_each(|list| assert!(!is_exempt(&server, list), "{server} {list}"));
        }
    }
}
