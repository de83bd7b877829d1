//! All control planes: one for each of the emulator's user clusters, and the standalone ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use tokio::sync::{Mutex, Semaphore, SetOnce};

use super::infrastructure;
use super::supervisor::Supervisor;
use crate::control_plane::{Components, Options, Purpose, end_leftovers};
use crate::gke::{Emulator, Provisioner, UserCluster};
use crate::home::Home;
use crate::install::Programs;
use crate::protocol::{DEFAULT_CLUSTER, ErrorReply, Open};
use crate::simulator::Infrastructure;
use crate::{Cluster, Error, fingerprint, private_files};

/// The file that holds a standalone cluster's name.
const NAME_FILE: &str = "name.json";
const USER_PREFIX: &str = "gke-";

pub(super) struct Fleet {
    home: Home,
    programs: Programs,
    /// Set after construction, since the emulator needs the fleet first.
    emulator: SetOnce<Emulator>,
    /// Starting more control planes at once than there are processors only makes each of them time out.
    starts: Arc<Semaphore>,
    members: Mutex<Members>,
}

#[derive(Default)]
struct Members {
    /// By uid.
    user: BTreeMap<String, (UserCluster, Arc<Supervisor>)>,
    /// By name.
    standalone: BTreeMap<String, Arc<Supervisor>>,
}

impl Members {
    fn all(&self) -> Vec<Arc<Supervisor>> {
        let user = self.user.values().map(|(_, supervisor)| supervisor);
        let mut all: Vec<_> = user.chain(self.standalone.values()).cloned().collect();
        all.sort_by(|a, b| (&a.name, &a.full_name).cmp(&(&b.name, &b.full_name)));
        all
    }
}

