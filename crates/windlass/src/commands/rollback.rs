//! `windlass rollback`.

use clap::Args;
use windlass_driver::{Mode, PlanOptions};
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::{FileFlags, NarrowingFlags, WriteFlags};
use crate::writing;

/// Undo the latest run, or go back to an earlier one
#[derive(Args)]
pub struct Rollback {
    /// The run's number, from `windlass history` [default: each site's last good revision that differs]
    #[arg(long, value_name = "RUN")]
    to: Option<u64>,
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    narrowing: NarrowingFlags,
    #[command(flatten)]
    write: WriteFlags,
}

impl Rollback {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let (files, narrowing) = (self.files.into_files(), self.narrowing.into());
        writing::run(
            app,
            PlanOptions { files, mode: Mode::Rollback(self.to), narrowing, ..PlanOptions::default() },
            self.write,
        )
        .await
    }
}
