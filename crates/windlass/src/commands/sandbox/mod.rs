//! `windlass sandbox`, and what `--sandbox` connects to.

mod env;
mod local;
mod status;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
pub use local::LocalSandbox;
use local::problem;
use serde_json::json;
use windlass_model::{Failure, Problem};
use windlass_sandbox::gke::{self, Emulator};
use windlass_sandbox::{SandboxSettings, daemon};

use crate::app::{App, Exit};
use crate::view::Text;

/// The hidden subcommand that is the background process.
const SERVE: &str = "serve";

/// Run a local stand-in for GKE On-Prem, whose clusters are real control planes
#[derive(Args)]
pub struct Sandbox {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Start the sandbox, or change its settings
    Up(Up),
    /// Print shell exports that point kubectl, gcloud and windlass at the sandbox
    #[command(after_help = "Use it as: eval \"$(windlass sandbox env vm-site)\"")]
    Env {
        /// The cluster for KUBECONFIG [default: `default`, or else the first]
        cluster: Option<String>,
    },
    /// Show whether the sandbox is running, and its clusters
    Status,
    /// Stop every process of the sandbox; its clusters return when it next starts
    Down {
        /// Also delete its clusters and its history
        #[arg(long)]
        purge: bool,
    },
    /// Run the GKE On-Prem emulator alone, in the foreground; the first line of output is its URL
    Gke {
        /// The loopback address to listen on
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = parse_address)]
        listen: SocketAddr,
        /// How long each operation takes, such as 200ms [default: 2s]
        #[arg(long, value_name = "D", value_parser = parse_operation_time)]
        operation_time: Option<Duration>,
    },
    #[command(name = SERVE, hide = true)]
    Serve { folder: PathBuf },
}

#[derive(Args)]
struct Up {
    /// The least time that each GKE On-Prem operation takes, such as 200ms [default: 2s]
    #[arg(long, value_name = "D", value_parser = parse_operation_time)]
    operation_time: Option<Duration>,
    /// The requests a minute that Connect Gateway allows; Google's allows 2400 [default: 0, no limit]
    #[arg(long, value_name = "N")]
    gateway_quota: Option<u32>,
    /// The watches that Connect Gateway allows at once; Google's allows 10 [default: 0, no limit]
    #[arg(long, value_name = "N")]
    gateway_streams: Option<u32>,
}

impl Up {
    /// A flag that is not given leaves its setting as it is.
    fn adjust(&self, SandboxSettings { operation_time, quota }: &mut SandboxSettings) {
        let limit = |flag: Option<u32>, current| flag.or(current).filter(|limit| *limit > 0);
        *operation_time = self.operation_time.unwrap_or(*operation_time);
        quota.requests_per_minute = limit(self.gateway_quota, quota.requests_per_minute);
        quota.streams = limit(self.gateway_streams, quota.streams);
    }
}

impl Sandbox {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let sandbox = LocalSandbox::new(app.terminal.clone());
        match self.action {
            Action::Up(up) => {
                sandbox.start(|settings| up.adjust(settings)).await?;
                sandbox.wait_for_clusters().await?;
                status::show(app).await?;
            }
            Action::Env { cluster } => env::show(app, &sandbox, cluster.as_deref()).await?,
            Action::Status => status::show(app).await?,
            Action::Down { purge } => down(app, purge).await?,
            Action::Gke { listen, operation_time } => emulate(app, listen, operation_time).await?,
            Action::Serve { folder } => daemon::run(&folder).await.map_err(problem)?,
        }
        Ok(Exit::Success)
    }
}

async fn down(app: &App, purge: bool) -> Result<(), Problem> {
    let sandbox = local::handle()?;
    let stopped = if purge { sandbox.purge().await } else { sandbox.down().await }.map_err(problem)?;
    let message = match (stopped, purge) {
        (_, true) => "The sandbox is stopped, and its clusters and history are deleted.\n",
        (true, false) => "The sandbox is stopped. Its clusters return when it next starts; --purge deletes them.\n",
        (false, false) => "The sandbox is not running.\n",
    };
    app.terminal.result(&json!({"running": false, "stopped": stopped, "purged": purge}), |_| message.into())
}

async fn emulate(app: &App, address: SocketAddr, operation_time: Option<Duration>) -> Result<(), Problem> {
    let operation_time = operation_time.unwrap_or(SandboxSettings::default().operation_time);
    let emulator =
        Emulator::start(gke::EmulatorSettings { operation_time, ..Default::default() }).map_err(Problem::error)?;
    let server = emulator.serve(address).await.map_err(Problem::error)?;
    // One line in any format, since scripts read it while the server runs.
    let url = server.url();
    let line = if app.terminal.format.is_data() { json!({"endpoint": url}).to_string() } else { url };
    app.terminal.print(Text::default().line(line))?;
    server.wait().await;
    Ok(())
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let numeric = text.strip_prefix("localhost:").map(|port| format!("127.0.0.1:{port}"));
    numeric.as_deref().unwrap_or(text).parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:8080")
}

fn parse_operation_time(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if time > Duration::from_hours(24) { Err("the most is 24h".into()) } else { Ok(time) }
}
