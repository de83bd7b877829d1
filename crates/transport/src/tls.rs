//! Whom to trust, and which certificate to show.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::Error;

/// TLS settings. The default trusts the system's roots.
#[derive(Debug, Clone, Default)]
pub struct Tls {
    /// What the server's certificate is checked against.
    pub trust: Trust,
    /// The client's certificate.
    pub identity: Option<Identity>,
    /// The name to expect in the server's certificate, in place of the URL's host.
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
    /// Nothing: any server is believed.
    Insecure,
}

/// A client certificate with its key.
#[derive(Clone)]
pub struct Identity(Arc<CertifiedKey>);

impl Identity {
    /// Reads a PEM certificate chain and a PEM private key.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain = certificates(certificate, "the client certificate")?;
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| Error::Settings("the client key holds no unencrypted PEM private key".into()))?;
        let key = (provider().key_provider.load_private_key(key))
            .map_err(|error| Error::Settings(format!("the client key cannot be used: {error}")))?;
        let certified = CertifiedKey::new(chain, key);
        // Only a plain mismatch is refused: rustls cannot parse the X.509 v1 certificates that API servers accept.
        if certified.keys_match() == Err(rustls::InconsistentKeys::KeyMismatch.into()) {
            return Err(Error::Settings("the client key does not belong to the client certificate".into()));
        }
        Ok(Self(Arc::new(certified)))
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}

impl std::fmt::Debug for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Identity(..)")
    }
}

impl Tls {
    pub(crate) fn config(&self, identity: Option<&Identity>) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Settings(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(self)?));
        let mut config = match identity {
            Some(Identity(key)) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key.clone()))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(config)
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere with only a C compiler")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(Error::Settings(format!("{what} is not in PEM form (-----BEGIN CERTIFICATE-----)"))),
    }
}

#[derive(Debug)]
struct Verifier {
    roots: Roots,
    server_name: Option<ServerName<'static>>,
    provider: Arc<CryptoProvider>,
}

#[derive(Debug)]
enum Roots {
    System,
    Bundle { verifier: Arc<WebPkiServerVerifier>, certificates: Vec<CertificateDer<'static>> },
    Any,
}

impl Verifier {
    fn new(tls: &Tls) -> Result<Self, Error> {
        let provider = provider();
        let roots = match &tls.trust {
            Trust::System => Roots::System,
            Trust::Insecure => Roots::Any,
            Trust::Bundle(pem) => {
                let certificates = certificates(pem, "the certificate authority")?;
                let mut store = RootCertStore::empty();
                store.add_parsable_certificates(certificates.iter().cloned());
                let verifier =
                    WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider.clone())
                        .build()
                        .map_err(|_| Error::Settings("the certificate authority holds no usable certificate".into()))?;
                Roots::Bundle { verifier, certificates }
            }
        };
        let server_name = tls.server_name.as_ref().map(|name| {
            ServerName::try_from(name.clone())
                .map_err(|_| Error::Settings(format!("`{name}` is not a TLS server name")))
        });
        Ok(Self { roots, server_name: server_name.transpose()?, provider })
    }
}

fn system_verifier() -> Result<&'static rustls_platform_verifier::Verifier, rustls::Error> {
    static SYSTEM: OnceLock<Result<rustls_platform_verifier::Verifier, rustls::Error>> = OnceLock::new();
    SYSTEM.get_or_init(|| rustls_platform_verifier::Verifier::new(provider())).as_ref().map_err(Clone::clone)
}

/// Whether the complaint is one that does not apply to a certificate that is itself trusted: that it is marked as
/// a CA, or that its issuer is unknown. Both are raised only after its dates have passed their check.
fn is_about_the_chain(error: &rustls::Error) -> bool {
    matches!(error, rustls::Error::InvalidCertificate(CertificateError::Other(_) | CertificateError::UnknownIssuer))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let name = self.server_name.as_ref().unwrap_or(host);
        match &self.roots {
            Roots::Any => Ok(ServerCertVerified::assertion()),
            Roots::System => system_verifier()?.verify_server_cert(leaf, intermediates, name, ocsp, now),
            Roots::Bundle { verifier, certificates } => {
                match verifier.verify_server_cert(leaf, intermediates, name, ocsp, now) {
                    // As in kubectl, a server may present the very certificate that is configured as its authority.
                    Err(error) if is_about_the_chain(&error) && certificates.iter().any(|known| known == leaf) => {
                        verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                        Ok(ServerCertVerified::assertion())
                    }
                    verdict => verdict,
                }
            }
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
