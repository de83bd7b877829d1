//! `windlass serve`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use windlass_driver::{ApplyOptions, Confinement, PlanOptions};
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};
use crate::flags::{NarrowingFlags, ReviewFlags, VariableFlags, WriteFlags};
use crate::serve::{Agent, Orders, Server, Source, Webhook};

/// Follow a folder or a git ref, and keep the clusters as it says
#[derive(Args)]
#[command(mut_arg("yes", |never_asked| never_asked.hide(true)))]
pub struct Serve {
    /// The stack's folder; with --repo, its place in the repository [default: .]
    path: Option<PathBuf>,
    /// Follow this git repository
    #[arg(long, value_name = "URL", env = "WINDLASS_REPO", hide_env_values = true)]
    repo: Option<String>,
    /// The branch, tag or commit to follow [default: the repository's default branch]
    #[arg(long = "ref", value_name = "REF", requires = "repo")]
    reference: Option<String>,
    /// How often to compare the clusters with the files, if those have not changed
    #[arg(long, value_name = "DURATION", value_parser = period, default_value = "1m")]
    interval: Duration,
    /// How often to look for a change of the files [default: 2s for a folder, 15s for a repository]
    #[arg(long, value_name = "DURATION", value_parser = period)]
    poll: Option<Duration>,
    /// Plan and report, and write nothing
    #[arg(long)]
    observe: bool,
    /// Where to serve the page, /healthz and /metrics [default: 127.0.0.1:8477, or any port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Answer on loopback to this host name too, as a proxy in front needs
    #[arg(long = "allow-host", value_name = "NAME", value_delimiter = ',')]
    hosts: Vec<String>,
    /// Post each outcome to this URL, as JSON
    #[arg(long, value_name = "URL", env = "WINDLASS_NOTIFY", hide_env_values = true)]
    notify: Option<String>,
    /// Run the stack's `command` sources, which can do all that the agent can
    #[arg(long)]
    allow_commands: bool,
    /// Let the stack's expressions read this environment variable
    #[arg(long = "allow-env", value_name = "NAME", value_delimiter = ',')]
    allowed_variables: Vec<String>,
    /// Follow, and let the stack read, this folder around PATH
    #[arg(long, value_name = "DIR", conflicts_with = "repo")]
    root: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    narrowing: NarrowingFlags,
    #[command(flatten)]
    write: WriteFlags,
}

impl Serve {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let path = self.path.unwrap_or_else(|| ".".into());
        let source = match &self.repo {
            Some(url) => Source::branch(url.trim(), self.reference.as_deref(), path)?,
            None => Source::folder(self.root, path)?,
        };
        // A Secret's key may be empty, or end in a line break.
        let webhook =
            self.notify.as_deref().map(str::trim).filter(|url| !url.is_empty()).map(Webhook::new).transpose()?;
        // clap's own refusal would quote the value.
        if self.allowed_variables.iter().any(|name| name.contains('=')) {
            return Err(Problem::error("--allow-env takes only a name")
                .hint("set the value in the environment")
                .into());
        }
        let mut files = self.variables.into_files(None);
        files.confinement = Some(Confinement {
            variables: self.allowed_variables,
            allow_commands: self.allow_commands,
            ..Confinement::default()
        });
        let ReviewFlags { fail_on, full, skip_unreachable } = self.write.review.clone();
        let orders = Orders {
            what: PlanOptions {
                files,
                narrowing: self.narrowing.into(),
                fail_on,
                skip_unreachable,
                ..PlanOptions::default()
            },
            how: (!self.observe).then(|| ApplyOptions { unattended: true, ..self.write.into() }),
            interval: self.interval,
            poll: self.poll.unwrap_or(source.usual_poll()).min(self.interval),
            full,
        };
        let server = Server::bind(self.listen.as_deref(), self.hosts).await?;
        app.terminal.print(&format!("{}\n", server.url()).as_str().into())?;
        Agent::new(app, source, orders).run(server, webhook).await;
        Ok(Exit::Success)
    }
}

fn period(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let period = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if period.is_zero() || period > YEAR {
        Err("it must be more than zero, and a year at most".into())
    } else {
        Ok(period)
    }
}
