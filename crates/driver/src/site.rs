//! One cluster of a stack as a provider that connects on first use, since the cluster may not exist until this run makes it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tokio::sync::Mutex;
use windlass_catalog::KubeVersion;
use windlass_engine::{Agenda, Draft, Event, Provider, Purpose, Reader, Snapshot, Survey};
use windlass_google::Defaults;
use windlass_kube_client::Client;
use windlass_kubernetes::revision::{History, NextRevision};
use windlass_kubernetes::{Cluster, ClusterSettings};
use windlass_model::{Marked, Problem, Resource, Selector};

use crate::{Connection, Session, SiteName};

/// How long a new cluster's gateway may take to answer, once Google calls the cluster running.
const GATEWAY_WARM_UP: Duration = Duration::from_secs(300);
const GATEWAY_RETRY: Duration = Duration::from_secs(2);

/// How to reach a cluster.
pub(crate) struct Route {
    /// A kubeconfig's context. It wins over `host`; with neither, the flags choose.
    pub context: Option<String>,
    /// The GKE On-Prem cluster, and where it is.
    pub host: Option<(Selector, Defaults)>,
}

struct Connected {
    cluster: Arc<Cluster>,
    client: Client,
}

pub(crate) struct Site {
    session: Arc<Session>,
    route: Route,
    settings: ClusterSettings,
    connected: Mutex<Option<Arc<Connected>>>,
    /// Why its charts were rendered blind. It then stays out of reach, or their made-up values would replace the live ones.
    unseen: Mutex<Option<Problem>>,
    label: OnceLock<String>,
    is_new: AtomicBool,
    pub next_revision: NextRevision,
}

impl Site {
    pub fn new(session: &Arc<Session>, route: Route, settings: ClusterSettings) -> Arc<Self> {
        let (connected, unseen, label, is_new, next_revision) = Default::default();
        Arc::new(Self { session: session.clone(), route, settings, connected, unseen, label, is_new, next_revision })
    }

    /// Its entry of `clusters`.
    pub fn entry(&self) -> Option<&str> {
        self.settings.entry.as_deref()
    }

    pub fn key(&self) -> SiteName {
        self.settings.entry.clone()
    }

    /// Gives the resources of one of its revisions the name that its entry has now.
    pub fn adopt(&self, mut resources: Snapshot) -> Snapshot {
        for resource in &mut resources.resources {
            if resource.address.group != windlass_google::GROUP {
                resource.address.cluster = self.key();
            }
            resource.site = self.key();
        }
        resources
    }

    /// The context or the cluster that it was reached as, if it was.
    pub fn label(&self) -> Option<&str> {
        self.label.get().map(String::as_str)
    }

    /// Forgets the connection to a cluster that this run is about to make.
    pub async fn expect_new(&self) {
        *self.connected.lock().await = None;
        *self.unseen.lock().await = None;
        self.is_new.store(true, Ordering::Relaxed);
    }

    /// Its API, connecting if need be.
    pub async fn client(&self) -> Result<Client, Problem> {
        Ok(self.connect().await?.client.clone())
    }

    /// Begins its survey. A failure is left for that to report.
    pub async fn look_ahead(&self) {
        if let Ok(connected) = self.connect().await {
            connected.cluster.look_ahead().await;
        }
    }

    /// Its cluster, connecting if need be.
    pub async fn cluster(&self) -> Result<Arc<Cluster>, Problem> {
        Ok(self.connect().await?.cluster.clone())
    }

    /// Its revisions as they are now. A cluster that is gone has none.
    pub async fn history(&self) -> Result<History, Problem> {
        match async { self.connect().await?.cluster.history().await }.await {
            Err(_) if self.host_is_gone().await => Ok(History::default()),
            history => history.map_err(|problem| self.name(problem)),
        }
    }

    /// Its revisions as the last survey found them.
    pub async fn surveyed_history(&self) -> History {
        match &*self.connected.lock().await {
            Some(connected) => connected.cluster.surveyed_history().await,
            None => History::default(),
        }
    }

    /// From now on, the run takes back what it wrote. It keeps its lock.
    pub async fn turn_back(&self) {
        if let Some(connected) = &mut *self.connected.lock().await {
            let cluster = Arc::new(connected.cluster.for_rollback());
            *connected = Arc::new(Connected { cluster, client: connected.client.clone() });
        }
    }

    /// What its charts may know of it. One that is still to be built is taken to be empty, and to run `version`.
    pub async fn for_charts(&self, version: KubeVersion) -> windlass_sources::Cluster {
        let live = async {
            let live = windlass_sources::Cluster::live(self.client().await?).await;
            live.map_err(|error| Problem { hint: error.hint().map(str::to_owned), ..Problem::error(&error) })
        };
        match live.await {
            Ok(cluster) => return cluster,
            Err(_) if self.host_is_gone().await => {}
            Err(problem) => *self.unseen.lock().await = Some(problem),
        }
        windlass_sources::Cluster::empty(version)
    }

