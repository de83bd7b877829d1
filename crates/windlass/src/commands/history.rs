//! `windlass history`.

use clap::Args;
use windlass_driver::history;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::VariableFlags;
use crate::view;

/// Show past runs, or one resource's past
#[derive(Args)]
pub struct History {
    /// An address, or a swamp model's name
    resource: Option<String>,
    /// Show one run in full
    #[arg(long, value_name = "RUN", conflicts_with = "resource")]
    run: Option<u64>,
    /// How many entries to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u64,
    #[command(flatten)]
    variables: VariableFlags,
}

impl History {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let (session, terminal, files) = (&app.session, &app.terminal, self.variables.into_files(None));
        match (self.resource, self.run) {
            (Some(name), _) => terminal
                .result(&history::resource(session, &files, &name, self.limit).await?, view::history::resource)?,
            (None, Some(run)) => terminal.result(&history::run(session, &files, run).await?, view::history::run)?,
            (None, None) => {
                terminal.result(&history::runs(session, &files, self.limit).await?, |runs| view::history::runs(runs))?
            }
        }
        Ok(Exit::Success)
    }
}
