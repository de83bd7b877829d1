//! Starts the background process, asks it for clusters and stops it.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use axum::http::Method;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use crate::control_plane::end_leftovers;
use crate::home::{Home, Launch, Presence};
use crate::install::{KUBERNETES, OnProgress, Programs};
use crate::private_files::{self, POLL};
use crate::protocol::{self, ErrorReply, Open};
use crate::{Cluster, Error, SandboxSettings, Status, Upstream};

/// How long the background process gets for what takes it a moment.
const PATIENCE: Duration = Duration::from_secs(15);
/// How long a cluster may take, when many others start before it.
const CLUSTER_PATIENCE: Duration = Duration::from_secs(900);

/// Where a sandbox lives, and how to start it.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The folder of its state. Each folder has its own sandbox.
    pub folder: PathBuf,
    /// The folder that programs are downloaded into.
    pub cache: PathBuf,
    /// A folder with the user's own programs, in which case nothing is downloaded.
    pub programs: Option<PathBuf>,
    /// A program that calls [`crate::daemon::run`] with its last argument.
    pub daemon: PathBuf,
    /// That program's other arguments.
    pub daemon_arguments: Vec<OsString>,
}

/// How to reach the sandbox's stand-in for every Google API.
#[derive(Clone)]
pub struct Google {
    /// The root URL, with no slash at the end.
    pub endpoint: String,
    /// The only access token that it accepts.
    pub token: String,
}

/// A sandbox, running or not. Any number of processes may use the same one at once.
#[derive(Clone, Debug)]
pub struct Sandbox {
    home: Home,
    setup: Setup,
}

impl Sandbox {
    /// Touches nothing yet.
    pub fn new(setup: Setup) -> Result<Self, Error> {
        Ok(Self { home: Home::new(&setup.folder)?, setup })
    }

    /// Starts the background process unless it runs, after installing the programs if need be.
    ///
    /// `adjust` may change the settings, which restarts a running sandbox. Its clusters and their data are kept.
    pub async fn ensure_running(
        &self,
        adjust: impl FnOnce(&mut SandboxSettings),
        progress: OnProgress<'_>,
    ) -> Result<Google, Error> {
        private_files::create_dir(self.home.folder())?;
        let _turn = private_files::lock(&self.home.command_lock()).await?;
        // Refuses a newer release's sandbox before stopping it.
        self.home.identity()?;
        let launch: Option<Launch> = private_files::read_json(&self.home.launch_file()).unwrap_or_default();
        let before = launch.map(|launch| launch.settings).unwrap_or_default();
        let mut settings = before;
        adjust(&mut settings);

        let current = self.home.presence()?.filter(|presence| presence.release == env!("CARGO_PKG_VERSION"));
        let presence = match current {
            Some(presence) if settings == before && status_of(&presence).await.is_ok() => presence,
            _ => {
                let programs = match &self.setup.programs {
                    Some(folder) => Programs::in_folder(folder)?,
                    None => Programs::install(&self.setup.cache, &KUBERNETES, progress).await?,
                };
                self.stop_daemon().await?;
                private_files::write_json(&self.home.launch_file(), &Launch { programs, settings })?;
                self.start_daemon().await?
            }
        };
        Ok(Google { endpoint: presence.url, token: presence.token })
    }

    /// Waits for the standalone cluster `name` of a running sandbox, and creates it with a few Nodes if need be.
    pub async fn ensure_cluster(&self, name: &str) -> Result<Cluster, Error> {
        self.open(Open::Standalone(name.to_owned())).await
    }

    /// Waits for a cluster of a running sandbox, of either sort. Only `default` is created on demand.
    ///
    /// With no name, that is `default` if it exists or nothing does, and otherwise the first cluster.
    pub async fn find_cluster(&self, name: Option<&str>) -> Result<Cluster, Error> {
        self.open(name.map_or(Open::Any, |name| Open::Existing(name.to_owned()))).await
    }

    async fn open(&self, which: Open) -> Result<Cluster, Error> {
        let presence = self.home.presence()?.ok_or_else(|| Error::Unreachable("it is not running".into()))?;
        reply(request(&presence, Method::POST, protocol::OPEN)?.json(&which).timeout(CLUSTER_PATIENCE)).await
    }

    /// Whether the background process lives.
    pub fn is_running(&self) -> Result<bool, Error> {
        Ok(self.home.presence()?.is_some())
    }

    /// Describes the sandbox if it is running. It never starts it.
    pub async fn status(&self) -> Result<Option<Status>, Error> {
        match self.home.presence()? {
            Some(presence) => status_of(&presence).await.map(Some),
            None => Ok(None),
        }
    }

