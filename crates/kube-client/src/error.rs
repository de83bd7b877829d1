//! What can go wrong with a request.

use crate::ApiError;

/// A request that failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// No reply came.
    #[error(transparent)]
    Transport(#[from] windlass_transport::Error),
    /// The server refused.
    #[error(transparent)]
    Api(Box<ApiError>),
    /// The reply is not what an API server sends.
    #[error("the reply from {server} is not {expected}")]
    Unexpected {
        /// The server's address.
        server: String,
        /// What it should have been.
        expected: &'static str,
    },
    /// A name would change the route of the request.
    #[error("{name:?} cannot be a {role}: it may not be empty, `.` or `..`, or contain `/` or `%`")]
    Name {
        /// Which part of the path it was for.
        role: &'static str,
        /// The name.
        name: String,
    },
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::Api(Box::new(error))
    }
}

impl Error {
    /// The server's refusal, if that is what this is.
    pub fn api(&self) -> Option<&ApiError> {
        match self {
            Self::Api(error) => Some(error),
            _ => None,
        }
    }

    /// The HTTP status of a refusal.
    pub fn code(&self) -> Option<u16> {
        self.api().map(|error| error.code)
    }

    /// Whether the API server itself said that the thing does not exist. A proxy's 404 page does not count.
    pub fn is_not_found(&self) -> bool {
        self.api().is_some_and(|error| error.reason == "NotFound")
    }

    /// Whether the user lacks the right.
    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }

    /// Whether the server may have acted on the request. If so, look before sending a write again.
    pub fn may_have_been_done(&self) -> bool {
        match self {
            Self::Transport(error) => error.may_have_been_done(),
            Self::Api(error) => error.may_have_been_done,
            Self::Unexpected { .. } => true,
            Self::Name { .. } => false,
        }
    }

    /// Whether the same request may work later.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Transport(error) => error.is_transient(),
            Self::Api(error) => error.code == 429 || (error.code >= 500 && !error.is_permanent()),
            Self::Unexpected { .. } | Self::Name { .. } => false,
        }
    }

    /// What the user can do next.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Transport(error) => error.hint(),
            Self::Api(error) => error.hint(),
            Self::Unexpected { .. } => Some("check that the address is that of a Kubernetes API server"),
            Self::Name { .. } => None,
        }
    }
}
