//! The `oidc` auth-provider: an ID token in the kubeconfig, refreshed there as kubectl does it.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;
use url::{Position, Url, form_urlencoded};
use windlass_transport::{
    Client, ConnectionSettings, Credentials, Method, Request, Response, Tls, Token, TokenError, TokenSource, Trust,
};

use super::kubeconfig::{AuthProvider, Kubeconfig};
use super::{ConfigError, settings};

/// A token with less time left is not worth sending.
const LAST_MOMENTS: SignedDuration = SignedDuration::from_secs(10);

pub(super) struct Oidc(AuthProvider);

#[derive(Deserialize)]
struct Grant {
    id_token: SecretString,
    refresh_token: Option<SecretString>,
}

impl Oidc {
    pub fn new(provider: &AuthProvider) -> Result<Self, ConfigError> {
        let oidc = Self(provider.clone());
        let is_usable = provider.name == "oidc" && (oidc.stored().is_some() || oidc.get("refresh-token").is_some());
        if is_usable { Ok(oidc) } else { Err(ConfigError::AuthProvider { name: provider.name.clone() }) }
    }

    fn get(&self, key: &str) -> Option<&str> {
        Some(self.0.config.as_ref()?.get(key)?.as_ref()?.expose_secret()).filter(|value| !value.is_empty())
    }

    fn required(&self, key: &str) -> Result<&str, String> {
        self.get(key).ok_or_else(|| format!("the kubeconfig has no `{key}`"))
    }

    /// The ID token, if it is current.
    fn stored(&self) -> Option<Token> {
        let token = token_of(self.get("id-token")?);
        token.expires.is_none_or(|at| at > Timestamp::now() + LAST_MOMENTS).then_some(token)
    }

    /// An issuer may take each refresh token only once, so the new one must reach the file, or kubectl is logged out.
    async fn refresh(&self) -> Result<Token, String> {
        let (path, user) = &self.0.origin;
        let unwritable =
            |error: io::Error| format!("the new one cannot be saved in {}: {}", path.display(), error.kind());
        let file = path.canonicalize().map_err(unwritable)?;
        let folder = file.with_file_name(".");
        let _turn = lock(folder.clone()).await.map_err(unwritable)?;

        // kubectl, or another cluster of this run, may have refreshed it since it was read.
        let mut config = Kubeconfig::merge(std::slice::from_ref(path), true).map_err(|error| error.to_string())?;
        let latest = Self(config.users.remove(user).and_then(|user| user.auth_provider).unwrap_or_default());
        if let Some(token) = latest.stored() {
            return Ok(token);
        }
        let (text, spent) = (windlass_input::read_text(&file).map_err(unwritable)?, latest.required("refresh-token")?);
        let draft = NamedTempFile::new_in(folder).map_err(unwritable)?;
        if replaced(&text, "refresh-token", spent, "") == text {
            return Err(format!("its `refresh-token` is not on one line of {}", path.display()));
        }
        let Grant { id_token, refresh_token } = latest.exchange(spent).await?;

        let fresh = refresh_token.as_ref().map(ExposeSecret::expose_secret).filter(|token| !token.is_empty());
        let mut text = replaced(&text, "refresh-token", spent, fresh.unwrap_or(spent));
        if let Some(expired) = latest.get("id-token") {
            text = replaced(&text, "id-token", expired, id_token.expose_secret());
        }
        save(draft, &file, &text).map_err(unwritable)?;
        Ok(token_of(id_token.expose_secret()))
    }

    async fn exchange(&self, refresh_token: &str) -> Result<Grant, String> {
        let discovery =
            format!("{}/.well-known/openid-configuration", self.required("idp-issuer-url")?.trim_end_matches('/'));
        let described = self.send(&discovery, Credentials::default(), None).await?.json::<Value>().unwrap_or_default();
        let endpoint = described["token_endpoint"].as_str().ok_or("the issuer names no token endpoint")?;

        let (id, secret) = (self.required("client-id")?, self.get("client-secret"));
        let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        // Issuers differ in where they want the client's name and secret, so both places are tried.
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let login = Credentials::basic(&encoded(id), &encoded(secret.unwrap_or_default()).into());
        let mut reply = self.send(endpoint, login, Some(&form)).await?;
        if !reply.status.is_success() {
            form.push(("client_id", id));
            form.extend(secret.map(|secret| ("client_secret", secret)));
            reply = self.send(endpoint, Credentials::default(), Some(&form)).await?;
        }
        // Its own words could quote the token.
        reply.json().map_err(|_| format!("the issuer answered {} with no ID token", reply.status))
    }

