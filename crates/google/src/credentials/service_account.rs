//! A service account's key, which signs a claim that is traded for a token.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::{Value, json};
use windlass_transport::{Token, TokenError, TokenSource};

use super::exchange::{GOOGLE_TOKEN_URL, grant};
use super::file::Fields;
use super::{EMAIL_SCOPE, SCOPE, UNIVERSE};

/// A claim is dated this far back, since one from the future is refused and clocks differ.
const CLOCK_SKEW_SECONDS: i64 = 10;
const CLAIM_LIFE_SECONDS: i64 = 3600;

pub(super) struct ServiceAccount {
    email: String,
    key: RsaKeyPair,
    key_id: Option<String>,
    /// `None` outside Google's own universe, where the signed claim is itself the token.
    token_url: Option<String>,
}

impl ServiceAccount {
    pub fn read(fields: Fields, universe: &str) -> Result<Self, TokenError> {
        let pem = fields.required("private_key")?;
        let encoded: String = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
        let der = BASE64_STANDARD.decode(encoded).unwrap_or_default();
        let key = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der));
        Ok(Self {
            email: fields.required("client_email")?,
            key: key.map_err(|_| fields.fault("`private_key` is not an RSA key of 2048 bits or more in PEM"))?,
            key_id: fields.optional("private_key_id"),
            token_url: (universe == UNIVERSE)
                .then(|| fields.optional("token_uri").unwrap_or_else(|| GOOGLE_TOKEN_URL.into())),
        })
    }

    fn assertion(&self, issued: i64) -> Result<String, TokenError> {
        let encode = |part: Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
        let mut header = json!({"alg": "RS256", "typ": "JWT"});
        if let Some(id) = &self.key_id {
            header["kid"] = id.as_str().into();
        }
        let mut claims = json!({
            "iss": self.email,
            "scope": format!("{SCOPE} {EMAIL_SCOPE}"),
            "iat": issued,
            "exp": issued + CLAIM_LIFE_SECONDS,
        });
        match &self.token_url {
            Some(url) => claims["aud"] = url.as_str().into(),
            None => claims["sub"] = self.email.as_str().into(),
        }
        let signed = format!("{}.{}", encode(header), encode(claims));
        let mut signature = vec![0; self.key.public().modulus_len()];
        (self.key.sign(&RSA_PKCS1_SHA256, &ring::rand::SystemRandom::new(), signed.as_bytes(), &mut signature))
            .map_err(|_| TokenError::new("the service account's key cannot sign"))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

#[async_trait]
impl TokenSource for ServiceAccount {
    async fn fetch(&self) -> Result<Token, TokenError> {
        let issued = jiff::Timestamp::now().as_second() - CLOCK_SKEW_SECONDS;
        let assertion = self.assertion(issued)?;
        let Some(url) = &self.token_url else {
            return Ok(Token::bearer(assertion, jiff::Timestamp::from_second(issued + CLAIM_LIFE_SECONDS).ok()));
        };
        grant(url, &[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)], None)
            .await
    }
}
