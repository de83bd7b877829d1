//! Why something cannot be converted.

/// Why an object or a request cannot be carried to a version that is served.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The API is gone, and no later version does the same job.
    #[error("{what} was removed in Kubernetes 1.{removed_in} and has no successor")]
    NoSuccessor {
        /// The kind or endpoint, with its version.
        what: String,
        /// The first minor release without it.
        removed_in: u32,
        /// What replaced it.
        hint: &'static str,
    },
    /// There are later versions, but none of them is served.
    #[error("neither {what} nor a later version of it is served")]
    NotServed {
        /// The kind or endpoint, with its version.
        what: String,
    },
    /// The later version cannot express what the object means.
    #[error("{what} cannot be converted to {to}: {reason}")]
    Incompatible {
        /// The kind, with its old version.
        what: String,
        /// The version that refuses it.
        to: &'static str,
        /// The field at fault, such as `webhooks[0].sideEffects`. It may be one that the object leaves out.
        field: String,
        /// What the later version does not allow.
        reason: String,
        /// What to change.
        hint: &'static str,
    },
}

impl Error {
    /// What to do next.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::NoSuccessor { hint, .. } | Self::Incompatible { hint, .. } => hint,
            Self::NotServed { .. } => "turn the API on with the server's --runtime-config, or use a newer cluster",
        }
    }

    /// The field at fault, where there is one.
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Incompatible { field, .. } => Some(field),
            Self::NoSuccessor { .. } | Self::NotServed { .. } => None,
        }
    }
}
