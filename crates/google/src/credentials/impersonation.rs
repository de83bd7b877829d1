//! Acting as a service account, on the strength of other credentials.

use async_trait::async_trait;
use serde_json::{Value, json};
use windlass_transport::{Credentials, Method, Token, TokenError, TokenSource};

use super::exchange::{Endpoint, tokenless_reply};
use super::{EMAIL_SCOPE, SCOPE};
use crate::ClientSettings;
use crate::client::items;
use crate::name::url_path;

const IAM_CREDENTIALS: &str = "https://iamcredentials.googleapis.com/";

pub(super) struct Impersonation {
    source: Credentials,
    url: String,
    delegates: Vec<String>,
}

impl Impersonation {
    /// As a credentials file describes it.
    pub fn at(source: Credentials, url: String, delegates: &Value) -> Self {
        Self { source, url, delegates: items(delegates).filter_map(Value::as_str).map(account_name).collect() }
    }

    /// Of the last account in a list with commas, through those before it.
    pub fn of_chain(source: Credentials, chain: &str, settings: &ClientSettings) -> Self {
        let mut delegates: Vec<_> = chain.split(',').map(account_name).collect();
        let path = url_path("v1", &delegates.pop().unwrap_or_default());
        Self { source, url: format!("{}{path}:generateAccessToken", settings.root(IAM_CREDENTIALS)), delegates }
    }
}

fn account_name(email: &str) -> String {
    format!("projects/-/serviceAccounts/{}", email.trim().trim_start_matches("projects/-/serviceAccounts/"))
}

#[async_trait]
impl TokenSource for Impersonation {
    async fn fetch(&self) -> Result<Token, TokenError> {
        // Fetched first so that its own failure is not taken for a missing role.
        self.source.token().await?;
        let endpoint = Endpoint::new(&self.url, self.source.clone())?;
        let body = json!({"scope": [SCOPE, EMAIL_SCOPE], "delegates": self.delegates});
        let reply = endpoint.send(endpoint.request(Method::POST).json(&body), &[]).await.map_err(|error| {
            error.with_hint("impersonation needs roles/iam.serviceAccountTokenCreator on the service account")
        })?;
        let reply: Value = reply.json().unwrap_or_default();
        let expires = reply["expireTime"].as_str().and_then(|time| time.parse().ok());
        Ok(Token::bearer(reply["accessToken"].as_str().ok_or_else(tokenless_reply)?, expires))
    }
}