    async fn send(
        &self,
        url: &str,
        credentials: Credentials,
        form: Option<&[(&str, &str)]>,
    ) -> Result<Response, String> {
        let url = Url::parse(url).map_err(|error| format!("the issuer's address is not a URL: {error}"))?;
        let (data, file) = (self.get("idp-certificate-authority-data"), self.get("idp-certificate-authority"));
        let authority = settings::pem("idp-certificate-authority", data, file.map(Path::new));
        let trust = authority.map_err(|error| error.to_string())?.map_or(Trust::System, Trust::Bundle);
        let settings =
            ConnectionSettings { tls: Tls { trust, ..Tls::default() }, credentials, ..ConnectionSettings::default() };
        let client = Client::new(&url[..Position::BeforePath], settings).map_err(|error| error.to_string())?;
        if !client.is_private() {
            return Err("the issuer's address must start with https://".into());
        }
        let request = match form {
            None => Request::get(url.path()),
            Some(form) => Request::new(Method::POST, url.path()).body(
                "application/x-www-form-urlencoded",
                form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish(),
            ),
        };
        client.send(request.queries(url.query_pairs().into_owned())).await.map_err(|error| error.to_string())
    }
}

#[async_trait]
impl TokenSource for Oidc {
    async fn fetch(&self) -> Result<Token, TokenError> {
        if let Some(token) = self.stored() {
            return Ok(token);
        }
        self.refresh().await.map_err(|cause| {
            TokenError::new(format!("cannot refresh the kubeconfig's expired id-token: {cause}"))
                .with_hint("log in again, or switch to an exec plugin such as kubelogin")
        })
    }
}

fn token_of(jwt: &str) -> Token {
    let claims = jwt.split('.').nth(1).and_then(|claims| BASE64_URL_SAFE_NO_PAD.decode(claims).ok());
    let expiry = claims.and_then(|claims| serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64());
    Token::bearer(jwt, expiry.and_then(|second| Timestamp::from_second(second).ok()))
}

/// Locks the folder, since the file itself is replaced. Where a file system has no locks, it goes on without.
async fn lock(folder: PathBuf) -> io::Result<File> {
    tokio::task::spawn_blocking(|| File::open(folder).inspect(|folder| drop(folder.lock()))).await?
}

fn save(mut draft: NamedTempFile, file: &Path, text: &str) -> io::Result<()> {
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(file.metadata()?.permissions())?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

/// The YAML or JSON text with a new value wherever `key` has the `old` one. Comments and layout stay as they are.
fn replaced(text: &str, key: &str, old: &str, new: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(old) {
        let (before, after) = (&text[..at], &text[at + old.len()..]);
        let quote = usize::from(before.ends_with(['"', '\'']) && after.starts_with(['"', '\'']));
        let is_whole = quote == 1 || after.is_empty() || after.starts_with([' ', '\t', '\r', '\n', ',', '}']);
        if is_whole && before.trim_end_matches(['"', '\'', ':', ' ', '\t', '\r', '\n']).ends_with(key) {
            result.push_str(&text[copied..at - quote]);
            result.push_str(&Value::from(new).to_string());
            copied = at + old.len() + quote;
        }
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_value_of_the_key_is_replaced_however_it_is_quoted() {
        for (text, expected) in [
            ("name: a\nkey: a # mine\n", "name: a\nkey: \"#b\" # mine\n"),
            ("{key: 'a', key: ab}", "{key: \"#b\", key: ab}"),
            (r#"{"key":"a"}"#, r##"{"key":"#b"}"##),
        ] {
            assert_eq!(replaced(text, "key", "a", "#b"), expected);
        }
    }
}
