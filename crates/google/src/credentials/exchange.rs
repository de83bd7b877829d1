//! Trading a proof for an access token at an OAuth endpoint.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use url::Url;
use windlass_transport::{
    self as transport, Method, Request, Response, StatusCode, Token, TokenError, TokenSource, header,
};

use super::file::Fields;
use super::{LOG_IN, UNIVERSE};

pub(super) const GOOGLE_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";

/// One URL that takes part in getting a token.
pub(super) struct Endpoint {
    client: transport::Client,
    url: Url,
}

impl Endpoint {
    pub fn new(url: &str, credentials: transport::Credentials) -> Result<Self, TokenError> {
        let url =
            Url::parse(url).map_err(|error| TokenError::new(format!("the credentials hold a bad URL: {error}")))?;
        let settings = transport::ConnectionSettings { credentials, ..Default::default() };
        let client = transport::Client::new(&url.origin().ascii_serialization(), settings).map_err(no_token)?;
        Ok(Self { client, url })
    }

    /// Asking for a token twice does no harm.
    pub fn request(&self, method: Method) -> Request {
        Request::new(method, self.url.path()).queries(self.url.query_pairs()).repeatable(true)
    }

    /// Returns a successful reply. `secrets` are hidden should the server quote them in a refusal.
    pub async fn send(&self, request: Request, secrets: &[&str]) -> Result<Response, TokenError> {
        let server = self.url.origin().ascii_serialization();
        if !secrets.is_empty() && !self.client.is_private() {
            return Err(no_token(transport::Error::PlainHttp { server }));
        }
        let response = self.client.send(request).await.map_err(no_token)?;
        if response.status.is_success() {
            return Ok(response);
        }
        let body: Value = response.json().unwrap_or_default();
        let reasons = [&body["error_description"], &body["error"]["message"], &body["error"]];
        let reason = reasons.into_iter().find_map(Value::as_str).map_or(response.status.to_string(), str::to_owned);
        let reason = secrets.iter().fold(reason, |text, secret| text.replace(secret, windlass_model::SECRET));
        let error = TokenError::new(format!("{server} gave no Google token: {reason}"));
        let is_transient = response.status.is_server_error() || response.status == StatusCode::TOO_MANY_REQUESTS;
        Err(if is_transient { TokenError { is_transient, ..error } } else { error.with_hint(LOG_IN) })
    }
}

fn no_token(error: transport::Error) -> TokenError {
    match error {
        transport::Error::Credentials(error) => error,
        other => TokenError {
            message: format!("cannot get a Google token: {other}"),
            hint: other.hint().map(Into::into),
            is_transient: other.is_transient(),
        },
    }
}

/// An OAuth client's id and secret.
pub(super) type OauthClient = (String, String);

/// Posts a grant, and reads the token in the reply.
pub(super) async fn grant(url: &str, form: &[(&str, &str)], client: Option<&OauthClient>) -> Result<Token, TokenError> {
    let endpoint = Endpoint::new(url, transport::Credentials::default())?;
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    let mut request = endpoint.request(Method::POST).body("application/x-www-form-urlencoded", body);
    if let Some((id, secret)) = client {
        let proof = BASE64_STANDARD.encode(format!("{id}:{secret}"));
        request = request.header(header::AUTHORIZATION, &format!("Basic {proof}"));
    }
    let is_secret = |key: &str| matches!(key, "assertion" | "refresh_token" | "client_secret" | "subject_token");
    let secrets: Vec<_> = form.iter().filter(|(key, _)| is_secret(key)).map(|(_, value)| *value).collect();
    access_token(&endpoint.send(request, &secrets).await?)
}

pub(super) fn access_token(response: &Response) -> Result<Token, TokenError> {
    let body: Value = response.json().unwrap_or_default();
    let token = body["access_token"].as_str().ok_or_else(tokenless_reply)?;
    let life = body["expires_in"].as_i64().map(SignedDuration::from_secs);
    Ok(Token::bearer(token, life.and_then(|life| Timestamp::now().checked_add(life).ok())))
}

pub(super) fn tokenless_reply() -> TokenError {
    TokenError::new("the token server's reply holds no token").with_hint("check the URLs in the credentials file")
}

/// A person's login, as `gcloud auth application-default login` saves it.
pub(super) struct RefreshToken {
    url: String,
    token: String,
    client: OauthClient,
    /// The Security Token Service wants the client in a header, and Google's own accounts want it in the form.
    is_federated: bool,
}

impl RefreshToken {
    pub fn read(fields: Fields, universe: &str) -> Result<Self, TokenError> {
        let federated_url = fields.optional("token_url");
        if federated_url.is_none() && universe != UNIVERSE {
            return Err(fields.fault("a Google account's login does not work with its `universe_domain`"));
        }
        Ok(Self {
            is_federated: federated_url.is_some(),
            url: federated_url.or_else(|| fields.optional("token_uri")).unwrap_or_else(|| GOOGLE_TOKEN_URL.into()),
            token: fields.required("refresh_token")?,
            client: (fields.required("client_id")?, fields.required("client_secret")?),
        })
    }
}

#[async_trait]
impl TokenSource for RefreshToken {
    async fn fetch(&self) -> Result<Token, TokenError> {
        let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", self.token.as_str())];
        if !self.is_federated {
            form.extend([("client_id", self.client.0.as_str()), ("client_secret", self.client.1.as_str())]);
        }
        grant(&self.url, &form, self.is_federated.then_some(&self.client)).await
    }
}
