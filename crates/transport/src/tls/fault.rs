//! A failed handshake in plain words. The TLS library's own are mostly the names of its types.

use rustls::{AlertDescription, CertificateError};

const CHECK_AUTHORITY: &str = "check the server's address and the certificate authority given for it";
const REISSUE: &str = "have the certificate issued again without that, or reach the server through `kubectl proxy`";
const OTHER_KEY: &str = "use RSA, Ed25519, or P-256 or P-384 with SHA-256 or SHA-384, or go through `kubectl proxy`";
const CHECK_CLOCK: &str = "check this machine's clock, and have the certificate renewed if that is right";

/// Why two sides did not agree on TLS.
#[derive(Debug, Clone)]
pub struct TlsFault {
    /// What is wrong with the server, which it calls "it".
    pub cause: String,
    /// What to do next.
    pub hint: &'static str,
}

impl TlsFault {
    /// Explains the error of a handshake, unless it is the network's.
    pub fn of(error: &std::io::Error) -> Option<Self> {
        let error = error.get_ref()?.downcast_ref()?;
        Some(Self::of_client_certificate(error).unwrap_or_else(|| match error {
            rustls::Error::InvalidCertificate(error) => Self::of_server_certificate(error),
            rustls::Error::InvalidMessage(_) => Self::new("it does not speak TLS", "check its port and its scheme"),
            rustls::Error::AlertReceived(AlertDescription::HandshakeFailure) => Self::new(
                "it shares no cipher or kind of key with windlass's TLS library, which cannot use P-521 or CBC",
                OTHER_KEY,
            ),
            rustls::Error::AlertReceived(AlertDescription::ProtocolVersion) | rustls::Error::PeerIncompatible(_) => {
                Self::new("it does not offer TLS 1.2 or 1.3 as they are used today", "upgrade the server")
            }
            rustls::Error::AlertReceived(alert) => Self::new(
                format!("it ended the handshake with TLS alert {}", u8::from(*alert)),
                "check the address and any TLS server name, and look at the server's log",
            ),
            rustls::Error::General(cause) => Self::new(cause, CHECK_AUTHORITY),
            _ => Self::new("it does not follow the TLS protocol", "check the address, and any proxy on the way"),
        }))
    }

    pub(crate) fn of_client_certificate(error: &rustls::Error) -> Option<Self> {
        let rustls::Error::AlertReceived(alert) = error else { return None };
        let cause = match alert {
            AlertDescription::BadCertificate => "it refused the client certificate",
            AlertDescription::CertificateExpired => "it refused the client certificate, which has expired",
            AlertDescription::CertificateRequired => "it requires a client certificate",
            AlertDescription::UnknownCA => "it refused the client certificate, whose authority it does not know",
            _ => return None,
        };
        Some(Self::new(cause, "ask the server's administrator for a current client certificate"))
    }

    fn of_server_certificate(error: &CertificateError) -> Self {
        use CertificateError as Is;
        let unsupported = |what: &str| format!("{what}, which windlass's TLS library does not accept");
        let (cause, hint) = match error {
            Is::UnknownIssuer | Is::BadSignature => ("is not signed by a trusted authority".into(), CHECK_AUTHORITY),
            Is::Expired | Is::ExpiredContext { .. } => ("has expired".into(), CHECK_CLOCK),
            Is::NotValidYet | Is::NotValidYetContext { .. } => ("is not valid yet".into(), CHECK_CLOCK),
            Is::NotValidForNameContext { expected, presented } => {
                // The library spells each as `DnsName("a")` or `IpAddress(10.0.0.1)`.
                let names = presented.iter().filter_map(|name| Some(name.split_once('(')?.1.trim_matches(['"', ')'])));
                let names = names.collect::<Vec<_>>().join(", ");
                let names = if names.is_empty() { "no name" } else { &names };
                (format!("is for {names}, not for {}", expected.to_str()), "use a name that is on the certificate")
            }
            Is::NotValidForName => ("is for another name".into(), "use a name that is on the certificate"),
            Is::Revoked => ("has been revoked".into(), CHECK_AUTHORITY),
            Is::InvalidPurpose | Is::InvalidPurposeContext { .. } => {
                ("is not meant for a server".into(), CHECK_AUTHORITY)
            }
            Is::UnsupportedSignatureAlgorithmContext { .. }
            | Is::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
                (unsupported("is signed by an algorithm such as P-521, ECDSA with SHA-512, or SHA-1"), OTHER_KEY)
            }
            Is::Other(other) => match other.0.downcast_ref() {
                Some(webpki::Error::CaUsedAsEndEntity) => (unsupported("is itself marked CA:TRUE"), REISSUE),
                Some(webpki::Error::UnsupportedCertVersion) => (unsupported("has the form X.509 version 1"), REISSUE),
                Some(webpki::Error::UnsupportedCriticalExtension) => {
                    (unsupported("marks an extension such as certificatePolicies as critical"), REISSUE)
                }
                _ => ("breaks a rule of its authority or of X.509".into(), CHECK_AUTHORITY),
            },
            _ => ("cannot be read".into(), CHECK_AUTHORITY),
        };
        Self::new(format!("its certificate {cause}"), hint)
    }

    fn new(cause: impl Into<String>, hint: &'static str) -> Self {
        Self { cause: cause.into(), hint }
    }
}
