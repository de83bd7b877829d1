//! The flags that every command takes.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use windlass_driver::{ClientSettings, ConnectOptions, Defaults, SessionSettings};

use crate::commands::LocalSandbox;
use crate::view::{Format, Terminal};

#[derive(Args)]
#[command(next_help_heading = "Options for every command", next_display_order = 100)]
pub struct Globals {
    /// How to print results
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Send everything to the local sandbox, starting it if needed
    #[arg(long, global = true)]
    sandbox: bool,
    /// The namespace of the stack's inventory, and of objects that name none
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// The kubeconfig's context; ENTRY=CONTEXT overrides one entry of `clusters`
    #[arg(long, global = true, value_name = "[ENTRY=]CONTEXT", value_parser = context)]
    context: Vec<String>,
    /// The kubeconfig to read, in place of KUBECONFIG
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    kubeconfig: Option<PathBuf>,
    /// The address of the Kubernetes API server
    #[arg(long, global = true, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// A bearer token for the Kubernetes API server
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The certificate authority of the Kubernetes API server
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    certificate_authority: Option<PathBuf>,
    /// The Kubernetes user to impersonate
    #[arg(long = "as", global = true, value_name = "USER", hide_short_help = true)]
    impersonate: Option<String>,
    /// The project of Google resources that name none [env: GCP_PROJECT, GOOGLE_CLOUD_PROJECT]
    #[arg(long, global = true, hide_short_help = true)]
    project: Option<String>,
    /// The location of Google resources that name none
    #[arg(long, global = true, hide_short_help = true)]
    location: Option<String>,
    /// Replaces the root URL of every Google API [env: GCP_API_ENDPOINT]
    #[arg(long, global = true, value_name = "URL", hide_short_help = true)]
    google_endpoint: Option<String>,
    /// A Google service account to act as, after any delegates, separated by commas
    #[arg(long, global = true, value_name = "EMAIL", hide_short_help = true)]
    impersonate_service_account: Option<String>,
    /// The Google project whose quota is used [env: GOOGLE_CLOUD_QUOTA_PROJECT]
    #[arg(long, global = true, value_name = "PROJECT", hide_short_help = true)]
    quota_project: Option<String>,
    /// Take Google credentials from the machine's metadata server if there are no others
    #[arg(long, global = true, hide_short_help = true)]
    metadata_server: bool,
    /// The store: a SQLite file or postgres://… [env: WINDLASS_STATE]
    #[arg(long, global = true, value_name = "URL", hide_short_help = true)]
    state: Option<String>,
    /// The most requests in flight to one API [default: 32]
    #[arg(long, global = true, value_name = "N", hide_short_help = true)]
    parallel: Option<NonZeroU16>,
    /// Log each request, with no secrets
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

/// An unset shell variable leaves an empty one, and the run would go to the current context.
fn context(text: &str) -> Result<String, &'static str> {
    match text.split_once('=').map_or(text, |(_, context)| context).trim() {
        "" => Err("the context is empty"),
        _ => Ok(text.to_owned()),
    }
}

impl Globals {
    pub fn into_settings(self, terminal: &Arc<Terminal>) -> SessionSettings {
        let pair = |text: &String| text.split_once('=').map(|(entry, context)| (entry.to_owned(), context.to_owned()));
        SessionSettings {
            kubernetes: ConnectOptions {
                kubeconfig: self.kubeconfig,
                context: self.context.iter().rfind(|text| !text.contains('=')).cloned(),
                server: self.server,
                token: self.token.map(Into::into),
                certificate_authority: self.certificate_authority,
                impersonate: self.impersonate,
            },
            entry_contexts: self.context.iter().filter_map(pair).collect(),
            namespace: self.namespace,
            google: ClientSettings {
                endpoint: self.google_endpoint,
                impersonate: self.impersonate_service_account,
                quota_project: self.quota_project,
                metadata_server: self.metadata_server,
                ..ClientSettings::default()
            },
            defaults: Defaults { project: self.project, location: self.location },
            state: self.state,
            parallel: self.parallel.map(|most| usize::from(most.get())),
            sandbox: self.sandbox.then(|| Arc::new(LocalSandbox::new(terminal.clone())) as _),
            events: terminal.events(),
            ..SessionSettings::default()
        }
        .or_environment()
    }
}
