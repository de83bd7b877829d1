//! The sandbox of this user's home, started on first use.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use secrecy::SecretString;
use tokio::sync::OnceCell;
use windlass_driver::{ConnectOptions, Home};
use windlass_model::Problem;
use windlass_sandbox::install::Download;
use windlass_sandbox::{Cluster, DEFAULT_CLUSTER, Error, Google, Sandbox, SandboxSettings, Setup};

use crate::view::Terminal;

/// Starts the sandbox and its clusters, and tells the user what they are waiting for.
pub struct LocalSandbox {
    terminal: Arc<Terminal>,
    google: OnceCell<Google>,
}

impl LocalSandbox {
    pub fn new(terminal: Arc<Terminal>) -> Self {
        Self { terminal, google: OnceCell::new() }
    }

    /// Makes sure that the sandbox runs. Only the first call does anything.
    pub(super) async fn start(&self, adjust: impl FnOnce(&mut SandboxSettings)) -> Result<&Google, Problem> {
        let start = async {
            let sandbox = handle()?;
            if !sandbox.is_running().map_err(problem)? {
                self.terminal.note("Starting the sandbox. Its Nodes are simulated, and no container runs.");
            }
            let bars = Mutex::new(HashMap::new());
            let draw = |Download { package, received, total }| {
                let mut bars = bars.lock();
                let bar = bars.entry(package).or_insert_with(|| {
                    self.terminal.note(format_args!("Downloading {package} ({} MB), once", total / 1_000_000));
                    self.terminal.download_bar(package, total)
                });
                if received < total { bar.set_position(received) } else { bar.finish_and_clear() }
            };
            sandbox.ensure_running(adjust, &draw).await.map_err(problem)
        };
        self.google.get_or_try_init(|| start).await
    }

    /// Waits for a cluster that exists, or for `default`.
    pub(super) async fn find(&self, name: Option<&str>) -> Result<Cluster, Problem> {
        handle()?.find_cluster(name).await.map_err(problem)
    }

    /// Waits until every cluster that the sandbox has kept is back.
    pub(super) async fn wait_for_clusters(&self) -> Result<(), Problem> {
        let status = handle()?.status().await.map_err(problem)?;
        for cluster in status.iter().flat_map(|status| &status.clusters) {
            self.find(Some(&cluster.full_name)).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl windlass_driver::Sandbox for LocalSandbox {
    async fn google(&self) -> Result<(String, SecretString), Problem> {
        let Google { endpoint, token } = self.start(|_| ()).await?.clone();
        Ok((endpoint, token.into()))
    }

    async fn cluster(&self, name: Option<&str>) -> Result<ConnectOptions, Problem> {
        self.start(|_| ()).await?;
        let name = name.unwrap_or(DEFAULT_CLUSTER);
        let sandbox = handle()?;
        let status = sandbox.status().await.map_err(problem)?;
        if !status.iter().flat_map(|status| &status.clusters).any(|up| up.name == name && up.server.is_some()) {
            self.terminal.note(format_args!("Starting the sandbox cluster {name}"));
        }
        let cluster = sandbox.ensure_cluster(name).await.map_err(problem)?;
        Ok(ConnectOptions { kubeconfig: Some(cluster.kubeconfig), ..ConnectOptions::default() })
    }

    async fn existing_cluster(&self, name: Option<&str>) -> Result<ConnectOptions, Problem> {
        self.start(|_| ()).await?;
        Ok(ConnectOptions { kubeconfig: Some(self.find(name).await?.kubeconfig), ..ConnectOptions::default() })
    }
}

pub(super) fn handle() -> Result<Sandbox, Problem> {
    let home = Home::find()?;
    let lost = |error| Problem::error(format!("cannot find windlass's own program: {error}"));
    let setup = Setup {
        folder: home.sandbox(),
        cache: home.cache().join("programs"),
        programs: std::env::var_os("WINDLASS_SANDBOX_BIN").filter(|folder| !folder.is_empty()).map(PathBuf::from),
        daemon: std::env::current_exe().map_err(lost)?,
        daemon_arguments: vec!["sandbox".into(), super::SERVE.into()],
    };
    Sandbox::new(setup).map_err(problem)
}

pub(super) fn problem(error: Error) -> Problem {
    Problem { hint: error.hint(), ..Problem::error(error) }
}
