//! `windlass stacks`.

use clap::Args;
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};

/// List the stacks in a cluster
#[derive(Args)]
pub struct Stacks {}

impl Stacks {
    pub async fn run(self, _app: &App) -> Result<Exit, Failure> {
        Err(Problem::error("this command is not built yet").into())
    }
}
