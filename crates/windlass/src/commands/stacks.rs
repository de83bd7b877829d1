//! `windlass stacks`.

use clap::Args;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::view;

/// List the stacks in a cluster
#[derive(Args)]
pub struct Stacks {}

impl Stacks {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        app.terminal.result(&windlass_driver::stacks::list(&app.session).await?, |stacks| view::stacks(stacks))?;
        Ok(Exit::Success)
    }
}
