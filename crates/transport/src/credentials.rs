//! Credentials: fetched once, shared, and renewed on expiry or refusal.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::Identity;

/// A token is renewed this long before it expires, or halfway through a shorter life.
const RENEW_EARLY: SignedDuration = SignedDuration::from_secs(60);
/// How long a token is kept at least, so that a wrong clock cannot make every request fetch one.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(1);
/// How long a failure is remembered, so that the requests queued behind it do not each try again.
const FAILURE_MEMORY: Duration = Duration::from_secs(2);

/// Where tokens come from. [`Credentials`] does the caching, so `fetch` always gets a fresh one.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// Gets a new token.
    async fn fetch(&self) -> Result<Token, TokenError>;
}

/// What a [`TokenSource`] yields: a bearer token, a client certificate, or both.
#[derive(Debug, Clone, Default)]
pub struct Token {
    /// Sent as `Authorization: Bearer`.
    pub bearer: Option<SecretString>,
    /// Shown in the TLS handshake.
    pub identity: Option<Identity>,
    /// When it stops working, if known.
    pub expires: Option<Timestamp>,
}

impl Token {
    /// A bearer token.
    pub fn bearer(token: impl Into<SecretString>, expires: Option<Timestamp>) -> Self {
        Self { bearer: Some(token.into()), identity: None, expires }
    }
}

/// Why no token could be had. It is shown to the user, so it must not quote a secret.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct TokenError {
    /// What is wrong.
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
    /// Whether asking again later may work.
    pub is_transient: bool,
}

impl TokenError {
    /// An error with no hint.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, is_transient: false }
    }

    /// Adds the next step.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// How requests prove who sends them. Clones share one cached token. The default is anonymous.
#[derive(Clone, Default)]
pub struct Credentials(Kind);

#[derive(Clone, Default)]
enum Kind {
    #[default]
    Anonymous,
    Fixed(Arc<Token>),
    Basic(SecretString),
    Renewable(Arc<Cache>),
}

struct Cache {
    source: Box<dyn TokenSource>,
    state: Mutex<Cached>,
}

enum Cached {
    Nothing,
    Token { token: Arc<Token>, renew_at: Option<Timestamp> },
    Failure { error: TokenError, at: Instant },
}

/// What one attempt presents to the server.
#[derive(Default)]
pub(crate) struct Proof {
    pub(crate) authorization: Option<HeaderValue>,
    pub(crate) token: Option<Arc<Token>>,
}

impl Credentials {
    /// A bearer token that never changes.
    pub fn bearer(token: impl Into<SecretString>) -> Self {
        Self(Kind::Fixed(Arc::new(Token::bearer(token, None))))
    }

    /// HTTP basic authentication.
    pub fn basic(user: &str, password: &SecretString) -> Self {
        Self(Kind::Basic(basic(user, password.expose_secret())))
    }

    /// Tokens from `source`, fetched at first use and again on expiry or after a 401.
    pub fn from_source(source: impl TokenSource + 'static) -> Self {
        Self(Kind::Renewable(Arc::new(Cache { source: Box::new(source), state: Mutex::new(Cached::Nothing) })))
    }

    /// Whether there is nothing to send.
    pub fn is_anonymous(&self) -> bool {
        matches!(self.0, Kind::Anonymous)
    }

    /// The current token, fetched if need be. `None` for anonymous and basic credentials.
    pub async fn token(&self) -> Result<Option<Arc<Token>>, TokenError> {
        match &self.0 {
            Kind::Anonymous | Kind::Basic(_) => Ok(None),
            Kind::Fixed(token) => Ok(Some(token.clone())),
            Kind::Renewable(cache) => cache.current().await.map(Some),
        }
    }

    pub(crate) async fn proof(&self) -> Result<Proof, TokenError> {
        if let Kind::Basic(encoded) = &self.0 {
            return Ok(Proof { authorization: Some(authorization("Basic", encoded)?), token: None });
        }
        let token = self.token().await?;
        let bearer = token.as_ref().and_then(|token| token.bearer.as_ref());
        Ok(Proof { authorization: bearer.map(|bearer| authorization("Bearer", bearer)).transpose()?, token })
    }

    /// Forgets a token that the server refused, unless another request has replaced it already. Returns whether
    /// trying again could help.
    pub(crate) async fn invalidate(&self, refused: &Proof) -> bool {
        let (Kind::Renewable(cache), Some(refused)) = (&self.0, &refused.token) else { return false };
        let mut state = cache.state.lock().await;
        if matches!(&*state, Cached::Token { token, .. } if Arc::ptr_eq(token, refused)) {
            *state = Cached::Nothing;
        }
        true
    }
}

impl Cache {
    async fn current(&self) -> Result<Arc<Token>, TokenError> {
        // The lock is held while fetching, so that concurrent requests share one fetch.
        let mut state = self.state.lock().await;
        match &*state {
            Cached::Token { token, renew_at } if renew_at.is_none_or(|at| Timestamp::now() < at) => {
                return Ok(token.clone());
            }
            Cached::Failure { error, at } if at.elapsed() < FAILURE_MEMORY => return Err(error.clone()),
            _ => {}
        }
        let fetched = self.source.fetch().await.map(Arc::new);
        // Renewal starts early, so the old token outlasts a short outage of its source.
        if let (Err(_), Cached::Token { token, renew_at }) = (&fetched, &mut *state)
            && let Some(expires) = token.expires.filter(|expires| Timestamp::now() < *expires)
        {
            *renew_at = Some(expires.min(Timestamp::now() + FAILURE_MEMORY));
            return Ok(token.clone());
        }
        *state = match &fetched {
            Ok(token) => Cached::Token { token: token.clone(), renew_at: token.expires.map(renewal_time) },
            Err(error) => Cached::Failure { error: error.clone(), at: Instant::now() },
        };
        fetched
    }
}

fn renewal_time(expires: Timestamp) -> Timestamp {
    let now = Timestamp::now();
    let life = expires.duration_since(now);
    now.checked_add((life - RENEW_EARLY).max(life / 2).max(SHORTEST_LIFE)).unwrap_or(expires)
}

pub(crate) fn basic(user: &str, password: &str) -> SecretString {
    BASE64_STANDARD.encode(format!("{user}:{password}")).into()
}

pub(crate) fn authorization(scheme: &str, secret: &SecretString) -> Result<HeaderValue, TokenError> {
    let mut value = HeaderValue::try_from(format!("{scheme} {}", secret.expose_secret().trim())).map_err(|_| {
        TokenError::new("the token holds a line break or a control character").with_hint("give the token alone")
    })?;
    value.set_sensitive(true);
    Ok(value)
}

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Credentials(..)")
    }
}
