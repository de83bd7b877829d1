//! What one run works with: its settings, and connections that are made on first use. They may lead to the sandbox.

mod connections;

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::SecretString;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use windlass_engine::Events;
use windlass_google::{ClientSettings, Credentials, Defaults};
use windlass_kube_client::ConnectOptions;
use windlass_model::{Problem, Selector};
use windlass_store::{Location, Store};

pub use self::connections::Connection;
use self::connections::Connections;
use crate::Home;

/// Requests in flight to one API, unless `--parallel` says otherwise.
const DEFAULT_PARALLEL: usize = 32;

/// The flags and variables that every command takes.
#[derive(Clone, Default)]
pub struct SessionSettings {
    /// kubectl's connection flags.
    pub kubernetes: ConnectOptions,
    /// Each `--context ENTRY=CONTEXT`.
    pub entry_contexts: Vec<(String, String)>,
    /// `-n`.
    pub namespace: Option<String>,
    /// Google's endpoint and credentials. Its `parallel` is ignored.
    pub google: ClientSettings,
    /// `--project` and `--location`.
    pub defaults: Defaults,
    /// Whether no flag named the project, so that it is only a default.
    pub project_is_from_environment: bool,
    /// `--state`.
    pub state: Option<String>,
    /// `--parallel`.
    pub parallel: Option<usize>,
    /// With `--sandbox`, what replaces every real connection.
    pub sandbox: Option<Arc<dyn Sandbox>>,
    /// Where progress goes.
    pub events: Events,
    /// Fires when the user asks the command to stop.
    pub stop: CancellationToken,
}

impl SessionSettings {
    /// Takes what the flags left out from the environment.
    pub fn or_environment(mut self) -> Self {
        self.google.endpoint = self.google.endpoint.or_else(|| variable("GCP_API_ENDPOINT"));
        if self.defaults.project.is_none() {
            self.defaults.project = variable("GCP_PROJECT").or_else(|| variable("GOOGLE_CLOUD_PROJECT"));
            self.project_is_from_environment = true;
        }
        // A variable that is set for real runs must not put rehearsals into their history.
        self.state = self.state.or_else(|| variable("WINDLASS_STATE").filter(|_| self.sandbox.is_none()));
        self
    }
}

/// An environment variable. One that is empty counts as unset, as CI systems set them so.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The local sandbox, started on first use.
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// The root URL that stands for every Google API, and its token.
    async fn google(&self) -> Result<(String, SecretString), Problem>;

    /// The way into a cluster that stands for a kubeconfig's context; `None` asks for the default cluster.
    async fn cluster(&self, name: Option<&str>) -> Result<ConnectOptions, Problem>;

    /// The way into a cluster that is there already, of either sort; `None` asks for the default one, or else the first.
    async fn existing_cluster(&self, name: Option<&str>) -> Result<ConnectOptions, Problem>;
}

/// What one run works with.
pub struct Session {
    /// What it was given.
    pub settings: SessionSettings,
    connections: Arc<Connections>,
    google: OnceCell<windlass_google::Client>,
}

impl Session {
    /// A session that has not connected to anything.
    pub fn new(settings: SessionSettings) -> Arc<Self> {
        let connections = Arc::new(Connections::new(settings.parallel.unwrap_or(DEFAULT_PARALLEL)));
        Arc::new(Self { settings, connections, google: OnceCell::new() })
    }

    /// A session for another run, with the same connections and credentials. Stopping this one stops that one too.
    pub fn next_run(&self, events: Events) -> Arc<Self> {
        let settings = SessionSettings { events, stop: self.settings.stop.child_token(), ..self.settings.clone() };
        Arc::new(Self { settings, connections: self.connections.clone(), google: OnceCell::new() })
    }

    /// How many requests may be in flight to one API.
    pub fn parallel(&self) -> usize {
        self.settings.parallel.unwrap_or(DEFAULT_PARALLEL)
    }

    /// The client for Google's APIs.
    pub async fn google(&self) -> Result<&windlass_google::Client, Problem> {
        let connect = async || {
            let settings = match &self.settings.sandbox {
                None => self.settings.google.clone(),
                Some(sandbox) => {
                    let (endpoint, token) = sandbox.google().await?;
                    ClientSettings {
                        endpoint: Some(endpoint),
                        credentials: Credentials::Token(token),
                        ..ClientSettings::default()
                    }
                }
            };
            Ok(self.connections.google(settings))
        };
        self.google.get_or_try_init(connect).await
    }

    /// The cluster of a kubeconfig's context; for `None`, the one that the flags choose.
    pub async fn kubernetes(&self, context: Option<&str>) -> Result<Connection, Problem> {
        self.connect(context, false).await
    }

    /// The same for a stack, whose contexts each get a cluster of their own in the sandbox.
    pub async fn kubernetes_for_stack(&self, context: Option<&str>) -> Result<Connection, Problem> {
        self.connect(context, true).await
    }

    async fn connect(&self, context: Option<&str>, is_for_stack: bool) -> Result<Connection, Problem> {
        let flags = &self.settings.kubernetes;
        let context = context.or(flags.context.as_deref());
        let options = match &self.settings.sandbox {
            Some(sandbox) if is_for_stack => sandbox.cluster(context).await?,
            Some(sandbox) => sandbox.existing_cluster(context).await?,
            None => ConnectOptions { context: context.map(str::to_owned), ..flags.clone() },
        };
        self.connections.context(&options).map_err(|error| Problem { hint: error.hint(), ..Problem::error(&error) })
    }

    /// A GKE On-Prem cluster, through Connect Gateway; `None` if it surely does not exist.
    pub async fn gateway(&self, cluster: &Selector, defaults: &Defaults) -> Result<Option<Connection>, Problem> {
        if self.settings.kubernetes.impersonate.is_some() {
            return Err(Problem::error("--as does not work through Connect Gateway")
                .hint("give the cluster's entry a `context`"));
        }
        let Some(gateway) = self.google().await?.gateway(cluster, defaults).await? else { return Ok(None) };
        let client = self.connections.gateway(gateway).map_err(Problem::error)?;
        Ok(Some(Connection { client, label: cluster.to_string(), namespace: None }))
    }

    /// The store, created if need be.
    pub async fn store(&self) -> Result<Store, Problem> {
        Ok(Store::open(&self.store_location()?).await?)
    }

    /// The store, for a command that writes nothing; `None` if there is none yet.
    pub async fn existing_store(&self) -> Result<Option<Store>, Problem> {
        Ok(Store::open_existing(&self.store_location()?).await?)
    }

    pub(crate) fn store_location(&self) -> Result<Location, Problem> {
        match &self.settings.state {
            Some(state) => Ok(state.parse()?),
            None => Ok(Home::find()?.store_file(self.settings.sandbox.is_some()).into()),
        }
    }
}
