//! The connections of one command, each made on first use. They may lead to the sandbox.

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::SecretString;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use windlass_engine::Events;
use windlass_google::{ClientSettings, Credentials, Defaults};
use windlass_kube_client::{Client, ConfigError, ConnectOptions, Target};
use windlass_model::{Problem, Selector};
use windlass_store::{Location, Store};
use windlass_transport::Budget;

use crate::Home;

/// Requests in flight to one API, unless `--parallel` says otherwise.
const DEFAULT_PARALLEL: usize = 32;
/// Connect Gateway allows a fleet 2,400 requests a minute and 10 streams. Some of both is left for people's kubectl.
const GATEWAY_REQUESTS_PER_MINUTE: u32 = 2000;
const GATEWAY_STREAMS: usize = 6;

/// The flags and variables that every command takes.
#[derive(Default)]
pub struct Settings {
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

impl Settings {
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

/// A way into one Kubernetes cluster.
pub struct Connection {
    /// Its API.
    pub client: Client,
    /// How a plan names it.
    pub label: String,
    /// The namespace that the kubeconfig's context names.
    pub namespace: Option<String>,
}

/// What one command works with.
pub struct Session {
    /// What it was given.
    pub settings: Settings,
    google: OnceCell<windlass_google::Client>,
    gateway_budget: Budget,
}

impl Session {
    /// A session that has not connected to anything.
    pub fn new(settings: Settings) -> Arc<Self> {
        let budget = Budget::new(settings.parallel.unwrap_or(DEFAULT_PARALLEL));
        let gateway_budget = budget.per_minute(GATEWAY_REQUESTS_PER_MINUTE).max_streams(GATEWAY_STREAMS);
        Arc::new(Self { settings, google: OnceCell::new(), gateway_budget })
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
            Ok(windlass_google::Client::new(ClientSettings { parallel: self.parallel(), ..settings }))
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
        let explain = |error: ConfigError| Problem { hint: error.hint(), ..Problem::error(&error) };
        let target = Target::load(&options).map_err(explain)?;
        Ok(Connection {
            client: target.connect(Budget::new(self.parallel())).map_err(explain)?,
            label: target.context().map_or(target.server().to_owned(), |name| format!("{name} ({})", target.server())),
            namespace: target.context().and(target.namespace()).map(str::to_owned),
        })
    }

    /// A GKE On-Prem cluster, through Connect Gateway; `None` if it surely does not exist.
    pub async fn gateway(&self, cluster: &Selector, defaults: &Defaults) -> Result<Option<Connection>, Problem> {
        if self.settings.kubernetes.impersonate.is_some() {
            return Err(Problem::error("--as does not work through Connect Gateway")
                .hint("give the cluster's entry a `context`"));
        }
        let Some(gateway) = self.google().await?.gateway(cluster, defaults).await? else { return Ok(None) };
        let settings = windlass_transport::Settings {
            credentials: gateway.credentials,
            connections: Some(gateway.connections),
            budget: self.gateway_budget.clone(),
            ..windlass_transport::Settings::default()
        };
        let client = Client::new(&gateway.endpoint, settings).map_err(Problem::error)?;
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
