//! Connections that outlive a run. Each is kept until a file that it was made from changes, so a rebuilt cluster or a
//! rotated key needs no restart.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use parking_lot::Mutex;
use windlass_google::{ClientSettings, Gateway};
use windlass_kube_client::{Client, ConfigError, ConnectOptions, Environment, Target};
use windlass_transport::Budget;

use super::variable;

/// Connect Gateway allows a fleet 2,400 requests a minute and 10 streams. Some of both is left for people's kubectl.
const GATEWAY_REQUESTS_PER_MINUTE: u32 = 2000;
const GATEWAY_STREAMS: usize = 6;

/// A way into one Kubernetes cluster.
#[derive(Clone)]
pub struct Connection {
    /// Its API.
    pub client: Client,
    /// How a plan names it.
    pub label: String,
    /// The namespace that the kubeconfig's context names.
    pub namespace: Option<String>,
}

/// A kubeconfig and a context. The other options are the same for every run.
type ContextKey = (Option<PathBuf>, Option<String>);

pub(super) struct Connections {
    parallel: usize,
    contexts: Mutex<HashMap<ContextKey, (Stamps, Connection)>>,
    google: Mutex<Option<(Stamps, windlass_google::Client)>>,
    /// By their endpoints. They hold the token of `google`.
    gateways: Mutex<HashMap<String, Client>>,
    gateway_budget: Budget,
}

impl Connections {
    pub fn new(parallel: usize) -> Self {
        let gateway_budget = Budget::new(parallel).per_minute(GATEWAY_REQUESTS_PER_MINUTE).max_streams(GATEWAY_STREAMS);
        let (contexts, google, gateways) = Default::default();
        Self { parallel, contexts, google, gateways, gateway_budget }
    }

    /// The cluster that the options choose. The client has discovered nothing, as the server's kinds may have changed.
    pub fn context(&self, options: &ConnectOptions) -> Result<Connection, ConfigError> {
        let key = (options.kubeconfig.clone(), options.context.clone());
        let kept = self.contexts.lock().remove(&key).filter(|(stamps, _)| stamps.hold());
        let (stamps, connection) = kept.map_or_else(|| self.connect(options), Ok)?;
        let for_run = Connection { client: connection.client.afresh(), ..connection.clone() };
        self.contexts.lock().insert(key, (stamps, connection));
        Ok(for_run)
    }

    fn connect(&self, options: &ConnectOptions) -> Result<(Stamps, Connection), ConfigError> {
        let environment = Environment::current();
        // Each file is stamped before it is read, so that a change in between is not missed.
        let mut stamps = Stamps::default();
        stamps.add(options.kubeconfig.iter().chain(&environment.kubeconfigs).chain(&environment.default_kubeconfig));
        let target = Target::load_in(options, &environment)?;
        stamps.add(&target.certificate_files());
        let connection = Connection {
            client: target.connect(Budget::new(self.parallel))?,
            label: target.context().map_or(target.server().to_owned(), |name| format!("{name} ({})", target.server())),
            namespace: target.context().and(target.namespace()).map(str::to_owned),
        };
        Ok((stamps, connection))
    }

    pub fn google(&self, settings: ClientSettings) -> windlass_google::Client {
        let mut google = self.google.lock();
        if let Some((_, client)) = google.as_ref().filter(|(stamps, _)| stamps.hold()) {
            return client.clone();
        }
        self.gateways.lock().clear();
        let mut stamps = Stamps::default();
        stamps.add(&variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from));
        let client = windlass_google::Client::new(ClientSettings { parallel: self.parallel, ..settings });
        google.insert((stamps, client)).1.clone()
    }

    /// A cluster behind Connect Gateway.
    pub fn gateway(&self, gateway: Gateway) -> Result<Client, windlass_transport::Error> {
        let Gateway { endpoint, credentials, connections, .. } = gateway;
        let mut gateways = self.gateways.lock();
        if let Some(client) = gateways.get(&endpoint) {
            return Ok(client.afresh());
        }
        let (budget, connections) = (self.gateway_budget.clone(), Some(connections));
        let client = Client::new(
            &endpoint,
            windlass_transport::ConnectionSettings { credentials, connections, budget, ..Default::default() },
        )?;
        Ok(gateways.entry(endpoint).or_insert(client).afresh())
    }
}

/// Some files, as they were at one time.
#[derive(Default)]
struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

/// A file's inode, its size, and the seconds and nanoseconds of its last change.
type Stamp = (u64, u64, i64, i64);

impl Stamps {
    fn add<'a>(&mut self, files: impl IntoIterator<Item = &'a PathBuf>) {
        self.0.extend(files.into_iter().map(|file| (file.clone(), stamp(file))));
    }

    fn hold(&self) -> bool {
        self.0.iter().all(|(file, then)| stamp(file) == *then)
    }
}

/// A pipe has none, as it cannot be read a second time.
fn stamp(file: &std::path::Path) -> Option<Stamp> {
    let metadata = file.metadata().ok().filter(std::fs::Metadata::is_file)?;
    Some((metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
}
