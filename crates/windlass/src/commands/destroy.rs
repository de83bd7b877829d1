//! `windlass destroy`.

use clap::Args;
use windlass_driver::{Mode, PlanOptions};
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::{FileFlags, NarrowingFlags, WriteFlags};
use crate::writing;

/// Delete what the stack owns
#[derive(Args)]
pub struct Destroy {
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    narrowing: NarrowingFlags,
    /// Take one file or standard input as the whole stack, and delete the rest too
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    write: WriteFlags,
}

impl Destroy {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let (files, narrowing) = (self.files.into_files(), self.narrowing.into());
        let options =
            PlanOptions { files, mode: Mode::Destroy, narrowing, prune: self.prune, ..PlanOptions::default() };
        writing::run(app, options, self.write).await
    }
}
