//! The JSON files that Google's tools write.

use serde_json::Value;
use windlass_transport::{Credentials, TokenError};

use super::exchange::RefreshToken;
use super::federation::Federation;
use super::impersonation::Impersonation;
use super::service_account::ServiceAccount;
use super::{Account, Environment, LOG_IN};

/// Fields of a credentials file. Its errors name fields and never quote them.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub json: &'a Value,
    origin: &'a str,
}

impl<'a> Fields<'a> {
    pub fn optional(self, key: &str) -> Option<String> {
        self.json[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    pub fn required(self, key: &str) -> Result<String, TokenError> {
        self.optional(key).ok_or_else(|| self.fault(&format!("`{key}` is missing")))
    }

    pub fn below(self, key: &str) -> Self {
        Self { json: &self.json[key], ..self }
    }

    pub fn fault(self, what: &str) -> TokenError {
        TokenError::new(format!("cannot use {}: {what}", self.origin)).with_hint(LOG_IN)
    }
}

pub(super) fn parse(text: &str, origin: &str, variable: Environment) -> Result<Account, TokenError> {
    let json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Fields { json: &Value::Null, origin }.fault(&format!("it is not JSON ({error})")))?;
    let fields = Fields { json: &json, origin };
    Ok(Account { credentials: credentials(fields, variable)?, quota_project: fields.optional("quota_project_id") })
}

fn credentials(fields: Fields, variable: Environment) -> Result<Credentials, TokenError> {
    const IMPERSONATION_URL: &str = "service_account_impersonation_url";
    let impersonating =
        |source, url| Credentials::from_source(Impersonation::at(source, url, &fields.json["delegates"]));
    Ok(match fields.required("type")?.as_str() {
        "service_account" => Credentials::from_source(ServiceAccount::read(fields)?),
        "authorized_user" | "external_account_authorized_user" => Credentials::from_source(RefreshToken::read(fields)?),
        "external_account" => {
            let federated = Credentials::from_source(Federation::read(fields, variable)?);
            match fields.optional(IMPERSONATION_URL) {
                Some(url) => impersonating(federated, url),
                None => federated,
            }
        }
        "impersonated_service_account" => impersonating(
            credentials(fields.below("source_credentials"), variable)?,
            fields.required(IMPERSONATION_URL)?,
        ),
        _ => return Err(fields.fault("its `type` is not a service account, a user or an external account")),
    })
}
