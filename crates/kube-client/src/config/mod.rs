//! From kubeconfigs and flags to a connection.

mod error;
mod exec;
mod kubeconfig;
mod settings;
mod token_file;

use std::path::PathBuf;

use secrecy::SecretString;
use windlass_transport::Budget;

pub use self::error::ConfigError;
use self::kubeconfig::{Cluster, Kubeconfig, User};
use crate::Client;

/// The flags that choose a cluster and a user, as in kubectl.
#[derive(Debug, Clone, Default)]
pub struct ConnectOptions {
    /// `--kubeconfig`: the only file to read.
    pub kubeconfig: Option<PathBuf>,
    /// `--context`, in place of the current one.
    pub context: Option<String>,
    /// `--server`, in place of the context's.
    pub server: Option<String>,
    /// `--token`, in place of all of the context's credentials.
    pub token: Option<SecretString>,
    /// `--certificate-authority`, in place of the context's.
    pub certificate_authority: Option<PathBuf>,
    /// `--as`: the user to impersonate.
    pub impersonate: Option<String>,
}

/// `apiVersion` in base64, as CI systems are often given a kubeconfig.
const BASE64_OF_KUBECONFIG: &str = "YXBpVmVyc2lvb";

/// Where to look when the flags do not say.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// The files in `KUBECONFIG`.
    pub kubeconfigs: Vec<PathBuf>,
    /// `~/.kube/config`.
    pub default_kubeconfig: Option<PathBuf>,
    /// Inside a Pod: the API server's address, and the folder of the service account's files.
    pub pod: Option<(String, PathBuf)>,
}

impl Environment {
    /// This process's environment.
    pub fn current() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let service = variable("KUBERNETES_SERVICE_HOST").zip(variable("KUBERNETES_SERVICE_PORT"));
        Self {
            kubeconfigs: std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
            default_kubeconfig: std::env::home_dir().map(|home| home.join(".kube/config")),
            pod: service.map(|(host, port)| {
                let host = if host.contains(':') { format!("[{host}]") } else { host };
                (format!("https://{host}:{port}"), "/var/run/secrets/kubernetes.io/serviceaccount".into())
            }),
        }
    }
}

/// A cluster and a user, chosen but not yet contacted. No credential has been read and no plugin run.
#[derive(Clone, Default)]
pub struct Target {
    context: Option<String>,
    namespace: Option<String>,
    cluster: Cluster,
    user: User,
}

impl Target {
    /// Chooses from the flags and this process's environment.
    pub fn load(options: &ConnectOptions) -> Result<Self, ConfigError> {
        Self::load_in(options, &Environment::current())
    }

    /// Chooses from the flags and `environment`.
    pub fn load_in(options: &ConnectOptions, environment: &Environment) -> Result<Self, ConfigError> {
        let named = options.kubeconfig.as_ref().map_or(&environment.kubeconfigs[..], std::slice::from_ref);
        // An error would quote the path, and this one holds the credentials.
        let is_content = |text: &str| text.contains(['\n', '{']) || text.starts_with(BASE64_OF_KUBECONFIG);
        if named.iter().any(|path| is_content(&path.to_string_lossy())) {
            return Err(ConfigError::NotAPath);
        }
        let files = if named.is_empty() { environment.default_kubeconfig.as_slice() } else { named };
        let config = Kubeconfig::merge(files, options.kubeconfig.is_some())?;
        let context = options.context.as_ref().filter(|name| !name.is_empty()).or(config.current_context.as_ref());
        let mut target = match (context, &environment.pod) {
            (Some(name), _) => Self::of_context(&config, name)?,
            (None, _) if options.server.is_some() => Self::default(),
            (None, _) if !config.contexts.is_empty() => {
                return Err(ConfigError::NoCurrentContext { known: config.context_names() });
            }
            // A mistyped KUBECONFIG must not send a run to the cluster that hosts the Pod.
            (None, Some((server, folder))) if named.is_empty() => Self::of_service_account(server, folder),
            (None, _) => return Err(ConfigError::NoCluster { searched: files.to_vec() }),
        };
        target.apply(options);
        if target.cluster.server.is_empty() {
            return Err(ConfigError::NoServer { context: target.context.unwrap_or_default() });
        }
        Ok(target)
    }

    /// The context's name. There is none inside a Pod, or with `--server` alone.
    pub fn context(&self) -> Option<&str> {
        self.context.as_deref()
    }

    /// The server's address.
    pub fn server(&self) -> &str {
        &self.cluster.server
    }

    /// The namespace that the context names, or that the Pod runs in.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// Reads certificates and makes a client. A plugin is run only at the first request.
    pub fn connect(&self, budget: Budget) -> Result<Client, ConfigError> {
        Ok(Client::new(self.server(), settings::build(&self.cluster, &self.user, budget)?)?)
    }

    fn of_context(config: &Kubeconfig, name: &str) -> Result<Self, ConfigError> {
        let context = (config.contexts.get(name))
            .ok_or_else(|| ConfigError::UnknownContext { name: name.to_owned(), known: config.context_names() })?;
        let dangling = |role, missing: &str| ConfigError::Dangling { context: name.into(), role, name: missing.into() };
        let cluster = match &context.cluster {
            Some(cluster) => config.clusters.get(cluster).cloned().ok_or_else(|| dangling("cluster", cluster))?,
            None => Cluster::default(),
        };
        let user = match &context.user {
            Some(user) => config.users.get(user).cloned().ok_or_else(|| dangling("user", user))?,
            None => User::default(),
        };
        Ok(Self { context: Some(name.to_owned()), namespace: context.namespace.clone(), cluster, user })
    }

    fn of_service_account(server: &str, folder: &std::path::Path) -> Self {
        let namespace = std::fs::read_to_string(folder.join("namespace")).ok().map(|text| text.trim().to_owned());
        let certificate_authority = Some(folder.join("ca.crt"));
        let cluster = Cluster { server: server.to_owned(), certificate_authority, ..Cluster::default() };
        let user = User { token_file: Some(folder.join("token")), ..User::default() };
        Self { context: None, namespace, cluster, user }
    }

    fn apply(&mut self, options: &ConnectOptions) {
        let (cluster, user) = (&mut self.cluster, &mut self.user);
        if let Some(server) = &options.server {
            cluster.server = server.clone();
            cluster.tls_server_name = None;
        }
        if !cluster.server.is_empty() && !cluster.server.contains("://") {
            cluster.server.insert_str(0, "https://");
        }
        if let Some(path) = &options.certificate_authority {
            cluster.certificate_authority = Some(path.clone());
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = None;
        }
        // A client certificate would outrank the token at the server, and the run would act as someone else.
        if let Some(token) = &options.token {
            *user = User { token: Some(token.clone()), impersonation: user.impersonation.clone(), ..User::default() };
        }
        if let Some(name) = &options.impersonate {
            user.impersonation.user = Some(name.clone());
        }
    }
}

impl std::fmt::Debug for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Target").field("context", &self.context).field("server", &self.server()).finish_non_exhaustive()
    }
}
