//! Judges a server's certificate.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::{Trust, certificates, provider};
use crate::Error;

#[derive(Debug)]
pub(super) struct Verifier {
    roots: Roots,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
enum Roots {
    System,
    Bundle { verifier: Arc<WebPkiServerVerifier>, certificates: Vec<CertificateDer<'static>> },
    Any,
}

impl Verifier {
    pub fn new(trust: &Trust) -> Result<Self, Error> {
        let roots = match trust {
            Trust::System => Roots::System,
            Trust::Insecure => Roots::Any,
            Trust::Bundle(pem) | Trust::BundleForAnyName(pem) => {
                let certificates = certificates(pem, "the certificate authority")?;
                let mut store = RootCertStore::empty();
                store.add_parsable_certificates(certificates.iter().cloned());
                let verifier = WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider())
                    .build()
                    .map_err(|_| Error::Settings("the certificate authority holds no usable certificate".into()))?;
                Roots::Bundle { verifier, certificates }
            }
        };
        let checks_name = !matches!(trust, Trust::BundleForAnyName(_));
        Ok(Self { roots, checks_name, algorithms: provider().signature_verification_algorithms })
    }

    /// Where any certificate is believed, a signature by its key proves nothing, and need not be one that we can read.
    fn believes_anything(&self) -> bool {
        matches!(self.roots, Roots::Any)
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

/// The name is checked last, so this complaint means that all else is in order.
fn is_about_the_name(error: &rustls::Error) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(error, rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let verdict = match &self.roots {
            Roots::Any => Ok(()),
            Roots::System => system_verifier()?.verify_server_cert(leaf, intermediates, name, ocsp, now).map(drop),
            Roots::Bundle { verifier, certificates } => {
                match verifier.verify_server_cert(leaf, intermediates, name, ocsp, now) {
                    // As in kubectl, a server may present the very certificate that is configured as its authority.
                    Err(error) if is_about_the_chain(&error) && certificates.iter().any(|known| known == leaf) => {
                        verify_server_name(&ParsedCertificate::try_from(leaf)?, name)
                    }
                    verdict => verdict.map(drop),
                }
            }
        };
        match verdict {
            Err(error) if self.checks_name || !is_about_the_name(&error) => Err(error),
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.believes_anything() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.believes_anything() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = self.algorithms.supported_schemes();
        schemes.extend(self.believes_anything().then_some(SignatureScheme::ECDSA_NISTP521_SHA512));
        schemes
    }
}
