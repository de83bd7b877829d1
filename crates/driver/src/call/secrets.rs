//! Which parts of a call's request and reply are secret.

use serde_json::Value;
use windlass_catalog::{OperationRef, Request};
use windlass_kubernetes::export::secret_parts;
use windlass_model::{FieldPath, Marked};

/// Where the kind that an operation deals in keeps secrets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SecretParts {
    /// It is a Secret.
    Values,
    /// In `token`, below this field.
    Token(&'static str),
    /// Only where windlass applied a `secret()`.
    Marked,
    /// The same, in Google's clusters and pools.
    Google,
}

impl SecretParts {
    pub fn of(operation: OperationRef<'_>) -> Self {
        match operation.gvk.as_ref().map(|gvk| (gvk.group.as_str(), gvk.kind.as_str())) {
            Some(("", "Secret")) => Self::Values,
            Some(("authentication.k8s.io", "TokenRequest")) => Self::Token("status"),
            Some(("authentication.k8s.io", "TokenReview")) => Self::Token("spec"),
            None if operation.api.root_url().is_some() => Self::Google,
            _ => Self::Marked,
        }
    }

    /// An object with its secrets marked.
    pub fn marked(self, object: Value) -> Marked {
        Marked { secret: self.in_object(&object), value: object, unknown: Vec::new() }
    }

    pub fn in_object(self, object: &Value) -> Vec<FieldPath> {
        match self {
            Self::Token(field) if object[field]["token"].is_string() => vec![FieldPath::keys([field, "token"])],
            Self::Google => windlass_google::secret_parts(object),
            _ => secret_parts(object, self == Self::Values),
        }
    }

    /// The request's body with its secrets marked.
    pub fn in_request(self, request: &Request) -> Marked {
        let value = request.body.clone().unwrap_or_default();
        let secret = match &value {
            Value::Array(json_patch) if self == Self::Values => {
                (0..json_patch.len()).map(|step| FieldPath::default().join(step).join("value")).collect()
            }
            object => self.in_object(object),
        };
        Marked { value, secret, unknown: Vec::new() }
    }
}
