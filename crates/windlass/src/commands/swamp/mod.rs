//! The commands that swamp's users know.

mod data;
mod inputs;
mod model;
mod run;
mod vault;
mod workflow;

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::json;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::view::Text;

#[derive(Subcommand)]
pub enum Swamp {
    Run(run::Run),
    Workflow(workflow::Workflow),
    Model(model::Model),
    Data(data::Data),
    Vault(vault::Vault),
}

impl Swamp {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        match self {
            Self::Run(command) => command.run(app).await,
            Self::Workflow(command) => command.run(app).await,
            Self::Model(command) => command.run(app).await,
            Self::Data(command) => command.run(app).await,
            Self::Vault(command) => command.run(app).await,
        }
    }

    pub fn stops_gracefully(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Workflow(_) | Self::Model(_))
    }
}

/// swamp's way of asking for JSON.
#[derive(Args, Clone, Copy)]
struct JsonFlag {
    /// The same as -o json
    #[arg(long)]
    json: bool,
}

impl JsonFlag {
    fn is_wanted(self, app: &App) -> bool {
        self.json || app.terminal.format.is_data()
    }

    /// Prints a result. A program that asked for JSON gets one object for a failure too.
    fn show<T: Serialize>(
        self,
        app: &App,
        result: Result<T, Failure>,
        text: impl FnOnce(&T) -> Text,
    ) -> Result<T, Failure> {
        app.terminal.clear_progress();
        match &result {
            Ok(value) if self.is_wanted(app) => app.terminal.data(value)?,
            Ok(value) => app.terminal.print(&text(value))?,
            Err(Failure(problems)) if self.is_wanted(app) => app.terminal.data(&json!({"problems": problems}))?,
            Err(_) => {}
        }
        result
    }
}
