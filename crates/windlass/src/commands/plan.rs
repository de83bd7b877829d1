//! `windlass plan`.

use std::path::PathBuf;

use clap::Args;
use windlass_driver::{Mode, PlanOptions};
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::flags::{ConsentFlags, FileFlags, NarrowingFlags, ReviewFlags};
use crate::view::{self, Format};

/// Show what an apply would change, and write nothing
#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    narrowing: NarrowingFlags,
    /// Save the plan for `apply --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,
    /// Dry-run every object, also those that look unchanged
    #[arg(long)]
    thorough: bool,
    /// Plan a destroy
    #[arg(long)]
    destroy: bool,
    /// Take one file or standard input as the whole stack, and prune the rest
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    review: ReviewFlags,
    // Taken and ignored, so that a script can give plan and apply the same flags.
    #[command(flatten)]
    _consents: ConsentFlags,
}

impl Plan {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let options = PlanOptions {
            files: self.files.into_files(),
            mode: if self.destroy { Mode::Destroy } else { Mode::Files },
            narrowing: self.narrowing.into(),
            prune: self.prune,
            thorough: self.thorough,
            fail_on: self.review.fail_on,
            skip_unreachable: self.review.skip_unreachable,
            ..PlanOptions::default()
        };
        let report = windlass_driver::plan(&app.session, &options, self.out.as_deref()).await;
        let terminal = &app.terminal;
        terminal.clear_progress();
        match terminal.format {
            Format::Json | Format::Yaml => terminal.data(&report)?,
            Format::Markdown => terminal.print(&view::markdown(&report, self.review.full))?,
            Format::Html => terminal.print(&view::plan_page(&report, self.review.full))?,
            Format::Text if report.changes.is_empty() && report.failed() => {}
            Format::Text => terminal.print(&view::plan(&report, self.review.full))?,
        }
        terminal.problems(&report.problems);
        Ok(match (report.failed(), self.detailed_exitcode && !report.changes.is_empty()) {
            (true, _) => Exit::Failure,
            (false, true) => Exit::Changes,
            (false, false) => Exit::Success,
        })
    }
}