    /// Ends every process of the sandbox and forgets its settings, but keeps its clusters. Says whether it ran.
    pub async fn down(&self) -> Result<bool, Error> {
        self.stop_and_remove(|home| private_files::remove_file(&home.launch_file())).await
    }

    /// Like [`Sandbox::down`], and deletes the sandbox's whole folder.
    pub async fn purge(&self) -> Result<bool, Error> {
        self.stop_and_remove(|home| private_files::remove_dir(home.folder())).await
    }

    async fn stop_and_remove(&self, remove: impl FnOnce(&Home) -> Result<(), Error>) -> Result<bool, Error> {
        if !self.home.folder().exists() {
            return Ok(false);
        }
        let _turn = private_files::lock(&self.home.command_lock()).await?;
        let was_running = self.stop_daemon().await?;
        futures::future::try_join_all(self.home.cluster_folders().iter().map(|folder| end_leftovers(folder))).await?;
        remove(&self.home)?;
        Ok(was_running)
    }

    async fn start_daemon(&self) -> Result<Presence, Error> {
        let log = private_files::new_log(&self.home.log())?;
        let spawn = || {
            tokio::process::Command::new(&self.setup.daemon)
                .args(&self.setup.daemon_arguments)
                .arg(self.home.folder())
                .current_dir(self.home.folder())
                .stdin(Stdio::null())
                .stdout(log.try_clone()?)
                .stderr(log)
                .spawn()
        };
        let mut daemon = spawn().map_err(Error::file("run", &self.setup.daemon))?;
        let announced = async {
            loop {
                // Until it has answered, what its lock file says may be left from an earlier process.
                match self.home.presence()? {
                    Some(presence) if status_of(&presence).await.is_ok() => return Ok(presence),
                    _ => sleep(POLL).await,
                }
            }
        };
        let reason = tokio::select! {
            presence = announced => {
                // A command that was killed had started one just before. Ours must not wait to succeed it.
                if !presence.as_ref().is_ok_and(|presence: &Presence| Some(presence.pid) == daemon.id()) {
                    let _ = daemon.kill().await;
                }
                return presence;
            }
            _ = daemon.wait() => {
                let said = std::fs::read_to_string(self.home.log()).unwrap_or_default();
                said.lines().next().unwrap_or("it ended at once").trim_start_matches("error: ").to_owned()
            }
            () = sleep(4 * PATIENCE) => "it never answered".to_owned(),
        };
        let _ = daemon.kill().await;
        Err(Error::Start { program: "the sandbox".into(), reason, log: self.home.log() })
    }

    /// Stops the background process, and says whether there was one.
    async fn stop_daemon(&self) -> Result<bool, Error> {
        let Some(presence) = self.home.presence()? else { return Ok(false) };
        let lock = self.home.daemon_lock();
        let asked = async {
            // It may be gone before it replies.
            let _ = request(&presence, Method::POST, protocol::STOP)?.send().await;
            private_files::lock(&lock).await
        };
        let _stopped = match timeout(PATIENCE, asked).await {
            Ok(stopped) => stopped?,
            Err(_) => self.kill_daemon().await?,
        };
        // Until the system has reaped it, it is still among the user's processes. Some containers never do.
        let reaped = async {
            while process_of(&presence).is_some_and(|process| test_kill_process(process).is_ok()) {
                sleep(POLL).await;
            }
        };
        let _ = timeout(Duration::from_secs(3), reaped).await;
        Ok(true)
    }

    /// Kills a background process that does not answer, and returns its lock.
    async fn kill_daemon(&self) -> Result<File, Error> {
        // A presence is read only while its lock is held, so the id is still the holder's.
        if let Some(process) = self.home.presence()?.as_ref().and_then(process_of) {
            let _ = kill_process(process, Signal::KILL);
        }
        let lock = self.home.daemon_lock();
        let stopped = timeout(PATIENCE, private_files::lock(&lock)).await;
        stopped.map_err(|elapsed| Error::file("end the process that holds", &lock)(elapsed.into()))?
    }
}

fn process_of(presence: &Presence) -> Option<Pid> {
    Pid::from_raw(presence.pid.try_into().ok()?)
}

async fn status_of(presence: &Presence) -> Result<Status, Error> {
    reply(request(presence, Method::GET, protocol::STATUS)?.timeout(PATIENCE)).await
}

fn request(presence: &Presence, method: Method, path: &str) -> Result<reqwest::RequestBuilder, Error> {
    Ok(Upstream::new(&presence.url, None)?.request(method, path).bearer_auth(&presence.token))
}

async fn reply<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T, Error> {
    let response = request.send().await?;
    if response.status().is_success() {
        Ok(response.json().await?)
    } else {
        Err(response.json::<ErrorReply>().await?.into())
    }
}
