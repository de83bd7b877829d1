//! The pool of connections to one server.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::endpoint::{Endpoint, is_loopback};
use crate::{Error, Identity, Settings};

/// How often an idle connection is probed. This is what ends a watch whose VPN has gone away.
const KEEP_ALIVE: Duration = Duration::from_secs(20);
const PROXY_VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
const SOCKS: &str = "socks5://";

pub(crate) struct Connector {
    endpoint: Endpoint,
    settings: Settings,
    /// The host to put in URLs so that the handshake asks for it, while connections still go to the real one.
    sni: Option<String>,
    /// A connection keeps the certificate that it was made with, so a new certificate needs a new pool.
    pool: Mutex<(Option<Identity>, reqwest::Client)>,
}

impl Connector {
    pub(crate) fn new(endpoint: &Endpoint, settings: &Settings) -> Result<Self, Error> {
        let from_environment = !is_loopback(&endpoint.url) && environment_proxy().is_some();
        // A proxy connects to the host in the URL, so behind one the name is only checked, not asked for.
        let direct = settings.proxy.is_none() && !from_environment;
        let sni =
            settings.tls.server_name.clone().filter(|name| direct && matches!(Host::parse(name), Ok(Host::Domain(_))));
        let identity = settings.tls.identity.clone();
        let client = build(endpoint, settings, sni.is_some(), identity.as_ref())?;
        Ok(Self { endpoint: endpoint.clone(), settings: settings.clone(), sni, pool: Mutex::new((identity, client)) })
    }

    pub(crate) fn request(
        &self,
        method: http::Method,
        mut url: Url,
        identity: Option<&Identity>,
    ) -> Result<reqwest::RequestBuilder, Error> {
        if let Some(name) = &self.sni {
            url.set_host(Some(name)).map_err(|error| Error::Settings(format!("the TLS server name: {error}")))?;
        }
        let mut pool = self.pool.lock();
        if identity.is_some() && identity != pool.0.as_ref() {
            *pool = (identity.cloned(), build(&self.endpoint, &self.settings, self.sni.is_some(), identity)?);
        }
        Ok(pool.1.request(method, url))
    }
}

fn build(
    endpoint: &Endpoint,
    settings: &Settings,
    renamed: bool,
    identity: Option<&Identity>,
) -> Result<reqwest::Client, Error> {
    let loopback = is_loopback(&endpoint.url);
    let mut builder = reqwest::Client::builder()
        .tls_backend_preconfigured(settings.tls.config(identity)?)
        .user_agent(concat!("windlass/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        // Compressing costs a server on this machine more time than sending the bytes would.
        .gzip(!loopback)
        .connect_timeout(settings.timeouts.connect)
        .tcp_keepalive(KEEP_ALIVE)
        .http2_keep_alive_interval(KEEP_ALIVE)
        .http2_keep_alive_timeout(KEEP_ALIVE)
        .http2_initial_stream_window_size(4 << 20)
        .http2_initial_connection_window_size(32 << 20);
    if let Some(proxy) = &settings.proxy {
        builder = builder.proxy(proxy_at(proxy.as_str())?);
    } else if loopback || renamed {
        builder = builder.no_proxy();
    } else if let Some(socks) = environment_proxy().filter(|url| url.starts_with(SOCKS)) {
        builder = builder.proxy(proxy_at(&socks)?.no_proxy(reqwest::NoProxy::from_env()));
    }
    if renamed {
        let host = endpoint.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        builder = builder.dns_resolver(AlwaysHost(host.to_owned()));
    }
    builder.build().map_err(|error| Error::Settings(format!("cannot set up HTTP: {error}")))
}

fn environment_proxy() -> Option<String> {
    PROXY_VARIABLES.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

/// As in kubectl, a SOCKS proxy looks the server's name up itself: often only the far end of an SSH tunnel knows it.
fn proxy_at(url: &str) -> Result<reqwest::Proxy, Error> {
    let url = url.strip_prefix(SOCKS).map_or(url.to_owned(), |rest| format!("socks5h://{rest}"));
    reqwest::Proxy::all(url).map_err(|_| Error::Settings("the proxy must be an http, https or socks5 URL".into()))
}

/// Answers every look-up with the addresses of one host.
struct AlwaysHost(String);

impl Resolve for AlwaysHost {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}
