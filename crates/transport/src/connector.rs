//! The pool of connections to one server, and how each is made: TCP, then a proxy's tunnel, then TLS.
//!
//! The name in the handshake, the host in a request and the address that is dialled may all differ, which is why this
//! is built on hyper and not on reqwest.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::future::{Ready, ready};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http::Uri;
use http::header::PROXY_AUTHORIZATION;
use http_body_util::Full;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tower_service::Service;
use url::Url;

use crate::endpoint::Endpoint;
use crate::error::root_cause;
use crate::proxy::Proxy;
use crate::tls::Handshake;
use crate::{ConnectionSettings, Error, Identity, Tls, TlsFault};

/// How often an idle connection is probed. This is what ends a watch whose VPN has gone away.
const KEEP_ALIVE: Duration = Duration::from_secs(20);

type Pool = Client<Dialer, Full<Bytes>>;

/// Connections for clients whose settings are equal and whose URLs differ, as a gateway has one for each cluster.
/// Clones share them.
#[derive(Clone, Default)]
pub struct Connections(Arc<Mutex<HashMap<String, Arc<Connector>>>>);

impl Connections {
    pub(crate) fn to(&self, endpoint: &Endpoint, settings: &ConnectionSettings) -> Result<Arc<Connector>, Error> {
        Ok(match self.0.lock().entry(endpoint.server.clone()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(Arc::new(Connector::new(endpoint, settings)?)).clone(),
        })
    }
}

impl std::fmt::Debug for Connections {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connections")
    }
}

pub(crate) struct Connector {
    dialer: Dialer,
    tls: Tls,
    /// A connection keeps the certificate that it was made with, so a new certificate needs a new pool.
    pool: Mutex<(Option<Identity>, Pool)>,
}

impl Connector {
    fn new(endpoint: &Endpoint, settings: &ConnectionSettings) -> Result<Self, Error> {
        let (tls, identity) = (settings.tls.clone(), settings.tls.identity.clone());
        let dialer = Dialer {
            endpoint: endpoint.clone(),
            proxy: Proxy::choose(&endpoint.url, settings.proxy.as_ref())?,
            handshake: tls.handshake(identity.as_ref())?.offering_http(),
            timeout: settings.timeouts.connect,
        };
        Ok(Self { pool: Mutex::new((identity, dialer.clone().pool())), dialer, tls })
    }

    pub(crate) fn send(
        &self,
        mut request: http::Request<Full<Bytes>>,
        identity: Option<&Identity>,
    ) -> Result<ResponseFuture, Error> {
        if let Some(login) = self.dialer.forwarder().and_then(Proxy::authorization) {
            request.headers_mut().insert(PROXY_AUTHORIZATION, login);
        }
        let mut pool = self.pool.lock();
        if identity.is_some() && identity != pool.0.as_ref() {
            let dialer = Dialer { handshake: self.tls.handshake(identity)?.offering_http(), ..self.dialer.clone() };
            *pool = (identity.cloned(), dialer.pool());
        }
        Ok(pool.1.request(request))
    }
}

#[derive(Clone)]
struct Dialer {
    endpoint: Endpoint,
    proxy: Option<Proxy>,
    handshake: Handshake,
    timeout: Duration,
}

impl Dialer {
    fn pool(self) -> Pool {
        Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_keep_alive_interval(KEEP_ALIVE)
            .http2_keep_alive_timeout(KEEP_ALIVE)
            .http2_initial_stream_window_size(4 << 20)
            .http2_initial_connection_window_size(32 << 20)
            .build(self)
    }

