//! `windlass serve`.

use clap::Args;
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};

/// Follow a folder or a git ref, and keep the clusters as it says
#[derive(Args)]
pub struct Serve {}

impl Serve {
    pub async fn run(self, _app: &App) -> Result<Exit, Failure> {
        Err(Problem::error("this command is not built yet").into())
    }
}
