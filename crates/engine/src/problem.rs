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

/// What is wrong, where, and what to do next. Its texts hold no secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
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
        Self { severity: Severity::Error, message, hint: None, address: None, location: None }
    }

    /// A problem that does not stop the run.
    pub fn warning(message: impl fmt::Display) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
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

    /// Keeps the first errors and warnings, and counts the rest of each in one more. Capping twice changes nothing.
    pub fn capped(problems: impl IntoIterator<Item = Self>) -> Vec<Self> {
        const MOST: usize = 100;
        let mut kept: Vec<_> = problems.into_iter().collect();
        for (severity, word) in [(Severity::Warning, "warnings"), (Severity::Error, "errors")] {
            let count = kept.iter().filter(|problem| problem.severity == severity).count();
            if count > MOST + 1 {
                let mut seen = 0;
                kept.retain(|problem| {
                    seen += usize::from(problem.severity == severity);
                    problem.severity != severity || seen <= MOST
                });
                kept.push(Self { severity, ..Self::error(format!("{} more {word} are not shown", count - MOST)) });
            }
        }
        kept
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_warnings_hides_no_error_and_is_counted() {
        let kept = Problem::capped((0..300).map(Problem::warning).chain([Problem::error("the cause")]));
        assert_eq!(kept[100..], [Problem::error("the cause"), Problem::warning("200 more warnings are not shown")]);
        assert_eq!(Problem::capped(kept.clone()), kept);
    }
}
