//! Credential plugins: programs that print an `ExecCredential`.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use windlass_transport::{Identity, Token, TokenError, TokenSource, plugin_output};

use super::ConfigError;
use super::kubeconfig::{Cluster, Exec, Interactive};

/// Long enough for a person to log in through a browser.
const TIMEOUT: Duration = Duration::from_secs(300);
const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub(super) struct Plugin {
    exec: Exec,
    /// What the plugin is told about the cluster, if it asked.
    cluster: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredential {
    api_version: String,
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<SecretString>,
    client_certificate_data: Option<String>,
    client_key_data: Option<SecretString>,
    expiration_timestamp: Option<String>,
}

impl Plugin {
    pub fn new(exec: &Exec, cluster: &Cluster, authority: Option<&[u8]>) -> Result<Self, ConfigError> {
        if exec.command.as_os_str().is_empty() || !exec.api_version.starts_with("client.authentication.k8s.io/") {
            let problem = "needs a `command`, and an `apiVersion` such as client.authentication.k8s.io/v1";
            return Err(ConfigError::Setting { field: "exec", problem });
        }
        let cluster = exec.provide_cluster_info.unwrap_or_default().then(|| describe(cluster, authority));
        Ok(Self { exec: exec.clone(), cluster })
    }

    fn failure(&self, what: impl std::fmt::Display) -> TokenError {
        TokenError::new(format!("the credential plugin `{}` {what}", self.exec.command.display()))
            .with_hint("log in again, and check that kubectl works with this context")
    }

    async fn run(&self) -> Result<Vec<u8>, TokenError> {
        let mode = self.exec.interactive_mode.unwrap_or(Interactive::IfAvailable);
        let interactive = mode != Interactive::Never && std::io::stdin().is_terminal();
        if mode == Interactive::Always && !interactive {
            return Err(self.failure("needs a terminal").with_hint("run from a terminal, or pass --token"));
        }
        let mut info = json!({"apiVersion": self.exec.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
        if let Some(cluster) = &self.cluster {
            info["spec"]["cluster"] = cluster.clone();
        }
        // Its standard error is the user's, because that is where a plugin says which page to log in at.
        let child = tokio::process::Command::new(&self.exec.command)
            .args(self.exec.args.iter().flatten())
            .envs(
                self.exec
                    .env
                    .iter()
                    .flatten()
                    .map(|variable| (&variable.name, variable.value.as_deref().unwrap_or_default())),
            )
            .env("KUBERNETES_EXEC_INFO", info.to_string())
            .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => (self.failure("is not installed"))
                    .with_hint(self.exec.install_hint.as_deref().unwrap_or("install it, or add it to the PATH").trim()),
                _ => self.failure(format_args!("cannot be run: {error}")),
            })?;
        match tokio::time::timeout(TIMEOUT, plugin_output(child)).await {
            Ok(Ok((status, output))) if status.success() => Ok(output),
            Ok(Ok((status, _))) => Err(self.failure(format_args!("failed ({status})"))),
            Ok(Err(error)) => Err(self.failure(format_args!("cannot be read: {error}"))),
            Err(_) => Err(self.failure(format_args!("did not finish in {} minutes", TIMEOUT.as_secs() / 60))),
        }
    }
}

#[async_trait]
impl TokenSource for Plugin {
    async fn fetch(&self) -> Result<Token, TokenError> {
        let output = self.run().await?;
        // The parser's message could quote the token.
        let ExecCredential { api_version, status } = serde_saphyr::from_slice(&output)
            .map_err(|_| self.failure("did not print an ExecCredential with a `status`"))?;
        if api_version != self.exec.api_version {
            return Err(self.failure(format_args!("answered in {api_version}, not {}", self.exec.api_version)));
        }
        let identity = (status.client_certificate_data.filter(|pem| !pem.is_empty()).zip(status.client_key_data))
            .map(|(certificate, key)| Identity::from_pem(certificate.as_bytes(), key.expose_secret().as_bytes()))
            .transpose()
            .map_err(|error| self.failure(format_args!("gave an unusable certificate: {error}")))?;
        let bearer = status.token.filter(|token| !token.expose_secret().is_empty());
        if bearer.is_none() && identity.is_none() {
            return Err(self.failure("gave neither a token nor a certificate with its key"));
        }
        // Plugins write "never" as the end of the year 9999, which is past the last day that we can count.
        Ok(Token { bearer, identity, expires: status.expiration_timestamp.and_then(|time| time.parse().ok()) })
    }
}

fn describe(cluster: &Cluster, authority: Option<&[u8]>) -> Value {
    let extension = cluster.extensions.iter().flatten().find(|extension| extension["name"] == CLUSTER_EXTENSION);
    let fields = [
        ("server", json!(cluster.server)),
        ("tls-server-name", json!(cluster.tls_server_name)),
        ("insecure-skip-tls-verify", json!(cluster.insecure_skip_tls_verify)),
        ("certificate-authority-data", json!(authority.map(|pem| BASE64_STANDARD.encode(pem)))),
        ("proxy-url", json!(cluster.proxy_url)),
        ("config", json!(extension.map(|extension| &extension["extension"]))),
    ];
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
