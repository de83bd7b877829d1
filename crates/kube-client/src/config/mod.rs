//! From kubeconfigs and flags to a connection.

mod error;
mod exec;
mod kubeconfig;
mod kuberc;
mod oidc;
mod settings;
mod token_file;

use std::path::PathBuf;

use secrecy::SecretString;
use windlass_transport::{Budget, is_loopback};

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
    /// kubectl's preferences, which may forbid credential plugins.
    pub kuberc: Option<PathBuf>,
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
            kuberc: kuberc::find(),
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
    kuberc: Option<PathBuf>,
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
            (Some(name), Some((server, folder))) if options.server.is_none() && config.names_no_cluster(name) => {
                let own = Self::of_service_account(server, folder);
                Self { namespace: config.contexts[name].namespace.clone().or(own.namespace.clone()), ..own }
            }
            (Some(name), _) => Self::of_context(&config, name, options)?,
            (None, _) if options.server.is_some() => Self::default(),
            (None, _) if !config.contexts.is_empty() => {
                return Err(ConfigError::NoCurrentContext { known: config.context_names() });
            }
            // A mistyped KUBECONFIG must not send a run to the cluster that hosts the Pod.
            (None, Some((server, folder))) if named.is_empty() => Self::of_service_account(server, folder),
            (None, _) => return Err(ConfigError::NoCluster { searched: files.to_vec() }),
        };
        target.kuberc = environment.kuberc.clone();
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

    /// The files that [`Target::connect`] reads.
    pub fn certificate_files(&self) -> Vec<PathBuf> {
        let files = [&self.cluster.certificate_authority, &self.user.client_certificate, &self.user.client_key];
        files.into_iter().flatten().cloned().collect()
    }

    /// Reads certificates and makes a client. A plugin is run only at the first request.
    pub fn connect(&self, budget: Budget) -> Result<Client, ConfigError> {
        Ok(Client::new(self.server(), settings::build(self, budget)?)?)
    }

    fn of_context(config: &Kubeconfig, name: &str, options: &ConnectOptions) -> Result<Self, ConfigError> {
        let context = (config.contexts.get(name))
            .ok_or_else(|| ConfigError::UnknownContext { name: name.to_owned(), known: config.context_names() })?;
        let dangling = |role, missing: &str| ConfigError::Dangling { context: name.into(), role, name: missing.into() };
        // An entry may be missing if a flag stands in for it, or if nothing of it would be used.
        let cluster = match context.cluster.as_ref().map(|name| config.clusters.get(name).ok_or(name)) {
            Some(Err(name)) if options.server.is_none() => return Err(dangling("cluster", name)),
            found => found.and_then(Result::ok).cloned().unwrap_or_default(),
        };
        let needs_user = options.token.is_none() && !is_plain(options.server.as_ref().unwrap_or(&cluster.server));
        let user = match context.user.as_ref().map(|name| config.users.get(name).ok_or(name)) {
            Some(Err(name)) if needs_user => return Err(dangling("user", name)),
            found => found.and_then(Result::ok).cloned().unwrap_or_default(),
        };
        Ok(Self { context: Some(name.to_owned()), namespace: context.namespace.clone(), cluster, user, kuberc: None })
    }

    fn of_service_account(server: &str, folder: &std::path::Path) -> Self {
        let namespace = windlass_input::read_text(folder.join("namespace")).ok().map(|text| text.trim().to_owned());
        let certificate_authority = Some(folder.join("ca.crt"));
        let cluster = Cluster { server: server.to_owned(), certificate_authority, ..Cluster::default() };
        let user = User { token_file: Some(folder.join("token")), ..User::default() };
        Self { context: None, namespace, cluster, user, kuberc: None }
    }

    fn apply(&mut self, options: &ConnectOptions) {
        let (cluster, user) = (&mut self.cluster, &mut self.user);
        if let Some(server) = &options.server {
            cluster.server = server.clone();
            cluster.tls_server_name = None;
        }
        if let Some(path) = &options.certificate_authority {
            cluster.certificate_authority = Some(path.clone());
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = None;
        }
        if !cluster.server.is_empty() && !cluster.server.contains("://") {
            cluster.server.insert_str(0, implied_scheme(cluster, user));
        }
        // As in kubectl, a kubeconfig's credentials are for TLS alone. Whatever listens on a plain port may be anyone's.
        if is_plain(&cluster.server) {
            *user = User { impersonation: user.impersonation.clone(), ..User::default() };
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

fn is_plain(server: &str) -> bool {
    server.trim().to_ascii_lowercase().starts_with("http://")
}

/// kubectl takes an address with no scheme and no TLS setting for plain HTTP. That is only safe on this machine.
fn implied_scheme(cluster: &Cluster, user: &User) -> &'static str {
    let has_tls = cluster.certificate_authority.is_some()
        || cluster.certificate_authority_data.is_some()
        || cluster.insecure_skip_tls_verify == Some(true)
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some();
    let is_local = url::Url::parse(&format!("http://{}", cluster.server.trim())).is_ok_and(|url| is_loopback(&url));
    if is_local && !has_tls { "http://" } else { "https://" }
}

impl std::fmt::Debug for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Target").field("context", &self.context).field("server", &self.server()).finish_non_exhaustive()
    }
}
