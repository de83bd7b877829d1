//! Why a request got no reply.

use crate::{TlsFault, TokenError};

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
    #[error("cannot connect securely to {server}: {}", fault.cause)]
    Tls {
        /// The server's scheme, host and port.
        server: String,
        /// What went wrong.
        fault: TlsFault,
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
    /// A reply kept dripping, or a list kept giving pages.
    #[error("the reply from {server} had not ended after {after}, and was given up")]
    Unending {
        /// The server's scheme, host and port.
        server: String,
        /// How far it was followed.
        after: String,
    },
}

impl Error {
    /// Whether the server may have acted on the request. If so, look before sending a write again.
    pub fn may_have_been_done(&self) -> bool {
        matches!(
            self,
            Self::ReplyLost { .. }
                | Self::TooLarge { .. }
                | Self::Unending { .. }
                | Self::Withheld { in_doubt: true, .. }
        )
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
            Self::Tls { fault, .. } => Some(fault.hint),
            Self::Unreachable { .. } => Some("check the address, that the server is running, and any VPN or proxy"),
            Self::ReplyLost { .. } | Self::Unending { .. } => Some("check the network, then run the command again"),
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

    pub(crate) fn from_hyper(server: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let (server, root) = (server.to_owned(), root_cause(error));
        if let Some(from_dialling) = causes(error).find_map(|cause| cause.downcast_ref::<Self>()) {
            return from_dialling.clone();
        }
        // Under TLS 1.3 a server rejects a client's certificate only after the handshake seems complete.
        if let Some(fault) = root.downcast_ref().and_then(TlsFault::of_client_certificate) {
            return Self::Tls { server, fault };
        }
        let cause = root.to_string();
        match causes(error).filter_map(|cause| cause.downcast_ref()).any(was_turned_away) {
            true => Self::Unreachable { server, cause },
            false => Self::ReplyLost { server, cause },
        }
    }
}

/// HTTP/2's two ways to say that a request was not looked at, as when a server shuts down gracefully.
fn was_turned_away(error: &h2::Error) -> bool {
    let reason = if error.is_go_away() { h2::Reason::NO_ERROR } else { h2::Reason::REFUSED_STREAM };
    error.is_remote() && error.reason() == Some(reason)
}

type Cause<'a> = &'a (dyn std::error::Error + 'static);

/// An error and its sources. It also looks inside an `io::Error`, whose own `source` skips what it wraps.
fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    std::iter::successors(Some(error), |&error| {
        match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as Cause<'_>),
            None => error.source(),
        }
    })
}

pub(crate) fn root_cause(error: Cause<'_>) -> Cause<'_> {
    causes(error).last().unwrap_or(error)
}
