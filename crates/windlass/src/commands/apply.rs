//! `windlass apply`.

use std::path::PathBuf;

use clap::Args;
use windlass_driver::{Mode, PlanOptions};
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::{FileFlags, NarrowingFlags, WriteFlags};
use crate::writing;

/// Plan, ask, apply, wait until ready, and prune
#[derive(Args)]
pub struct Apply {
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    narrowing: NarrowingFlags,
    /// Apply a plan saved by `plan --out`, or refuse if it no longer holds
    #[arg(long, value_name = "FILE", conflicts_with_all = ["path", "targets", "prune"])]
    plan: Option<PathBuf>,
    /// Dry-run every object, also those that look unchanged
    #[arg(long)]
    thorough: bool,
    /// Take one file or standard input as the whole stack, and prune the rest
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    write: WriteFlags,
}

impl Apply {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let options = PlanOptions {
            files: self.files.into_files(),
            mode: self.plan.map_or(Mode::Files, Mode::Saved),
            narrowing: self.narrowing.into(),
            prune: self.prune,
            thorough: self.thorough,
            ..PlanOptions::default()
        };
        writing::run(app, options, self.write).await
    }
}
