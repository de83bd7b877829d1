//! From a kubeconfig's cluster and user to TLS settings, credentials and headers.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use serde_json::Value;
use windlass_transport::{Budget, Credentials, HeaderMap, HeaderName, HeaderValue, Identity, Settings, Tls, Trust};

use super::ConfigError;
use super::exec::Plugin;
use super::kubeconfig::{AuthProvider, Cluster, Impersonation, User};
use super::token_file::TokenFile;

pub(super) fn build(cluster: &Cluster, user: &User, budget: Budget) -> Result<Settings, ConfigError> {
    let authority = pem(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    )?;
    let identity = identity(user)?;
    let credentials = credentials(cluster, user, authority.as_deref(), identity.is_some())?;
    let trust = match (authority, cluster.insecure_skip_tls_verify.unwrap_or_default()) {
        (None, false) => Trust::System,
        (Some(bundle), false) => Trust::Bundle(bundle),
        (None, true) => Trust::Insecure,
        (Some(_), true) => return Err(setting("insecure-skip-tls-verify", "contradicts its certificate authority")),
    };
    let proxy = cluster.proxy_url.as_deref().map(url::Url::parse).transpose();
    Ok(Settings {
        tls: Tls { trust, identity, server_name: cluster.tls_server_name.clone() },
        proxy: proxy.map_err(|_| setting("proxy-url", "is not a URL"))?,
        credentials,
        headers: impersonation(&user.impersonation)?,
        budget,
        ..Settings::default()
    })
}

fn setting(field: &'static str, problem: &'static str) -> ConfigError {
    ConfigError::Setting { field, problem }
}

/// A setting that is given either inline, in base64, or as a file.
fn pem(field: &'static str, data: Option<&str>, path: Option<&Path>) -> Result<Option<Vec<u8>>, ConfigError> {
    if let Some(data) = data {
        let data: String = data.split_whitespace().collect();
        return BASE64_STANDARD.decode(data).map(Some).map_err(|_| setting(field, "data is not base64"));
    }
    let read = |path: &Path| {
        std::fs::read(path).map_err(|error| ConfigError::Unreadable {
            role: field,
            path: path.to_owned(),
            cause: error.to_string(),
        })
    };
    path.map(read).transpose()
}

fn identity(user: &User) -> Result<Option<Identity>, ConfigError> {
    let certificate =
        pem("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?;
    let Some(certificate) = certificate else { return Ok(None) };
    let key =
        pem("client-key", user.client_key_data.as_ref().map(ExposeSecret::expose_secret), user.client_key.as_deref())?;
    let key = key.ok_or(setting("client-certificate", "has no `client-key`"))?;
    Ok(Some(Identity::from_pem(&certificate, &key)?))
}

fn credentials(
    cluster: &Cluster,
    user: &User,
    authority: Option<&[u8]>,
    has_certificate: bool,
) -> Result<Credentials, ConfigError> {
    Ok(match user {
        User { token_file: Some(path), token, .. } => Credentials::from_source(TokenFile::new(path, token.clone())),
        User { token: Some(token), .. } => Credentials::bearer(token.clone()),
        User { username: Some(name), password, .. } => Credentials::basic(name, &password.clone().unwrap_or_default()),
        User { auth_provider: Some(provider), .. } => id_token(provider)?,
        User { exec: Some(exec), .. } if !has_certificate => {
            Credentials::from_source(Plugin::new(exec, cluster, authority)?)
        }
        _ => Credentials::default(),
    })
}

/// The token that kubectl last stored. Refreshing it would spend a refresh token that kubectl still needs.
fn id_token(provider: &AuthProvider) -> Result<Credentials, ConfigError> {
    let stored = provider.config.as_ref().and_then(|config| config.get("id-token")?.as_ref());
    match stored.filter(|token| provider.name == "oidc" && is_current(token.expose_secret())) {
        Some(token) => Ok(Credentials::bearer(token.clone())),
        None => Err(ConfigError::AuthProvider { name: provider.name.clone() }),
    }
}

fn is_current(jwt: &str) -> bool {
    let claims = jwt.split('.').nth(1).and_then(|claims| BASE64_URL_SAFE_NO_PAD.decode(claims).ok());
    let expiry = claims.and_then(|claims| serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64());
    !jwt.is_empty() && expiry.is_none_or(|expiry| expiry > jiff::Timestamp::now().as_second())
}

fn impersonation(who: &Impersonation) -> Result<HeaderMap, ConfigError> {
    let mut headers = HeaderMap::new();
    let mut add = |suffix: &str, value: &String| {
        let name = HeaderName::try_from(format!("impersonate-{suffix}")).ok();
        let (name, value) = name
            .zip(HeaderValue::from_bytes(value.as_bytes()).ok())
            .ok_or(setting("as", "holds a control character"))?;
        headers.append(name, value);
        Ok::<_, ConfigError>(())
    };
    who.user.iter().try_for_each(|user| add("user", user))?;
    who.as_uid.iter().try_for_each(|uid| add("uid", uid))?;
    who.as_groups.iter().flatten().try_for_each(|group| add("group", group))?;
    for (key, values) in who.as_user_extra.iter().flatten() {
        let suffix = format!("extra-{}", utf8_percent_encode(key, NON_ALPHANUMERIC));
        values.iter().try_for_each(|value| add(&suffix, value))?;
    }
    Ok(headers)
}
