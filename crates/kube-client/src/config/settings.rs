//! From a kubeconfig's cluster and user to TLS settings, credentials and headers.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::ExposeSecret;
use windlass_transport::{
    Budget, ConnectionSettings, Credentials, HeaderMap, HeaderName, HeaderValue, Identity, Tls, Trust,
};

use super::exec::Plugin;
use super::kubeconfig::{Impersonation, User};
use super::oidc::Oidc;
use super::token_file::TokenFile;
use super::{ConfigError, Target, kuberc};

pub(super) fn build(target: &Target, budget: Budget) -> Result<ConnectionSettings, ConfigError> {
    let Target { cluster, user, .. } = target;
    let authority = pem(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    )?;
    let identity = identity(user)?;
    let credentials = credentials(target, authority.as_deref(), identity.is_some())?;
    let trust = match (authority, cluster.insecure_skip_tls_verify.unwrap_or_default()) {
        (None, false) => Trust::System,
        (Some(bundle), false) => Trust::Bundle(bundle),
        (None, true) => Trust::Insecure,
        (Some(_), true) => return Err(setting("insecure-skip-tls-verify", "contradicts its certificate authority")),
    };
    let proxy = cluster.proxy_url.as_deref().map(|text| {
        let url = url::Url::parse(text).ok().filter(|url| url.has_host());
        url.ok_or(setting("proxy-url", "must be an http, https or socks5 URL"))
    });
    Ok(ConnectionSettings {
        tls: Tls { trust, identity, server_name: cluster.tls_server_name.clone() },
        proxy: proxy.transpose()?,
        credentials,
        headers: impersonation(&user.impersonation)?,
        budget,
        ..ConnectionSettings::default()
    })
}

fn setting(field: &'static str, problem: &'static str) -> ConfigError {
    ConfigError::Setting { field, problem }
}

/// A setting that is given either inline, in base64, or as a file.
pub(super) fn pem(
    field: &'static str,
    data: Option<&str>,
    path: Option<&Path>,
) -> Result<Option<Vec<u8>>, ConfigError> {
    if let Some(data) = data {
        let data: String = data.split_whitespace().collect();
        return BASE64_STANDARD.decode(data).map(Some).map_err(|_| setting(field, "data is not base64"));
    }
    let read = |path| windlass_input::read(path).map_err(|error| ConfigError::unreadable(field, path, &error));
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

fn credentials(target: &Target, authority: Option<&[u8]>, has_certificate: bool) -> Result<Credentials, ConfigError> {
    Ok(match &target.user {
        User { token_file: Some(path), token, .. } => Credentials::from_source(TokenFile::new(path, token.clone())),
        User { token: Some(token), .. } => Credentials::bearer(token.clone()),
        User { username: Some(name), password, .. } => Credentials::basic(name, &password.clone().unwrap_or_default()),
        User { auth_provider: Some(provider), .. } => Credentials::from_source(Oidc::new(provider)?),
        User { exec: Some(exec), .. } if !has_certificate => {
            target.kuberc.iter().try_for_each(|file| kuberc::check(file, &exec.command))?;
            Credentials::from_source(Plugin::new(exec, &target.cluster, authority)?)
        }
        _ => Credentials::default(),
    })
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
