//! `windlass doctor`.

use clap::Args;
use windlass_driver::doctor::diagnose;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::{FileFlags, NarrowingFlags};
use crate::view;

/// Check credentials, APIs, rights, versions and the store for a stack, writing nothing; exit 1 if a check fails
#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    narrowing: NarrowingFlags,
}

impl Doctor {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let diagnosis = diagnose(&app.session, self.files.into_files(), self.narrowing.into()).await;
        app.terminal.clear_progress();
        app.terminal.result(&diagnosis, view::diagnosis)?;
        Ok(if diagnosis.healthy { Exit::Success } else { Exit::Failure })
    }
}
