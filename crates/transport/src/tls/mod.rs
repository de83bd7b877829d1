//! Whom to trust, and which certificate to show.

mod fault;
mod identity;
mod verifier;

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::sign::SingleCertAndKey;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

pub use self::fault::TlsFault;
pub use self::identity::Identity;
use self::verifier::Verifier;
use crate::Error;

/// TLS settings. The default trusts the system's roots.
#[derive(Debug, Clone, Default)]
pub struct Tls {
    /// What the server's certificate is checked against.
    pub trust: Trust,
    /// The client's certificate.
    pub identity: Option<Identity>,
    /// The name to ask for in the handshake and to expect in the certificate, in place of the URL's host.
    pub server_name: Option<String>,
}

/// What a server's certificate is checked against.
#[derive(Debug, Clone, Default)]
pub enum Trust {
    /// The system's roots, loaded at the first handshake because that is slow.
    #[default]
    System,
    /// Only the certificates in this PEM bundle.
    Bundle(Vec<u8>),
    /// The same, whatever name the certificate is for.
    BundleForAnyName(Vec<u8>),
    /// Nothing: any server is believed.
    Insecure,
}

impl Tls {
    /// Checks the settings, and prepares handshakes in which `identity` is shown.
    pub fn handshake(&self, identity: Option<&Identity>) -> Result<Handshake, Error> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Settings(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(&self.trust)?));
        let config = match identity {
            Some(Identity(key)) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key.clone()))),
            None => builder.with_no_client_auth(),
        };
        let name = self.server_name.as_deref().map(server_name).transpose().map_err(Error::Settings)?;
        Ok(Handshake { config: Arc::new(config), name })
    }
}

/// The means to secure a connection.
#[derive(Clone)]
pub struct Handshake {
    config: Arc<ClientConfig>,
    name: Option<ServerName<'static>>,
}

impl Handshake {
    /// Secures a connection to `host`. [`TlsFault::of`] explains a failure.
    pub async fn run<S: AsyncRead + AsyncWrite + Unpin>(&self, host: &str, stream: S) -> io::Result<TlsStream<S>> {
        let name = self.name.clone().map_or_else(|| server_name(host), Ok).map_err(io::Error::other)?;
        TlsConnector::from(self.config.clone()).connect(name, stream).await
    }

    pub(crate) fn offering_http(mut self) -> Self {
        Arc::make_mut(&mut self.config).alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        self
    }

    /// A proxy is trusted as the server would be, under its own name, and speaks HTTP/1.1.
    pub(crate) fn for_proxy(&self) -> Self {
        let mut config = self.config.clone();
        Arc::make_mut(&mut config).alpn_protocols.clear();
        Self { config, name: None }
    }
}

fn server_name(name: &str) -> Result<ServerName<'static>, String> {
    ServerName::try_from(name.trim_matches(['[', ']']).to_owned())
        .map_err(|_| format!("`{name}` is not a TLS server name"))
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere with only a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    use rustls::crypto::ring::{default_provider, kx_group};
    // The first is offered at once, and P-384 takes milliseconds on each side.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    Arc::new(CryptoProvider { kx_groups, ..default_provider() })
}

/// Editors on Windows start a file with a byte-order mark.
fn without_mark(pem: &[u8]) -> &[u8] {
    pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem)
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(without_mark(pem)).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(Error::Settings(format!("{what} is not in PEM form (-----BEGIN CERTIFICATE-----)"))),
    }
}
