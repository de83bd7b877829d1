//! The JSON files that Google's tools write.

use serde_json::Value;
use windlass_transport::{Credentials, TokenError};

use super::exchange::RefreshToken;
use super::federation::Federation;
use super::impersonation::Impersonation;
use super::service_account::ServiceAccount;
use super::{Account, Environment, LOG_IN, UNIVERSE};

pub(super) const IMPERSONATION_URL: &str = "service_account_impersonation_url";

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
    account(Fields { json: &json, origin }, variable)
}

fn account(fields: Fields, variable: Environment) -> Result<Account, TokenError> {
    let mut universe = fields.optional("universe_domain").unwrap_or_else(|| UNIVERSE.into());
    if !matches!(url::Host::parse(&universe), Ok(url::Host::Domain(domain)) if domain == universe && domain.contains('.'))
    {
        return Err(fields.fault("its `universe_domain` is not a domain name"));
    }
    let quota_project = fields.optional("quota_project_id");
    let impersonating = |source, url| Credentials::from_source(Impersonation::of_file(source, url, fields.json));
    let credentials = match fields.required("type")?.as_str() {
        "service_account" => Credentials::from_source(ServiceAccount::read(fields, &universe)?),
        "authorized_user" | "external_account_authorized_user" => {
            Credentials::from_source(RefreshToken::read(fields, &universe)?)
        }
        "external_account" => {
            let credentials = Credentials::from_source(Federation::read(fields, &universe, variable)?);
            match fields.optional(IMPERSONATION_URL) {
                Some(url) => impersonating(Account { quota_project: quota_project.clone(), ..credentials.into() }, url),
                None => credentials,
            }
        }
        "impersonated_service_account" => {
            let source = account(fields.below("source_credentials"), variable)?;
            if source.universe != UNIVERSE {
                universe.clone_from(&source.universe);
            }
            impersonating(source, fields.required(IMPERSONATION_URL)?)
        }
        _ => return Err(fields.fault("its `type` is not a service account, a user or an external account")),
    };
    Ok(Account { credentials, quota_project, universe })
}
