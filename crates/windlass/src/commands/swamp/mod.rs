//! The commands that swamp's users know.

mod run;

use clap::Subcommand;
use windlass_model::Failure;

use crate::app::{App, Exit};

#[derive(Subcommand)]
pub enum Swamp {
    Run(run::Run),
    Model(run::Model),
}

impl Swamp {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        match self {
            Self::Run(command) => command.run(app).await,
            Self::Model(command) => command.run(app).await,
        }
    }

    pub fn stops_gracefully(&self) -> bool {
        true
    }
}