    /// An HTTP proxy passes plain requests on itself, with no tunnel.
    fn forwarder(&self) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| !proxy.is_socks() && self.endpoint.url.scheme() == "http")
    }

    async fn connect(&self) -> Result<Link, Error> {
        let (Endpoint { url, server }, deadline) = (&self.endpoint, tokio::time::Instant::now() + self.timeout);
        let unreachable = |cause: String| Error::Unreachable { server: server.clone(), cause };
        let route = async {
            let Some(proxy) = &self.proxy else { return dial(url).await };
            let stream = dial(&proxy.url).await?;
            self.tunnel(proxy, stream).await
        };
        let stream = tokio::time::timeout_at(deadline, route).await.unwrap_or_else(|_| Err("timed out".into()));
        let stream = stream.map_err(|cause| match &self.proxy {
            Some(proxy) => unreachable(format!("the proxy {} failed: {cause}", proxy.name)),
            None => unreachable(cause),
        })?;
        if url.scheme() == "http" {
            return Ok(Link { stream, is_h2: false, is_forwarded: self.forwarder().is_some() });
        }
        let secured = tokio::time::timeout_at(deadline, self.handshake.run(url.host_str().unwrap_or_default(), stream));
        let stream =
            secured.await.map_err(|_| unreachable("timed out".into()))?.map_err(|error| {
                match TlsFault::of(&error) {
                    Some(fault) => Error::Tls { server: server.clone(), fault },
                    None => unreachable(error.to_string()),
                }
            })?;
        let is_h2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Link { stream: Box::new(stream), is_h2, is_forwarded: false })
    }

    /// As in kubectl, the proxy looks the server's name up: often only the far end of an SSH tunnel knows it.
    async fn tunnel(&self, proxy: &Proxy, mut stream: Stream) -> Result<Stream, String> {
        if proxy.url.scheme() == "https" {
            let secured = self.handshake.for_proxy().run(proxy.url.host_str().unwrap_or_default(), stream).await;
            let explain = |error: io::Error| TlsFault::of(&error).map_or(error.to_string(), |fault| fault.cause);
            stream = Box::new(secured.map_err(explain)?);
        }
        let (via, to) = (address(&proxy.url)?, address(&self.endpoint.url)?);
        let tunnel = if proxy.is_socks() {
            let mut socks = SocksV5::new(via, Dialled(Some(stream)));
            if let Some((user, password)) = proxy.login() {
                socks = socks.with_auth(user, password);
            }
            socks.call(to).await.map_err(|error| error.to_string())?
        } else if self.forwarder().is_none() {
            let tunnel = Tunnel::new(via, Dialled(Some(stream)));
            let mut tunnel = proxy.authorization().into_iter().fold(tunnel, Tunnel::with_auth);
            tunnel.call(to).await.map_err(|error| error.to_string())?
        } else {
            return Ok(stream);
        };
        Ok(tunnel.into_inner())
    }
}

impl Service<Uri> for Dialer {
    type Response = TokioIo<Link>;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let dialer = self.clone();
        Box::pin(async move { dialer.connect().await.map(TokioIo::new) })
    }
}

fn address(url: &Url) -> Result<Uri, String> {
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(1080));
    format!("http://{host}:{port}").parse().map_err(|_| "its host is not a name or an address".to_owned())
}

async fn dial(url: &Url) -> Result<Stream, String> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEP_ALIVE));
    tcp.set_keepalive_interval(Some(KEEP_ALIVE / 2));
    tcp.set_keepalive_retries(Some(3));
    let stream = tcp.call(address(url)?).await.map_err(|error| root_cause(&error).to_string())?;
    Ok(Box::new(stream.into_inner()))
}

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

type Stream = Box<dyn Duplex>;

/// Hands hyper's tunnels a connection that is already made, so that a proxy that is down gets our own words.
struct Dialled(Option<Stream>);

impl Service<Uri> for Dialled {
    type Response = TokioIo<Stream>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(self.0.take().map(TokioIo::new).ok_or(io::ErrorKind::NotConnected.into()))
    }
}

/// A finished connection, with what hyper must know to speak on it.
struct Link {
    stream: Stream,
    is_h2: bool,
    is_forwarded: bool,
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        let connected = Connected::new().proxy(self.is_forwarded);
        if self.is_h2 { connected.negotiated_h2() } else { connected }
    }
}

impl AsyncRead for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
