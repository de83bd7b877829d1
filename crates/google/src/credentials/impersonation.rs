//! Acting as a service account, on the strength of other credentials.

use async_trait::async_trait;
use serde_json::{Value, json};
use windlass_transport::{HeaderName, Method, Token, TokenError, TokenSource};

use super::exchange::{Endpoint, tokenless_reply};
use super::{Account, EMAIL_SCOPE, SCOPE};
use crate::ClientSettings;
use crate::client::{QUOTA_HEADER, items};
use crate::name::url_path;
use crate::operation::integer;

const IAM_CREDENTIALS: &str = "https://iamcredentials.googleapis.com/";

pub(super) struct Impersonation {
    source: Account,
    url: String,
    delegates: Vec<String>,
    lifetime_seconds: Option<u64>,
}

impl Impersonation {
    /// As a credentials file describes it.
    pub fn of_file(source: Account, url: String, file: &Value) -> Self {
        let delegates = items(&file["delegates"]).filter_map(Value::as_str).map(account_name).collect();
        let lifetime_seconds = integer(&file["service_account_impersonation"]["token_lifetime_seconds"]);
        Self { source, url, delegates, lifetime_seconds }
    }

    /// Of the last account in a list with commas, through those before it.
    pub fn of_chain(source: Account, chain: &str, settings: &ClientSettings) -> Self {
        let mut delegates: Vec<_> = chain.split(',').map(account_name).collect();
        let path = url_path("v1", &delegates.pop().unwrap_or_default());
        let url = format!("{}{path}:generateAccessToken", settings.root(IAM_CREDENTIALS, &source.universe));
        Self { source, url, delegates, lifetime_seconds: None }
    }
}

fn account_name(email: &str) -> String {
    format!("projects/-/serviceAccounts/{}", email.trim().trim_start_matches("projects/-/serviceAccounts/"))
}

#[async_trait]
impl TokenSource for Impersonation {
    async fn fetch(&self) -> Result<Token, TokenError> {
        // Fetched first so that its own failure is not taken for a missing role.
        self.source.credentials.token().await?;
        let endpoint = Endpoint::new(&self.url, self.source.credentials.clone())?;
        let mut body = json!({"scope": [SCOPE, EMAIL_SCOPE], "delegates": self.delegates});
        if let Some(seconds) = self.lifetime_seconds {
            body["lifetime"] = format!("{seconds}s").into();
        }
        let mut request = endpoint.request(Method::POST).json(&body);
        if let Some(project) = &self.source.quota_project {
            request = request.header(HeaderName::from_static(QUOTA_HEADER), project);
        }
        let reply = endpoint.send(request, &[]).await.map_err(|error| {
            error.with_hint("impersonation needs roles/iam.serviceAccountTokenCreator on the service account")
        })?;
        let reply: Value = reply.json().unwrap_or_default();
        let expires = reply["expireTime"].as_str().and_then(|time| time.parse().ok());
        Ok(Token::bearer(reply["accessToken"].as_str().ok_or_else(tokenless_reply)?, expires))
    }
}
