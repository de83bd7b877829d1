//! Errors in the form that Google's APIs give them.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The members of `google.rpc.Code` that the sandbox gives, with their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    /// The caller cancelled the operation.
    Cancelled = 1,
    /// The request is wrong whatever the state.
    InvalidArgument = 3,
    /// There is no such resource or route.
    NotFound = 5,
    /// The name is taken.
    AlreadyExists = 6,
    /// The caller is known, and may not do this.
    PermissionDenied = 7,
    /// A quota is used up.
    ResourceExhausted = 8,
    /// The request is wrong in the present state.
    FailedPrecondition = 9,
    /// The resource changed since the caller read it.
    Aborted = 10,
    /// The service does not offer this.
    Unimplemented = 12,
    /// The service failed.
    Internal = 13,
    /// The service cannot answer now.
    Unavailable = 14,
    /// The token is missing or wrong.
    Unauthenticated = 16,
}

impl Code {
    fn http(self) -> StatusCode {
        match self {
            Self::Cancelled | Self::InvalidArgument | Self::FailedPrecondition => StatusCode::BAD_REQUEST,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::AlreadyExists | Self::Aborted => StatusCode::CONFLICT,
            Self::PermissionDenied => StatusCode::FORBIDDEN,
            Self::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Self::Unimplemented => StatusCode::NOT_IMPLEMENTED,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
        }
    }
}

/// A `google.rpc.Status`: the reply to a refused request, or the error of an operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Status {
    code: Code,
    message: String,
    details: Vec<Value>,
}

impl Status {
    /// An error with no details.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: Vec::new() }
    }

    pub(super) fn invalid(field: &str, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        Self::new(Code::InvalidArgument, format!("invalid value at '{field}': {problem}")).with_detail(json!({
            "@type": "type.googleapis.com/google.rpc.BadRequest",
            "fieldViolations": [{"field": field, "description": problem}],
        }))
    }

    pub(super) fn precondition(message: impl Into<String>) -> Self {
        Self::new(Code::FailedPrecondition, message)
    }

    pub(super) fn not_found(name: impl std::fmt::Display) -> Self {
        Self::new(Code::NotFound, format!("Resource '{name}' was not found"))
    }

    pub(super) fn with_detail(mut self, detail: Value) -> Self {
        self.details.push(detail);
        self
    }

    /// The same refusal, with nothing but its code to go by.
    pub(super) fn terse(self) -> Self {
        Self::new(self.code, "the request cannot be carried out")
    }

    pub(super) fn message(&self) -> &str {
        &self.message
    }

    /// Inside an operation, `code` is the RPC number, where in a reply it is the HTTP status.
    pub(super) fn in_operation(&self) -> Value {
        self.render(json!({"code": self.code as u8}))
    }

    fn render(&self, mut error: Value) -> Value {
        error["message"] = json!(self.message);
        if !self.details.is_empty() {
            error["details"] = json!(self.details);
        }
        error
    }
}

impl IntoResponse for Status {
    fn into_response(self) -> Response {
        let http = self.code.http();
        let error = self.render(json!({"code": http.as_u16(), "status": self.code}));
        (http, Json(json!({"error": error}))).into_response()
    }
}
