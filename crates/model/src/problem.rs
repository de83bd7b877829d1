//! What is reported to the user when something is wrong.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::secrecy::url;
use crate::{Address, Location};

/// Whether a problem stops the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// The cause of a problem. Scripts go by these names, so none may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    /// A file, a command, a chart or a remote source could not be read as resources.
    UnreadableSource,
    /// A setting in `windlass.yaml` is wrong.
    InvalidSetting,
    /// An expression cannot be evaluated.
    InvalidExpression,
    /// The schema has no such field.
    UnknownField,
    /// A field is missing, or its value is wrong.
    InvalidValue,
    /// The cluster does not serve the kind or its version.
    UnknownKind,
    /// An address names nothing in the stack.
    UnknownReference,
    /// A resource is declared twice, in different ways.
    Duplicate,
    /// Resources wait for each other.
    DependencyCycle,
    /// A mask, ciphertext or an expression would be written as a value.
    Placeholder,
    /// A change needs a flag that was not given.
    NeedsConsent,
    /// The plan has an effect that `--fail-on` names.
    Effect,
    /// A server refused a request.
    Rejected,
    /// The credentials are not accepted, or lack a right.
    Forbidden,
    /// A server did not answer, or a cluster could not be surveyed.
    Unreachable,
    /// The cluster is not the one that the stack means.
    WrongCluster,
    /// Something changed after the plan was made.
    Stale,
    /// Another run has the lock.
    Locked,
    /// A resource did not become ready.
    NotReady,
    /// The run was asked to stop.
    Interrupted,
    /// The store cannot be used.
    Store,
    /// Anything else. A later release may give such a problem one of the other codes.
    Other,
}

impl Code {
    /// For a request that failed with an HTTP status, or with no reply.
    pub fn of_status(status: Option<u16>) -> Self {
        match status {
            None | Some(502..=504) => Self::Unreachable,
            Some(401 | 403) => Self::Forbidden,
            Some(_) => Self::Rejected,
        }
    }
}

/// What is wrong, where, and what to do next. Its texts hold no secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    /// Its cause.
    pub code: Code,
    /// Whether it stops the run.
    pub severity: Severity,
    /// What is wrong, starting in lower case. The address is shown beside it, so it need not be repeated.
    pub message: String,
    /// What to do next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The resource concerned.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text")]
    pub address: Option<Box<Address>>,
    /// The place in the files.
    #[serde(flatten)]
    pub location: Option<Box<Location>>,
}

fn as_text<S: Serializer>(address: &Option<Box<Address>>, serializer: S) -> Result<S::Ok, S::Error> {
    address.as_ref().map(ToString::to_string).serialize(serializer)
}

impl Problem {
    /// A problem that stops the run.
    pub fn error(message: impl fmt::Display) -> Self {
        let message = url::masked(&message.to_string()).into_owned();
        Self { code: Code::Other, severity: Severity::Error, message, hint: None, address: None, location: None }
    }

    /// A problem that does not stop the run.
    pub fn warning(message: impl fmt::Display) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    /// Names its cause, unless what found it already has. A stage can so name the cause of all that it reports.
    pub fn code(self, code: Code) -> Self {
        Self { code: if self.code == Code::Other { code } else { self.code }, ..self }
    }

    /// Adds what to do next.
    pub fn hint(self, hint: impl fmt::Display) -> Self {
        Self { hint: Some(url::masked(&hint.to_string()).into_owned()), ..self }
    }

    /// Names the resource concerned.
    pub fn about(self, address: &Address) -> Self {
        Self { address: Some(Box::new(address.clone())), ..self }
    }

    /// Adds the place in the files.
    pub fn at(self, location: impl Into<Option<Location>>) -> Self {
        Self { location: location.into().map(Box::new), ..self }
    }

    /// Whether it stops the run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(address) = &self.address {
            write!(f, "{address}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

/// The problems that stopped something. At least one of them is an error.
#[derive(Clone, Debug)]
pub struct Failure(pub Vec<Problem>);

impl<E: Into<Problem>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(vec![error.into()])
    }
}