impl Fleet {
    pub fn new(home: Home, programs: Programs) -> Self {
        let starts = Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(2, usize::from)));
        Self { home, programs, emulator: SetOnce::new(), starts, members: Mutex::default() }
    }

    /// Starts the clusters that an earlier process had, and clears away those whose deletion it left unfinished.
    pub async fn resume(&self, emulator: Emulator) -> Result<(), Error> {
        let live: Vec<_> = emulator.user_clusters().iter().map(|cluster| self.user_folder(&cluster.uid)).collect();
        for folder in self.home.cluster_folders() {
            let is_user = folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(USER_PREFIX));
            if is_user && !live.contains(&folder) {
                discard(&folder).await?;
            } else if let Some(name) = private_files::read_json(&folder.join(NAME_FILE))? {
                self.standalone(name).await?;
            }
        }
        let _ = self.emulator.set(emulator);
        self.reconcile().await;
        Ok(())
    }

    /// Keeps up with changes that no operation provisions, such as a failed one being undone.
    pub async fn follow(&self, emulator: &Emulator) {
        let mut changes = emulator.changes();
        self.reconcile().await;
        while changes.changed().await.is_ok() {
            self.reconcile().await;
        }
    }

    /// Always works from the emulator's present state, so that calls may overlap and come in any order.
    async fn reconcile(&self) {
        let emulator = self.emulator.wait().await;
        let mut members = self.members.lock().await;
        let mut before = std::mem::take(&mut members.user);
        for cluster in emulator.user_clusters() {
            let infrastructure = infrastructure::of(&cluster);
            let supervisor = match before.remove(&cluster.uid) {
                Some((_, supervisor)) => {
                    supervisor.set_infrastructure(infrastructure);
                    supervisor
                }
                None => {
                    self.supervise(&cluster.id, cluster.name.clone(), self.user_folder(&cluster.uid), infrastructure)
                }
            };
            members.user.insert(cluster.uid.clone(), (cluster, supervisor));
        }
        for (uid, (_, supervisor)) in before {
            supervisor.stop().await;
            // What cannot be removed now is tried again at the next start.
            let _ = discard(&self.user_folder(&uid)).await;
        }
    }

    fn user_folder(&self, uid: &str) -> PathBuf {
        self.home.clusters().join(format!("{USER_PREFIX}{}", fingerprint::of(uid)))
    }

    fn supervise(
        &self,
        name: &str,
        full_name: String,
        folder: PathBuf,
        infrastructure: Infrastructure,
    ) -> Arc<Supervisor> {
        let options = Options {
            name: name.to_owned(),
            folder,
            programs: self.programs.clone(),
            purpose: Purpose::Sandbox,
            components: Components::All,
            users: Vec::new(),
        };
        Arc::new(Supervisor::spawn(full_name, options, infrastructure, self.starts.clone()))
    }

    async fn standalone(&self, name: String) -> Result<Arc<Supervisor>, Error> {
        let mut members = self.members.lock().await;
        if let Some(supervisor) = members.standalone.get(&name) {
            return Ok(supervisor.clone());
        }
        let folder = self.home.clusters().join(format!("context-{}", fingerprint::of(&name)));
        private_files::create_dir(&folder)?;
        private_files::write_json(&folder.join(NAME_FILE), &name)?;
        let supervisor = self.supervise(&name, format!("contexts/{name}"), folder, Infrastructure::standard());
        members.standalone.insert(name, supervisor.clone());
        Ok(supervisor)
    }

    pub async fn find(&self, which: Open) -> Result<Arc<Supervisor>, ErrorReply> {
        let all = self.members.lock().await.all();
        let name = match which {
            Open::Standalone(name) => return Ok(self.standalone(name).await?),
            Open::Existing(name) => name,
            Open::Any => {
                let chosen = all.iter().find(|cluster| cluster.name == DEFAULT_CLUSTER).or(all.first());
                chosen.map_or(DEFAULT_CLUSTER, |cluster| &cluster.full_name).to_owned()
            }
        };
        let matches: Vec<_> = all.iter().filter(|cluster| cluster.name == name || cluster.full_name == name).collect();
        let (message, choices): (_, Vec<_>) = match matches[..] {
            [only] => return Ok(only.clone()),
            [] if name == DEFAULT_CLUSTER => return Ok(self.standalone(name).await?),
            [] => ("no cluster", all.iter().map(|cluster| cluster.name.as_str()).collect()),
            _ => ("several clusters", matches.iter().map(|cluster| cluster.full_name.as_str()).collect()),
        };
        let hint = match choices[..] {
            [] => "create it with `windlass apply --sandbox`".to_owned(),
            _ => format!("choose from {}", choices.join(", ")),
        };
        Err(ErrorReply { message: format!("the sandbox has {message} named `{name}`"), hint: Some(hint) })
    }

    /// The user cluster with this fleet membership.
    pub async fn member(&self, membership: &str) -> Option<Arc<Supervisor>> {
        let members = self.members.lock().await;
        let mut found = members.user.values().filter(|(cluster, _)| cluster.has_membership(membership));
        // Namesakes in two regions both answer to `global`, which then means neither.
        found.next().filter(|_| found.next().is_none()).map(|(_, supervisor)| supervisor.clone())
    }

    pub async fn describe(&self) -> Vec<Cluster> {
        self.members.lock().await.all().iter().map(|supervisor| supervisor.describe()).collect()
    }

    /// Ends every control plane, for good.
    pub async fn stop(&self) {
        let members = self.members.lock().await;
        join_all(members.all().iter().map(|supervisor| supervisor.stop())).await;
        // Nothing may start one again, and an operation that waits for one must stay open for the next process.
        std::mem::forget(members);
    }
}

impl Provisioner for Fleet {
    fn provision(&self, cluster: UserCluster) -> BoxFuture<'_, Result<(), String>> {
        async move {
            self.reconcile().await;
            let supervisor = self.members.lock().await.user.get(&cluster.uid).map(|(_, supervisor)| supervisor.clone());
            let Some(supervisor) = supervisor else { return Ok(()) };
            let outcome = supervisor.settled().await;
            // Never returns once the fleet has stopped, so that a shutdown does not fail the operation.
            drop(self.members.lock().await);
            outcome.map_err(|failure| failure.to_string())
        }
        .boxed()
    }

    fn retire(&self, _uid: String) -> BoxFuture<'_, Result<(), String>> {
        self.reconcile().map(Ok).boxed()
    }
}

async fn discard(folder: &Path) -> Result<(), Error> {
    end_leftovers(folder).await?;
    private_files::remove_dir(folder)
}
