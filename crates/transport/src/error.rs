//! Why a request got no reply.

use crate::TokenError;

/// A failure to get a reply. A reply with an error status is a [`Response`](crate::Response) instead.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The URL, proxy or TLS settings cannot be used.
    #[error("{0}")]
    Settings(String),
    /// The request cannot be put on the wire as it is.
    #[error("the request cannot be sent: {0}")]
    Request(String),
    /// Credentials would have crossed a network unencrypted.
    #[error("refusing to send credentials to {server} over plain HTTP")]
    PlainHttp {
        /// The server's scheme, host and port.
        server: String,
    },
    /// No credentials could be had.
    #[error(transparent)]
    Credentials(#[from] TokenError),
    /// The two sides did not agree on TLS, as when the certificate is not trusted.
    #[error("cannot connect securely to {server}: {cause}")]
    Tls {
        /// The server's scheme, host and port.
        server: String,
        /// What went wrong.
        cause: String,
    },
    /// No connection could be made, so the request was not sent.
    #[error("cannot reach {server}: {cause}")]
    Unreachable {
        /// The server's scheme, host and port.
        server: String,
        /// What went wrong.
        cause: String,
    },
    /// The request may have been sent, but no whole reply came.
    #[error("no reply from {server}: {cause}")]
    ReplyLost {
        /// The server's scheme, host and port.
        server: String,
        /// What went wrong.
        cause: String,
    },
    /// The request's [`Permit`](crate::Permit) has ended.
    #[error("{reason}")]
    Withheld {
        /// Why.
        reason: String,
        /// Whether an earlier attempt may have been carried out.
        in_doubt: bool,
    },
    /// A reply, or one line of a stream, is larger than any real one.
    #[error("the reply from {server} is larger than {} MiB", limit >> 20)]
    TooLarge {
        /// The server's scheme, host and port.
        server: String,
        /// The limit in bytes.
        limit: usize,
    },
}

impl Error {
    /// Whether the server may have acted on the request. If so, look before sending a write again.
    pub fn may_have_been_done(&self) -> bool {
        matches!(self, Self::ReplyLost { .. } | Self::TooLarge { .. } | Self::Withheld { in_doubt: true, .. })
    }

    /// Whether the network is at fault, so that the same request may work later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::ReplyLost { .. }
                | Self::Credentials(TokenError { is_transient: true, .. })
        )
    }

    /// What the user can do next.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::PlainHttp { .. } => Some("use an https:// address; plain HTTP carries credentials only to loopback"),
            Self::Credentials(error) => error.hint.as_deref(),
            Self::Tls { .. } => Some("check the server's address and the certificate authority given for it"),
            Self::Unreachable { .. } => Some("check the address, that the server is running, and any VPN or proxy"),
            Self::ReplyLost { .. } => Some("check the network, then run the command again"),
            Self::Withheld { .. } => Some("run the command again"),
            Self::Settings(_) | Self::Request(_) | Self::TooLarge { .. } => None,
        }
    }

    /// A last attempt that was never sent does not undo an earlier one that may have been.
    pub(crate) fn after_doubt(self, in_doubt: bool) -> Self {
        match self {
            Self::Unreachable { server, cause } if in_doubt => Self::ReplyLost { server, cause },
            other => other,
        }
    }

    pub(crate) fn from_reqwest(server: &str, error: &reqwest::Error) -> Self {
        let server = server.to_owned();
        let mut root: &(dyn std::error::Error + 'static) = error;
        while let Some(inner) = cause_of(root) {
            root = inner;
        }
        let cause = if error.is_timeout() { "timed out".to_owned() } else { root.to_string() };
        match root.downcast_ref::<rustls::Error>() {
            Some(tls) if error.is_connect() || is_certificate_alert(tls) => Self::Tls { server, cause: describe(tls) },
            _ if error.is_builder() => Self::Request(cause),
            _ if error.is_connect() => Self::Unreachable { server, cause },
            _ => Self::ReplyLost { server, cause },
        }
    }
}

/// Like `source`, but also looks inside an `io::Error`, whose own `source` skips what it wraps.
fn cause_of<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a (dyn std::error::Error + 'static)> {
    match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

/// Under TLS 1.3 a server rejects a client's certificate only after the handshake seems complete.
fn is_certificate_alert(error: &rustls::Error) -> bool {
    use rustls::AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, UnknownCA};
    matches!(error, rustls::Error::AlertReceived(BadCertificate | CertificateExpired | CertificateRequired | UnknownCA))
}

fn describe(error: &rustls::Error) -> String {
    use rustls::CertificateError::{BadSignature, UnknownIssuer};
    match error {
        rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "its certificate is not signed by a trusted authority".to_owned()
        }
        rustls::Error::InvalidMessage(_) => "it does not speak TLS".to_owned(),
        alert if is_certificate_alert(alert) => format!("it refused the client certificate ({alert})"),
        other => other.to_string(),
    }
}
