//! Why no connection can be set up.

use std::path::{Path, PathBuf};

/// A fault in the kubeconfig or the flags. It never quotes a kubeconfig's text, which holds credentials.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ConfigError {
    /// Nothing names a cluster.
    #[error("no Kubernetes cluster is configured{}", looked_in(searched))]
    NoCluster {
        /// The kubeconfigs that were missing or empty.
        searched: Vec<PathBuf>,
    },
    /// A kubeconfig's text stands where its path belongs.
    #[error("KUBECONFIG or --kubeconfig holds a file's content, not its path")]
    NotAPath,
    /// There are contexts, but none is chosen.
    #[error("the kubeconfig has no current context")]
    NoCurrentContext {
        /// The contexts that exist.
        known: Vec<String>,
    },
    /// The chosen context does not exist.
    #[error("the kubeconfig has no context `{name}`")]
    UnknownContext {
        /// The name that was asked for.
        name: String,
        /// The contexts that exist.
        known: Vec<String>,
    },
    /// The context names a cluster or user that does not exist.
    #[error("the context `{context}` names the {role} `{name}`, which the kubeconfig does not define")]
    Dangling {
        /// The context.
        context: String,
        /// `cluster` or `user`.
        role: &'static str,
        /// The missing entry.
        name: String,
    },
    /// The context's cluster has no address.
    #[error("the context `{context}` has no server address")]
    NoServer {
        /// The context.
        context: String,
    },
    /// A file cannot be read.
    #[error("cannot read the {role} {}: {cause}", path.display())]
    Unreadable {
        /// What the file is for.
        role: &'static str,
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// A file is not what it should be.
    #[error("{}{} is not a valid {role}{}", path.display(), position.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default(), slip.map(|slip| format!(": {slip}")).unwrap_or_default())]
    Malformed {
        /// `kubeconfig` or `kuberc`.
        role: &'static str,
        /// The file.
        path: PathBuf,
        /// The line and column of the fault.
        position: Option<(u64, u64)>,
        /// The likely cause.
        slip: Option<&'static str>,
    },
    /// One file has two entries of one name, so either may be the one that was meant.
    #[error("{} defines the {role} `{name}` twice", path.display())]
    Duplicate {
        /// The file.
        path: PathBuf,
        /// `context`, `cluster` or `user`.
        role: &'static str,
        /// The name.
        name: String,
    },
    /// The user's kuberc forbids a credential plugin.
    #[error("the `credentialPluginPolicy` in {} does not allow the plugin `{}`", kuberc.display(), command.display())]
    PluginDenied {
        /// The file that says so.
        kuberc: PathBuf,
        /// The plugin.
        command: PathBuf,
    },
    /// A setting cannot be used.
    #[error("the kubeconfig's `{field}` {problem}")]
    Setting {
        /// The setting.
        field: &'static str,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The user logs in through a provider that was built into old kubectls.
    #[error("the kubeconfig's `{name}` auth-provider has no current token")]
    AuthProvider {
        /// The provider.
        name: String,
    },
    /// The address, a certificate or the proxy cannot be used.
    #[error(transparent)]
    Transport(#[from] windlass_transport::Error),
}

impl ConfigError {
    pub(super) fn unreadable(role: &'static str, path: &Path, error: &std::io::Error) -> Self {
        Self::Unreadable { role, path: path.to_owned(), cause: error.to_string() }
    }

    /// What the user can do next.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NoCluster { .. } => "set KUBECONFIG, pass --kubeconfig or --server, or try it with --sandbox".into(),
            Self::NoCurrentContext { known } | Self::UnknownContext { known, .. } if !known.is_empty() => {
                format!("name one of its contexts, with --context or in `clusters`: {}", known.join(", "))
            }
            Self::NoCurrentContext { .. } | Self::UnknownContext { .. } => "set KUBECONFIG or pass --kubeconfig".into(),
            Self::NotAPath => "write it to a file, and name that".into(),
            Self::Unreadable { .. } => "check the path and its permissions".into(),
            Self::Duplicate { .. } => "remove or rename one of them; kubectl refuses this file too".into(),
            Self::PluginDenied { .. } => {
                "if you trust it, add it to `credentialPluginAllowlist`, or pass --token".into()
            }
            Self::Malformed { role: "kuberc", .. } => "correct it, or set KUBERC=off".into(),
            Self::Dangling { .. } | Self::NoServer { .. } | Self::Malformed { .. } | Self::Setting { .. } => {
                "correct the kubeconfig; `kubectl config view` shows how kubectl reads it".into()
            }
            Self::AuthProvider { name } if name == "oidc" => {
                "log in again to get a refresh-token, or switch to an exec plugin such as kubelogin".into()
            }
            Self::AuthProvider { .. } => "switch this user to an exec plugin, as current kubectl requires too".into(),
            Self::Transport(error) => error.hint()?.into(),
        })
    }
}

fn looked_in(paths: &[PathBuf]) -> String {
    let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    if paths.is_empty() { String::new() } else { format!(" in {}", paths.join(" or ")) }
}