    /// Whether the cluster keeps a kind in namespaces, if it can be reached and knows the kind.
    pub async fn is_namespaced(&self, group: &str, kind: &str) -> Option<bool> {
        let discovery = self.connect().await.ok()?.client.discovery().await.ok()?;
        discovery.preferred(group, kind).ok()?.map(|resource| resource.namespaced)
    }

    /// The entries of `clusters` that this cluster's inventory remembers.
    pub async fn remembered_entries(&self) -> Result<Vec<String>, Problem> {
        self.connect().await?.cluster.remembered_entries().await
    }

    /// Takes a retired entry out of this cluster's memory of the fleet.
    pub async fn forget_entry(&self, entry: &str) -> Result<(), Problem> {
        self.connect().await?.cluster.forget_entry(entry).await
    }

    async fn connect(&self) -> Result<Arc<Connected>, Problem> {
        self.unseen.lock().await.clone().map_or(Ok(()), Err)?;
        let mut connected = self.connected.lock().await;
        if let Some(connected) = &*connected {
            return Ok(connected.clone());
        }
        let Connection { client, label, .. } = self.open().await?;
        self.label.get_or_init(|| label);
        let cluster = Arc::new(Cluster::new(client.clone(), self.settings.clone(), self.next_revision.clone()));
        Ok(connected.insert(Arc::new(Connected { cluster, client })).clone())
    }

    async fn open(&self) -> Result<Connection, Problem> {
        if let Some((host, defaults)) = self.gateway() {
            return self.session.gateway(host, defaults).await?.ok_or_else(|| {
                Problem::error(format!("{host} does not exist"))
                    .hint("declare it in this stack, or check `from`, the project and the location")
            });
        }
        let connection = self.session.kubernetes_for_stack(self.route.context.as_deref()).await?;
        match connection.namespace.as_deref() {
            Some(theirs) if theirs != "default" && !self.settings.namespace_is_given => Err(Problem::error(format!(
                "the context names the namespace `{theirs}`, and the stack names none"
            ))
            .hint(format!("contexts differ between teammates, so say which you mean: -n {theirs} or -n default, or `namespace:` in windlass.yaml"))),
            _ => Ok(connection),
        }
    }

    /// The cluster to reach through Connect Gateway. The sandbox has no other way into a cluster that it made.
    pub fn gateway(&self) -> Option<&(Selector, Defaults)> {
        self.route.host.as_ref().filter(|_| self.route.context.is_none() || self.session.settings.sandbox.is_some())
    }

    /// Whether Google says that its cluster does not exist.
    pub async fn host_is_gone(&self) -> bool {
        let Some((host, defaults)) = &self.route.host else { return false };
        matches!(self.session.gateway(host, defaults).await, Ok(None))
    }

    /// The same problem, saying which cluster it is about.
    pub fn name(&self, problem: Problem) -> Problem {
        self.settings.name(problem)
    }
}

#[async_trait]
impl Reader for Site {
    async fn read(&self, selector: &Selector) -> Result<Option<Marked>, Problem> {
        match self.connect().await {
            Ok(connected) => connected.cluster.read(selector).await,
            Err(_) if self.host_is_gone().await => Ok(None),
            Err(problem) => Err(self.name(problem)),
        }
    }
}

#[async_trait]
impl Provider for Site {
    async fn survey(&self, declared: &[Arc<Resource>], purpose: Purpose) -> Result<Survey, Problem> {
        let survey = async || {
            let connected = self.connect().await?;
            let survey = connected.cluster.survey(declared, purpose).await?;
            // For a user who may not read the cluster's UID, its address is the next best thing.
            Ok::<_, Problem>(Survey {
                identity: survey.identity.or_else(|| Some(connected.client.server().to_owned())),
                ..survey
            })
        };
        let warms_up = self.is_new.load(Ordering::Relaxed) && self.gateway().is_some();
        let (began, stop) = (Instant::now(), &self.session.settings.stop);
        let mut found = survey().await;
        if let (Err(problem), true) = (&found, warms_up) {
            self.settings.events.emit(Event::Notice(format!("Waiting for {}", self.name(problem.clone()))));
        }
        while found.is_err() && warms_up && began.elapsed() < GATEWAY_WARM_UP && !stop.is_cancelled() {
            tokio::time::sleep(GATEWAY_RETRY).await;
            found = survey().await;
        }
        match found {
            Err(_) if purpose == Purpose::Destroy && self.host_is_gone().await => Ok(Survey::default()),
            found => found.map_err(|problem| self.name(problem)),
        }
    }

    fn first_tasks(&self, draft: &Draft<'_>) -> Agenda {
        windlass_kubernetes::first_install(draft, &self.settings)
    }

    fn volatile_fields(&self) -> &'static [&'static str] {
        Cluster::VOLATILE_FIELDS
    }

    async fn unlock(&self) {
        if let Some(connected) = self.connected.lock().await.clone() {
            connected.cluster.unlock().await;
        }
    }
}
