//! Where a task connects, from its parameters or else from its remote target.

use std::io::{self, Write};

use serde_json::json;
use tempfile::NamedTempFile;
use windlass_driver::{ClientSettings, ConnectOptions};
use windlass_google::Credentials;

use super::input::Input;
use crate::error::TaskError;

/// The API server in `kube_api`. It comes with a kubeconfig of its own, so that nothing is borrowed from the user's.
pub struct Server {
    pub options: ConnectOptions,
    _kubeconfig: NamedTempFile,
}

pub fn server(input: &mut Input) -> Result<Option<Server>, TaskError> {
    let of_target = input.target.get("kube_api").and_then(|url| url.as_str()).map(str::to_owned);
    let url = input.text("kube_api")?.or(of_target.clone());
    // A target's token is for the target's server alone.
    let is_other =
        url.as_ref().zip(of_target).is_some_and(|(url, own)| url.trim_end_matches('/') != own.trim_end_matches('/'));
    if url.is_some() && !is_other {
        ["token", "ca_file", "insecure_skip_tls_verify"].into_iter().for_each(|name| input.inherit(name));
    }
    let (token, ca_file) = (input.text("token")?, input.text("ca_file")?);
    let insecure = input.flag("insecure_skip_tls_verify")?.unwrap_or(false);
    let Some(url) = url else {
        return if token.is_some() || ca_file.is_some() || insecure { Err(no_server()) } else { Ok(None) };
    };
    let kubeconfig = write_kubeconfig(url.trim(), insecure).map_err(|error| {
        TaskError::new(
            format!("cannot write a temporary file: {error}"),
            "set TMPDIR to a folder that the task may write to",
        )
    })?;
    let options = ConnectOptions {
        kubeconfig: Some(kubeconfig.path().to_owned()),
        // A token that a plan read from a file ends with a line break.
        token: token.map(|token| token.trim().into()),
        certificate_authority: ca_file.filter(|_| !insecure).map(Into::into),
        ..ConnectOptions::default()
    };
    Ok(Some(Server { options, _kubeconfig: kubeconfig }))
}

pub fn no_server() -> TaskError {
    TaskError::new(
        "`kube_api` is missing",
        "give the API server's URL as kube_api, on the task or on its remote target",
    )
}

fn write_kubeconfig(url: &str, insecure: bool) -> io::Result<NamedTempFile> {
    let config = json!({
        "clusters": [{"name": "kube_api", "cluster": {"server": url, "insecure-skip-tls-verify": insecure}}],
        "contexts": [{"name": "kube_api", "context": {"cluster": "kube_api"}}],
        "current-context": "kube_api",
    });
    let mut file = NamedTempFile::new()?;
    file.write_all(config.to_string().as_bytes())?;
    Ok(file)
}

pub fn google(input: &mut Input) -> Result<ClientSettings, TaskError> {
    let endpoint = input.text("google_endpoint")?;
    let of_target = input.target.get("google_endpoint").and_then(|url| url.as_str()).map(str::to_owned);
    if endpoint.is_none() || endpoint == of_target {
        input.inherit("google_token");
    }
    let token = input.text("google_token")?;
    let credentials = token.map_or(Credentials::FromEnvironment, |token| Credentials::Token(token.trim().into()));
    Ok(ClientSettings { endpoint: endpoint.or(of_target), credentials, ..ClientSettings::default() })
}
